"""Alignment of a formula's symbols with its glyphs. One symbol may have several glyphs."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache

from transforms.core.notation import normalize_symbol
from transforms.core.notation.layout import Symbol
from transforms.truth.fonts import GLYPH_FORMS
from transforms.truth.glyphs import UNREADABLE, Glyph
from transforms.truth.transcription import SPACING_ACCENTS

_COMPONENT_GLYPHS = frozenset(GLYPH_FORMS["pieces"])
_NEGATION = "\u0338"
_MAX_UNNAMED_COMPONENTS = 3
_STACK_TOLERANCE = 0.08  # of the font size


def match_symbols(
    symbols: Sequence[Symbol],
    indices: Sequence[int],
    glyphs: Sequence[Glyph],
    *,
    is_strict: bool = False,
) -> list[Sequence[int]] | None:
    """Return the glyph indices of each symbol, or None if `glyphs` do not match `symbols`.

    A glyph without a Unicode mapping is a wildcard. With `is_strict`, a symbol matches either one
    wildcard or as many wildcards as one of its known renderings has glyphs.
    """
    keys = [
        ""
        if index != indices[0] and _extends_bar(glyphs[index - 1], glyphs[index])
        else _normalize_glyph_text(glyphs[index].text)
        for index in indices
    ]
    text = "".join(keys)
    owners = [index for index, key in zip(indices, keys, strict=True) for _ in key]
    # For each symbol, the offsets in `text` at which it may end, mapped to where it then starts.
    steps: list[dict[int, int]] = [{0: 0}]
    for symbol in symbols:
        steps.append(
            {
                end: start
                for start in steps[-1]
                for end in _find_end_offsets(symbol, text, start, is_strict)
            }
        )
    end = len(text)
    if end not in steps[-1]:
        return None
    matches: list[Sequence[int]] = []
    for step in reversed(steps[1:]):
        matches.append(owners[step[end] : end])
        end = step[end]
    return matches[::-1]


def _extends_bar(previous_glyph: Glyph, glyph: Glyph) -> bool:
    """Return whether `glyph` and `previous_glyph` are segments of one tall vertical bar."""
    is_stacked = abs(previous_glyph.start - glyph.start) < _STACK_TOLERANCE * glyph.size
    return glyph.text in "|‖∥" and previous_glyph.text == glyph.text and is_stacked


def _find_end_offsets(
    symbol: Symbol, text: str, start_offset: int, is_strict: bool
) -> Iterator[int]:
    forms = _list_glyph_sequences(symbol.text)
    if symbol.style.is_small_caps:
        forms += _list_glyph_sequences(symbol.text.upper())
    if symbol.text and text.startswith(UNREADABLE, start_offset):
        yield start_offset + 1
    if symbol.kind == "extensible":
        end = start_offset
        allowed = _COMPONENT_GLYPHS.union(*forms, "" if is_strict else UNREADABLE)
        while end < len(text) and text[end] in allowed:
            end += 1
            yield end
        if not symbol.text:
            yield start_offset
        return
    for form in forms:
        actual = text[start_offset : start_offset + len(form)]
        if actual == form or (
            UNREADABLE in actual
            and len(actual) == len(form)
            and all(a in (b, UNREADABLE) for a, b in zip(actual, form, strict=True))
        ):
            yield start_offset + len(form)
    if is_strict:
        return
    # In a font without glyph names, a symbol may have several glyphs, or share one in a ligature.
    for count in range(2, _MAX_UNNAMED_COMPONENTS + 1 if symbol.text else 0):
        if text.startswith(UNREADABLE * count, start_offset):
            yield start_offset + count
    if (
        symbol.text in (_NEGATION, "′")
        and UNREADABLE in text[max(start_offset - 1, 0) : start_offset + 1]
    ):
        yield start_offset


@cache
def _normalize_glyph_text(text: str) -> str:
    """Return a glyph's `text` normalized for comparison, with each accent before its base."""
    text = text.replace("″", "′′").replace("‴", "′′′")
    text = unicodedata.normalize("NFD", normalize_symbol(SPACING_ACCENTS.get(text, text)))
    return text[1:] + text[0] if len(text) > 1 and unicodedata.combining(text[1]) else text


@cache
def _list_glyph_sequences(text: str) -> tuple[str, ...]:
    """Return every sequence of normalized glyph characters that may render the symbol `text`."""
    forms = [_normalize_glyph_text(text)]
    forms += [
        "".join(map(_normalize_glyph_text, form))
        for form in GLYPH_FORMS["forms"].get(text, "").split()
    ]
    if len(forms[0]) == 2 and forms[0][0] == _NEGATION:
        for base in _list_glyph_sequences(forms[0][1]):
            forms += [_NEGATION + base, base + _NEGATION, "/" + base, base + "/"]
    return tuple(forms)
