"""Merging of a circle and the characters inside it into one glyph, such as ①."""

import unicodedata
from collections.abc import Sequence

from transforms.truth.glyphs import DRAWN, UNREADABLE, Glyph

CIRCLE = "○"
_CIRCLES = frozenset(CIRCLE + "◯\u20dd")
_MAX_ENCLOSED_COUNT = 4
# Ⓒ, Ⓜ and Ⓡ are the placeholders of the `masked` view.
_CIRCLED = {
    unicodedata.normalize("NFKC", chr(code)): chr(code)
    for code in (*range(0x2460, 0x2474), *range(0x24B6, 0x24EB))
} | {"C": "©", "M": UNREADABLE, "R": "®"}


def merge_circled_glyphs(glyphs: list[Glyph]) -> list[Glyph]:
    """Merge each circle glyph with the characters inside it into one glyph, such as ①.

    The merged text is `UNREADABLE` if Unicode has no such circled character.
    """
    merged: list[Glyph] = []
    copied_count = 0
    for index in [index for index, glyph in enumerate(glyphs) if glyph.text in _CIRCLES]:
        circle = glyphs[index]
        before = glyphs[max(copied_count, index - _MAX_ENCLOSED_COUNT) : index]
        start = index - _count_enclosed_glyphs(circle, before[::-1])
        stop = (
            index
            + 1
            + _count_enclosed_glyphs(circle, glyphs[index + 1 : index + 1 + _MAX_ENCLOSED_COUNT])
        )
        if text := "".join(g.text for g in glyphs[start:stop] if g is not circle):
            # Plain TeX builds its copyright sign from the circle of the math symbol font.
            is_copyright = text == "c" and circle.font.startswith("CMSY")
            text = "©" if is_copyright else _CIRCLED.get(text, UNREADABLE)
            font = glyphs[stop - 1].font if circle.font == DRAWN else circle.font
            merged += [*glyphs[copied_count:start], circle._replace(text=text, font=font)]
            copied_count = stop
    return merged + glyphs[copied_count:]


def _count_enclosed_glyphs(circle: Glyph, neighbors: Sequence[Glyph]) -> int:
    for count, glyph in enumerate(neighbors):
        x, y = (glyph.left + glyph.right) / 2, (glyph.top + glyph.bottom) / 2
        is_inside = circle.left < x < circle.right and circle.top < y < circle.bottom
        if not (is_inside and glyph.text.isalnum()):
            return count
    return len(neighbors)
