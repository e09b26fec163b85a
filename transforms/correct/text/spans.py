"""Types for text spans (changes and OCR confidences), and offset mapping between two texts."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

_SPACE = re.compile(r"\s")


class WordConfidence(NamedTuple):
    """The OCR confidence of `text[start:end]`, in [0, 1] on the engine's own scale."""

    start: int
    end: int
    confidence: float


class Change(NamedTuple):
    """A replacement of `text[start:end]`, with `confidence` in [0, 1]."""

    start: int
    end: int
    replacement: str
    confidence: float


class Alignment:
    """A mapping from offsets in `before` to offsets in `after`."""

    def __init__(self, before: str, after: str) -> None:
        self._blocks = Levenshtein.opcodes(
            _SPACE.sub(" ", before), _SPACE.sub(" ", after)
        ).as_list()
        self._starts = [block[1] for block in self._blocks]

    def map_offset(self, offset: int) -> int:
        if not self._blocks:
            return 0
        _, start, end, new_start, new_end = self._blocks[bisect_right(self._starts, offset) - 1]
        return new_end if offset >= end else min(new_start + offset - start, new_end)


def apply_changes(text: str, changes: Iterable[Change]) -> str:
    parts = []
    offset = 0
    for start, end, replacement, _ in changes:
        parts += [text[offset:start], replacement]
        offset = end
    return "".join([*parts, text[offset:]])
