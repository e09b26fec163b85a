"""Learned rules that restore notation, such as `km s~!` to `km s⁻¹` or `Ap}` to `ApJ`.

A rule rewrites a few tokens, conditioned on the token on each side. A token is a run of letters,
digits or whitespace, or any other single character.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, product

from transforms.correct.methods.channel.conventions import find_convention_changes
from transforms.correct.methods.channel.guard import VERBATIM
from transforms.correct.methods.channel.tokens import SPACE
from transforms.correct.text.spans import Change

MAX_RULE_TOKENS = 4
ANY, LETTERS = "", "<letters>"

_TOKEN = re.compile(r"[^\W\d_²³¹⁰-₟]+|\d+|\s+|.", re.DOTALL)
_CUE = re.compile(r"[^\W\d_²³¹⁰-₟]{3,}")
_CUE_WINDOW = 300  # Characters on each side.
_MIN_CONFIDENCE_WITHOUT_CUE = 0.9  # Applies to rules that end a term: `s~!`, `Ap}`.
_BROKEN_TERM = re.compile(r"[A-Za-z]{2,}[^\w\s]")
# A closing bracket or quote, or punctuation after a possessive: `[1, N]`, `"flux"!`, `Oort's"!`.
_ORDINARY_MARK = re.compile(
    r"""(?:\[[^\]]*\]|\{[^}]*\}|(?<!\w)["“‘]\w[^"“”]*["”’]!?|\w['’]s\W+\d?)\Z"""
)
_MAX_ENCLOSED_LENGTH, _MAX_UNIT_LENGTH = 60, 3
_NUMBER, POWER, _EDGE = "<number>", "<10...>", "<edge>"
NUMBERS = (_NUMBER, POWER)

Context = tuple[str, str]  # The left and right context.


@dataclass(frozen=True)
class Notation:
    """Notation rules as parallel lists. The field names are stored keys.

    A rule normally applies only near a *cue*: a word that indicates technical text.

    Attributes:
        reads: The OCR string that each rule matches.
        befores: Each rule's left context: a token, a token class, or `ANY`.
        afters: Each rule's right context.
        truths: Each rule's replacement.
        confidences: Each rule's smoothed precision on the training pairs.
        own_cues: Each rule's specific cues, or an empty list to accept any of `cues`.
        cues: The cues shared by all rules.
    """

    reads: list[str]
    befores: list[str]
    afters: list[str]
    truths: list[str]
    confidences: list[float]
    own_cues: list[list[str]]
    cues: list[str]

    @cached_property
    def _finder(self) -> TokenMatcher:
        return TokenMatcher(self.reads)

    @cached_property
    def _rows(self) -> dict[tuple[str, Context], int]:
        contexts = zip(self.befores, self.afters, strict=True)
        return {key: row for row, key in enumerate(zip(self.reads, contexts, strict=True))}

    @cached_property
    def _cue_set(self) -> frozenset[str]:
        return frozenset(self.cues)

    def find_changes(self, text: str, *, is_astronomy: bool) -> list[Change]:
        """Return the notation changes for `text`, longest first. They may overlap."""
        changes = [
            *self._find_learned_changes(text),
            *find_convention_changes(text, is_astronomy=is_astronomy),
        ]
        verbatim = [match.span() for match in VERBATIM.finditer(text)] if changes else []
        changes = [c for c in changes if all(c.end <= a or b <= c.start for a, b in verbatim)]
        return sorted(changes, key=lambda change: (change.start - change.end, -change.confidence))

    def _find_learned_changes(self, text: str) -> Iterator[Change]:
        if not self.reads:
            return
        tokens, offsets = split_tokens(text)
        for first, last, ocr in self._finder.find_matches(tokens):
            start, end = offsets[first], offsets[last]
            keys = ((ocr, context) for context in iter_contexts(tokens, first, last))
            for row in (self._rows[key] for key in keys if key in self._rows):
                if self._is_rule_applicable(row, text, start, end):
                    yield Change(start, end, self.truths[row], self.confidences[row])

    def _is_rule_applicable(self, rule_index: int, text: str, start: int, end: int) -> bool:
        if _ORDINARY_MARK.search(text, max(start - _MAX_ENCLOSED_LENGTH, 0), end):
            return False
        if end == start + 1 and "\n" in text[max(start - 2, 0) : start]:
            return False  # A figure label, unrelated to the previous line.
        if self.truths[rule_index][0] == "⁻" and text[end : end + 1].isalnum():
            return False
        ends_term = self.befores[rule_index].isalpha() or _BROKEN_TERM.fullmatch(
            self.reads[rule_index]
        )
        if ends_term and self.confidences[rule_index] >= _MIN_CONFIDENCE_WITHOUT_CUE:
            return True
        nearby_words = extract_cue_words(text[max(start - _CUE_WINDOW, 0) : end + _CUE_WINDOW])
        return bool(nearby_words & (set(self.own_cues[rule_index]) or self._cue_set))


class TokenMatcher:
    """A matcher for a set of strings that matches only at token boundaries."""

    def __init__(self, ocr_strings: Iterable[str]) -> None:
        self._ocr_strings = set(ocr_strings)
        runs = (split_tokens(ocr)[0] for ocr in self._ocr_strings)
        self._prefixes = {prefix for run in runs for prefix in accumulate(run)}

    def find_matches(self, tokens: list[str]) -> Iterator[tuple[int, int, str]]:
        for first in [index for index, token in enumerate(tokens) if token in self._prefixes]:
            ocr_strings = accumulate(tokens[first : first + MAX_RULE_TOKENS])
            for last, ocr in enumerate(ocr_strings, first + 1):
                if ocr not in self._prefixes:
                    break
                if ocr in self._ocr_strings:
                    yield first, last, ocr


def split_tokens(text: str) -> tuple[list[str], list[int]]:
    """Return the tokens, with whitespace collapsed, and their offsets followed by `len(text)`."""
    tokens = _TOKEN.findall(text)
    offsets = list(accumulate(map(len, tokens), initial=0))
    return [SPACE if token.isspace() else token for token in tokens], offsets


def extract_cue_words(text: str) -> set[str]:
    return set(_CUE.findall(text.lower()))


def iter_contexts(tokens: list[str], start_index: int, end_index: int) -> Iterator[Context]:
    """Iterate over the (left, right) context patterns of `tokens[start_index:end_index]`.

    The most general pattern comes first.
    """
    return product(
        _get_context_keys(tokens[max(start_index - 2, 0) : start_index][::-1]),
        _get_context_keys(tokens[end_index : end_index + 2]),
    )


def _get_context_keys(adjacent_tokens: list[str]) -> tuple[str, ...]:
    space = SPACE if adjacent_tokens[:1] == [SPACE] else ""
    if len(adjacent_tokens) <= len(space):
        return ANY, _EDGE
    token = adjacent_tokens[len(space)]
    if token.isdecimal():
        return ANY, space + _NUMBER, *([space + POWER] if token.startswith("10") else [])
    # Punctuation adjacent to a long word is speckle noise or a misrecognized letter: `illega~l`.
    is_letters = token.isalpha() and (space or len(token) <= _MAX_UNIT_LENGTH)
    return ANY, *([space + LETTERS] if is_letters else []), space + token
