"""Selection of lexicon entries: exclude real words, then map each misspelling to one word."""

from collections import Counter
from collections.abc import Iterable, Iterator, Set
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein, Postfix, Prefix

from transforms.correct.methods.lexicon.confusables import Confusables
from transforms.correct.methods.lexicon.embeddings import Embeddings
from transforms.correct.methods.lexicon.neighbors import (
    filter_pairs_by_neighbor_rank,
    find_pairs_within_edit_distance,
)
from transforms.correct.methods.lexicon.settings import RuleSettings

MIN_WORD_LENGTH = 3
# A variant is a real word if its count exceeds its edit's predicted count by this factor.
MAX_EXCESS_RATIO = 10
MIN_OTHER_WORD_COUNT = 5


class LexiconEntry(NamedTuple):
    variant: str
    word: str
    similarity: float
    distance: int
    variant_count: int
    word_count: int


def find_candidates(embeddings: Embeddings, rules: RuleSettings) -> list[LexiconEntry]:
    """Return the pairs that meet the distance, frequency and similarity limits of `rules`."""
    words, counts = embeddings.words, embeddings.counts
    pairs = find_pairs_within_edit_distance(embeddings, rules)
    is_rare = counts[pairs.variant] * rules.min_ratio <= counts[pairs.word]
    pairs = pairs.select_rows(is_rare & (pairs.similarity >= np.float32(rules.threshold)))
    pairs = filter_pairs_by_neighbor_rank(pairs, embeddings.vectors, rules.neighbours)
    metrics = pairs.similarity, pairs.distance, counts[pairs.variant], counts[pairs.word]
    names = ([words[index] for index in side.tolist()] for side in (pairs.variant, pairs.word))
    return list(map(LexiconEntry, *names, *(column.tolist() for column in metrics), strict=True))


def select_entries(
    candidates: Iterable[LexiconEntry], rules: RuleSettings, real_words: Set[str]
) -> list[LexiconEntry]:
    """Return at most one entry per misspelling, such that no replacement is itself replaced."""
    entries = [
        entry
        for entry in candidates
        if entry.similarity >= rules.threshold and entry.variant not in real_words
    ]
    if not rules.any_edit:
        confusables = Confusables.load(rules.look_alikes)
        entries = [
            entry
            for entry in entries
            if confusables.is_confusable_variant(entry.word, entry.variant)
        ]
    if not rules.published:
        entries = list(
            _drop_frequency_outliers(
                [entry for entry in entries if len(entry.word) >= MIN_WORD_LENGTH]
            )
        )
    return _resolve_variant_chains(_select_best_entries(entries), rules)


def _drop_frequency_outliers(entries: list[LexiconEntry]) -> Iterator[LexiconEntry]:
    """Yield the `entries` whose count is consistent with the same edit's rate in other words.

    An OCR error has a similar rate in every word, unlike an inflection (`werden`, `worden`).
    """
    variant_counts: Counter[tuple[str, str]] = Counter()
    word_counts: Counter[tuple[str, str]] = Counter()
    edits = list(map(_extract_edit, entries))
    for edit, entry in zip(edits, entries, strict=True):
        variant_counts[edit] += entry.variant_count
        word_counts[edit] += entry.word_count
    words = Counter(edits)
    for edit, entry in zip(edits, entries, strict=True):
        if words[edit] > MIN_OTHER_WORD_COUNT:
            rate = (variant_counts[edit] - entry.variant_count) / (
                word_counts[edit] - entry.word_count
            )
            if entry.variant_count > MAX_EXCESS_RATIO * (1 + rate * entry.word_count):
                continue
        yield entry


def _extract_edit(entry: LexiconEntry) -> tuple[str, str]:
    """Return the word and the variant without their common prefix and suffix."""
    start = Prefix.similarity(entry.word, entry.variant)
    word, variant = entry.word[start:], entry.variant[start:]
    end = Postfix.similarity(word, variant)
    return word[: len(word) - end], variant[: len(variant) - end]


def _select_best_entries(entries: Iterable[LexiconEntry]) -> dict[str, LexiconEntry]:
    """Map each misspelling to its best entry, by edit distance and then by similarity."""
    best: dict[str, LexiconEntry] = {}
    for entry in sorted(entries, key=lambda entry: (entry.distance, -entry.similarity, entry.word)):
        # Equally frequent words are variants of each other, so neither can be chosen.
        if entry.variant_count < entry.word_count:
            best.setdefault(entry.variant, entry)
    return best


def _resolve_variant_chains(
    best_entries: dict[str, LexiconEntry], rules: RuleSettings
) -> list[LexiconEntry]:
    """Resolve chains such as `tbc` -> `tbe` -> `the`. Counts increase, so there are no cycles."""
    entries = []
    for entry in best_entries.values():
        last, similarity = entry, entry.similarity
        while last.word in best_entries:
            last = best_entries[last.word]
            similarity = min(similarity, last.similarity)
        distance = Levenshtein.distance(entry.variant, last.word)
        # A chain that exceeds the maximum edit distance has reached an unrelated word.
        if distance <= max(rules.distance, rules.short_distance):
            counts = entry.variant_count, last.word_count
            entries.append(LexiconEntry(entry.variant, last.word, similarity, distance, *counts))
    return sorted(entries)
