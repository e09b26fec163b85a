"""Text as symbols: characters with a baseline, superscript or subscript level."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import groupby
from typing import NamedTuple

from transforms.core.notation import format_subscript, format_superscript

SUBSCRIPT, BASELINE, SUPERSCRIPT = -1, 0, 1

_FORMATTERS: dict[int, Callable[[str], str]] = {
    SUBSCRIPT: format_subscript,
    BASELINE: str,
    SUPERSCRIPT: format_superscript,
}
_TOKEN = re.compile(r"([_^])\{((?:[^{}]|\{[^{}]*\})+)\}|.", re.S)
# Variant forms of a character, which are normalized to one symbol.
_VARIANTS = str.maketrans("ϵϕϑϱϰ∗\u00b5\u2206\u2126\u22c5\u2223‐", "εφθρκ*μΔΩ·|-")
_SCRIPT_VARIANTS = str.maketrans("-–", "−−")
# Characters that differ only in style. The reader never substitutes one for another.
_STYLE_VARIANTS = str.maketrans("−–—’‘`′”“″∼", "---''''\"\"\"~")


class Symbol(NamedTuple):
    character: str
    level: int = BASELINE


SPACE = Symbol(" ")


def find_symbols(text: str) -> Iterator[tuple[Symbol, int, int]]:
    """Yield each symbol of `text` with its start and end offsets.

    Symbols within braces share one span. A nested subscript or superscript yields symbols for which
    `is_simple_symbol` is false.
    """
    for match in _TOKEN.finditer(text):
        if match[1]:
            level = SUPERSCRIPT if match[1] == "^" else SUBSCRIPT
            script = match[2].replace(" ", "").translate(_VARIANTS).translate(_SCRIPT_VARIANTS)
            for character in [script] if "{" in script else script:
                yield Symbol(character, level), *match.span()
        else:
            yield _to_symbol(match[0]), *match.span()


def parse_symbols(text: str) -> list[Symbol]:
    return [symbol for symbol, _, _ in find_symbols(text)]


def format_symbols(symbols: Iterable[Symbol]) -> str:
    runs = groupby(symbols, lambda symbol: symbol.level)
    text = "".join(
        _FORMATTERS[level]("".join(item.character for item in run)) for level, run in runs
    )
    return unicodedata.normalize("NFC", text)


def is_simple_symbol(symbol: Symbol) -> bool:
    """Return whether `symbol` can be a single output class and survives formatting and parsing."""
    character, level = symbol
    is_nested = level != BASELINE and (
        len(character) > 1 or _to_symbol(character).level != BASELINE
    )
    return (
        not is_nested and character != "^" and parse_symbols(format_symbols([symbol])) == [symbol]
    )


def normalize_style(symbol: Symbol) -> Symbol:
    return Symbol(symbol.character.translate(_STYLE_VARIANTS), symbol.level)


@cache
def is_notation(symbol: Symbol) -> bool:
    """Return whether `symbol` is outside the typical character set of an OCR engine for prose."""
    character, level = normalize_style(symbol)
    return level != BASELINE or not (
        character.isascii() or "LATIN" in unicodedata.name(character, "")
    )


@cache
def _to_symbol(character: str) -> Symbol:
    plain = unicodedata.normalize("NFKC", character)
    if plain != character and len(plain) == 1:
        if format_superscript(plain) == character:
            return Symbol(plain, SUPERSCRIPT)
        if format_subscript(plain) == character:
            return Symbol(plain, SUBSCRIPT)
    return Symbol(character.translate(_VARIANTS))
