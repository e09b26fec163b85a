"""Data types and geometry functions for PDF glyphs and horizontal lines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from transforms.core.records import POINTS_PER_INCH

UNREADABLE = "\ufffd"
# The font of an underscore or a dash that is drawn as a rule.
DRAWN = "drawn"
# Fractions of the font size.
SIZE_TOLERANCE = 0.05
_MAX_DROP_CAP_TEXT_RATIO, _MIN_DROP_CAP_RISE = 0.48, 0.9


class Rule(NamedTuple):
    """A horizontal line, in points from the page's top left corner. `level` is its center's y."""

    left: float
    right: float
    level: float
    thickness: float
    # Whether nothing else was drawn between the same two glyphs.
    is_alone: bool = True


class Glyph(NamedTuple):
    """A PDF character, with coordinates in points from the page's top left corner.

    A ligature is represented as one `Glyph` per letter.
    """

    text: str
    tag: int
    page: int
    line: int
    left: float
    top: float
    right: float
    bottom: float
    # The x of the text position before and after the glyph.
    start: float
    end: float
    baseline: float
    size: float
    # The font name, or the Unicode name of a styled math letter. Empty if the glyph is invisible.
    font: str = ""
    # A nearby rule drawn immediately before the glyph, such as a fraction bar.
    rule: Rule | None = None


@dataclass(frozen=True)
class PdfGlyphs:
    glyphs: list[Glyph]
    page_sizes: list[tuple[float, float]]


def group_by_line(indices: Iterable[int], glyphs: Sequence[Glyph]) -> Iterator[list[Glyph]]:
    for _, line in groupby((glyphs[index] for index in indices), lambda glyph: glyph.line):
        yield list(line)


def is_same_size(first_glyph: Glyph, second_glyph: Glyph) -> bool:
    return abs(first_glyph.size - second_glyph.size) < SIZE_TOLERANCE * first_glyph.size


def is_beside_drop_cap(size: float, initial_size: float, baseline_offset: float) -> bool:
    """Return whether text of font size `size` follows a drop cap of font size `initial_size`.

    `baseline_offset` is the height of the text's baseline above the drop cap's, in points. The size
    ratio distinguishes such text from a superscript.
    """
    return (
        size < _MAX_DROP_CAP_TEXT_RATIO * initial_size
        and baseline_offset > _MIN_DROP_CAP_RISE * size
    )


Rectangle = tuple[float, float, float, float]


def compute_bounding_box(glyphs: Sequence[Glyph], dpi: int) -> Rectangle:
    scale = dpi / POINTS_PER_INCH
    _, _, _, _, lefts, tops, rights, bottoms, *_ = zip(*glyphs, strict=True)
    return min(lefts) * scale, min(tops) * scale, max(rights) * scale, max(bottoms) * scale
