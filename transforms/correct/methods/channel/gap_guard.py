"""A guard against punctuation and spacing changes that could alter the meaning of a text."""

import re

from transforms.correct.methods.channel.tokens import SPACE, normalize_text
from transforms.correct.methods.channel.word_lists import MIN_FUNCTION_WORD_PROBABILITY, WordTable

_VARIABLE = re.compile(r"(?<![\w'’])(?:[b-zB-HJ-Z]|[a-zA-Z]\d\d?)(?!\w)")
_VARIABLE_BEFORE = re.compile(_VARIABLE.pattern + r"\Z")
_AFTER_FORMULA = re.compile(r"\s?[.,)\]]|['’′\"”″°%]")
_LEADING_DASH = re.compile(r"(?:\A|\n)\s*[-–—]")  # Starts a list item or dialogue.
_SIGN_OR_SUFFIX = re.compile(r"\s[-−–]\Z")  # `-x`, `-ing`
_PROSE_BEFORE = re.compile(r"(?:[^\W\d_]{2,}|\b[aAI]|\A)\Z")
_PROSE_AFTER = re.compile(r"[^\W\d_]{2}|[aAI]\s|\Z")
_SPACED_LOW_MARK = re.compile(r"\s(?=[.,)][.,]?(?:\s|\Z))")
_UNSPACED_HIGH_MARK = re.compile(r"\w[;:?!]")
_SPACED_HIGH_MARK = re.compile(r"\s[;:?!]")
_LOOKBEHIND_LENGTH = 12


class GapGuard:
    def __init__(self, text: str, word_table: WordTable) -> None:
        self._text = text
        self._word_table = word_table
        # French and older English typesetting put a space before each of `;:?!`.
        self._spaces_high_marks = not _UNSPACED_HIGH_MARK.search(text)

    def is_forbidden_change(
        self, start: int, end: int, hypothesis: str, *, after_formula: bool
    ) -> bool:
        """Return whether replacing the separator `text[start:end]` by `hypothesis` is forbidden."""
        text, original = self._text, normalize_text(self._text[start:end])
        if _LEADING_DASH.search(text, start, end) or _SIGN_OR_SUFFIX.search(original):
            return True
        if text[end : end + 1].isdigit() and not original.endswith(SPACE):
            return True  # `-4`, `.45`
        is_unspaced = SPACE not in hypothesis and start > 0 and end < len(text)
        if is_unspaced and SPACE in original and hypothesis.endswith((".", ",")):
            return True
        drops_mark = _count_non_space_characters(hypothesis) < _count_non_space_characters(original)
        if drops_mark and is_unspaced and SPACE not in original:
            return True  # `km./sec.`
        if drops_mark and not self._is_speckle_candidate(start, end):
            return True
        if _SPACED_HIGH_MARK.search(original) and not _SPACED_HIGH_MARK.search(hypothesis):
            if self._spaces_high_marks:
                return True
        elif (
            _SPACED_LOW_MARK.sub("", original).rstrip() == hypothesis.rstrip() != original.rstrip()
        ):
            return False  # `x ,` is `x,` in a formula too.
        if _VARIABLE_BEFORE.search(text, max(start - _LOOKBEHIND_LENGTH, 0), start):
            return True
        return bool(
            _VARIABLE.match(text, end) or (after_formula and _AFTER_FORMULA.match(original))
        )

    def _is_speckle_candidate(self, start: int, end: int) -> bool:
        """Return whether the punctuation in `text[start:end]` may be speckle noise.

        It must be between two words of prose. A normally spaced `,` or `.` must also follow a
        function word.
        """
        text = self._text
        before = _PROSE_BEFORE.search(text, max(start - _LOOKBEHIND_LENGTH, 0), start)
        if not (before and _PROSE_AFTER.match(text, end)):
            return False
        if before[0].endswith("s") and text.startswith(("' ", "’ "), start):
            return False  # `the neurons' firing`
        is_normally_spaced = normalize_text(text[start:end]) in (", ", ". ")
        return (
            not is_normally_spaced
            or self._word_table.get_probability(before[0]) > MIN_FUNCTION_WORD_PROBABILITY
        )


def _count_non_space_characters(gap: str) -> int:
    return len(gap) - gap.count(SPACE)
