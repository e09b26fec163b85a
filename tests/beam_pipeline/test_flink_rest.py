"""Tests of job submission to a remote Flink, with stubs for the cluster and its job server."""

import os
import signal
import subprocess
import sys

import pytest

from beam_pipeline.flink_supervisor import MAX_RESUBMISSIONS
from tests import flink
from tests.builds import (
    make_bulk_tar,
    run_build_command,
    start_build_command,
    wait_until,
    write_file_tree,
)

SHORT_TIMEOUTS = """
import sys
from beam_pipeline import cli, flink_supervisor

flink_supervisor.POLL_SECONDS, flink_supervisor.STALL_TIMEOUT_SECONDS = 0.02, 0.2
sys.exit(cli.main(sys.argv[sys.argv.index("build") :]))
"""


def make_build_arguments(directory, cluster):
    java = directory / "java"
    java.write_text(f'#!/bin/sh\nexec {sys.executable} {flink.__file__} "$@"\n')
    java.chmod(0o755)
    return [
        *(
            write_file_tree(directory / "in", {"bulk.tar": make_bulk_tar("red")}),
            "--output",
            directory / "out",
        ),
        *("--runner", "FlinkRunner", "--flink_master", f"127.0.0.1:{cluster.server_port}"),
        *("--job_server_java_launcher", java, "--flink_job_server_jar", java),
        *("--environment_type", "EXTERNAL", "--environment_config", "localhost:50000"),
    ]


def start_supervised_build(directory, cluster, *options):
    return start_build_command(
        *make_build_arguments(directory, cluster),
        *options,
        command_prefix=[sys.executable, "-c", SHORT_TIMEOUTS],
        stderr=subprocess.PIPE,
    )


def get_states(cluster):
    return [job["state"] for job in cluster.jobs]


@pytest.mark.parametrize("send_signal", [os.kill, os.killpg], ids=["process", "process group"])
def test_interrupt_cancels_only_submitted_job(send_signal, tmp_path):
    with (
        flink.serve_flink_stub() as cluster,
        start_supervised_build(tmp_path, cluster, "--watch") as job,
    ):
        wait_until(lambda: cluster.was_listed, job)
        send_signal(job.pid, signal.SIGINT)
        assert "Traceback" not in job.communicate()[1]
        assert job.returncode == 0
    assert (get_states(cluster), cluster.other_job) == (["CANCELED"], flink.OTHER_JOB)


def test_no_wait_launch_exits_after_flink_lists_job(tmp_path):
    with flink.serve_flink_stub(polls_until_listed=2) as cluster:
        run_build_command(*make_build_arguments(tmp_path, cluster), "--no_wait_until_finish")
    assert cluster.was_listed and get_states(cluster) == ["RUNNING"]
    assert cluster.jobs[0]["staged_files"] == 0  # They would be deleted with the job server.
    assert cluster.jobs[0]["java"][0] == "--add-opens=java.base/java.lang=ALL-UNNAMED"


@pytest.mark.parametrize("state", ["FAILED", "LOST"])
def test_failed_job_is_resubmitted_when_slots_are_free(state, tmp_path):
    with (
        flink.serve_flink_stub(initial_states=["RUNNING", "FINISHED"]) as cluster,
        start_supervised_build(tmp_path, cluster) as job,
    ):
        wait_until(lambda: cluster.was_listed, job)
        cluster.free_slot_count, cluster.jobs[0]["state"] = 0, state
        wait_until(lambda: cluster.slot_request_count > 3, job)
        assert get_states(cluster) == [state]
        cluster.free_slot_count = 1
        assert job.wait() == 0
    assert get_states(cluster) == [state, "FINISHED"]
    assert cluster.jobs[0]["server_pid"] == cluster.jobs[1]["server_pid"]


@pytest.mark.parametrize(
    ("state", "submission_count"),
    [("FAILED", MAX_RESUBMISSIONS + 1), ("CANCELED", 1), ("LOST", 1)],
    ids=["always fails", "cancelled on Flink", "never listed by Flink"],
)
def test_resubmission_is_limited(state, submission_count, tmp_path):
    with (
        flink.serve_flink_stub(initial_states=[state] * 10) as cluster,
        start_supervised_build(tmp_path, cluster) as job,
    ):
        assert "the job failed; run it again to resume" in job.communicate()[1]
    assert get_states(cluster) == [state] * submission_count


def test_streaming_job_is_resubmitted_only_when_it_stops_polling(tmp_path):
    with (
        flink.serve_flink_stub() as cluster,
        start_supervised_build(tmp_path, cluster, "--watch") as job,
    ):
        wait_until(lambda: cluster.watermark > 20, job)  # Twice the stall timeout.
        assert get_states(cluster) == ["RUNNING"]
        cluster.is_polling = False
        wait_until(lambda: len(cluster.jobs) > 1, job)
        job.terminate()
        assert "(1 of 4): no poll for inputs" in job.communicate()[1]
    assert cluster.jobs[0]["state"] == "CANCELED"
