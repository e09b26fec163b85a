"""The build driver: validates the job, opens the dataset and runs pipelines while work remains."""

import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from more_itertools import constrained_batches

from beam_pipeline.job import POLL_SECONDS, Job
from beam_pipeline.progress import show_progress
from beam_pipeline.runners import Launch, import_beam
from transforms.core.errors import UserError
from transforms.dataset.description import open_dataset
from transforms.dataset.ledger.commit_log import CommitLog, get_shared_commit_log
from transforms.dataset.planning.planner import plan_shards
from transforms.dataset.planning.replanning import replan_exclusions, replan_failures
from transforms.dataset.shards.repair import repair_dataset
from transforms.dataset.shards.writer import ShardStore
from transforms.ingest.archives import BATCH_INPUTS, Input, batch_inputs, list_inputs
from transforms.ingest.members import INPUT_CHANGED, Index, index_inputs
from transforms.ingest.metadata import check_metadata, make_selector
from transforms.process.builder import check_prerequisites_once
from transforms.system import storage

# The local runner indexes all of a pipeline's inputs before it builds the first paper.
_BATCHES_PER_ROUND = 8


def run_build(job: Job, launch: Launch) -> None:
    """Build until all inputs are in published shards. With `job.watch`, run until interrupted."""
    launch.check_locations([*map(str, job.inputs), job.output, job.selection.metadata])
    if launch.is_dry_run:
        _run_graph(job, launch)
        return
    if launch.runs_in_process:
        check_prerequisites_once(job.settings)
    if job.selection.metadata:
        check_metadata(job.selection.metadata)
    find_inputs = partial(list_inputs, job.inputs, output=job.output, watching=job.watch)
    inputs = find_inputs()

    open_dataset(
        job.output, job.settings, job.selection, typed=job.typed, new_limits=job.retry_failed
    )
    ledger = _resume_dataset(job, inputs)
    if job.max_papers is not None:
        _plan_first_papers(job, ledger, inputs, job.max_papers)
        job, inputs = replace(job, inputs=()), []
    if job.watch:
        _print_watched_inputs(job)
    with show_progress(job.output):
        if not launch.waits_until_finish or (job.watch and launch.can_stream):
            _run_graph(job, launch)  # A Flex Template must submit a job even with no work.
            return
        # A runner that cannot stream runs the bounded graph whenever there is work.
        _build_pending_papers(job, launch, ledger, inputs)
        while job.watch:
            time.sleep(POLL_SECONDS)
            replan_exclusions(ledger, job.selection, job.settings.limits)
            _build_pending_papers(job, launch, ledger, find_inputs())


def _resume_dataset(job: Job, inputs: Sequence[Input]) -> CommitLog:
    """Repair the dataset after earlier runs, plan papers to rebuild, and return the commit log."""
    ledger, shards = get_shared_commit_log(job.output), ShardStore(job.output)
    shards.delete_stale_files()
    if (
        job.max_papers is not None
        and shards.list_unpublished_shards(ledger)
        and ledger.planned_count > job.max_papers
    ):
        raise UserError(
            f"{job.output} already has {ledger.planned_count:,} planned papers, which exceeds "
            f"--max-papers {job.max_papers}. Increase --max-papers, or choose another --output."
        )
    repair_dataset(job.output, inputs, verify=job.verify)
    replan_failures(ledger, retry_all=job.retry_failed)
    replan_exclusions(ledger, job.selection, job.settings.limits, job.max_papers)
    return ledger


def _plan_first_papers(
    job: Job, ledger: CommitLog, inputs: Sequence[Input], max_papers: int
) -> None:
    """Plan the first `max_papers` papers sequentially, without indexing any later input."""
    for batch in batch_inputs(ledger.filter_unplanned_inputs(inputs)):
        papers = tuple(map(make_selector(job.selection), index_inputs(batch).submissions))
        plan_shards(ledger, Index(batch, papers), job.settings.limits, max_papers)
        if ledger.filter_unplanned_inputs(batch):
            return


def _build_pending_papers(
    job: Job, launch: Launch, ledger: CommitLog, inputs: Sequence[Input]
) -> None:
    shards, unplanned = ShardStore(job.output), ledger.filter_unplanned_inputs(inputs)
    if not (unplanned or shards.list_unpublished_shards(ledger)):
        return
    if launch.is_local:
        for round_inputs in _split_into_rounds(unplanned):
            _run_graph(replace(job, inputs=round_inputs), launch)
    else:
        _run_graph(job, launch)
    # A paper that is missing from its planned input may be available in another input.
    plan_count = ledger.load_new_plans()
    replan_failures(ledger, retry_all=False, reasons=[INPUT_CHANGED])
    if ledger.plan_count > plan_count:
        _run_graph(replace(job, inputs=()), launch)
    repair_dataset(job.output)  # Renews the commit markers of shards with a replaced paper.


def _split_into_rounds(inputs: Sequence[Input]) -> Iterator[tuple[Input, ...]]:
    """Yield the inputs of each local pipeline run.

    The first round is one batch, so that building starts early. It is yielded even if it is
    empty, because its run resumes unfinished shards.
    """
    batches = batch_inputs(inputs)
    yield next(batches, ())
    for group in constrained_batches(batches, BATCH_INPUTS, _BATCHES_PER_ROUND, strict=False):
        yield tuple(chain(*group))


def _print_watched_inputs(job: Job) -> None:
    for location in map(str, job.inputs):
        exists = storage.is_file(location) or storage.is_directory(location) or "*" in location
        print(f"Watching {location}{'' if exists else ' (not created yet)'}", file=sys.stderr)


def _run_graph(job: Job, launch: Launch) -> None:
    import_beam()
    from beam_pipeline.graph import run_graph

    run_graph(job, launch)
