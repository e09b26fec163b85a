"""Transcription of PDF glyphs to Unicode, and text normalization for comparison with the source."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from transforms.core.notation import apply_ligatures
from transforms.truth.glyphs import Glyph

# Old font encodings print an accent as a separate glyph above or below its letter.
SPACING_ACCENTS = dict(
    zip(
        "`´ˆ˜¯˘˙¨˚˝ˇ¸˛\u0338\u20d7",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328\u0338\u20d7",
        strict=True,
    )
)
_EQUIVALENT_CHARACTERS = {
    **dict.fromkeys("`‘’ʼ", "'"),
    **dict.fromkeys('"“”„', "''"),
    **dict.fromkeys("‐‑\xad−", "-"),
    **dict.fromkeys("_^~\u0337", ""),  # rules or accents in some fonts
    "–": "--",
    "—": "---",
    "ı": "i",
    "ȷ": "j",
    "ł": "l",
    "Ł": "l",
    "∗": "*",
}
# Fractions of the font size.
_MAX_TOUCHING_GAP = 0.03
_MIN_DESCENDER = 0.05
_WORD_SPACE = 0.11
_FORMULA_SPACE = 0.14
_MAX_SMALL_CAP_HEIGHT = 0.565


@cache
def _fold_character(character: str) -> str:
    if character in _EQUIVALENT_CHARACTERS:
        return _EQUIVALENT_CHARACTERS[character]
    parts = unicodedata.normalize("NFKD", character)
    return "".join(c for c in parts if not unicodedata.combining(c) and c != " ").casefold()


def compute_source_key(text: str) -> str:
    """Return `text` normalized for comparison, ignoring case, accents and quote style."""
    return (
        text.lower() if text.isascii() and text.isalnum() else "".join(map(_fold_character, text))
    )


@cache
def compute_glyph_key(text: str) -> str:
    return "" if text in SPACING_ACCENTS else _fold_character(text)


def has_word_space(left_glyph: Glyph, right_glyph: Glyph, in_formula: bool = False) -> bool:
    if left_glyph.line != right_glyph.line:
        return left_glyph.text not in "-–—/"
    size = max(left_glyph.size, right_glyph.size)
    if in_formula:  # Exclude the italic correction after a slanted letter.
        return right_glyph.start - max(left_glyph.end, left_glyph.right) > _FORMULA_SPACE * size
    return right_glyph.start - left_glyph.end > _WORD_SPACE * size


def are_glyphs_touching(left_glyph: Glyph, right_glyph: Glyph) -> bool:
    return (
        left_glyph.line == right_glyph.line
        and right_glyph.start - left_glyph.end < _MAX_TOUCHING_GAP * right_glyph.size
    )


def transcribe_glyphs(
    glyphs: Sequence[Glyph], spaces: bool = False, in_formula: bool = False
) -> str:
    """Return `glyphs` as NFC-normalized text; if `spaces` is true, insert spaces between words."""
    texts = [glyph.text for glyph in glyphs]
    if not spaces and (joined := "".join(texts)).isascii() and "`" not in joined:
        return joined
    for index, glyph in enumerate(glyphs):
        if glyph.text in SPACING_ACCENTS and (base := find_accent_base(glyphs, index)) is not None:
            letter = texts[base].replace("ı", "i").replace("ȷ", "j")
            is_under = glyph.text == "¯" and glyph.top > glyphs[base].baseline
            texts[base] = letter + ("\u0331" if is_under else SPACING_ACCENTS[glyph.text])
            texts[index] = ""
        elif glyph.text == "\u0337":
            texts[index] = ""
            if texts[index + 1 : index + 2] in (["l"], ["L"]):
                texts[index + 1] = "ł" if texts[index + 1] == "l" else "Ł"
    if spaces:
        rightmost = None
        for index, glyph in enumerate(glyphs):
            if is_accent(glyph) and not texts[index]:  # It is narrower than its letter.
                continue
            if rightmost and has_word_space(rightmost, glyph, in_formula):
                texts[index] = " " + texts[index]
            if not rightmost or glyph.line != rightmost.line or glyph.end > rightmost.end:
                rightmost = glyph
    return unicodedata.normalize("NFC", "".join(texts).replace("˜", "~").replace("ˆ", "^"))


def is_accent(glyph: Glyph) -> bool:
    return glyph.text in SPACING_ACCENTS


def find_accent_base(glyphs: Sequence[Glyph], index: int) -> int | None:
    middle = (glyphs[index].left + glyphs[index].right) / 2
    for other in (index + 1, index - 1):
        if 0 <= other < len(glyphs):
            glyph = glyphs[other]
            if glyph.text not in SPACING_ACCENTS and glyph.start - 1 <= middle <= glyph.end + 1:
                return other
    return None


@cache
def _is_small_capitals(font: str) -> bool:
    return bool(re.search(r"CMCSC|SF[CX]C|Caps", font))


def uppercase_small_caps(word: str, glyphs: Sequence[Glyph]) -> str:
    """Return `word` in uppercase if it is set in small caps, which fonts may map to lowercase.

    Small caps are detected by font name, or by the absence of ascenders and descenders.
    """
    fonts = {glyph.font for glyph in glyphs if glyph.text.isalpha()}
    if fonts and all(map(_is_small_capitals, fonts)):
        return word.upper()
    has_small_cap = False
    for glyph in glyphs:
        if glyph.text in "bdfhikl":
            is_capital = glyph.baseline - glyph.top < _MAX_SMALL_CAP_HEIGHT * glyph.size
        elif glyph.text in "gpy":
            is_capital = glyph.bottom - glyph.baseline < _MIN_DESCENDER * glyph.size
        else:
            continue
        if not is_capital:
            return word
        has_small_cap = True
    return word.upper() if has_small_cap else word


def _list_accents(text: str) -> list[str]:
    return [c for c in unicodedata.normalize("NFD", text) if unicodedata.combining(c)]


def transcribe_word(source: str, glyphs: Sequence[Glyph]) -> str:
    """Return the ground truth of the word `source`, with case and accents taken from `glyphs`."""
    printed = uppercase_small_caps(transcribe_glyphs(glyphs), glyphs)
    if source.isascii() and "_" not in source:
        return printed
    source_form = apply_ligatures(source).replace("…", "...")
    if _list_accents(source_form) != _list_accents(printed):
        return printed
    return unicodedata.normalize("NFC", source_form.upper() if printed.isupper() else source_form)
