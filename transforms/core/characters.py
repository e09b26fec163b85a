"""Split text into rendered characters, excluding the subscript and superscript markup."""

import re
from collections.abc import Sequence
from functools import lru_cache

from transforms.core.notation.scripts import SUBSCRIPTS, SUPERSCRIPTS

_BRACE = re.compile(r"[_^]?\{|\}")
_SCRIPT_CHARACTERS = {"_": SUBSCRIPTS, "^": SUPERSCRIPTS}


def split_characters(text: str) -> Sequence[str]:
    """Split `text` into rendered characters, e.g. `R^{1/4}` into `R`, `¹`, `^{/}`, `⁴`.

    A subscript or superscript never equals the same character on the baseline. Braces that are
    unbalanced, or that follow neither `_` nor `^`, are treated as literal characters.
    """
    return _parse_scripts(text)[0] if "{" in text else text


def get_character_offsets(text: str) -> Sequence[int]:
    """Return the offset in `text` of each item of `split_characters(text)`, then `len(text)`."""
    return _parse_scripts(text)[1] if "{" in text else range(len(text) + 1)


@lru_cache(maxsize=64)
def _parse_scripts(text: str) -> tuple[tuple[str, ...], tuple[int, ...]]:
    characters: list[str] = []
    offsets: list[int] = []
    open_signs: list[str] = []
    start = 0
    for markup_start, markup in [*_find_markup(text), (len(text), "")]:
        segment = text[start:markup_start]
        characters += [_mark_script(c, open_signs) for c in segment] if open_signs else segment
        offsets += range(start, markup_start)
        start = markup_start + len(markup)
        if markup == "}":
            open_signs.pop()
        else:
            open_signs.append(markup[:1])
    return tuple(characters), (*offsets, len(text))


def _find_markup(text: str) -> list[tuple[int, str]]:
    """Return the offset and text of the delimiters of each non-empty `_{...}` or `^{...}`."""
    delimiters: list[tuple[int, str]] = []
    unclosed: list[re.Match[str]] = []
    for brace in _BRACE.finditer(text):
        if brace[0] != "}":
            unclosed.append(brace)
        elif unclosed and (opening := unclosed.pop())[0] != "{" and opening.end() < brace.start():
            delimiters += [(opening.start(), opening[0]), (brace.start(), brace[0])]
    return sorted(delimiters)


def _mark_script(character: str, signs: Sequence[str]) -> str:
    """Return `character` as a subscript or superscript, in Unicode or as `_{...}` or `^{...}`.

    `signs` holds a `_` or `^` for each nesting level, outermost first.
    """
    if character.isspace():
        return character
    for sign in reversed(signs):
        character = _SCRIPT_CHARACTERS[sign].get(character) or f"{sign}{{{character}}}"
    return character
