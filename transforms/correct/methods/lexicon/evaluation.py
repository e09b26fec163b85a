"""Evaluation of a lexicon against words aligned from pairs, and against a word list."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass

from transforms.core.edits import align_segments
from transforms.core.errors import UserError
from transforms.correct.changes.detection import DetectionMetrics
from transforms.correct.documents.inputs import TextPair
from transforms.correct.methods.lexicon.embeddings import Embeddings
from transforms.correct.methods.lexicon.rules import LexiconEntry
from transforms.correct.methods.lexicon.words import extract_keys, is_number

THRESHOLDS = tuple(step / 100 for step in range(30, 100, 5))
_BAND_STARTS = (1, 2, 5, 20, 100)
_BAND_NAMES = ("1", "2-4", "5-19", "20-99", "100+")


@dataclass(frozen=True)
class ThresholdScore:
    """A lexicon's metrics at one similarity threshold. The field names are stored keys.

    `pairs` scores distinct (variant, word) pairs, for the variants that occur in the reference.
    `fixed` counts corrected tokens, and `damaged` counts false corrections of correct tokens.
    """

    threshold: float
    entries: int
    pairs: DetectionMetrics
    fixed: int
    damaged: int


@dataclass(frozen=True)
class FrequencyBand:
    """Counts of erroneous and corrected tokens for errors in the frequency range `frequency`."""

    frequency: str
    errors: int
    corrected: int


@dataclass(frozen=True)
class NonWordCounts:
    """Corpus token counts, excluding numbers. `changed` counts non-words with a lexicon entry."""

    words: int
    non_words: int
    changed: int
    changed_to_a_word: int
    real_words_changed: int


class ReferenceWordPairs:
    """Counts of aligned (OCR word, ground truth word) pairs, excluding splits and joins."""

    def __init__(self, pairs: Iterable[TextPair]) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        for pair in pairs:
            texts = (" ".join(extract_keys(text)) for text in (pair.ocr, pair.truth))
            self._counts.update(
                (ocr, truth)
                for ocr, truth in align_segments(*texts)
                if " " not in ocr + truth and not is_number(ocr) and not is_number(truth)
            )
        if not self._counts:
            raise UserError("--reference contains no OCR word that aligns with its ground truth")
        self.true_words = {truth for _, truth in self._counts}
        self._ocr_words = {ocr for ocr, _ in self._counts}
        self._errors = {pair: count for pair, count in self._counts.items() if pair[0] != pair[1]}

    def score_entries(self, threshold: float, entries: Sequence[LexiconEntry]) -> ThresholdScore:
        scored_pairs = [entry[:2] for entry in entries if entry.variant in self._ocr_words]
        correct = [pair for pair in scored_pairs if pair in self._errors]
        return ThresholdScore(
            threshold,
            len(entries),
            DetectionMetrics.from_counts(len(self._errors), len(scored_pairs), len(correct)),
            sum(self._errors[pair] for pair in correct),
            sum(self._counts[variant, variant] for variant, _ in scored_pairs),
        )

    def group_errors_by_frequency(self, entries: Iterable[LexiconEntry]) -> list[FrequencyBand]:
        known = {entry[:2] for entry in entries}
        errors: Counter[str] = Counter()
        corrected: Counter[str] = Counter()
        for pair, count in self._errors.items():
            band = _BAND_NAMES[bisect_right(_BAND_STARTS, count) - 1]
            errors[band] += count
            corrected[band] += count * (pair in known)
        return [FrequencyBand(band, errors[band], corrected[band]) for band in _BAND_NAMES]


def count_non_words(
    embeddings: Embeddings, entries: Sequence[LexiconEntry], words: Set[str]
) -> NonWordCounts:
    corpus = zip(embeddings.words, embeddings.counts.tolist(), strict=True)
    counts = {word: count for word, count in corpus if not is_number(word)}
    changed = [entry for entry in entries if entry.variant not in words]
    return NonWordCounts(
        sum(counts.values()),
        sum(count for word, count in counts.items() if word not in words),
        sum(entry.variant_count for entry in changed),
        sum(entry.variant_count for entry in changed if entry.word in words),
        sum(entry.variant_count for entry in entries if entry.variant in words),
    )
