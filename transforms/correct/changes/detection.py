"""Precision, recall and F1 score."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DetectionMetrics:
    present: int
    found: int
    right: int
    precision: float
    recall: float
    f1: float

    @classmethod
    def from_counts(
        cls, actual_count: int, detected_count: int, correct_count: int
    ) -> DetectionMetrics:
        ratios = (
            correct_count / (detected_count or 1),
            correct_count / (actual_count or 1),
            2 * correct_count / (actual_count + detected_count or 1),
        )
        return cls(actual_count, detected_count, correct_count, *ratios)
