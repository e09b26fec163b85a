"""Detection of horizontal lines in a PDF: fraction bars, underlines, underscores and dashes.

Old TeX fonts have no underscore glyph, and bibliography styles draw a line in place of a repeated
author name.
"""

import ctypes
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import pypdfium2.raw as raw

from transforms.mark.marks import FIRST_ENTRY_TAG
from transforms.truth.circles import CIRCLE
from transforms.truth.glyphs import DRAWN, Glyph, Rectangle, Rule

_MAX_OBJECT_COUNT = 12
_MAX_DISTANCE_POINTS, _MAX_THICKNESS_POINTS = 13, 3
# Relative to the font size.
_UNDERSCORE_WIDTHS, _UNDERSCORE_RISES = (0.2, 0.65), (-0.06, 0.06)
_DASH_WIDTHS, _DASH_RISES = (0.9, 10), (-0.25, 0.4)
_TOLERANCE, _MAX_CHARACTER_DISTANCE = 0.06, 4
_CIRCLE_DIAMETERS = (0.7, 2.5)
_CIRCLE_SEGMENT_COUNT = 13  # a move and four Bézier curves of three points


def attach_rules(
    page: Any, glyphs: list[Glyph], ranks_by_glyph: Mapping[int, range]
) -> list[Glyph]:
    """Return `glyphs` with horizontal lines attached, and vector-drawn characters inserted.

    Such characters are underscores, dashes and circles. `ranks_by_glyph` maps a glyph index to the
    content stream indices of the page objects drawn immediately before that glyph.
    """
    merged: list[Glyph] = []
    copied_count = 0
    for index, ranks in ranks_by_glyph.items():
        previous_glyph, glyph = glyphs[max(index - 1, 0)], glyphs[index]
        merged += glyphs[copied_count:index]
        copied_count = index + 1
        candidate_ranks = ranks if len(ranks) <= _MAX_OBJECT_COUNT else ranks[-1:]
        drawn = [_read_rule(page, rank) for rank in candidate_ranks]
        last, rules = drawn[-1], [rule for rule in drawn if rule]
        if len(rules) == len(ranks):  # Otherwise they are part of a frame or a drawing.
            rule_glyphs = [list(_convert_to_glyphs(rule, previous_glyph, glyph)) for rule in rules]
            merged += _assign_tags(
                [character for group in rule_glyphs for character in group], previous_glyph, glyph
            )
            last = None if rule_glyphs[-1] else last
        if last and abs(last.level - glyph.baseline) < _MAX_DISTANCE_POINTS:
            glyph = glyph._replace(rule=last._replace(is_alone=len(ranks) == 1))
        elif circle := _read_circle(page, ranks[-1], glyph):
            merged.append(circle)
        merged.append(glyph)
    return merged + glyphs[copied_count:]


def _read_rule(page: Any, rank: int) -> Rule | None:
    drawn = raw.FPDFPage_GetObject(page, rank)
    if raw.FPDFPageObj_GetType(drawn) != raw.FPDF_PAGEOBJ_PATH:
        return None
    left, top, right, bottom = _get_bounds(page, drawn)
    if bottom - top >= _MAX_THICKNESS_POINTS:
        return None
    # PDFium's bounds extend one stroke width beyond the line on every side.
    stroke = (bottom - top) / 2
    return Rule(left + stroke, right - stroke, (bottom + top) / 2, stroke)


def _read_circle(page: Any, rank: int, glyph: Glyph) -> Glyph | None:
    """Return the page object at index `rank` as a glyph, if it is a small circle around `glyph`."""
    path = raw.FPDFPage_GetObject(page, rank)
    if not glyph.text.isalnum() or raw.FPDFPath_CountSegments(path) < _CIRCLE_SEGMENT_COUNT:
        return None
    left, top, right, bottom = _get_bounds(page, path)
    width, height = (right - left) / glyph.size, (bottom - top) / glyph.size
    is_round = abs(width - height) < _TOLERANCE and _is_in_range(width, _CIRCLE_DIAMETERS)
    if not (is_round and left < glyph.left < right and top < glyph.top < bottom):
        return None
    box = glyph._replace(left=left, top=top, right=right, bottom=bottom, start=left, end=right)
    return box._replace(text=CIRCLE, font=DRAWN)


def _get_bounds(page: Any, page_object: Any) -> Rectangle:
    """Return the left, top, right and bottom of an object, from the page's top left corner."""
    sides = [ctypes.c_float() for _ in range(4)]
    raw.FPDFPageObj_GetBounds(page_object, *sides)
    left, bottom, right, top = (side.value for side in sides)
    origin_x, _, _, origin_y = page.get_mediabox()
    return left - origin_x, origin_y - top, right - origin_x, origin_y - bottom


def _convert_to_glyphs(rule: Rule, previous_glyph: Glyph, next_glyph: Glyph) -> Iterator[Glyph]:
    """Yield the characters that the horizontal line `rule` represents, if it is inline text.

    The result is an underscore, or one dash per em of width. A line above or below another glyph
    yields nothing.
    """
    tolerance = _TOLERANCE * next_glyph.size
    ahead, behind = next_glyph.start - rule.right, rule.left - previous_glyph.end
    is_between = min(ahead, behind) >= -tolerance
    if "√" in previous_glyph.text or (
        previous_glyph is not next_glyph
        and previous_glyph.line == next_glyph.line
        and not is_between
    ):
        return
    for glyph, distance in ((next_glyph, ahead), (previous_glyph, behind)):
        if not (glyph.font and -tolerance <= distance < _MAX_CHARACTER_DISTANCE * glyph.size):
            continue
        width = (rule.right - rule.left) / glyph.size
        rise = (glyph.baseline - rule.level) / glyph.size
        if _is_in_range(width, _UNDERSCORE_WIDTHS) and _is_in_range(rise, _UNDERSCORE_RISES):
            text = "_"
        elif (
            glyph is next_glyph
            and _is_in_range(width, _DASH_WIDTHS)
            and _is_in_range(rise, _DASH_RISES)
        ):
            text = "—" * round(width)
        else:
            continue
        top, bottom = rule.level - rule.thickness / 2, rule.level + rule.thickness / 2
        template = glyph._replace(top=top, bottom=bottom, font=DRAWN)
        step = (rule.right - rule.left) / len(text)
        for index, character in enumerate(text):
            left, right = rule.left + index * step, rule.left + (index + 1) * step
            yield template._replace(text=character, left=left, right=right, start=left, end=right)
        return


def _assign_tags(
    rule_glyphs: Sequence[Glyph], previous_glyph: Glyph, next_glyph: Glyph
) -> Iterator[Glyph]:
    """Yield `rule_glyphs`, each with the marker ID of `previous_glyph` or `next_glyph`.

    Glyphs before the widest horizontal space get the ID of `previous_glyph`.
    """
    gaps = [
        (a.line != b.line, b.start - a.end)
        for a, b in pairwise([previous_glyph, *rule_glyphs, next_glyph])
    ]
    widest_gap_index = gaps.index(max(gaps))
    for index, character in enumerate(rule_glyphs):
        tag = previous_glyph.tag if index < widest_gap_index else next_glyph.tag
        if character.text != "_" and previous_glyph.tag != next_glyph.tag:
            tag = 0  # A drawn dash matches no word of the source.
        yield character._replace(tag=character.tag if character.tag > FIRST_ENTRY_TAG else tag)


def _is_in_range(value: float, bounds: Sequence[float]) -> bool:
    return bounds[0] <= value <= bounds[1]
