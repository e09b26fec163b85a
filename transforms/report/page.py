"""Render the report as a self-contained HTML file of at most `MAX_PAGE_BYTES`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from itertools import count, islice
from typing import Any

from plotly.offline import get_plotlyjs

from transforms.core.reasons import explain_reason
from transforms.core.records import Outcome
from transforms.report import metrics as report_text
from transforms.report.character_names import list_character_names
from transforms.report.counts import Example
from transforms.report.differences import CONTEXT_CHARACTERS, extract_edit_context
from transforms.report.failures import explain_failure, get_unmarked_log
from transforms.report.matrices import (
    CHARACTER,
    ConfusionMatrix,
    OcrErrors,
    build_confusion_matrices,
    collect_ocr_errors,
)
from transforms.report.metrics import Report, compute_metrics
from transforms.system.garbage_collection import pause_garbage_collection
from transforms.system.html_templates import measure_json_bytes, render_template

MAX_PAGE_BYTES = 9_500_000
MAX_ERROR_ENTRY_BYTES = 1_500_000
MAX_ERRORS_PER_ENTRY = 20
MAX_REASONS = 100
MAX_LABEL_LENGTH = 200
MAX_LOG_LENGTH = 2_000
MIN_CONTEXT_CHARACTERS = 8
# The size of an example without its four contexts, with a margin for multi-byte characters.
EXAMPLE_OVERHEAD_BYTES = 90

# The candidate items of one list on the page, and the serialized items that are included.
Listing = tuple[Sequence[Any], list[Any]]


@pause_garbage_collection()
def render_report(report: Report, title: str) -> bytes:
    metrics = compute_metrics(report)
    failures, paper_listings = _build_failure_entries(report, metrics["papers_lost"])
    ocr_errors = collect_ocr_errors(report.pair_counts)
    matrices = build_confusion_matrices(ocr_errors, report.pair_counts.vocabulary.frequent)
    entries, primary_listings, other_listings = _build_error_entries(ocr_errors, matrices)
    drops = islice(metrics["sentences_dropped"].items(), MAX_REASONS)
    values = {
        "title": title,
        "metrics": metrics,
        "warning": report_text.describe_count_mismatch(metrics),
        "sizes": report_text.format_size_rows(metrics),
        "rate_tables": report_text.format_rate_tables(metrics),
        "edits": report_text.format_edit_rows(metrics),
        "drops": [
            (reason[:MAX_LABEL_LENGTH], explain_reason(reason), f"{reason_count:,}")
            for reason, reason_count in drops
        ],
        "plotly": get_plotlyjs(),
        "data": {
            "years": metrics["funnel_by_year"],
            "failures": failures,
            "matrices": list(map(asdict, matrices)),
            "ocrErrors": entries,
            "characterNames": {
                truth: list_character_names(truth)
                for unit, truth, *_ in entries
                if unit == CHARACTER
            },
        },
    }
    free_bytes = MAX_PAGE_BYTES - len(render_template(__package__, "report.html", **values))
    free_bytes -= _fill_listings_round_robin(
        paper_listings, _serialize_failed_paper, free_bytes // 4
    )
    # Shorten the contexts until every primary listing can have one example.
    context_length = (free_bytes // max(len(primary_listings), 1) - EXAMPLE_OVERHEAD_BYTES) // 4
    context_length = min(max(context_length, MIN_CONTEXT_CHARACTERS), CONTEXT_CHARACTERS)
    _fill_listings_round_robin(
        [*primary_listings, *other_listings],
        partial(_serialize_example, context_length=context_length),
        free_bytes,
    )
    return render_template(__package__, "report.html", **values)


def _build_failure_entries(
    report: Report, counts: dict[str, int]
) -> tuple[list[Any], list[Listing]]:
    failures, listings = [], []
    for reason, reason_count in islice(counts.items(), MAX_REASONS):
        papers: list[Any] = []
        description = {"reason": reason[:MAX_LABEL_LENGTH], "meaning": explain_reason(reason)}
        failures.append(description | {"count": reason_count, "papers": papers})
        listings.append((report.failed_papers[reason], papers))
    return failures, list(listings)


def _build_error_entries(
    ocr_errors: Mapping[tuple[str, str], OcrErrors], matrices: Sequence[ConfusionMatrix]
) -> tuple[list[Any], list[Listing], list[Listing]]:
    """Return the report's error table rows and two lists of their example collections.

    A row is (unit, truth, occurrence count, error count, [(ocr, count, examples), ...]). The first
    list has the high-priority collections: those of a row's most frequent error or of a confusion
    matrix cell. The second list has the others.
    """
    columns = {
        (matrix.unit, row): set(matrix.columns) for matrix in matrices for row in matrix.rows if row
    }
    entries, free_bytes = [], MAX_ERROR_ENTRY_BYTES
    primary: list[tuple[int, Listing]] = []
    secondary: list[tuple[int, Listing]] = []
    for key, errors in ocr_errors.items():
        matrix_columns = columns.get(key, ())
        error_rows: list[tuple[str, int, list[Any]]] = [
            (ocr, error_count, [])
            for rank, (ocr, error_count) in enumerate(errors.error_counts.items())
            if rank < MAX_ERRORS_PER_ENTRY or ocr in matrix_columns or not errors.truth
        ]
        entry = (
            errors.unit,
            errors.truth,
            errors.occurrence_count,
            sum(errors.error_counts.values()),
            error_rows,
        )
        free_bytes -= measure_json_bytes(entry)
        if free_bytes > 0 or key in columns:
            entries.append(entry)
            for rank, (ocr, error_count, examples) in enumerate(error_rows):
                listing = errors.examples.get((errors.truth, ocr), ()), examples
                (primary if not rank or ocr in matrix_columns else secondary).append(
                    (error_count, listing)
                )
    return entries, _sort_listings_by_count(primary), _sort_listings_by_count(secondary)


def _sort_listings_by_count(listings: list[tuple[int, Listing]]) -> list[Listing]:
    return [listing for _, listing in sorted(listings, key=lambda item: -item[0])]


def _fill_listings_round_robin(
    listings: list[Listing], serialize_item: Callable[[Any], Any], free_bytes: int
) -> int:
    """Serialize items from `listings` round-robin, up to `free_bytes`, and return the bytes used.

    Each listing is a (candidate items, output list) pair. Results are appended to the output list.
    """
    used_bytes = 0
    for index in count():
        listings = [(items, included) for items, included in listings if index < len(items)]
        if not listings:
            break
        for items, included in listings:
            item = serialize_item(items[index])
            size = measure_json_bytes(item)
            if used_bytes + size <= free_bytes:
                included.append(item)
                used_bytes += size
    return used_bytes


def _serialize_failed_paper(outcome: Outcome) -> list[str]:
    metadata = filter(None, (outcome.main_file, outcome.document_class, outcome.source))
    log = get_unmarked_log(outcome)
    log = log[:MAX_LOG_LENGTH] + "…" * (len(log) > MAX_LOG_LENGTH)
    return [outcome.paper_id, " · ".join(metadata), explain_failure(outcome), log]


def _serialize_example(example: Example, context_length: int) -> list[Any]:
    return [
        f"{example.paper_id}, page {example.page}",
        *extract_edit_context(
            example.truth, example.ocr, example.truth_span, example.ocr_span, context_length
        ),
    ]
