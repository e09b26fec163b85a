"""Runner selection, default options for long-running elements, and pipeline launch.

Beam takes over a second to import, so it is imported only when there is something to run.
"""

import argparse
import io
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, redirect_stderr
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from itertools import batched
from typing import Any

from beam_pipeline.dask_jobs import (
    DASK_RUNNER,
    MAX_TASKS_PER_PIPELINE,
    check_futures_finished,
    get_dask_defaults,
    import_dask_runner,
    start_local_cluster,
)
from beam_pipeline.execution import run_in_process, submit_pipeline, wait_for_cluster
from beam_pipeline.flink import FlinkJob, get_flink_defaults
from transforms.core.errors import UserError
from transforms.system import storage
from transforms.system.garbage_collection import pause_garbage_collection

# DirectRunner would download Prism, and its parallel modes listen on every interface.
# Local parallelism comes from the worker processes instead.
_LOCAL_FLAGS = ("--runner=FnApiRunner", "--direct_running_mode=in_memory", "--direct_num_workers=1")
_LOCAL_NAMES = ("direct", "fnapi", "switchingdirect", "local")
_CLUSTER_RUNNERS = ("dask", "flink", "dataflow", "prism", "spark", "portable")
_DATAFLOW_DEFAULTS = (
    "--experiments=no_use_multiple_sdk_containers",  # One SDK process per machine.
    "--number_of_worker_harness_threads=4",  # Each thread sends a whole shard to the process pool.
    "--sdk_location=container",
)
# Shards are assigned to task slots by hash, so fewer shards would leave many slots idle.
_SHARDS_PER_SLOT = 4
_MIN_SLOTS = 4


@dataclass(frozen=True)
class Launch:
    """A configured Beam runner.

    `runner` is `local`, or Beam's runner name in lowercase without the `Runner` suffix.
    """

    runner: str
    flags: tuple[str, ...]
    runs_in_process: bool = True  # Whether this process runs the DoFns.
    waits_until_finish: bool = True
    is_dry_run: bool = False
    local_workers: int | None = None
    max_shards_in_flight: int | None = None  # Applies only to streaming jobs.
    has_embedded_cluster: bool = False  # The cluster starts and stops with this process.
    flink_job: FlinkJob | None = None

    @property
    def is_local(self) -> bool:
        return self.runner == "local"

    @property
    def can_stream(self) -> bool:
        return self.runner not in ("local", "dask")

    def check_locations(self, locations: Iterable[storage.Location | None]) -> None:
        """Raise UserError if the runner's workers cannot access one of `locations`."""
        if self.runner == "dataflow":
            for location in locations:
                if location and not storage.is_remote_uri(location):
                    raise UserError(f"Dataflow's workers cannot access {location}: use a gs:// URL")

    def run_pipeline(self, build_graph: Callable[[Any], object]) -> Any:
        """Build a pipeline with `build_graph`, run it, and return Beam's result.

        On a cluster, KeyboardInterrupt cancels the job.
        """
        import_beam()
        if self.is_local:
            return run_in_process(self._create_pipeline(build_graph))
        with ExitStack() as cleanup_on_error:
            if self.flink_job:
                cleanup_on_error.callback(self.flink_job.cancel_or_warn)
            result = self._run_on_cluster(partial(self._create_pipeline, build_graph))
            cleanup_on_error.pop_all()
        return result

    def run_work_units(self, units: Sequence[object], steps: Callable[[Any], object]) -> None:
        """Apply `steps` to `units` as root elements, the only ones that Dask distributes."""
        import_beam()
        from apache_beam import Create

        def build_graph(unit_batch: Sequence[object], pipeline: Any) -> None:
            steps(pipeline | Create(unit_batch))

        for batch in batched(units, MAX_TASKS_PER_PIPELINE, strict=False):
            self.run_pipeline(partial(build_graph, batch))

    def _create_pipeline(self, build_graph: Callable[[Any], object], runner: Any = None) -> Any:
        import apache_beam as beam
        from apache_beam.options.pipeline_options import PipelineOptions

        flags = list(self.flags)
        if self.runner == "dask" and self.has_embedded_cluster:
            flags.append(f"--dask_client_address={start_local_cluster()}")
        try:
            pipeline = beam.Pipeline(runner, PipelineOptions(flags))
        except ValueError as error:
            raise UserError(str(error)) from error
        build_graph(pipeline)
        return pipeline

    def _run_on_cluster(self, create_pipeline: Callable[..., Any]) -> Any:
        if self.runner == "flink" and self.waits_until_finish:
            from beam_pipeline.flink_supervisor import run_with_resubmission

            streaming = "--streaming" in self.flags
            return run_with_resubmission(create_pipeline, self.flink_job, streaming=streaming)
        result = submit_pipeline(create_pipeline())
        if self.runner == "dask":
            with result.client:
                wait_for_cluster(result)
                check_futures_finished(result)
        elif self.waits_until_finish:
            wait_for_cluster(result)
        elif self.flink_job:  # The job server must submit the job before this process exits.
            self.flink_job.wait_until_submitted(lambda: result.state in ("FAILED", "CANCELLED"))
        return result


@cache
def import_beam() -> None:
    """Import Beam with garbage collection paused, which saves a quarter of the import time."""
    with pause_garbage_collection():
        import_module("apache_beam")


