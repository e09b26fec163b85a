"""Word-level alignment of a source text (OCR) with a target text (ground truth or model output)."""

from collections.abc import Sequence
from typing import NamedTuple

from transforms.core.edits import align_segments
from transforms.correct.changes.corrector import ANY_MASK


class Segment(NamedTuple):
    """Corresponding words of a source and a target."""

    source: str
    target: str


def align_words(source: str, target: str) -> list[Segment]:
    """Return word-aligned segments of `source` and `target`.

    A formula or formula placeholder in `target` forms one segment with all of its OCR words.
    """
    segments: list[Segment] = []
    for segment in map(Segment._make, align_segments(source, target)):
        while segments and _should_merge_segments(segments[-1], segment):
            segment = join_segments([segments.pop(), segment])
        segments.append(segment)
    return segments


def join_segments(segments: Sequence[Segment]) -> Segment:
    return Segment(*map(" ".join, zip(*segments, strict=True)))


def _should_merge_segments(left: Segment, right: Segment) -> bool:
    has_open_formula = left.target.count("$") % 2 > left.source.count("$") % 2
    return has_open_formula or _is_mask_remainder(left, right) or _is_mask_remainder(right, left)


def _is_mask_remainder(segment: Segment, neighbor: Segment) -> bool:
    """Return whether `segment` has surplus OCR words and `neighbor` has a mask token."""
    drops_words = segment.source.count(" ") > segment.target.count(" ")
    return drops_words and bool(ANY_MASK.search(neighbor.target))
