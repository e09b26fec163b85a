# The Beam worker, for Flink and Dataflow. From the root of the source:
#   docker build --file containers/worker/Dockerfile --tag ocrpairs-worker .

# Beam's version and Python's minor version must be those of the machine that launches the job.
FROM apache/beam_python3.14_sdk:2.79.0 AS beam

# Debian 13 fixes the versions of TeX Live, Poppler and Tesseract's models.
FROM python:3.14-slim-trixie

WORKDIR /usr/src/ocrpairs
COPY scripts/install-packages scripts/create-venv scripts/
COPY transforms/process/data/system-packages.txt transforms/process/data/
COPY containers/worker/setup containers/worker/
COPY .python-version constraints.txt pyproject.toml README.md ./
RUN ["containers/worker/setup", "dependencies"]

COPY setup.py ./
COPY beam_pipeline beam_pipeline
COPY transforms transforms
RUN ["containers/worker/setup", "project"]

COPY --from=beam /opt/apache/beam /opt/apache/beam

# Without RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT, `boot` would create a venv without our packages.
ENV PATH=/opt/ocrpairs/bin:$PATH \
    RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1 \
    OMP_THREAD_LIMIT=1 \
    OPENBLAS_NUM_THREADS=1 \
    LANG=C.UTF-8

# `boot` writes the pipeline's options to its working directory.
WORKDIR /tmp
ENTRYPOINT ["/opt/apache/beam/boot"]
