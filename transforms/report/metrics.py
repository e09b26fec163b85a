"""Compute a dataset's metrics and format them as JSON or text."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

from transforms.core.edits import ErrorRates
from transforms.core.records import Kind, Outcome, Region
from transforms.core.tables import format_table, sort_counts_descending
from transforms.dataset.chunks import Chunk, list_chunks, map_chunks
from transforms.dataset.reader import read_description, read_outcomes
from transforms.report.counts import (
    VOCABULARY_SAMPLE_SIZE,
    Confusion,
    PairCounts,
    SentenceGroup,
    Vocabulary,
    build_vocabulary,
)
from transforms.report.funnel import STEPS, Funnel, format_funnel, get_failure_reason
from transforms.system.garbage_collection import pause_garbage_collection
from transforms.system.storage import Location

MAX_LISTED_CONFUSIONS = 100
MAX_FAILED_PAPERS_PER_REASON = 200
MAX_FAILED_PAPERS = 5_000

RATE_TABLES = {
    "by_content": "Sentences",
    "by_profile": "Sentences by scan profile",
    "by_region": "Sentences by region",
    "by_kind": "Elements by kind",
}


@dataclass(frozen=True)
class Report:
    description: dict[str, Any]
    funnel: Funnel
    failed_papers: dict[str, list[Outcome]]
    pair_counts: PairCounts


def compute_report(uri: Location, *, workers: int = 1) -> Report:
    """Aggregate the outcomes and pairs of the dataset at `uri` in `workers` processes."""
    funnel = Funnel()
    failed_papers: dict[str, list[Outcome]] = defaultdict(list)
    stored_count = 0
    for outcome in read_outcomes(uri):
        funnel.add_outcome(outcome)
        if reason := get_failure_reason(outcome):
            max_count = MAX_FAILED_PAPERS_PER_REASON if stored_count < MAX_FAILED_PAPERS else 1
            if len(failed_papers[reason]) < max_count:
                failed_papers[reason].append(outcome)
                stored_count += 1
    return Report(
        read_description(uri),
        funnel,
        dict(failed_papers),
        _count_dataset_pairs(uri, workers),
    )


def compute_metrics(report: Report) -> dict[str, Any]:
    """Return the output of `report --json`. docs/reports.md defines each metric."""
    funnel, pair_counts = report.funnel, report.pair_counts
    total = sum(pair_counts.sentences.values(), ErrorRates())
    operations = pair_counts.edits.count_edits_by_operation()
    years = sorted(funnel.by_year, key=lambda year: (year is None, year))
    by_region = _compute_grouped_rates(pair_counts, lambda group: group.region)
    return {
        "funnel": funnel.steps,
        "funnel_by_year": {
            str(year or "unknown"): dict(zip(STEPS, funnel.by_year[year], strict=True))
            for year in years
        },
        "statuses": sort_counts_descending(funnel.statuses),
        "papers_lost": sort_counts_descending(funnel.failure_counts),
        "sentences_dropped": sort_counts_descending(funnel.drops),
        "pages": funnel.pages,
        "pages_read": funnel.pages_read,
        "pairs": total.count,
        "pairs_in_outcomes": funnel.pairs,
        "fragments": pair_counts.fragment_count,
        "character_pairs": total.characters + operations["insertion"],
        "line_end_hyphens": pair_counts.edits.hyphens,
        "overall": _serialize_rates(total),
        "by_content": _compute_grouped_rates(
            pair_counts, lambda g: "with maths" if g.has_math else "without maths"
        ),
        "by_profile": _compute_grouped_rates(pair_counts, lambda group: group.profile),
        "by_region": {name.value: by_region[name] for name in Region if name in by_region},
        "by_kind": {
            kind.value: _serialize_rates(pair_counts.elements[kind])
            for kind in Kind
            if kind in pair_counts.elements
        },
        "edits": operations,
        "edit_shares": pair_counts.edits.compute_fractions(),
        "spacing_share": pair_counts.edits.compute_fractions(separate_spacing=True)["spacing"],
        "character_confusions": _list_top_confusions(pair_counts.edits.confusions),
        "word_confusions": _list_top_confusions(
            {
                key: count
                for key, count in pair_counts.word_confusions.items()
                if key[0] != key[1] and key[0] in pair_counts.vocabulary.frequent
            }
        ),
        "settings": report.description.get("settings"),
        "versions": report.description.get("versions"),
    }


def format_report(report: Report) -> str:
    metrics = compute_metrics(report)
    sections = [format_funnel(report.funnel, max_reasons=20), describe_count_mismatch(metrics)]
    if metrics["pairs"]:
        sections.append(format_table("Size", format_size_rows(metrics)))
        sections += [format_table(*table) for table in format_rate_tables(metrics).items()]
        sections.append(format_table("Character edits", format_edit_rows(metrics)))
    return "\n\n".join(filter(None, sections))


def describe_count_mismatch(metrics: dict[str, Any]) -> str:
    """Return a warning if the pair counts of outcomes and shards differ, else ""."""
    if metrics["pairs"] == metrics["pairs_in_outcomes"]:
        return ""
    return (
        f"Warning: the outcomes count {metrics['pairs_in_outcomes']:,} pairs, but the shards hold "
        f"{metrics['pairs']:,}. A build is running or was interrupted, or files are missing."
    )


def format_size_rows(metrics: dict[str, Any]) -> list[tuple[str, str]]:
    sizes = {
        "pages compiled": metrics["pages"],
        "pages read": metrics["pages_read"],
        "sentence pairs": metrics["pairs"],
        "character pairs": metrics["character_pairs"],
        "line-end hyphens": metrics["line_end_hyphens"],
    }
    return [(name, f"{count:,}") for name, count in sizes.items()]


def format_rate_tables(metrics: dict[str, Any]) -> dict[str, list[tuple[str, ...]]]:
    """Return the rows of each error rate table by title. The first row is the header."""
    tables: dict[str, list[tuple[str, ...]]] = {}
    for key, title in RATE_TABLES.items() if metrics["pairs"] else ():
        groups = ({"all": metrics["overall"]} if key == "by_content" else {}) | metrics[key]
        tables[title] = [("", "count", "exact", "CER", "WER")] + [
            (
                name,
                f"{rates['count']:,}",
                f"{rates['exact_share']:.1%}",
                f"{rates['cer']:.2%}",
                f"{rates['wer']:.2%}",
            )
            for name, rates in groups.items()
        ]
    return tables


def format_edit_rows(metrics: dict[str, Any]) -> list[tuple[str, str, str]]:
    rows = [
        (f"{name}s", f"{count:,}", f"{metrics['edit_shares'][name]:.1%}")
        for name, count in metrics["edits"].items()
    ]
    return [*rows, ("space insertions and deletions", "", f"{metrics['spacing_share']:.1%}")]


def _count_dataset_pairs(uri: Location, workers: int) -> PairCounts:
    chunks = list_chunks(uri)
    with pause_garbage_collection():
        sample = list(
            islice(chain.from_iterable(map(Chunk.read_pairs, chunks)), VOCABULARY_SAMPLE_SIZE)
        )
        pair_counts = PairCounts(build_vocabulary(sample))
        if (
            len(sample) < VOCABULARY_SAMPLE_SIZE
        ):  # The sample is the whole dataset, so do not decode it again.
            pair_counts.add_pairs(sample)
            return pair_counts
    del sample
    for chunk_counts in map_chunks(
        partial(_count_chunk_pairs, pair_counts.vocabulary), chunks, workers
    ):
        pair_counts.merge_counts(chunk_counts)
    return pair_counts


@pause_garbage_collection()
def _count_chunk_pairs(vocabulary: Vocabulary, chunk: Chunk) -> PairCounts:
    pair_counts = PairCounts(vocabulary)
    pair_counts.add_pairs(chunk.read_pairs())
    return pair_counts


def _compute_grouped_rates(
    pair_counts: PairCounts, get_group_name: Callable[[SentenceGroup], str]
) -> dict[str, dict[str, float]]:
    sums: dict[str, ErrorRates] = defaultdict(ErrorRates)
    for group, rates in pair_counts.sentences.items():
        sums[get_group_name(group)] += rates
    return {name: _serialize_rates(sums[name]) for name in sorted(sums)}


def _serialize_rates(rates: ErrorRates) -> dict[str, Any]:
    """Return counts and rates as a dict. The rates are None if `rates.count` is 0."""
    fractions = {
        "exact_share": rates.exact / (rates.count or 1),
        "cer": rates.cer,
        "wer": rates.wer,
    }
    return asdict(rates) | (fractions if rates.count else dict.fromkeys(fractions))


def _list_top_confusions(counts: Mapping[Confusion, int]) -> list[dict[str, Any]]:
    top_confusions = islice(sort_counts_descending(counts).items(), MAX_LISTED_CONFUSIONS)
    return [{"truth": truth, "ocr": ocr, "count": count} for (truth, ocr), count in top_confusions]
