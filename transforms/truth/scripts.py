"""Classification of glyphs as superscript or subscript by font size and baseline."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import IntEnum

from transforms.truth.glyphs import Glyph

# Fractions of the base glyph's font size.
_MAX_SCRIPT_SIZE = 0.9
_MIN_RISE, _MIN_DROP = 0.15, 0.07
_MIN_SHIFT = 0.1


class Level(IntEnum):
    SUBSCRIPT = -1
    BASELINE = 0
    SUPERSCRIPT = 1


def has_script_size(glyph: Glyph, base: Glyph) -> bool:
    return glyph.size < _MAX_SCRIPT_SIZE * base.size


def find_level(glyph: Glyph, base: Glyph) -> Level:
    if not has_script_size(glyph, base):
        return Level.BASELINE
    rise = (base.baseline - glyph.baseline) / base.size
    if rise > _MIN_RISE:
        return Level.SUPERSCRIPT
    return Level.SUBSCRIPT if -rise > _MIN_DROP else Level.BASELINE


def has_baseline_shift(glyph: Glyph, base: Glyph) -> bool:
    return abs(glyph.baseline - base.baseline) > _MIN_SHIFT * base.size


def find_slanted_fractions(glyphs: Sequence[Glyph], base: Glyph) -> Iterator[tuple[int, int, int]]:
    """Yield the start, slash and stop indices of each fraction that is set as ¹⁄₄."""
    stop = 0
    for slash, glyph in enumerate(glyphs):
        if slash < stop or not (
            glyph.text == "⁄" or (glyph.text == "/" and not has_script_size(glyph, base))
        ):
            continue
        start, previous_stop, stop = slash, stop, slash + 1
        while start > previous_stop and find_level(glyphs[start - 1], base) is Level.SUPERSCRIPT:
            start -= 1
        while start < slash and stop < len(glyphs) and has_script_size(glyphs[stop], base):
            stop += 1
        if stop > slash + 1:
            yield start, slash, stop


class BaselineCache:
    """A cache of one reference glyph per line, with the line's dominant font size and baseline."""

    def __init__(self, glyphs: Sequence[Glyph]) -> None:
        self._glyphs = glyphs
        self._bases: dict[int, Glyph] = {}

    def get_base_glyph(self, index: int) -> Glyph:
        number = self._glyphs[index].line
        if number not in self._bases:
            self._bases[number] = _find_base_glyph(self._get_line(index))
        return self._bases[number]

    def get_level(self, index: int) -> Level:
        return find_level(self._glyphs[index], self.get_base_glyph(index))

    def _get_line(self, index: int) -> Sequence[Glyph]:
        glyphs, start, stop = self._glyphs, index, index + 1
        while start > 0 and glyphs[start - 1].line == glyphs[index].line:
            start -= 1
        while stop < len(glyphs) and glyphs[stop].line == glyphs[index].line:
            stop += 1
        return glyphs[start:stop]


def _find_base_glyph(line: Sequence[Glyph]) -> Glyph:
    # Brackets and operators may be centered on the math axis. Letters and digits are on the
    # baseline.
    candidates = [glyph for glyph in line if glyph.text.isalnum()] or line
    counts = Counter((glyph.size, glyph.baseline) for glyph in candidates)
    # Weight by size, since a short line may have more script glyphs than baseline glyphs.
    dominant = max(counts, key=lambda key: counts[key] * key[0] ** 5)
    return next(glyph for glyph in candidates if (glyph.size, glyph.baseline) == dominant)
