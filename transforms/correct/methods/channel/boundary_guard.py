"""Reject changes to word boundaries that would split a name, drop a word or merge table cells."""

import re
from collections import Counter
from functools import cached_property
from string import ascii_lowercase

from rapidfuzz.distance import Levenshtein

from transforms.correct.methods.channel.tokens import SPACE
from transforms.correct.methods.channel.word_lists import MIN_FUNCTION_WORD_PROBABILITY, WordTable
from transforms.correct.text.words import WORD

_MIN_STOP_WORD_PROBABILITY = 5e-3
_MIN_COMMON_WORD_PROBABILITY = 1e-4
_MIN_FAMILIAR_WORD_PROBABILITY = 1e-6
# Adjacent column headings often form a shorter word by coincidence.
_MIN_UNAMBIGUOUS_LENGTH = 6
_MAX_HEADING_LENGTH = 2
_NON_LETTERS = re.compile(r"[\W\d_]+")
_WORD_INSIDE_SENTENCE = re.compile(rf"(?<=[a-z,]\s){WORD.pattern}")
_COLUMN_GAP = re.compile(r"\w(?: *\t[ \t]*| {3,})\w")


class BoundaryGuard:
    def __init__(self, text: str, word_table: WordTable) -> None:
        self._text = text
        self._word_table = word_table

    def is_forbidden_change(self, start: int, end: int, replacement: str) -> bool:
        """Return whether replacing `text[start:end]` by `replacement` is forbidden."""
        original = self._text[start:end]
        if original.isalpha() and SPACE in replacement:
            if self._is_name_or_term(original, replacement.split()):
                return True
        elif replacement.isalpha() and self._is_table_cell_merge(start, end, replacement):
            return True
        return self._is_word_deletion(original, replacement)

    @cached_property
    def _word_counts(self) -> Counter[str]:
        return Counter(WORD.findall(self._text))

    @cached_property
    def _words_inside_sentences(self) -> set[str]:
        return set(_WORD_INSIDE_SENTENCE.findall(self._text))

    def _is_name_or_term(self, word: str, parts: list[str]) -> bool:
        """Return whether `word` is a name or a recurring term that must not be split into `parts`.

        For example, `Velvetina` is a name, whereas `Inthe` and a recurring `ofthe` may be split.
        """
        probabilities = list(map(self._word_table.get_probability, parts))
        if (
            word.istitle()
            and parts[0] != "I"
            and (
                probabilities[0] < MIN_FUNCTION_WORD_PROBABILITY
                or word in self._words_inside_sentences
            )
        ):
            return True
        return self._word_counts[word] > 1 and (
            len(parts) > 2 or max(probabilities) < _MIN_STOP_WORD_PROBABILITY
        )

    def _is_table_cell_merge(self, start: int, end: int, replacement: str) -> bool:
        """Return whether the change joins table cells, as in `m n o p` or `ij k l`.

        In prose, `n o` may still be joined.
        """
        text, parts = self._text, self._text[start:end].split()
        if _COLUMN_GAP.search(text, start, end):
            return True
        if len(parts) < 2 or max(map(len, parts)) > _MAX_HEADING_LENGTH:
            return False
        if len(replacement) < _MIN_UNAMBIGUOUS_LENGTH and (
            self._word_table.get_probability(replacement) < _MIN_FAMILIAR_WORD_PROBABILITY
        ):
            return True
        before, after = text[max(start - 2, 0) : start].strip(), text[end : end + 2].strip()
        sequences = (before + replacement, replacement + after)
        return any(len(letters) > 2 and letters.lower() in ascii_lowercase for letters in sequences)

    def _is_word_deletion(self, original: str, replacement: str) -> bool:
        """Return whether the change deletes a common word, e.g. `theradius` to `radius`."""
        before, after = (_NON_LETTERS.sub("", text).lower() for text in (original, replacement))
        if original == f"a{replacement}" and not after.startswith("a"):
            return True
        deleted_count = len(before) - len(after)
        distance = Levenshtein.distance(before, after)
        return any(
            Levenshtein.distance(before[:start] + before[end:], after) == distance - (end - start)
            and self._word_table.get_probability(before[start:end]) > _MIN_COMMON_WORD_PROBABILITY
            for start in range(len(before))
            for end in range(start + 2, min(start + deleted_count, len(before)) + 1)
        )
