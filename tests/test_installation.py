"""Tests that the package is self-contained when it is installed outside the checkout."""

import os
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import apache_beam as beam
import fastavro
import pytest
from apache_beam.testing.util import assert_that, equal_to

ROOT = Path(__file__).parents[1]
PACKAGES = ("beam_pipeline", "transforms")
OFFLINE = ("--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir")


def run_command(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def list_package_files(root):
    paths = (path for package in PACKAGES for path in (root / package).rglob("*"))
    return {p.relative_to(root) for p in paths if p.is_file() and "__pycache__" not in p.parts}


def commit_working_tree(source):
    for package in PACKAGES:
        shutil.copytree(ROOT / package, source / package)
    for name in ("pyproject.toml", "setup.py", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    run_command("git", "init", cwd=source)
    run_command("git", "add", ".", cwd=source)
    run_command("git", *identity, "commit", "--no-gpg-sign", "-m", "Source", cwd=source)


def create_venv_with_dependencies(directory):
    """Create a venv and return its site-packages directory.

    It can import our dependencies, but not our editable install, which is a .pth file.
    """
    venv.create(directory, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": directory}))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return site


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_package_builds_samples(tmp_path, origin):
    source = tmp_path / "source"
    commit_working_tree(source)
    expected_files = list_package_files(source)
    site = create_venv_with_dependencies(tmp_path / "env")
    pip = (tmp_path / "env/bin/python", "-m", "pip", "--disable-pip-version-check")
    requirement = f"git+{source.as_uri()}"
    if origin == "wheel":
        run_command(*pip, "wheel", *OFFLINE, source, cwd=tmp_path)
        (requirement,) = tmp_path.glob("ocrpairs-*.whl")
    run_command(*pip, "install", *OFFLINE, "--ignore-installed", requirement, cwd=tmp_path)
    shutil.rmtree(source)
    assert list_package_files(site) == expected_files
    imported = run_command(
        pip[0], "-c", "import transforms; print(transforms.__file__)", cwd=tmp_path
    )
    assert Path(imported.strip()).is_relative_to(site)

    build = ("build", "--samples", "--max-pages", "1", "--output", "out")
    run_command(tmp_path / "env/bin/ocrpairs", *build, cwd=tmp_path)

    def read_records(kind):
        records = []
        for shard in (tmp_path / "out" / kind).rglob("*.avro"):
            with shard.open("rb") as file:
                records += fastavro.reader(file)
        return records

    samples = ["sample-latex209", "sample-latex2e", "sample-plain"]
    outcomes = sorted((paper["paper_id"], paper["status"]) for paper in read_records("papers"))
    assert outcomes == [(sample, "ok") for sample in samples]
    pairs = read_records("pairs")
    assert {pair["paper_id"] for pair in pairs} == set(samples)
    with beam.Pipeline("FnApiRunner") as pipeline:
        read_by_beam = pipeline | beam.io.ReadFromAvro(f"{tmp_path}/out/pairs/**.avro")
        assert_that(read_by_beam, equal_to(pairs))
