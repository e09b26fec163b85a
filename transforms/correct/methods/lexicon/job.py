"""Build a lexicon from text, evaluate it, and store it as a model."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

from transforms.core.errors import UserError
from transforms.correct.documents.inputs import read_text_pairs, read_texts
from transforms.correct.documents.selection import Condition
from transforms.correct.methods.lexicon import summary
from transforms.correct.methods.lexicon.confusables import Confusables
from transforms.correct.methods.lexicon.corrector import DATABASE, LexiconManifest
from transforms.correct.methods.lexicon.embeddings import Embeddings, train_embeddings
from transforms.correct.methods.lexicon.evaluation import (
    THRESHOLDS,
    ReferenceWordPairs,
    count_non_words,
)
from transforms.correct.methods.lexicon.real_words import ValidWordSet
from transforms.correct.methods.lexicon.rules import LexiconEntry, find_candidates, select_entries
from transforms.correct.methods.lexicon.settings import LexiconJob
from transforms.correct.methods.lexicon.words import read_word_lists
from transforms.correct.models.store import stage_model, write_manifest
from transforms.system import storage

EVALUATION = "evaluation.json"
PLOT = "thresholds.svg"
MIN_COVERAGE = 0.5

_TABLE = """CREATE TABLE entries (
    variant TEXT PRIMARY KEY,
    word TEXT NOT NULL,
    similarity REAL NOT NULL DEFAULT 1,
    distance INTEGER,
    variant_count INTEGER,
    word_count INTEGER
) WITHOUT ROWID"""


def build_lexicon(job: LexiconJob, output_uri: storage.Location) -> str:
    """Run `job`, write the lexicon model to `output_uri`, and return a report for the user."""
    rules = job.rules
    # Validate all inputs before training the embeddings, which may take hours.
    real_words: Set[str] = read_word_lists(job.word_lists)
    evaluation_words: Set[str] = read_word_lists(job.count_against)
    reference = ReferenceWordPairs(read_text_pairs(job.reference)) if job.reference else None
    Confusables.load(rules.look_alikes)
    if job.save_embeddings and job.save_embeddings.exists():
        Embeddings.load(job.save_embeddings)  # Overwrite only an embeddings file.

    with stage_model(
        output_uri, "lexicon", optional_files=(EVALUATION, PLOT), is_editable=True
    ) as directory:
        embeddings = _load_or_train_embeddings(job)
        thresholds = sorted({rules.threshold, *(THRESHOLDS if reference else ())})
        candidates = find_candidates(embeddings, replace(rules, threshold=thresholds[0]))
        if not rules.published:
            listed = ValidWordSet(embeddings, real_words)
            candidates = listed.select_errors(candidates)
            variants = {entry.variant for entry in candidates}
            real_words = {word for word in embeddings.words if word in listed} - variants
        dictionaries = {
            threshold: select_entries(candidates, replace(rules, threshold=threshold), real_words)
            for threshold in thresholds
        }
        entries = dictionaries[rules.threshold]
        embedding_settings = None if job.embeddings else asdict(job.learning)
        save_lexicon(entries, directory, rules=asdict(rules), embeddings=embedding_settings)

        report = [_format_training_summary(embeddings, entries, output_uri)]
        if not rules.published and _measure_coverage(embeddings, real_words) < MIN_COVERAGE:
            report.append(
                "The word lists lack most of this text's words, and only errors in listed words "
                "are learned: pass a list for its language as --words FILE."
            )
        metrics: dict[str, object] = {}
        if reference:
            scores = [reference.score_entries(*item) for item in dictionaries.items()]
            bands = reference.group_errors_by_frequency(entries)
            metrics |= {"thresholds": scores, "by_frequency": bands}
            report += [
                summary.format_threshold_scores(scores),
                summary.format_frequency_bands(bands),
            ]
            (directory / PLOT).write_text(summary.plot_thresholds(scores), "utf-8")
        lists = {
            "the list of --count-against": evaluation_words,
            "the protected words": real_words,
            "the reference's ground truth words": reference.true_words if reference else set(),
        }
        if name := next(filter(lists.get, lists), None):
            metrics["non_words"] = non_words = count_non_words(embeddings, entries, lists[name])
            report.append(summary.format_non_words(non_words, name))
        if metrics:
            (directory / EVALUATION).write_text(
                json.dumps(metrics, default=asdict, indent=2), "utf-8"
            )
    return "\n\n".join(report)


def _load_or_train_embeddings(job: LexiconJob) -> Embeddings:
    if job.embeddings:
        return Embeddings.load(job.embeddings)
    embeddings = train_embeddings(_read_selected_texts(job), job.learning)
    if job.save_embeddings:
        embeddings.save(job.save_embeddings)
    return embeddings


def _read_selected_texts(job: LexiconJob) -> Iterator[str]:
    conditions = [Condition.from_string(text) for text in job.where]
    row_filter = (
        (lambda row: all(condition.matches_row(row) for condition in conditions))
        if conditions
        else None
    )
    texts = read_texts(job.texts, job.field, row_filter)
    first = next(texts, None)
    if first is None and conditions:
        raise UserError(f"no row matches --where {' and '.join(job.where)}")
    yield first or ""
    yield from texts


def _format_training_summary(
    embeddings: Embeddings, entries: Sequence[LexiconEntry], output_uri: storage.Location
) -> str:
    lines = [
        f"Learned {len(entries):,} variants from {embeddings.counts.sum():,} words "
        f"({len(embeddings.words):,} distinct) into {output_uri}. "
        f"They occur {sum(entry.variant_count for entry in entries):,} times."
    ]
    if most_frequent := sorted(entries, key=lambda entry: -entry.variant_count)[:10]:
        lines.append(
            "Most frequent: " + ", ".join(f"{e.variant} -> {e.word}" for e in most_frequent)
        )
    return "\n".join(lines)


def _measure_coverage(embeddings: Embeddings, words: Set[str]) -> float:
    """Return the fraction of the corpus tokens counted in `embeddings` that are in `words`."""
    is_listed = [word in words for word in embeddings.words]
    return float(embeddings.counts[is_listed].sum() / embeddings.counts.sum())


def save_lexicon(
    entries: Sequence[LexiconEntry],
    directory: Path,
    rules: Mapping[str, object] | None = None,
    embeddings: Mapping[str, object] | None = None,
) -> None:
    with closing(sqlite3.connect(directory / DATABASE)) as database, database:
        database.execute(_TABLE)
        database.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", entries)
    write_manifest(
        directory, LexiconManifest(entries=len(entries), rules=rules, embeddings=embeddings)
    )
