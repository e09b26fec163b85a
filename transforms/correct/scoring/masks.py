"""Precision and recall of predicted placeholders (masks) for formulas, citations, references."""

from collections import Counter

from transforms.core.edits import find_edits
from transforms.correct.changes.detection import DetectionMetrics
from transforms.dataset.views import MASKS


class MaskCounts:
    """Counts of placeholder characters (masks) for computing precision and recall.

    A predicted mask is a true positive if it aligns with an equal mask in the ground truth.
    """

    def __init__(self) -> None:
        self._truth_counts: Counter[str] = Counter()
        self._predicted_counts: Counter[str] = Counter()
        self._missed_counts: Counter[str] = Counter()

    def add_pair(self, truth: str, output: str) -> None:
        for mask in MASKS.values():
            self._truth_counts[mask] += truth.count(mask)
            self._predicted_counts[mask] += output.count(mask)
        self._missed_counts.update(edit.truth for edit in find_edits(truth, output))

    @property
    def has_masks(self) -> bool:
        return self._truth_counts.total() > 0

    def compute_scores(self) -> dict[str, DetectionMetrics]:
        return {
            kind.value: DetectionMetrics.from_counts(
                self._truth_counts[mask],
                self._predicted_counts[mask],
                self._truth_counts[mask] - self._missed_counts[mask],
            )
            for kind, mask in MASKS.items()
        }
