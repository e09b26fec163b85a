"""Offline tests of each runner's options and of Dataflow's graph translation."""

import socket
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_runner_api_pb2
from apache_beam.runners.dataflow.dataflow_runner import DataflowRuntimeException

from beam_pipeline.cli import main
from beam_pipeline.runners import configure_runner
from transforms.core.errors import MachineError, UserError

DATAFLOW = [
    *("--runner", "DataflowRunner", "--project", "example", "--region", "europe-west1"),
    *("--temp_location", "gs://example/tmp", "--sdk_container_image", "example/worker:1"),
    *("--dry_run=True", "--no_auth"),
]


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    for name in ("getaddrinfo", "create_connection"):
        monkeypatch.setattr(
            socket, name, lambda *address, **_: pytest.fail(f"unexpected connection to {address}")
        )


def get_pipeline_options(launch):
    return PipelineOptions(list(launch.flags)).get_all_options()


def test_direct_runner_parallel_mode_maps_to_worker_processes():
    launch = configure_runner(
        [
            "--runner=DirectRunner",
            "--direct_running_mode=multi_processing",
            "--direct_num_workers=3",
        ]
    )
    options = get_pipeline_options(launch)
    assert (launch.is_local, launch.local_workers) == (True, 3)
    assert (options["runner"], options["direct_running_mode"]) == ("FnApiRunner", "in_memory")


def test_user_options_override_flink_defaults():
    user_flag = "--checkpointing_interval=5"
    launch = configure_runner(["--runner=flink", "--parallelism=3", user_flag], streaming=True)
    flags = [flag for flag in launch.flags if "checkpointing_interval" in flag or "retries" in flag]
    assert flags == ["--checkpointing_interval=60000", user_flag]
    assert (
        get_pipeline_options(launch)["max_parallelism"],
        get_pipeline_options(launch)["streaming"],
    ) == (3, True)
    assert launch.runs_in_process
    assert not configure_runner(
        ["--runner=FlinkRunner", "--flink_master=localhost:8081"]
    ).runs_in_process


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--max_page", "1"], "unknown option --max_page"),
        (["--runner=FlinkRunner", "--max-page=1"], "unknown option --max-page"),
        (["--runner=Flunk"], "unknown --runner Flunk"),
        (["--job_name=a", "late.tar"], "unexpected argument late.tar"),
        (["--parallelism=many"], "invalid int value"),
        ([*DATAFLOW, "--temp_location=gs://b/t"], "requires --temp_location"),
        (["--streaming"], "--watch"),
        (["--runner=FlinkRunner", "--no_wait_until_finish"], "would exit with it"),
        (["--runner=DaskRunner", "--no_wait_until_finish"], "launcher exits"),
        (["--runner=DaskRunner", "--dask_address=a"], "unknown option --dask_address"),
        (["--runner=DaskRunner", "--dask_scheduler_file=/absent"], "does not exist"),
        (["--runner=DataflowRunner"], "--sdk_container_image"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(UserError, match=message):
        configure_runner(options)


def test_local_run_raises_original_dofn_error():
    def build_graph(pipeline, error):
        def raise_error(_):
            raise error

        _ = pipeline | beam.Impulse() | beam.Map(raise_error)

    with pytest.raises(UserError, match=r"^original message$"):
        configure_runner([]).run_pipeline(partial(build_graph, error=UserError("original message")))
    with pytest.raises(OSError, match="No space"):
        configure_runner([]).run_pipeline(partial(build_graph, error=OSError(28, "No space")))


@pytest.mark.parametrize("watch", [[], ["--watch"]], ids=["batch", "streaming"])
def test_dataflow_translates_graph(monkeypatch, watch):
    results, run = [], beam.Pipeline.run
    monkeypatch.setattr(
        beam.Pipeline, "run", lambda *a, **k: results.append(run(*a, **k)) or results[-1]
    )
    assert (
        main(["build", "gs://example/in", "--output", "gs://example/out", *watch, *DATAFLOW]) == 0
    )

    job = results[-1].job
    components = job.proto_pipeline.components
    steps = {step.unique_name: step for step in components.transforms.values()}
    (output_id,) = steps["BuildPapers/Build"].outputs.values()
    expected = beam_runner_api_pb2.IsBounded.Enum.Value("UNBOUNDED" if watch else "BOUNDED")
    assert components.pcollections[output_id].is_bounded == expected
    assert "WriteShards/Write" in steps
    # A shuffle of single papers would leave nearly every shard incomplete until the end.
    input_ids = steps["ListUnbuiltPapers" if watch else "ListSlices"].outputs.values()
    assert [*steps["BuildPapers/Build"].inputs.values()] == [*input_ids]
    assert all(
        b"example/worker:1" in environment.payload
        for environment in components.environments.values()
    )
    options = job.options.get_all_options()
    assert options["streaming"] == bool(watch)
    assert "no_use_multiple_sdk_containers" in options["experiments"]


def test_cluster_start_failure_raises_machine_error():
    launch = configure_runner(["--runner=FlinkRunner", "--flink_job_server_jar=/absent.jar"])
    with pytest.raises(MachineError, match=r"did not start.*absent\.jar"):
        launch.run_pipeline(lambda pipeline: pipeline | beam.Impulse())


def test_dataflow_job_failure_raises_machine_error(monkeypatch):
    def raise_job_failure():
        raise DataflowRuntimeException("Dataflow pipeline failed. State: FAILED", None)

    monkeypatch.setattr(
        beam.Pipeline, "run", lambda _: SimpleNamespace(wait_until_finish=raise_job_failure)
    )
    with pytest.raises(MachineError, match="State: FAILED"):
        replace(configure_runner(DATAFLOW), waits_until_finish=True).run_pipeline(
            lambda pipeline: pipeline | beam.Impulse()
        )


def test_dataflow_rejects_local_paths(capsys):
    assert main(["build", "--samples", "--output", "gs://example/out", *DATAFLOW]) == 2
    assert "use a gs:// URL" in capsys.readouterr().err
