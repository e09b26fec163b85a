"""Detection of lines that are not running text: table rows and displayed equations.

The network is trained only on running text, and makes high-confidence errors on such lines.
"""

import re
from enum import StrEnum

import cv2
import numpy as np

from transforms.correct.documents.page import Line, merge_boxes

# A word is delimited by spaces or punctuation. Function names such as `sin` are not words.
_WORD = re.compile(
    r"(?<![^\s(\[\"'‘“—-])(?!(?:(?:arc)?(?:sin|cos|tan|cot)h?|log|exp|lim|max|min|det)\b)"
    r"[A-Za-zÀ-ÖØ-öø-ɏ]{3,}(?![^\s)\]\"'’”.,;:?!—-])"
)
_PHRASE = re.compile(r"(?<!\S)(?:[a-z]{2,} ){3}[a-z]{2}")
_OPERATOR = re.compile(r"[=<>+±×\u2190-\u22ff]")
_COLUMN_SEPARATOR = re.compile(r"(?<= )\|(?= )")
# A line is prose if words make up this fraction of its characters.
_MIN_WORD_FRACTION = 0.4
# These are multiples of the line's height.
_MIN_COLUMN_GAP = 1.2
_MAX_INDENT, _MAX_LINE_GAP = 1.0, 0.7
# A rule may be broken or faint, but covers this fraction of a line image's rows.
_MIN_RULE_COVERAGE = 0.94


class SkipReason(StrEnum):
    """The reason that a line is skipped. The values appear in the summary of `correct`."""

    NO_FOREGROUND = "line(s) with no box, or no ink in it"
    TABLE = "line(s) of a table or figure"
    EQUATION = "line(s) of a displayed equation"
    ILLEGIBLE = "line(s) read with low confidence, or in another script"


def classify_line(
    line: Line, hypothesis: str, pixels: np.ndarray, previous_line: Line | None
) -> SkipReason | None:
    """Return the reason to skip `line`, or None if it is running text.

    `hypothesis` is the network's output for `pixels`, the prepared line image. `previous_line` is
    the line before it, if that is running text.
    """
    is_foreground = pixels < 0
    if _has_vertical_rule(is_foreground) or len(_COLUMN_SEPARATOR.findall(hypothesis)) > 1:
        return SkipReason.TABLE
    if _is_prose(hypothesis):
        return None
    gap_count = _count_column_gaps(is_foreground)
    if gap_count > 1:
        return SkipReason.TABLE
    has_columns = gap_count or _COLUMN_SEPARATOR.search(hypothesis)
    is_in_paragraph = _PHRASE.search(hypothesis) or (
        previous_line and _continues_paragraph(line, previous_line)
    )
    if is_in_paragraph and not has_columns:
        return None
    if _OPERATOR.search(line.text + hypothesis):
        return SkipReason.EQUATION
    return SkipReason.TABLE if has_columns else None


def _is_prose(text: str) -> bool:
    letter_count = sum(map(len, _WORD.findall(text)))
    return letter_count >= _MIN_WORD_FRACTION * len(text.replace(" ", "")) > 0


def _has_vertical_rule(is_foreground: np.ndarray) -> bool:
    """Return whether a pixel column is foreground over almost the full image height."""
    widened = cv2.dilate(is_foreground.view(np.uint8), np.ones((1, 2), np.uint8))
    return bool(widened.mean(axis=0).max() >= _MIN_RULE_COVERAGE)


def _count_column_gaps(is_foreground: np.ndarray) -> int:
    gap_widths = np.diff(np.flatnonzero(is_foreground.any(axis=0)))
    return int((gap_widths > _MIN_COLUMN_GAP * len(is_foreground)).sum())


def _continues_paragraph(line: Line, previous_line: Line) -> bool:
    """Return whether `line` starts directly below `previous_line`, at a similar indentation."""
    box, above = (
        merge_boxes(w.box for w in item.words) or item.box for item in (line, previous_line)
    )
    if not (box and above):
        return False
    height = above.bottom - above.top
    return (
        abs(box.left - above.left) <= _MAX_INDENT * height
        and above.top < box.top <= above.bottom + _MAX_LINE_GAP * height
    )
