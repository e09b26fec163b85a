"""Synthetic OCR errors in notation, which supplement the few real ones in the training pairs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

from transforms.correct.documents.inputs import TextPair
from transforms.correct.text.words import CONFUSABLES_PATH, parse_confusables

_SYMBOLS = CONFUSABLES_PATH.with_name("symbol-look-alikes.txt")
_AFTER_ELEMENT = r"(?:(?<=\b[A-Z])|(?<=\b[A-Z][a-z]))"


def synthesize_symbol_errors(pairs: Sequence[TextPair]) -> Iterator[TextPair]:
    ocr_strings: dict[str, list[str]] = defaultdict(list)
    for ocr, symbol in parse_confusables(
        _SYMBOLS.read_text("utf-8").splitlines(), include_weak_pairs=True
    ):
        ocr_strings[symbol].append(ocr)
    for symbol, variants in ocr_strings.items():
        pattern = re.compile(_build_symbol_pattern(symbol))
        matching_pairs = (
            pair for pair in pairs if symbol in pair.truth and pattern.search(pair.truth)
        )
        if is_numeral(symbol):  # OCR may or may not output the thin space in `H II`.
            variants += [f" {ocr}" for ocr in variants]
        for pair, ocr in product(matching_pairs, variants):
            yield TextPair(pattern.sub(ocr, pair.truth), pair.truth, pair.document)


def is_numeral(text: str) -> bool:
    return set(text.strip()) == {"I"}


def _build_symbol_pattern(symbol: str) -> str:
    """Return a regex that matches `symbol` within a term, but not as a standalone variable."""
    escaped = re.escape(symbol)
    if is_numeral(symbol):
        return rf"{_AFTER_ELEMENT} {symbol}\b"
    if symbol.isalpha():
        return rf"(?<=[A-Za-z]){escaped}\b|\b{escaped}(?=[a-z]\b)"
    return escaped if symbol == "×" else rf"(?<=[A-Za-z]){escaped}"
