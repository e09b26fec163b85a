"""Conversion of OCR confidences to per-text percentile ranks, comparable across engines."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from transforms.correct.text.spans import WordConfidence

UNKNOWN_RANK = 0.5

_MIN_WORD_COUNT = 20


class EngineRanks:
    """The percentile ranks of a text's word confidences."""

    def __init__(self, words: Sequence[WordConfidence]) -> None:
        self._words = words if len(words) >= _MIN_WORD_COUNT else ()
        self._ends = [word.end for word in self._words]
        self._starts = [word.start for word in self._words]
        self._sorted = sorted(word.confidence for word in self._words)

    def get_min_rank(self, start: int, end: int) -> float:
        """Return the lowest rank among the words that overlap offsets `start` to `end`.

        Ranks run from 0 (least confident) to 1. Without confidences, the result is `UNKNOWN_RANK`.
        """
        words = self._words[bisect_right(self._ends, start) : bisect_left(self._starts, end)]
        if not words:
            return UNKNOWN_RANK
        min_confidence = min(word.confidence for word in words)
        below = bisect_left(self._sorted, min_confidence) + bisect_right(
            self._sorted, min_confidence
        )
        rank = below / (2 * len(self._sorted))
        # Engines also report exactly 1 for strings that they did not score, such as speckle noise.
        return min(rank, UNKNOWN_RANK) if min_confidence == 1 else rank
