"""Tokenization of text into alternating separators and words.

A separator (`gap` in identifiers) is the text between two words, such as `, ` or `.” (`. The
language model treats every separator except a single space as a token, and so models the spacing of
punctuation. In identifiers, `form` is an unnormalized token and `key` a normalized token.
"""

import re
import unicodedata
from enum import IntEnum

from transforms.correct.text.words import WORD

SPACE = " "
UNKNOWN_KEY, BOUNDARY = "", "\x00"
UNKNOWN_ID, BOUNDARY_ID = 0, 1
MAX_NUMBER_KEY_LENGTH = 5

_WORD = re.compile(f"({WORD.pattern})")
_WHITE_SPACE = re.compile(r"\s+")
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_QUOTES = str.maketrans("‘’“”", "''\"\"")
_DASHES = str.maketrans("‐‑–—−", "-----")


class Case(IntEnum):
    LOWER = 0
    TITLE = 1
    UPPER = 2
    MIXED = 3


def split_parts(text: str) -> list[str]:
    """Split `text` into alternating separators and words.

    The first and last elements are separators, which may be empty.
    """
    return _WORD.split(text)


def split_forms(text: str) -> tuple[str, ...]:
    """Return the words and separators of `text`, omitting single spaces."""
    return tuple(part for part in _WORD.split(text) if part and part != SPACE)


def expand_ligatures(text: str) -> str:
    return text if text.isascii() else text.translate(_LIGATURES)


def normalize_text(text: str) -> str:
    """Expand ligatures and collapse each run of whitespace to one space."""
    return _WHITE_SPACE.sub(SPACE, expand_ligatures(text))


def is_word(form: str) -> bool:
    return form[:1].isalnum()


def to_key(form: str) -> str:
    """Normalize the token `form`: lowercase it, straighten quotes, zero multi-digit numbers."""
    if not is_word(form):
        return form.translate(_QUOTES)
    if len(form) > 1 and form.isdecimal():
        return "0" * min(len(form), MAX_NUMBER_KEY_LENGTH)
    return form.lower()


def classify_case(form: str) -> Case:
    head = form.partition("-")[0]
    if head == head.lower():
        return Case.LOWER
    if head[1:] == head[1:].lower():
        return Case.TITLE
    return Case.UPPER if head.isupper() else Case.MIXED


def equals_ignoring_style(first_text: str, second_text: str) -> bool:
    """Return whether the strings are equal, ignoring the style of quotes and dashes."""
    return first_text.translate(_QUOTES).translate(_DASHES) == second_text.translate(
        _QUOTES
    ).translate(_DASHES)
