"""Pooled error rates before and after correction, with document-level bootstrap intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from transforms.core.characters import split_characters
from transforms.core.edits import compute_edit_distance, compute_error_rate

RESAMPLE_COUNT = 2000
# Above this count, documents are resampled in groups, which is valid and bounds the cost.
MAX_GROUPS = 5000


class EditCounts(NamedTuple):
    """A ground truth's length and its edit distances to the OCR and the corrected text."""

    length: int
    before: int
    after: int


@dataclass(frozen=True)
class ErrorRate:
    """Error rates as fractions. `reduction` is relative: 0.25 means 25% fewer errors.

    Each interval is a 95% percentile bootstrap interval, or None with fewer than two documents.
    """

    length: int
    edits_before: int
    edits_after: int
    before: float
    after: float
    reduction: float | None
    before_interval: tuple[float, float] | None
    after_interval: tuple[float, float] | None
    reduction_interval: tuple[float, float] | None


@dataclass(frozen=True)
class SentenceMeans:
    """Metrics macro-averaged over sentences, as in the TPDL 2023 paper's results table.

    `mean_improvement` is the mean relative error reduction of the sentences that have an OCR error.
    The paper's code counts an unchanged sentence as improved, so its fraction of improved sentences
    corresponds to `share_not_worse`.
    """

    mean_before: float
    mean_after: float
    mean_improvement: float | None
    share_improved: float
    share_not_worse: float


@dataclass(frozen=True)
class FalseCorrectionMetrics:
    """False corrections in sentences whose OCR text had no errors."""

    right_before: int
    damaged: int
    cer_after: float


@dataclass(frozen=True)
class Score:
    pairs: int
    documents: int
    cer: ErrorRate
    wer: ErrorRate
    better: int
    same: int
    worse: int
    harm: FalseCorrectionMetrics
    published_cer: SentenceMeans
    published_wer: SentenceMeans


def count_edits(
    ocr: str, corrected: str, truth: str, *, is_latex: bool = False
) -> tuple[EditCounts, EditCounts]:
    """Compute the character and word edit distances from `truth` to `ocr` and to `corrected`.

    Whitespace is collapsed. The subscript and superscript markup `_{ }` and `^{ }` counts as
    characters only if `is_latex` is true.
    """
    words = ocr.split(), corrected.split(), truth.split()
    texts = [" ".join(text) for text in words]
    return _compute_distances(
        *(texts if is_latex else map(split_characters, texts))
    ), _compute_distances(*words)


def _compute_distances(
    ocr: Sequence[str], corrected: Sequence[str], truth: Sequence[str]
) -> EditCounts:
    before = compute_edit_distance(truth, ocr)
    after = before if corrected == ocr else compute_edit_distance(truth, corrected)
    return EditCounts(len(truth), before, after)


class _EditAccumulator:
    """Running sums of edit distances in one unit: characters or words."""

    def __init__(self) -> None:
        self.groups: dict[int, list[int]] = {}
        self.sentence_count = self.erroneous_count = self.improved_count = self.not_worse_count = 0
        self.rate_sum_before = self.rate_sum_after = self.improvement_sum = 0.0

    def add_edits(self, group_index: int, edits: EditCounts) -> None:
        length, before, after = edits
        sums = self.groups.setdefault(group_index, [0, 0, 0])
        sums[0] += length
        sums[1] += before
        sums[2] += after
        if not length:
            return
        self.sentence_count += 1
        self.rate_sum_before += compute_error_rate(before, length)
        self.rate_sum_after += compute_error_rate(after, length)
        self.improved_count += after < before
        self.not_worse_count += after <= before
        if before:
            self.erroneous_count += 1
            self.improvement_sum += 1 - after / before

    def compute_means(self) -> SentenceMeans:
        return SentenceMeans(
            self.rate_sum_before / self.sentence_count,
            self.rate_sum_after / self.sentence_count,
            self.improvement_sum / self.erroneous_count if self.erroneous_count else None,
            self.improved_count / self.sentence_count,
            self.not_worse_count / self.sentence_count,
        )

    def compute_rate(self) -> ErrorRate:
        # Sort so that the intervals do not depend on the input order.
        groups = np.array(sorted(self.groups.values()))
        length, before, after = groups.sum(axis=0).tolist()
        generator = np.random.default_rng(0)
        size = len(groups)
        draws = (
            np.bincount(generator.integers(size, size=size), None, size)
            for _ in range(RESAMPLE_COUNT)
        )
        lengths, edits_before, edits_after = np.array([draw @ groups for draw in draws]).T

        def compute_interval(
            numerators: np.ndarray, denominators: np.ndarray
        ) -> tuple[float, float] | None:
            if size < 2 or not denominators.any():
                return None
            low, high = np.quantile(
                numerators[denominators > 0] / denominators[denominators > 0], [0.025, 0.975]
            )
            return float(low), float(high)

        return ErrorRate(
            length,
            before,
            after,
            compute_error_rate(before, length),
            compute_error_rate(after, length),
            1 - after / before if before else None,
            compute_interval(edits_before, lengths),
            compute_interval(edits_after, lengths),
            compute_interval(edits_before - edits_after, edits_before),
        )


class ScoreAccumulator:
    """Accumulator of the edit counts of pairs, from which a `Score` is computed."""

    def __init__(self) -> None:
        self._documents: dict[str, int] = {}
        self._characters, self._words = _EditAccumulator(), _EditAccumulator()
        self._pair_count = self._better_count = self._worse_count = 0
        self._error_free_count = self._falsely_corrected_count = self._error_free_length = (
            self._false_edit_count
        ) = 0

    def add_pair(self, document: str, character_edits: EditCounts, word_edits: EditCounts) -> None:
        group = self._documents.setdefault(document, len(self._documents)) % MAX_GROUPS
        self._characters.add_edits(group, character_edits)
        self._words.add_edits(group, word_edits)
        self._pair_count += 1
        self._better_count += character_edits.after < character_edits.before
        self._worse_count += character_edits.after > character_edits.before
        if not character_edits.before:
            self._error_free_count += 1
            self._falsely_corrected_count += character_edits.after > 0
            self._error_free_length += character_edits.length
            self._false_edit_count += character_edits.after

    @property
    def has_truth(self) -> bool:
        return self._characters.sentence_count > 0

    def compute_score(self) -> Score:
        return Score(
            self._pair_count,
            len(self._documents),
            self._characters.compute_rate(),
            self._words.compute_rate(),
            self._better_count,
            self._pair_count - self._better_count - self._worse_count,
            self._worse_count,
            FalseCorrectionMetrics(
                self._error_free_count,
                self._falsely_corrected_count,
                compute_error_rate(self._false_edit_count, self._error_free_length),
            ),
            self._characters.compute_means(),
            self._words.compute_means(),
        )
