"""Tests of the build graph on portable runners, each in a network namespace that has only loopback.

A runner is tested once scripts/fetch-flink or scripts/fetch-prism has fetched it. The variable
OCRPAIRS_FLINK_JAR gives the path of a Flink job server to use instead.
"""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.builds import (
    make_bulk_tar,
    make_paper_source,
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

ROOT = Path(__file__).parents[2]
SCRIPTS = ROOT / "scripts"
ISOLATED = [SCRIPTS / "loopback-only"]
SAMPLES = ["--samples", "--max-pages", 1, "--images"]
RUNNERS = {
    "flink": ["--runner", "FlinkRunner", "--parallelism", 2, "--flink_job_server_jar"],
    "prism": ["--runner", "PrismRunner", "--prism_location"],
}
SERVICES = yaml.safe_load((ROOT / "containers/flink/compose.yaml").read_text())["services"]
# As in Compose, the next command starts after the pool passes its health check.
WORKER_POOL = f"""
python -m apache_beam.runners.worker.worker_pool_main --service_port 50000 &
until {shlex.join(SERVICES["workers"]["healthcheck"]["test"][1:])} 2>/dev/null; do sleep 0.1; done
"""
# The pool starts workers as `python`, and Compose starts `ocrpairs`.
VENV_ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
# A build with a poll interval of 0.2 s, in which each poll takes 0.5 s.
SLOW_LISTING = """
import sys, time
from beam_pipeline import cli, graph
from transforms.dataset import beam

list_inputs, graph.CLUSTER_POLL_SECONDS = beam.list_inputs, 0.2
beam.list_inputs = lambda *args, **kwargs: time.sleep(0.5) or list_inputs(*args, **kwargs)
sys.exit(cli.main(sys.argv[sys.argv.index("build") :]))
"""


def get_runner_options(name):
    result = subprocess.run([SCRIPTS / f"fetch-{name}", "--cached"], capture_output=True, text=True)
    if result.returncode:
        assert not result.stderr, result.stderr
        hint = ", and OCRPAIRS_FLINK_JAR is not set" if name == "flink" else ""
        pytest.skip(f"{name.title()} was NOT tried: scripts/fetch-{name} has not fetched it{hint}")
    if subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip(f"{name.title()} was NOT tried: this machine allows no network namespace")
    return [*RUNNERS[name], result.stdout.strip()]


@pytest.fixture(params=RUNNERS)
def runner(request):
    return get_runner_options(request.param)


@pytest.fixture(scope="module")
def local_dataset(tmp_path_factory):
    output = tmp_path_factory.mktemp("local")
    run_build_command(*SAMPLES, "--output", output)
    assert set(read_statuses(output).values()) == {"ok"}
    return output


def test_batch_output_matches_local_runner(runner, local_dataset, tmp_path):
    run_build_command(*SAMPLES, "--output", tmp_path, *runner, command_prefix=ISOLATED)
    assert read_pairs_by_key(tmp_path) == read_pairs_by_key(local_dataset)
    assert read_line_records(tmp_path) == read_line_records(local_dataset)
    assert read_statuses(tmp_path) == read_statuses(local_dataset)


def test_streaming_progresses_when_listing_exceeds_poll_interval(runner, local_dataset, tmp_path):
    input_directory, output = tmp_path / "in", tmp_path / "out"
    slow_prefix = [*ISOLATED, sys.executable, "-c", SLOW_LISTING]
    with start_build_command(
        input_directory,
        *SAMPLES,
        "--output",
        output,
        "--watch",
        *runner,
        command_prefix=slow_prefix,
    ) as job:
        wait_until(lambda: read_statuses(output) == read_statuses(local_dataset), job)
        assert read_pairs_by_key(output) == read_pairs_by_key(local_dataset)
        assert read_line_records(output) == read_line_records(local_dataset)
        write_file_tree(input_directory, {"late.tex": make_paper_source()})
        wait_until(lambda: "late" in read_outcomes_by_id(output), job)
        job.terminate()
        assert job.wait() == 0
    assert read_pairs_by_key(output).keys() - read_pairs_by_key(local_dataset).keys() == {
        ("late", 0, 0)
    }


def test_metrics_match_outcomes_and_shards_publish_incrementally():
    command = [*ISOLATED, sys.executable, "-m", "tests.beam_metrics", *get_runner_options("prism")]
    report = json.loads(subprocess.check_output(command, cwd=ROOT))
    assert report["metrics"] == report["outcomes"]
    assert {"pairs", "ocr_ms", "reason_truncated_bulk_tar"} <= report["metrics"].keys()
    assert report["published_half_way"] >= report["shards"] / 3


def test_documented_compose_command_builds_dataset(tmp_path):
    """Substitute Prism for Flink's job server, and run all services on loopback."""
    documented_command = re.search(
        r"docker compose run --rm build (.*)", (ROOT / "docs/clusters.md").read_text()
    )
    command = shlex.join(
        SERVICES["build"]["entrypoint"] + shlex.split(documented_command[1], comments=True)
    )
    for pattern, replacement in {
        r"\$\$": "$",
        r"\$\{\w+:-(\w+)\}": r"\1",
        r"jobserver:\d+": "localhost:8099",
        "jobmanager": "localhost",
        "/data": str(tmp_path),
    }.items():
        command = re.sub(pattern, replacement, command)
    write_file_tree(tmp_path / "papers", {"bulk.tar": make_bulk_tar("red")})
    servers = f"{get_runner_options('prism')[-1]} -job_port 8099 -serve_http=false & {WORKER_POOL}"
    with start_background_process(
        [*ISOLATED, "sh", "-c", f"{servers} {command}"], env=VENV_ENVIRONMENT
    ) as job:
        assert job.wait() == 0
    assert read_statuses(tmp_path / "pairs") == {"0705.0001": "ok"}


def test_flink_polls_after_checkpoint_during_first_bundle(tmp_path):
    input_directory = write_file_tree(tmp_path / "in", {"paper.tex": make_paper_source()})
    output = tmp_path / "out"
    with start_build_command(
        *(input_directory, "--output", output, "--watch", *get_runner_options("flink")),
        *("--checkpointing_interval", 500, "--max_bundle_time_mills", 20000),
        command_prefix=ISOLATED,
        stderr=subprocess.PIPE,
    ) as job:
        wait_until(lambda: read_statuses(output) == {"paper": "ok"}, job)
        os.killpg(job.pid, signal.SIGINT)
        assert "Traceback" not in job.communicate()[1]
        assert job.returncode == 0


def test_flink_without_restart_strategy_survives_killed_worker(tmp_path):
    words = ["red", "blue", "faint", "old", "young", "dim", "hot", "cool"]
    input_directory, output = (
        write_file_tree(tmp_path / "in", {"bulk.tar": make_bulk_tar(*words)}),
        tmp_path / "out",
    )
    pool_prefix = [*ISOLATED, "sh", "-c", f'{WORKER_POOL} exec "$@"', "sh"]
    external = ["--environment_type", "EXTERNAL", "--environment_config", "localhost:50000"]
    arguments = [
        input_directory,
        "--output",
        output,
        "--workers",
        1,
        *get_runner_options("flink"),
        *external,
    ]
    with start_build_command(*arguments, command_prefix=pool_prefix, env=VENV_ENVIRONMENT) as job:
        wait_until(lambda: read_outcomes_by_id(output), job)
        descendants = job.children(recursive=True)
        server = next(
            process
            for process in descendants
            if "transforms.system.fork_server" in process.cmdline()
        )
        server.parent().kill()
        assert len(read_outcomes_by_id(output)) < len(words)
        assert job.wait() == 0
    assert [
        pair["truth"].split()[1] for _, pair in sorted(read_pairs_by_key(output).items())
    ] == words
