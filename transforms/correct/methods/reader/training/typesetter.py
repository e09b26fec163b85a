"""Typesetting of synthetic lines in randomized 20th-century book and typewriter styles."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from random import Random

import numpy as np

from transforms.correct.methods.reader.alphabet import Alphabet
from transforms.correct.methods.reader.symbols import (
    BASELINE,
    SPACE,
    SUBSCRIPT,
    SUPERSCRIPT,
    Symbol,
    parse_symbols,
)
from transforms.correct.methods.reader.training.fonts import (
    Fonts,
    GlyphBitmap,
    find_glyph_index,
    rasterize_glyph,
)
from transforms.correct.methods.reader.training.phrases import (
    BOLD,
    ITALIC,
    ROMAN,
    SMALL_CAPITALS,
    STYLES,
)
from transforms.correct.methods.reader.training.segments import LineSegment
from transforms.scan.bands import WHITE

EM = 42
_BASELINE_ROW, _HEIGHT, _MARGIN = round(1.4 * EM), 2 * EM, EM // 2
_LIGATURES = {"fi": "ﬁ", "fl": "ﬂ", "ff": "ﬀ"}
_VARIANTS = {"ε": "ϵ", "φ": "ϕ"}
_ACCENTS = {"\u0304": "¯", "\u0307": "˙", "\u0302": "ˆ", "\u0303": "˜"}
_TYPEWRITER_SUBSTITUTES = {
    "−": "-",
    "–": "-",
    "′": "'",
    "″": '"',
    "’": "'",
    "‘": "'",
    "“": '"',
    "”": '"',
}
# Historical fonts have no double quote, and use two single quotes instead.
_SINGLE_QUOTES, _OPENING = {"“": "‘", "”": "’"}, ("‘", "“")
# One or two letters that are not an English word are treated as variables.
_VARIABLE = re.compile(
    r"(?<![A-Za-z’])(?!(?:a[nst]?|b[ey]|i[fnst]|o[fnr]|[nst]o|[wW]e|I[nt]|[kc]m)\b)"
    r"[A-Za-z]{1,2}(?![A-Za-z.])"
)
_MAX_SKIPPED_WORDS = 20

# A glyph bitmap, and the column and row of its top left corner.
_PositionedGlyph = tuple[np.ndarray, int, int]


class Typesetter:
    """A typesetter with a random font and style for one line. Lengths are in pixels."""

    def __init__(self, fonts: Fonts, rng: Random) -> None:
        def sample_boolean(probability: float) -> bool:
            return rng.random() < probability

        self._random = rng
        self._family = family = rng.choices(
            fonts.families, [family.weight for family in fonts.families]
        )[0]
        is_typewritten = family.is_typewritten
        self._greek = [rng.choice(fonts.greek), fonts.greek[-1]]
        self._signs = [rng.choice(fonts.signs), fonts.signs[-1]]
        self._uses_text_font_signs = sample_boolean(0.5)
        self._is_old_style = sample_boolean(0.05 if is_typewritten else 0.3)
        self._slants_variables = sample_boolean(0.1 if is_typewritten else 0.85)
        self._has_ligatures = not is_typewritten and sample_boolean(0.8)
        self._has_variants = sample_boolean(0.4)
        self._marks_over_point = not is_typewritten and sample_boolean(0.6)
        self._script = rng.choice((EM, EM, 34) if is_typewritten else (25, 27, 29, 29, 31, 33))
        self._shifts = {
            SUPERSCRIPT: -EM * rng.uniform(0.28, 0.5),
            BASELINE: 0.0,
            SUBSCRIPT: EM * (rng.uniform(0.2, 0.42) if is_typewritten else rng.uniform(0.08, 0.26)),
        }
        self._stacks = not is_typewritten and sample_boolean(0.7)
        self._tracking = EM * rng.triangular(-0.035, 0.06, 0)
        self._space = EM * (0.58 if is_typewritten else rng.triangular(0.18, 0.7, 0.28))
        self._is_tabular = sample_boolean(0.03)
        self._jitter = rng.choice((0.5, 0.9) if is_typewritten else (0, 0.3, 0.5))
        self._is_underlined = sample_boolean(0.08 if is_typewritten else 0.003)
        self._splits_double_quotes = not is_typewritten and sample_boolean(0.4)
        self._inside_quotes = 0 if is_typewritten else EM * rng.choice((0, 0, 0.1, 0.25))
        self._style = ROMAN

    def typeset_words(
        self, words: Iterable[str], max_ems: float, alphabet: Alphabet
    ) -> LineSegment | None:
        """Typeset the `words` that fit in `max_ems`, skipping any with an unsupported symbol."""
        glyphs: list[_PositionedGlyph] = []
        symbols: list[Symbol] = []
        pen, skipped_count = float(_MARGIN), 0
        for word in words:
            styled_symbols = parse_symbols(unicodedata.normalize("NFC", word))
            word_symbols = [symbol for symbol in styled_symbols if symbol.character not in STYLES]
            result = (
                self._typeset_word(styled_symbols, pen)
                if word_symbols and alphabet.can_encode(word_symbols)
                else None
            )
            if result and result[1] <= _MARGIN + max_ems * EM:
                glyphs += result[0]
                symbols += [*word_symbols, SPACE]
                stretch = self._random.uniform(*((1, 8) if self._is_tabular else (0.85, 1.2)))
                pen = result[1] + self._space * stretch
            elif (result and symbols) or (skipped_count := skipped_count + 1) > _MAX_SKIPPED_WORDS:
                break
        if not symbols:
            return None
        return LineSegment(self._compose_image(glyphs, int(pen)), _BASELINE_ROW, EM, symbols[:-1])

    def _typeset_word(
        self, word: list[Symbol], pen_x: float
    ) -> tuple[list[_PositionedGlyph], float] | None:
        glyphs: list[_PositionedGlyph] = []
        script_start, end, previous = pen_x, pen_x, Symbol("")
        for symbol, style in self._assign_styles(word):
            character, level = symbol
            if not (glyph := self._rasterize_symbol(symbol, style)):
                return None
            row = (
                _BASELINE_ROW
                + self._shifts[level]
                + self._random.gauss(0, self._jitter)
                - glyph.top
            )
            if character in _ACCENTS:
                if not glyphs:
                    return None
                letter, left, top = glyphs[-1]
                middle = left + (letter.shape[1] - glyph.pixels.shape[1]) // 2 + 2
                glyphs.append((glyph.pixels, middle, top - len(glyph.pixels) - 3))
                continue
            if level == SUPERSCRIPT and previous.level == SUBSCRIPT and self._stacks:
                pen_x = script_start
            elif character == "." and previous.character in "°′″" and self._marks_over_point:
                pen_x = max(glyphs[-1][1] - 2, 0) if glyphs else pen_x
            elif (previous.character in _OPENING) > (character in _OPENING) or character == "”":
                pen_x += self._inside_quotes
            elif level != previous.level:
                pen_x = script_start = end + (level == SUPERSCRIPT) * self._random.uniform(
                    0, 0.09 * EM
                )
            glyphs.append((glyph.pixels, round(pen_x) + glyph.left, round(row)))
            pen_x += glyph.advance + self._tracking + self._random.gauss(0, self._jitter)
            end, previous = max(pen_x, end), symbol
            pen_x = end if level == BASELINE else pen_x
        return glyphs, end

    def _assign_styles(self, word: list[Symbol]) -> Iterator[tuple[Symbol, str]]:
        """Yield the symbols of `word` with their styles, substituting ligatures."""
        text = "".join(character if level == BASELINE else "0" for character, level in word)
        variables = {
            offset for match in _VARIABLE.finditer(text) for offset in range(*match.span())
        }
        slants_scripts, joined = self._random.random() < 0.6, -1
        for index, (character, level) in enumerate(word):
            if character in STYLES:
                self._style = character
            elif character in _SINGLE_QUOTES and self._splits_double_quotes:
                yield from [(Symbol(_SINGLE_QUOTES[character], level), self._style)] * 2
            elif index != joined:
                is_variable = index in variables or (
                    level and slants_scripts and character.isalpha()
                )
                style = ITALIC if is_variable and self._slants_variables else self._style
                ligature = _LIGATURES.get(text[index : index + 2])
                if (
                    ligature
                    and self._has_ligatures
                    and find_glyph_index(self._get_font(style), ligature)
                ):
                    character, joined = ligature, index + 1
                yield Symbol(character, level), style

    def _get_font(self, style: str) -> str:
        return {ITALIC: self._family.italic, BOLD: self._family.bold}.get(style, self._family.roman)

    def _rasterize_symbol(self, symbol: Symbol, style: str) -> GlyphBitmap | None:
        character, text_font = (
            _ACCENTS.get(symbol.character, symbol.character),
            self._get_font(style),
        )
        if self._family.is_typewritten:
            character = _TYPEWRITER_SUBSTITUTES.get(character, character)
        if "α" <= character <= "ω":
            fonts = self._greek
            character = _VARIANTS.get(character, character) if self._has_variants else character
        elif character.isascii() or character.isalpha() or character in "‘’“”–—":
            fonts = [text_font, *self._signs]
        else:
            fonts = [self._family.roman] * self._uses_text_font_signs + self._signs + [text_font]
        width = height = EM
        if symbol.level != BASELINE:
            height = self._script
            width = min(round(1.1 * height), EM)
        elif style == SMALL_CAPITALS and character.isupper():
            width, height = round(0.8 * EM), round(0.72 * EM)
        for font in fonts:
            if index := find_glyph_index(font, character, self._is_old_style):
                return rasterize_glyph(font, index, width, height)
        return None

    def _compose_image(self, glyphs: list[_PositionedGlyph], end_x: int) -> np.ndarray:
        foreground = np.zeros((_HEIGHT, end_x + _MARGIN), np.uint8)
        for pixels, left, top in glyphs:
            left, top = max(left, 0), max(top, 0)
            target = foreground[top : top + len(pixels), left : left + pixels.shape[1]]
            np.maximum(target, pixels[: len(target), : target.shape[1]], out=target)
        if self._is_underlined:
            row = _BASELINE_ROW + self._random.randint(4, 9)
            foreground[row : row + 2, self._random.randrange(end_x) : glyphs[-1][1] + EM // 2] = (
                WHITE
            )
        return ~foreground