def configure_runner(beam_options: Sequence[str], *, streaming: bool = False) -> Launch:
    """Validate `beam_options` and return the runner's configuration.

    `streaming` applies only to cluster runners. Raise UserError for an invalid option.
    """
    if not beam_options:
        return Launch("local", _LOCAL_FLAGS)
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--runner", default="direct")
    name = parser.parse_known_args(beam_options)[0].runner
    runner = name.rpartition(".")[2].lower().removesuffix("runner")
    runner = "local" if runner in _LOCAL_NAMES else runner
    if runner not in ("local", *_CLUSTER_RUNNERS):
        raise UserError(f"unknown --runner {name}; use DaskRunner, FlinkRunner or DataflowRunner")
    option_values = _parse_beam_options(beam_options, runner)
    if option_values["streaming"] and not streaming:
        raise UserError("--streaming cannot be set directly; use --watch instead")
    if runner == "local":
        workers = option_values["direct_num_workers"]
        return Launch(
            runner, (*beam_options, *_LOCAL_FLAGS), local_workers=workers if workers > 1 else None
        )
    if runner == "dask":
        return _configure_dask(beam_options, option_values)
    return _configure_cluster(runner, beam_options, option_values, streaming)


def _configure_dask(beam_options: Sequence[str], option_values: dict[str, Any]) -> Launch:
    if option_values["no_wait_until_finish"]:
        raise UserError("--no_wait_until_finish: Dask cancels a job when its launcher exits")
    return Launch(
        "dask",
        (*get_dask_defaults(option_values), *beam_options, f"--runner={DASK_RUNNER}"),
        runs_in_process=False,
        has_embedded_cluster=not (option_values["address"] or option_values["scheduler_file"]),
    )


def _configure_cluster(
    runner: str, beam_options: Sequence[str], option_values: dict[str, Any], streaming: bool
) -> Launch:
    flags = [*(["--streaming"] if streaming else []), *beam_options]
    flink_job, max_shards_in_flight = None, None
    if runner == "dataflow":  # No shard limit: it has no checkpoints and autoscales by backlog.
        _check_dataflow_options(option_values)
        flags = [*_DATAFLOW_DEFAULTS, *flags]
    else:
        max_shards_in_flight = _SHARDS_PER_SLOT * max(option_values["parallelism"], _MIN_SLOTS)
    if runner == "flink":
        flags = [*get_flink_defaults(option_values, streaming=streaming), *flags]
        if not option_values["flink_master"].startswith("["):
            flink_job = FlinkJob.from_options(option_values)
            flags.append(f"--job_name={flink_job.name}")
    is_embedded = runner == "prism" or (runner == "flink" and not flink_job)
    runs_in_process = (
        option_values["environment_type"] or ("LOOPBACK" if is_embedded else "")
    ) == "LOOPBACK"
    has_embedded_cluster = is_embedded and not option_values["job_endpoint"]
    if option_values["no_wait_until_finish"] and (runs_in_process or has_embedded_cluster):
        raise UserError(
            "--no_wait_until_finish: this job runs inside the command and would exit with it"
        )
    return Launch(
        runner,
        tuple(flags),
        runs_in_process=runs_in_process,
        waits_until_finish=not (
            option_values["dry_run"]
            or option_values["template_location"]
            or option_values["no_wait_until_finish"]
        ),
        is_dry_run=bool(option_values["dry_run"]),
        max_shards_in_flight=max_shards_in_flight,
        has_embedded_cluster=has_embedded_cluster,
        flink_job=flink_job,
    )


def _parse_beam_options(beam_options: Sequence[str], runner: str) -> dict[str, Any]:
    """Return the value of every Beam option, and raise UserError for an unknown option.

    Beam would only warn, and ignoring a misspelled ocrpairs option would change the dataset.
    """
    import_beam()
    from apache_beam.options.pipeline_options import PipelineOptions

    if runner == "dask":
        import_dask_runner()
    unparsed: list[str] = []

    def collect_unparsed_arguments(parser: argparse.ArgumentParser) -> None:
        parser.allow_abbrev = False
        unparsed.extend(parser.parse_known_args(beam_options)[1])

    with redirect_stderr(io.StringIO()) as error_output:
        try:
            options = PipelineOptions(list(beam_options))
            option_values = options.get_all_options(add_extra_args_fn=collect_unparsed_arguments)
        except SystemExit:  # The error message follows hundreds of lines of usage text.
            raise UserError(error_output.getvalue().rpartition("error: ")[2].strip()) from None
    # Runners written in Java have additional options, whose names never contain a hyphen.
    is_strict = runner in ("local", "dask", "dataflow")
    for argument in unparsed:
        name = argument.partition("=")[0]
        if name.startswith("-") and (is_strict or "-" in name[2:]):
            raise UserError(f"unknown option {name}: neither ocrpairs nor Beam defines it")
    if unparsed and not unparsed[0].startswith("-"):
        raise UserError(f"unexpected argument {unparsed[0]}: put inputs before Beam's options")
    return option_values


def _check_dataflow_options(option_values: dict[str, Any]) -> None:
    if not option_values["sdk_container_image"]:
        raise UserError("Dataflow's workers need TeX and Tesseract: set --sdk_container_image")
    # Without a valid location, Beam would create a default bucket, even in a dry run.
    staging = option_values["temp_location"] or option_values["staging_location"] or ""
    if not re.match(r"gs://[a-z0-9][-_a-z0-9.]+[a-z0-9]/.", staging):
        raise UserError("Dataflow requires --temp_location gs://BUCKET/PREFIX")
