"""Run `ocrpairs correct` on a Beam runner."""

import sys
from collections.abc import Sequence

import apache_beam as beam

from beam_pipeline.runners import Launch
from transforms.correct.batch.beam import CLUSTER_CORES, CorrectFiles, CorrectUnits
from transforms.correct.batch.plan import Task
from transforms.correct.batch.resume import run_resumable_job
from transforms.correct.batch.staging import CorrectionJob, finalize_job, join_parts
from transforms.correct.batch.totals import Totals
from transforms.system.billing import bind_billing
from transforms.system.pool import get_shared_pool


def run_correction_on_beam(
    launch: Launch, tasks: Sequence[Task], job: CorrectionJob, worker_count: int | None
) -> Totals | None:
    """Run `tasks` and return their totals, or None if the job was submitted without waiting."""
    sources = (task.source.location for task in tasks)
    image_directory = job.options.image_finder.directory
    launch.check_locations([job.model, tasks[0].target, job.log, image_directory, *sources])

    pool = (
        get_shared_pool(worker_count)
        if launch.runs_in_process and launch.waits_until_finish
        else None
    )

    def build_graph(pipeline: object) -> object:
        return pipeline | CorrectFiles(tasks, job, worker_count, pool.size if pool else None)

    if not launch.waits_until_finish:
        launch.run_pipeline(build_graph)
        if not launch.is_dry_run:
            print(f"Submitted. After the job finishes, delete {job.staging}", file=sys.stderr)
        return None
    try:
        if launch.runner == "dask":
            return run_resumable_job(
                job, tasks, lambda: _run_two_stage_correction(launch, tasks, job, worker_count)
            )
        return run_resumable_job(job, tasks, lambda: launch.run_pipeline(build_graph))
    finally:
        if pool:
            pool.close()


def _run_two_stage_correction(
    launch: Launch, tasks: Sequence[Task], job: CorrectionJob, worker_count: int | None
) -> None:
    """Correct the input chunks in one Beam pipeline, and concatenate the outputs in a second.

    On Dask, the shuffles in `CorrectFiles` would add over 100 Dask tasks per chunk.
    """
    units = job.plan_work_units(tasks, CLUSTER_CORES)
    launch.run_work_units(units, lambda collection: collection | CorrectUnits(job, worker_count))
    striped_units = [unit for unit in units if unit.stripe_count > 1 and unit.stripe == 0]
    join_unit_parts = bind_billing(join_parts)
    launch.run_work_units(
        striped_units,
        lambda collection: collection | beam.Map(lambda unit: join_unit_parts(unit, job)),
    )
    finalize_job(units, job)
