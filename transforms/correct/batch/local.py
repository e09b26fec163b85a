"""Correct a corpus in the current process, without Beam."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from tqdm import tqdm

from transforms.correct.batch import staging
from transforms.correct.batch.correcting import CorrectionOptions, correct_whole_files
from transforms.correct.batch.plan import Task
from transforms.correct.batch.resume import run_resumable_job
from transforms.correct.batch.staging import CorrectionJob
from transforms.correct.batch.totals import Totals
from transforms.correct.changes.corrector import Corrector
from transforms.system.text_files import open_output


def correct_files(tasks: Sequence[Task], job: CorrectionJob) -> Totals:
    units = job.plan_work_units(tasks)

    def correct_units() -> None:
        with _create_progress_bar() as progress:
            for unit in units:
                staging.correct_unit(unit, job, progress.update)
        staging.finalize_job(units, job)

    return run_resumable_job(job, tasks, correct_units)


def correct_streams(
    corrector: Corrector, tasks: Sequence[Task], options: CorrectionOptions, log_uri: str | None
) -> Totals:
    """Correct `tasks` without resume support, for runs that read or write a pipe."""
    with (
        _create_progress_bar() as progress,
        open_output(log_uri) if log_uri else nullcontext() as log_file,
    ):
        return correct_whole_files(corrector, tasks, options, log_file, progress.update)


def _create_progress_bar() -> Any:
    return tqdm(desc="correcting", unit=" characters", unit_scale=True, disable=None, delay=2)
