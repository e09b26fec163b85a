"""Acceptance rules for the differences between a hypothesis and a line's input text."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import exp, inf

from transforms.correct.methods.reader.differences import SymbolDifference
from transforms.correct.methods.reader.input_line import InputLine
from transforms.correct.methods.reader.symbols import (
    SPACE,
    Symbol,
    format_symbols,
    is_notation,
)
from transforms.ocr.model.traineddata import TesseractModel

# Tesseract substitutes these for unsupported notation, so they only indicate that a glyph exists.
_NOTATION_SUBSTITUTES = "°®©™€£¥¢§«»"
_RULE = Symbol("|")
_LETTERS = re.compile(r"[^\W\d_]{3,}")
_QUOTATION = re.compile(r"""(?<![^ (])([‘“"]{1,2}) ?[A-Za-z][a-z]{2}[a-zA-Z ,.-]*([’”"]{1,2})""")
_DASHES = re.compile("[-−–—]+")
_NUMBER = re.compile(r"\W*\d[\d.,]*\d\W*")
_WORD_CACHE_SIZE = 1 << 14


@dataclass(frozen=True)
class Thresholds:
    """Thresholds for accepting a difference between the network's output and the input text.

    The fields `notation` to `input_confidence` are additive margins on the log-likelihood ratio.
    """

    # The original engine cannot output notation, so its text is no evidence against the change.
    notation: float = 1.0
    plain: float = 4.0
    # The change would alter a dictionary word, or only move a space.
    known_word: float = 8.0
    space: float = 6.0
    # The change would alter the digits of a plain number, which a user cannot verify from context.
    number: float = 8.0
    # The change would remove notation or an accent, which the original engine evidently supports.
    input_notation: float = 24.0
    # Multiplied by the original engine's confidence, which is in [0, 1].
    input_confidence: float = 3.0
    # The minimum log likelihood per symbol of one difference, and of a line's differences overall.
    min_log_likelihood: float = -1.5
    min_line_log_likelihood: float = -1.0
    # Maximum fractions of differing and of unknown symbols. A line that exceeds either is a
    # displayed equation, a drawing or text in another script.
    max_differing_fraction: float = 0.6
    max_unknown_fraction: float = 0.2
    # The network is overconfident, so its log-likelihood ratio is divided by this.
    temperature: float = 2.5


class ChangeFilter:
    def __init__(
        self,
        model: TesseractModel,
        is_known_symbol: Callable[[Symbol], bool],
        thresholds: Thresholds = Thresholds(),
    ) -> None:
        self._dictionary, self._is_known_symbol, self._thresholds = (
            model.dictionary,
            is_known_symbol,
            thresholds,
        )
        self._labels = {character.text: label for label, character in enumerate(model.characters)}
        self._is_word = lru_cache(_WORD_CACHE_SIZE)(self._look_up_word)

    def select_differences(
        self, input_line: InputLine, differences: Sequence[SymbolDifference]
    ) -> list[tuple[SymbolDifference, float]]:
        """Return the accepted `differences`, each with its confidence."""
        if not differences or not self.is_legible_line(input_line, differences):
            return []
        thresholds = self._thresholds
        excesses = (
            (
                difference,
                difference.log_likelihood_ratio - self._compute_margin(input_line, difference),
            )
            for difference in differences
        )
        return [
            (difference, 1 / (1 + exp(-excess / thresholds.temperature)))
            for difference, excess in excesses
            if excess > 0 and difference.mean_log_likelihood > thresholds.min_log_likelihood
        ]

    def is_legible_line(
        self, input_line: InputLine, differences: Sequence[SymbolDifference]
    ) -> bool:
        thresholds, length = self._thresholds, len(input_line.symbols)
        sizes = [
            max(difference.stop - difference.start, len(difference.symbols))
            for difference in differences
        ]
        log_likelihood = sum(
            difference.mean_log_likelihood * size
            for difference, size in zip(differences, sizes, strict=True)
        )
        return (
            sum(not self._is_known_symbol(symbol) for symbol in input_line.symbols)
            <= thresholds.max_unknown_fraction * length
            and sum(sizes) <= thresholds.max_differing_fraction * length
            and log_likelihood >= thresholds.min_line_log_likelihood * sum(sizes)
        )

    def _compute_margin(self, input_line: InputLine, difference: SymbolDifference) -> float:
        """Return the log-likelihood ratio that `difference` must exceed."""
        thresholds, (start, stop, new, *_) = self._thresholds, difference
        first, last = input_line.expand_span_to_words(start, stop)
        replaced, words = input_line.symbols[start:stop], input_line.symbols[first:last]
        before = format_symbols(words)
        after = format_symbols(
            input_line.symbols[first:start] + new + input_line.symbols[stop:last]
        )
        if (
            _is_style_change(before, after)
            or _is_crop_artifact(input_line, difference, before, after)
            or (any(map(is_notation, new)) and _is_quotation_mark(input_line, start, stop))
            or (_RULE in new and set(replaced) <= {SPACE})
            or not all(map(self._is_known_symbol, words))
        ):
            return inf
        is_restored = any(map(is_notation, new))
        margin = thresholds.notation if is_restored else thresholds.plain
        if _is_notation_removal(replaced, new):
            margin += thresholds.input_notation
        if {*replaced, *new} == {SPACE}:
            margin += thresholds.space
        if _is_number_change(before, replaced, new):
            margin += thresholds.number
        new_words = _LETTERS.findall(after)
        if any(self._is_word(word) and word not in new_words for word in _LETTERS.findall(before)):
            makes_words = new_words and all(map(self._is_word, new_words))
            if not makes_words and not (is_restored and _count_deleted_letters(replaced, new) <= 1):
                return inf
            margin += thresholds.known_word
        return margin + thresholds.input_confidence * input_line.get_confidence(start, stop)

    def _look_up_word(self, word: str) -> bool:
        forms = ([self._labels.get(letter, 0) for letter in form] for form in {word, word.lower()})
        return any(all(labels) and self._dictionary.contains_word(labels) for labels in forms)


def _is_style_change(before: str, after: str) -> bool:
    """Return whether `before` and `after` differ only in letter case or in dash style."""
    return _DASHES.sub("-", before.lower()) == _DASHES.sub("-", after.lower())


def _is_crop_artifact(
    input_line: InputLine, difference: SymbolDifference, before: str, after: str
) -> bool:
    """Return whether `difference` may result from an inaccurate crop of the line image.

    The crop may have excluded the deleted text, or included adjacent text.
    """
    start, stop, new, *_ = difference
    first, last = input_line.expand_span_to_words(start, stop)
    if first == 0 and after.endswith(f" {before}"):
        return True
    if last == len(input_line.symbols) and after.startswith(f"{before} "):
        return True
    if start == 0 or stop == len(input_line.symbols):
        return not new or stop - start > len(new) + 1
    return not new and set(before.split()) > set(after.split())


def _is_quotation_mark(input_line: InputLine, start: int, stop: int) -> bool:
    """Return whether the symbols `[start:stop]` of `input_line` overlap a paired quotation mark.

    An unpaired quotation mark may be a misrecognized footnote marker or mass number.
    """
    text = "".join(symbol.character[0] for symbol in input_line.symbols)
    marks = (match.span(side) for match in _QUOTATION.finditer(text) for side in (1, 2))
    return any(first < stop and start < last for first, last in marks)


def _is_notation_removal(old_symbols: Sequence[Symbol], new_symbols: Sequence[Symbol]) -> bool:
    is_dropped = set(new_symbols) <= {SPACE}
    if any(
        is_notation(s) and (is_dropped or s.character not in _NOTATION_SUBSTITUTES)
        for s in old_symbols
    ):
        return True
    return any(map(_has_accent, old_symbols)) and not any(
        is_notation(s) or _has_accent(s) for s in new_symbols
    )


def _is_number_change(
    word: str, old_symbols: Sequence[Symbol], new_symbols: Sequence[Symbol]
) -> bool:
    """Return whether `word` is a number and `new_symbols` alters the digits of `old_symbols`.

    Moving a digit to a superscript or subscript does not count as an alteration.
    """
    before, after = (
        [s.character for s in side if s.character.isdecimal()]
        for side in (old_symbols, new_symbols)
    )
    return bool(_NUMBER.fullmatch(word)) and bool(before) and before != after


def _has_accent(symbol: Symbol) -> bool:
    return symbol.character.isalpha() and not (symbol.character.isascii() or is_notation(symbol))


def _count_deleted_letters(old_symbols: Sequence[Symbol], new_symbols: Sequence[Symbol]) -> int:
    """Count the deleted letters. A letter that becomes a superscript or subscript is retained."""
    before, after = (
        Counter(symbol.character.lower() for symbol in side) for side in (old_symbols, new_symbols)
    )
    return sum(count for character, count in (before - after).items() if character.isalpha())
