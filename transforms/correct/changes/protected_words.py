"""Protected words (--keep), which corrections must not alter."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Set

from transforms.core.errors import UserError
from transforms.correct.documents.discovery import TABLE_SUFFIXES, TEXT_SUFFIXES, get_suffix
from transforms.correct.text.spans import Change
from transforms.correct.text.words import HYPHENS, WORD
from transforms.system import storage
from transforms.system.text_files import is_stream, open_text

# A word, or a compound joined by punctuation, such as `tert-butanol` or `o'clock`.
_COMPOUND = re.compile(rf"{WORD.pattern}(?:[-‐'’./]{WORD.pattern})*+")
_SYMBOL = re.compile(r"[^\w\s]")
_LISTED_SYMBOL = re.compile(r"""(?<![^\s,;"])[^\w\s,;"](?=[,;"]|[ \t]*$|\t|\r)""", re.M)
_HYPHENATION = re.compile(rf"[{HYPHENS}]\s+")
_MAX_WORD_LENGTH = 100
_START = re.compile(r"\S*\Z")
_REST = re.compile(rf"\S{{0,{_MAX_WORD_LENGTH}}}")


def read_protected_words(arguments: Iterable[str]) -> frozenset[str]:
    """Return the protected words in `arguments`, each a file path or a literal word list."""
    words: set[str] = set()
    for argument in arguments:
        if storage.is_file(argument) or is_stream(argument):
            with open_text(argument) as file:
                words.update(_parse_word_list(file.read()))
        elif "/" in argument or get_suffix(argument) in (
            *TEXT_SUFFIXES,
            *TABLE_SUFFIXES,
            ".lst",
            ".dic",
        ):
            raise UserError(f"--keep: the file {argument} does not exist")
        else:
            words.update(_parse_word_list(argument))
    return frozenset(words)


def _parse_word_list(text: str) -> list[str]:
    """Return the words in `text`, and its standalone symbols such as `§`."""
    folded = _normalize_text(text)
    return _COMPOUND.findall(folded) + _LISTED_SYMBOL.findall(folded)


def alters_protected_word(text: str, change: Change, protected_words: Set[str]) -> bool:
    start, end, replacement, _ = change
    left = _START.search(text[max(start - _MAX_WORD_LENGTH, 0) : start])
    right = _REST.match(text, end)
    context = (left[0] if left else ""), (right[0] if right else "")
    return bool(
        _count_protected_words(text[start:end].join(context), protected_words)
        - _count_protected_words(replacement.join(context), protected_words)
    )


def _count_protected_words(text: str, protected_words: Set[str]) -> Counter[str]:
    """Count the occurrences of `protected_words` in `text`, after joining hyphenated words."""
    folded = _HYPHENATION.sub("", _normalize_text(text))
    words = WORD.findall(folded) + [c for c in _COMPOUND.findall(folded) if not WORD.fullmatch(c)]
    return Counter(word for word in words + _SYMBOL.findall(folded) if word in protected_words)


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFC", text.lower()).replace("’", "'")
