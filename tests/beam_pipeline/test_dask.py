"""Tests on Dask, with the scheduler and each worker in a separate network namespace."""

import subprocess
import sys
from pathlib import Path

import pytest

from beam_pipeline.cli import main
from tests.builds import (
    has_exited,
    make_bulk_tar,
    read_line_records,
    read_outcomes_by_id,
    read_pairs_by_key,
    read_statuses,
    run_build_command,
    start_background_process,
    start_build_command,
    wait_until,
    write_file_tree,
)
from tests.dask_cluster import RUNNER, start_dask_cluster
from tests.lexicons import write_lexicon
from transforms.system import storage

WORDS = "red blue faint old young dim hot cool near distant dense sparse".split()
ISOLATED = [Path(__file__).parents[2] / "scripts/loopback-only"]


@pytest.fixture(scope="module")
def local_build(tmp_path_factory):
    directory = tmp_path_factory.mktemp("local")
    run_build_command(
        write_file_tree(directory / "in", {"bulk.tar": make_bulk_tar(*WORDS)}),
        "--images",
        "--output",
        directory / "out",
    )
    assert len(read_pairs_by_key(directory / "out")) == len(WORDS)
    return directory


@pytest.fixture(scope="module", autouse=True)
def namespaces():
    if subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("Dask was NOT tried: this machine allows no network namespace")


@pytest.fixture
def cluster(tmp_path):
    with start_dask_cluster(tmp_path / "hosts") as dask_cluster:
        yield dask_cluster


def is_worker_building(tmp_path, worker):
    return any((tmp_path / "hosts" / f"worker-{worker}").glob("*/*/paper-0"))


def test_build_uses_both_workers_and_survives_worker_failure(cluster, local_build, tmp_path):
    output = tmp_path / "out"
    arguments = [local_build / "in", "--images", "--output", output, "--workers", 1, *RUNNER]
    with start_build_command(*arguments, command_prefix=cluster.command_prefix) as job:
        wait_until(lambda: is_worker_building(tmp_path, 1), job)
        wait_until(lambda: is_worker_building(tmp_path, 0), job)
        child_processes = cluster.workers[0].children(recursive=True)
        cluster.workers[0].kill()
        assert len(read_outcomes_by_id(output)) < len(WORDS)
        assert job.wait() == 0
    assert (read_pairs_by_key(output), read_statuses(output)) == (
        read_pairs_by_key(local_build / "out"),
        read_statuses(local_build / "out"),
    )
    assert read_line_records(output) == read_line_records(local_build / "out")
    wait_until(lambda: all(map(has_exited, child_processes)))


def test_scheduler_failure_fails_build(cluster, local_build, tmp_path):
    arguments = [local_build / "in", "--output", tmp_path / "out", "--workers", 1, *RUNNER]
    with start_build_command(
        *arguments, command_prefix=cluster.command_prefix, stderr=subprocess.PIPE
    ) as job:
        wait_until(lambda: is_worker_building(tmp_path, 0), job)
        cluster.scheduler.kill()
        stderr = job.communicate()[1]
    assert job.returncode == 1
    assert "run it again to resume" in stderr


def test_missing_address_starts_local_cluster(local_build, tmp_path):
    run_build_command(
        local_build / "in", "--output", tmp_path, "--runner", "DaskRunner", command_prefix=ISOLATED
    )
    assert read_pairs_by_key(tmp_path) == read_pairs_by_key(local_build / "out")


def test_correct_matches_local_output_after_worker_failure(cluster, tmp_path):
    line = b"tbe cat wbich sat on line %d" + b" and purred" * 200 + b"\n"
    files = {f"{n}.txt": b"".join(line % k for k in range(n, 270)) for n in range(6)}
    inputs = write_file_tree(tmp_path / "in", files | {"large.txt": b"".join(files.values())})
    model = write_lexicon(tmp_path / "model")

    def make_arguments(name):
        targets = ["--output", f"{tmp_path}/{name}/out", "--log", f"{tmp_path}/{name}/log.jsonl"]
        return ["correct", inputs, "--model", model, *targets]

    def read_output_files(name):
        output_files = storage.list_files(tmp_path / name)
        return {
            storage.get_basename(file.location): storage.read_bytes(file.location)
            for file in output_files
        }

    assert main(make_arguments("local")) == 0
    command = [
        *cluster.command_prefix,
        sys.executable,
        "-m",
        "beam_pipeline",
        *make_arguments("dask"),
    ]
    with start_background_process([*command, "--workers", "1", *RUNNER]) as job:
        wait_until(lambda: all(worker.children() for worker in cluster.workers), job)
        wait_until(lambda: any((tmp_path / "dask").rglob("*.done")), job)
        cluster.workers[0].kill()
        assert not (tmp_path / "dask/log.jsonl").exists()
        assert job.wait() == 0
    assert read_output_files("dask") == read_output_files("local")
    assert read_output_files("dask")["0.txt"].startswith(b"the cat which sat")
