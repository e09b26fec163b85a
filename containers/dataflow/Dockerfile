# The Flex Template's launcher. From the root of the source:
#   docker build --file containers/dataflow/Dockerfile --build-arg WORKER_IMAGE=... --tag ... .
# A launch times out after 12 minutes, including the image pull, so this image omits TeX.
ARG LAUNCHER_TAG=latest

FROM gcr.io/dataflow-templates-base/python314-template-launcher-base:${LAUNCHER_TAG} AS google

FROM python:3.14-slim-trixie

WORKDIR /usr/src/ocrpairs
COPY constraints.txt pyproject.toml setup.py README.md ./
COPY beam_pipeline beam_pipeline
COPY transforms transforms
RUN ["pip", "install", "--no-cache-dir", "--only-binary", ":all:", "--constraint", "constraints.txt", "."]

COPY --from=google /opt/google/dataflow/python_template_launcher /opt/google/dataflow/
COPY containers/dataflow/launch.py /template/launch.py
ARG WORKER_IMAGE
ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/template/launch.py \
    OCRPAIRS_WORKER_IMAGE=${WORKER_IMAGE}
ENTRYPOINT ["/opt/google/dataflow/python_template_launcher"]
