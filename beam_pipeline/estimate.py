"""`build --dry-run`: a work estimate from the archive headers and the commit log only."""

from collections import Counter
from collections.abc import Sequence
from math import inf

from tqdm import tqdm

from beam_pipeline.job import Job
from transforms.core.records import Status
from transforms.core.settings import OcrSettings, Settings
from transforms.core.tables import format_table
from transforms.dataset.description import resolve_settings
from transforms.dataset.ledger.commit_log import CommitLog
from transforms.dataset.shards.writer import ShardStore
from transforms.ingest.archives import Input, list_inputs
from transforms.ingest.members import Submission, index_input
from transforms.ingest.metadata import check_categories, check_metadata, make_selector
from transforms.system.threads import map_in_threads

# Measured in docs/measurements/performance.md.
PAGES_PER_PAPER = 20
PAPER_CORE_SECONDS = 1.0
PAGE_CORE_SECONDS = 0.2
TESSERACT_PAGE_CORE_SECONDS = 0.62  # With an engine other than the default.
_TO_BUILD = "to build"
_ALREADY_IN_DATASET = "identifier already in the dataset"


def format_job_estimate(job: Job) -> str:
    """Format the submission counts and the estimated core-hours of `job`.

    An empty `job.output` denotes a new dataset.
    """
    if job.selection.metadata:
        check_metadata(job.selection.metadata)
        check_categories(job.selection)
    inputs = list_inputs(job.inputs, output=job.output or None, watching=job.watch)
    commit_log, settings, pending_count = CommitLog(job.output), job.settings, 0
    if job.output:
        settings = resolve_settings(job.output, settings, job.typed)
        pending_count = sum(
            commit_log.shard_sizes[shard]
            for shard in ShardStore(job.output).list_unpublished_shards(commit_log)
        )
        inputs = commit_log.filter_unplanned_inputs(inputs)
    remaining_count = inf if job.max_papers is None else job.max_papers - commit_log.planned_count
    counts = _count_submissions_by_category(inputs, job, commit_log, remaining_count)
    submission_count, selected_count = counts.total(), counts.pop(_TO_BUILD, 0)
    rows = [*sorted(counts.items()), ("selected", selected_count)]
    table = format_table(
        f"New submissions: {submission_count:,}", [(name, f"{count:,}") for name, count in rows]
    )
    pending_note = f" ({pending_count:,} of them in unfinished shards)" if pending_count else ""
    bound_prefix = "At most " if settings.journals != "all" else ""
    hours = (selected_count + pending_count) * estimate_core_seconds_per_paper(settings) / 3600
    return (
        f"{table}\n\n{bound_prefix}{selected_count + pending_count:,} papers to build"
        f"{pending_note}: about {hours:,.{0 if hours >= 10 else 2}f} core-hours, "
        f"at {PAGES_PER_PAPER} pages per paper. Nothing was written."
    )


def estimate_core_seconds_per_paper(settings: Settings) -> float:
    is_default = settings.ocr.engine == OcrSettings().engine
    page_core_seconds = PAGE_CORE_SECONDS if is_default else TESSERACT_PAGE_CORE_SECONDS
    page_count = min(settings.max_pages or PAGES_PER_PAPER, PAGES_PER_PAPER) * settings.variants
    return PAPER_CORE_SECONDS + page_count * page_core_seconds


def _count_submissions_by_category(
    inputs: Sequence[Input], job: Job, commit_log: CommitLog, remaining_count: float
) -> Counter[str]:
    """Count the submissions in `inputs` by expected status, such as already in the dataset.

    Counting stops before the new, selected submissions would exceed `remaining_count`.
    """
    select, counts = make_selector(job.selection), Counter[str]()
    indexes = map_in_threads(index_input, inputs)
    for submissions in tqdm(indexes, total=len(inputs), unit="input", disable=None, leave=False):
        for submission in map(select, submissions):
            category = _classify_submission(submission, commit_log)
            if (
                category in (_TO_BUILD, Status.PDF_ONLY)
                and (remaining_count := remaining_count - 1) < 0
            ):
                return counts
            counts[category] += 1
    return counts


def _classify_submission(submission: Submission, commit_log: CommitLog) -> str:
    if submission.is_resolved:
        return submission.failure or submission.exclusion
    if not all(
        earlier_entry.exclusion for earlier_entry in commit_log.find_papers(submission.paper_id)
    ):
        return _ALREADY_IN_DATASET
    return Status.PDF_ONLY if submission.source.lower().endswith(".pdf") else _TO_BUILD
