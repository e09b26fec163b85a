"""Progress display and final summary. Both read the output dataset, so they work on any runner."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from itertools import chain

from tqdm import tqdm

from transforms.core.errors import MachineError, UserError
from transforms.core.identifiers import strip_digest_suffix
from transforms.core.records import Outcome
from transforms.core.tables import format_table
from transforms.dataset.ledger.commit_log import CommitLog, get_shared_commit_log
from transforms.dataset.ledger.commit_markers import count_totals
from transforms.dataset.shards.files import count_manifest_records, read_outcome_shard
from transforms.dataset.shards.writer import ShardStore
from transforms.report.funnel import Funnel, format_funnel
from transforms.system import storage
from transforms.system.pool import INTERNAL_ERROR
from transforms.system.threads import map_in_threads

BAR_INTERVAL_SECONDS = 1.0
BUCKET_INTERVAL_SECONDS = 15
LOG_INTERVAL_SECONDS = 30
_MAX_NOTICE_LINES = 5
_MAX_SUMMARIZED_SHARDS = 100
_MAX_CPU_FRACTION = 0.05  # The fraction of one core that counting papers may use.


@contextmanager
def show_progress(output: str) -> Iterator[None]:
    """Show a progress bar if stderr is a terminal, or periodic log lines otherwise."""
    stop = threading.Event()
    thread = threading.Thread(
        target=_poll_progress, args=(output, stop), daemon=True, context=copy_context()
    )
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(timeout=BAR_INTERVAL_SECONDS)


def count_papers(ledger: CommitLog) -> tuple[int, int]:
    """Return the number of built papers and the number of planned papers."""
    shards = ShardStore(ledger.output)
    unpublished = shards.list_unpublished_shards(ledger)
    planned_count = sum(ledger.shard_sizes.values())
    pending_count = sum(
        ledger.shard_sizes[shard] for shard in unpublished
    ) - shards.count_saved_papers(unpublished)
    return planned_count - pending_count, planned_count


def summarize_dataset(output: str, started_ns: int = 0) -> str:
    """Summarize the dataset or, if it is large, the shards written since `started_ns`."""
    files = _list_shards(output, "papers")
    is_large = len(files) > _MAX_SUMMARIZED_SHARDS
    shards = [file.location for file in files if not is_large or file.modified_ns >= started_ns]
    funnel, bugs, name_collisions = Funnel(), [], []
    for outcome in chain.from_iterable(map_in_threads(_read_outcomes, shards)):
        funnel.add_outcome(outcome)
        if outcome.reason == INTERNAL_ERROR:
            bugs.append(f"{outcome.paper_id}: {outcome.log.strip().splitlines()[-1][:200]}")
        if strip_digest_suffix(outcome.paper_id) != outcome.paper_id:
            name_collisions.append(f"{outcome.paper_id}: {outcome.source}")
    notices = {
        "Bugs in ocrpairs (each outcome's log has the traceback)": bugs,
        "Renamed because another submission has the same identifier": name_collisions,
    }
    tables = [
        format_table(f"{title}: {len(lines):,}", [[line] for line in lines[:_MAX_NOTICE_LINES]])
        for title, lines in notices.items()
        if lines
    ]
    if not is_large:
        line_files = [file.location for file in _list_shards(output, "lines")]
        image_count = sum(map_in_threads(count_manifest_records, line_files))
        image_note = f", and {image_count:,} line images" * bool(image_count)
        return "\n\n".join([*tables, f"{format_funnel(funnel)}{image_note}, in {output}"])
    if shards:
        tables.append(f"{format_funnel(funnel)}, in the shards that this run wrote")
    totals = count_totals(output)
    totals_line = f"{totals.pairs:,} pairs from {totals.submissions:,} submissions, in {output}"
    return "\n\n".join([*tables, totals_line])


def _list_shards(output: str, kind: str) -> list[storage.FileInfo]:
    files = storage.list_files(storage.join_uri(output, kind))
    return [file for file in files if file.location.endswith(".avro")]


def _read_outcomes(shard: str) -> list[Outcome]:
    return [*read_outcome_shard(shard)]


def _poll_progress(output: str, stop: threading.Event) -> None:
    is_terminal = sys.stderr.isatty()
    min_interval_seconds = interval_seconds = (
        BUCKET_INTERVAL_SECONDS if storage.is_remote_uri(output) else BAR_INTERVAL_SECONDS
    )
    last_counts = None
    with tqdm(unit="paper", disable=not is_terminal, leave=False, smoothing=0.02) as bar:
        while not stop.wait(interval_seconds if is_terminal else LOG_INTERVAL_SECONDS):
            # The build itself reports errors in accessing the output.
            with suppress(OSError, UserError, MachineError):
                start_cpu_seconds = time.thread_time()
                built_count, planned_count = counts = count_papers(get_shared_commit_log(output))
                interval_seconds = max(
                    min_interval_seconds,
                    (time.thread_time() - start_cpu_seconds) / _MAX_CPU_FRACTION,
                )
                if is_terminal:
                    if last_counts is None:  # Earlier runs' papers must not count towards the rate.
                        bar.initial = bar.n = bar.last_print_n = built_count
                    bar.total = planned_count
                    bar.update(built_count - bar.n)
                elif counts != last_counts:
                    now = time.strftime("%H:%M:%S")
                    print(
                        f"{now} {built_count:,} of {planned_count:,} papers built", file=sys.stderr
                    )
                last_counts = counts
