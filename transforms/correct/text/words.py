"""The word regex and the table of visually confusable characters, shared by all correctors."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import permutations
from pathlib import Path

# `\w` excludes combining marks, so it would split a word at a combining accent or vowel sign.
_MARKS = "".join(c for c in map(chr, range(0x300, 0x3100)) if unicodedata.category(c)[0] == "M")
WORD = re.compile(rf"(?:[^\W_]++|[{_MARKS}])++")
HYPHENS = "-‐¬\u00ad"
CONFUSABLES_PATH = Path(__file__).parent / "data" / "look-alikes.txt"


def strip_accents(word: str) -> str:
    if word.isascii():
        return word
    return "".join(c for c in unicodedata.normalize("NFKD", word) if not "\u0300" <= c <= "\u036f")


def parse_confusables(
    lines: Iterable[str], *, include_weak_pairs: bool
) -> Iterator[tuple[str, str]]:
    """Yield the (OCR, ground truth) pairs in the `lines` of a confusables table.

    Lines that start with `~` are skipped unless `include_weak_pairs` is true.
    """
    for line in lines:
        shapes = line.partition("#")[0].split()
        if shapes[:1] == ["~"]:
            shapes = shapes[1:] if include_weak_pairs else []
        if shapes[1:2] == [">"]:
            yield from ((ocr, shapes[0]) for ocr in shapes[2:])
        else:
            yield from permutations(shapes, 2)
