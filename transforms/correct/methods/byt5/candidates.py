"""Extract candidate changes from the network's output, and filter out the implausible ones."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from transforms.correct.changes.corrector import ANY_MASK
from transforms.correct.methods.byt5.alignment import Segment, align_words
from transforms.correct.methods.byt5.pieces import count_bytes
from transforms.correct.text.spans import Change

MIN_CONFIDENCE = 0.5
# An output may differ from its source by this many edits, plus this fraction of the source.
_BASE_EDIT_COUNT, _MAX_EDIT_FRACTION = 3, 0.3

_FORMULA = re.compile(r"\$[^$]*\$")


class Hypothesis(NamedTuple):
    """The network's output, with the log probability of each byte and of the end token."""

    text: str
    log_probabilities: Sequence[float]


class Candidate(NamedTuple):
    """A proposed change, and the network's output text with only that change reverted."""

    change: Change
    reverted_text: str


def extract_candidates(source: str, hypothesis: Hypothesis) -> list[Candidate]:
    """Return the plausible changes, or an empty list if `hypothesis` diverges from `source`."""
    segments = align_words(source, hypothesis.text)
    distance = sum(Levenshtein.distance(*item) for item in segments if not _is_formula(item))
    max_distance = _BASE_EDIT_COUNT + _MAX_EDIT_FRACTION * len(source)
    if not hypothesis.text.isprintable() or distance > max_distance:
        return []
    candidates = []
    targets = [segment.target for segment in segments]
    start = byte_start = 0
    for index, segment in enumerate(segments):
        end, byte_end = start + len(segment.source), byte_start + count_bytes(segment.target) + 1
        confidence = math.exp(sum(hypothesis.log_probabilities[byte_start:byte_end]))
        if segment.source != segment.target and _is_plausible_change(segment, confidence):
            reverted_text = " ".join([*targets[:index], segment.source, *targets[index + 1 :]])
            candidates.append(
                Candidate(Change(start, end, segment.target, confidence), reverted_text)
            )
        start, byte_start = end + 1, byte_end
    return candidates


def _is_formula(segment: Segment) -> bool:
    """Return whether `segment.target` has a mask token, or LaTeX no shorter than the source."""
    if ANY_MASK.search(segment.target):
        return True
    return bool(_FORMULA.search(segment.target)) and len(segment.source) <= len(segment.target)


def _is_plausible_change(segment: Segment, confidence: float) -> bool:
    if not segment.source or confidence < MIN_CONFIDENCE:
        return False
    if _is_formula(segment):
        return True
    source_length, target_length = (sum(map(str.isalnum, text)) for text in segment)
    is_similar = Levenshtein.distance(*segment) <= max(2, len(segment.source) / 2)
    return is_similar and abs(source_length - target_length) <= 2
