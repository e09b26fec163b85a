"""The build entry point that the command line and the Python API share."""

import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path

from beam_pipeline.job import Job
from beam_pipeline.runners import Launch, configure_runner
from transforms.core.errors import UserError
from transforms.core.options import check_options
from transforms.core.settings import Settings
from transforms.dataset.description import resolve_settings
from transforms.dataset.ledger.commit_markers import DatasetSize, count_totals
from transforms.ingest.metadata import Selection, normalize_selection
from transforms.process.builder import get_shared_builder
from transforms.system import storage
from transforms.system.storage import Location


def build(
    inputs: Location | Iterable[Location],
    output: Location,
    settings: Settings | None = None,
    selection: Selection | None = None,
    *,
    max_papers: int | None = None,
    retry_failed: bool = False,
    verify: bool = False,
    workers: int | None = None,
    beam_options: Sequence[str] = (),
) -> DatasetSize:
    """Run `ocrpairs build` and return the whole dataset's submission and pair counts."""
    settings = settings or Settings()
    groups = settings, settings.ocr, settings.limits
    for group in groups:
        check_options(group)
    if settings.texmf and not Path(settings.texmf).is_dir():
        raise UserError(f"--texmf {settings.texmf} is not a directory")
    job = Job(
        to_absolute_uris([inputs] if isinstance(inputs, str | PathLike) else inputs),
        to_absolute_uris([output])[0],
        settings,
        normalize_selection(selection or Selection()),
        workers,
        typed=frozenset(name for group in groups for name in group.explicit_fields),
        max_papers=max_papers,
        retry_failed=retry_failed,
        verify=verify,
    )
    run_job(job, configure_runner(beam_options))
    return count_totals(job.output)


def to_absolute_uris(uris: Iterable[Location]) -> tuple[str, ...]:
    uri_list = [*uris]
    if "" in uri_list or not uri_list:
        raise UserError("INPUT and --output must not be empty; use . for the current directory")
    return tuple(map(storage.to_absolute_uri, uri_list))


def run_job(job: Job, launch: Launch) -> None:
    job = replace(job, workers=job.workers or launch.local_workers)
    if not launch.is_dry_run:
        job = replace(job, settings=resolve_settings(job.output, job.settings, job.typed))
    with ExitStack() as stack:
        if launch.runs_in_process:
            # Start the pool first, so that its processes' imports overlap with Beam's import.
            pool = get_shared_builder(job.settings, job.workers).pool
            stack.callback(pool.close)
            if launch.is_local:  # Beam's temporary files are then also cleaned up after SIGKILL.
                stack.callback(setattr, tempfile, "tempdir", tempfile.tempdir)
                tempfile.tempdir = str(pool.temporary_directory)
        from beam_pipeline.driver import run_build

        run_build(job, launch)
