"""Checks of the container definitions that need no Docker engine, because CI has none."""

import json
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
CONTAINERS = ROOT / "containers"
LAUNCHER = CONTAINERS / "dataflow/launch.py"
PINS = dict(re.findall(r"(?m)^(\S+)==(\S+)", (ROOT / "constraints.txt").read_text()))
COMPOSE = (CONTAINERS / "flink/compose.yaml").read_text()
SERVICES = yaml.safe_load(COMPOSE)["services"]


def test_pins_satisfy_project_requirements():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [name for names in project["optional-dependencies"].values() for name in names]
    for requirement in map(Requirement, project["dependencies"] + extras):
        pin = PINS.get(canonicalize_name(requirement.name))
        assert pin and pin in requirement.specifier, f"{requirement}: run scripts/pin-dependencies"


def test_images_use_project_python_version():
    text = "".join(path.read_text() for path in CONTAINERS.glob("*/Dockerfile"))
    minor_versions = re.findall(r"python:?3\.?(\d+)", text)
    assert [f"3.{minor}\n" for minor in minor_versions] == [
        (ROOT / ".python-version").read_text()
    ] * 4


def test_beam_images_use_pinned_version():
    text = (CONTAINERS / "worker/Dockerfile").read_text() + COMPOSE
    assert re.findall(r"apache/beam_\S+:([\d.]+)", text) == [PINS["apache-beam"]] * 2


@pytest.mark.parametrize("image", ["worker", "dataflow"])
def test_copied_files_are_in_build_context(image):
    context = re.findall(r"(?m)^!(.+)", (ROOT / ".dockerignore").read_text())
    copies = re.findall(
        r"(?m)^COPY (?!--)(.+) \S+", (CONTAINERS / image / "Dockerfile").read_text()
    )
    assert copies
    for source in " ".join(copies).split():
        assert (ROOT / source).exists() and source.split("/")[0] in context


def test_compose_publishes_only_on_loopback():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert ports == ["127.0.0.1:8081:8081"]


def test_template_parameters_convert_to_build_command(monkeypatch):
    monkeypatch.setenv("OCRPAIRS_WORKER_IMAGE", "worker:1")
    values = {"inputs": "gs://b/x gs://b/*.tar", "output": "gs://b/out", "watch": "true"}
    values["build_options"] = "--scan 'my profile.toml'"
    metadata = json.loads((CONTAINERS / "dataflow/metadata.json").read_text())
    flags = []
    for parameter in metadata["parameters"]:
        value = values.pop(parameter["name"])
        assert all(re.match(pattern, value) for pattern in parameter.get("regexes", []))
        flags.append(f"--{parameter['name']}={value}")
    assert runpy.run_path(str(LAUNCHER))["build_arguments"](flags) == [
        *("build", "gs://b/x", "gs://b/*.tar", "--watch", "--scan", "my profile.toml"),
        *("--sdk_container_image=worker:1", "--output=gs://b/out"),
    ]


@pytest.mark.parametrize(("image", "status"), [("worker:1", 0), ("", 2)])
def test_launcher_requires_worker_image(monkeypatch, image, status):
    monkeypatch.setenv("OCRPAIRS_WORKER_IMAGE", image)
    # With a temp_location that it rejects, Beam would ask Google for a bucket, even in a dry run.
    flags = ["--inputs=gs://bucket/in", "--output=gs://bucket/out", "--temp_location=gs://bucket/t"]
    flags += ["--runner=DataflowRunner", "--project=proj", "--region=us-east1", "--dry_run=True"]
    result = subprocess.run([sys.executable, LAUNCHER, *flags], capture_output=True, text=True)
    assert result.returncode == status, result.stderr


FINISHED_TEMPLATE = """
import os, subprocess, sys
from tests.buckets import emulate_gcs
from tests.builds import write_file_tree
from transforms.system import storage

with emulate_gcs("bucket"):
    write_file_tree("gs://bucket/in", {"0705.0001.pdf": b"%PDF-1.4"})
    build = ["-m", "beam_pipeline", "build", "gs://bucket/in", "--output=gs://bucket/out"]
    subprocess.run([sys.executable, *build], check=True, stdout=sys.stderr)
    subprocess.run([sys.executable, *sys.argv[1:]], check=True, env=os.environ | {"PATH": ""})
    sys.stdout.buffer.write(storage.read_bytes("gs://bucket/job.json"))
"""


def test_launcher_writes_job_without_tex_or_pending_work():
    flags = ["--inputs=gs://bucket/in", "--output=gs://bucket/out", "--temp_location=gs://bucket/t"]
    flags += ["--runner=DataflowRunner", "--project=proj", "--region=us-east1", "--no_auth"]
    flags += ["--sdk_container_image=worker:1", "--template_location=gs://bucket/job.json"]
    isolated = [ROOT / "scripts/loopback-only", sys.executable, "-c", FINISHED_TEMPLATE]
    job = json.loads(subprocess.check_output([*isolated, LAUNCHER, *flags], cwd=ROOT))
    assert job["type"] == "JOB_TYPE_BATCH"
