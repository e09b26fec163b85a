"""Hard constraints that reject a change regardless of its probability."""

import re
from string import digits

from transforms.correct.methods.channel.boundary_guard import BoundaryGuard
from transforms.correct.methods.channel.gap_guard import GapGuard
from transforms.correct.methods.channel.language import LanguageModel
from transforms.correct.methods.channel.tokens import SPACE
from transforms.correct.methods.channel.variants import is_conventional_variant
from transforms.correct.methods.channel.word_lists import MIN_FUNCTION_WORD_PROBABILITY

# Greek letters, arrows and operators, except those that OCR often outputs for speckle noise.
_SYMBOL = r"[=±×\u0391-\u03d6\u2190-\u22ff\u27e8\u27e9\u2329\u232a\u3008\u3009]"
_NOTATION = r"(?:[²³¹′″µ\u02b0-\u02b8\u1d2c-\u1d6a\u2070-\u209f]|[_^]\{|\do?°)"
VERBATIM = re.compile(
    r"""\$[^\s$][^$]{0,200}(?<!\s)\$(?!\d)     # a formula in TeX
      | \\(?!v[aehior])[a-z]{2,}                 # a TeX command, but `\vith` is `with`
      | \\v(?:ar[a-z]{2,}|e[ce]\b|er[bt][a-z]*|rule)
      | (?:https?://|www\.)\S+
      | (?<![\w.+-])[\w.+-]+@\w[\w.-]+
    """,
    re.VERBOSE,
)
_PROTECTED = re.compile(
    rf"""{VERBATIM.pattern}
      | (?<!\S)\S+\s(?:{_SYMBOL}|[<>+])\s(?=(\S+))  # a symbol and both operands
      | (?<!\S)\S*?(?:{_SYMBOL}|{_NOTATION})\S*
      | (?<![A-Z]{{2}}\s)(?<![^\s(])[A-Z]{{2,5}}s?\b(?!\s[A-Z]{{2}}|[^\s.,;:)])  # an acronym
      | (?<!\w)[a-z]{{1,2}}[A-Z]{{3,}}s?(?!\w)     # `mRNA`
      | (?<![\w.])[A-Za-z](?:\.[A-Za-z](?!\w)){{2,}}  # `r.m.s.`
      | (?<!\w)\w+-\s*\Z                         # a word continued on the next line
      | (?<!\w)\d+['’"”](?!\w)                   # minutes or seconds
      | [§¶]+(?=\s?\d) | (?<=\d\s)%
      | [$£€]\s?\d+(?:[.,]\d+)*(?!\w)
      | (?<!\d)\d+(?:[.,:]\d+)+""",
    re.VERBOSE,
)
_ROMAN_NUMERAL = re.compile(r"(?=..)(?:c{0,3})(?:xc|xl|l?x{0,3})(?:ix|iv|v?i{0,3})")
_NUMBERED = re.compile(r"[1-9]\d?[A-Z][a-z]{2,}|[A-Za-z]{4,}\d+")
_BEFORE_WORD = re.compile(r" [a-z]{2,}(?![\w/-])| ?['’][a-z]")
# Also `SN2`, `4V` and `6d`. But `I7` is a number, and `0F` a word.
_LABEL = re.compile(r"[A-Z]|[A-HJ-Z](?:1|[A-Z]*[2-9])\d*|[2-9]\d*(?:[sd]|[A-HJ-NP-Z]+)|2nd")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_CONTRACTION = re.compile(r"I['’](?:[dm]|ll|ve)")
_ENCLOSED = re.compile(
    r"""(?<!\w)(?=(
        \([^()]{2,300}\) | \[[^\[\]]{2,300}\]
      | ['‘`]\w(?:[^'‘’`]|(?<=\w)['’](?=\w)){0,200}+(?<!\s)['’]
    )(?!\w))""",
    re.VERBOSE,
)
_SPACED_LETTERS = re.compile(r"\w(?:\s+\w)+")
_MIN_RARE_WORD_LENGTH, _MIN_COMMON_PROBABILITY = 6, 1e-5
_BRACKETS = ("()", "[]", "{}", "“”")


class ChangeGuard:
    """The constraints on changes to one text."""

    def __init__(self, text: str, language_model: LanguageModel) -> None:
        self._text = text
        self._language = language_model
        self._protected = bytearray(len(text))
        for match in _PROTECTED.finditer(text):
            start, end = match.start(), max(match.end(), match.end(1))
            self._protected[start:end] = b"\1" * (end - start)
        self._enclosing_offsets = {
            offset
            for match in _ENCLOSED.finditer(text)
            for offset in (match.start(), match.end(1) - 1)
        }
        self._paired = [
            mark
            for pair in _BRACKETS
            if text.count(pair[0]) == text.count(pair[1]) > 0
            for mark in pair
        ]
        self._gaps = GapGuard(text, language_model.listed)
        self._boundaries = BoundaryGuard(text, language_model.listed)

    def narrow_change(self, start: int, end: int, hypothesis: str) -> tuple[int, int, str] | None:
        """Return the change as (start, end, replacement), or None if it is forbidden or a no-op.

        Unchanged punctuation and whitespace are trimmed from both ends.
        """
        text = self._text
        if start < 0:
            if not hypothesis.startswith(SPACE):
                return None
            start, hypothesis = 0, hypothesis if text[0].isspace() else hypothesis[1:]
        if end > len(text):
            if not hypothesis.endswith(SPACE):
                return None
            end, hypothesis = len(text), hypothesis if text[-1].isspace() else hypothesis[:-1]
        original = text[start:end]
        if self._is_forbidden_change(start, end, hypothesis):
            return None
        if not (original[:1].isalnum() and original[-1:].isalnum()):
            head, hypothesis = _strip_common_prefix(original, hypothesis)
            tail, backwards = _strip_common_prefix(original[head:][::-1], hypothesis[::-1])
            start, end, hypothesis = start + head, end - tail, backwards[::-1]
        return (start, end, hypothesis) if text[start:end] != hypothesis else None

    def _is_forbidden_change(self, start: int, end: int, hypothesis: str) -> bool:
        original = self._text[start:end]
        if self._protected.find(1, start, end) >= 0:
            return True
        enclosing_marks = [
            self._text[offset] for offset in self._enclosing_offsets.intersection(range(start, end))
        ]
        if any(
            original.count(mark) != hypothesis.count(mark)
            for mark in self._paired + enclosing_marks
        ):
            return True
        if any(map(str.isalnum, original)):
            return self._is_word_change_forbidden(
                start, end, hypothesis
            ) or self._boundaries.is_forbidden_change(start, end, hypothesis)
        if any(map(str.isdigit, hypothesis)):
            return True
        after_formula = start and (self._protected[start - 1] or self._text[start - 1].isdigit())
        return self._gaps.is_forbidden_change(
            start, end, hypothesis, after_formula=bool(after_formula)
        )

    def _is_word_change_forbidden(self, start: int, end: int, hypothesis: str) -> bool:
        text, original = self._text, self._text[start:end]
        if start == 0 and original.islower() and self._language.is_word_suffix(original):
            return True  # The text may start with the second half of a hyphenated word.
        if _NUMBERED.fullmatch(original) and self._is_word(original.strip(digits)):
            return True  # A footnote number.
        if (original.isdecimal() or len(original) == 1) and not _BEFORE_WORD.match(text, end):
            return True  # `1 am` may be `I am`, but a table's `1` is a number.
        if _SPACED_LETTERS.fullmatch(original) and len(hypothesis) < _MIN_RARE_WORD_LENGTH:
            min_probability = (
                MIN_FUNCTION_WORD_PROBABILITY if len(hypothesis) <= 2 else _MIN_COMMON_PROBABILITY
            )
            if self._language.listed.get_probability(hypothesis) < min_probability:
                return True  # `A B C`, `x i`
        if _ROMAN_NUMERAL.fullmatch(hypothesis.lower()) and len(hypothesis) != len(original):
            return SPACE not in original  # The change would guess the numeral's value.
        return bool(
            _LABEL.fullmatch(original)
            or _CONTRACTION.fullmatch(original)
            or _ROMAN_NUMERAL.fullmatch(original)
            or _BLANK_LINE.search(original)
            or is_conventional_variant(original.strip(), hypothesis.strip())
        )

    def _is_word(self, string: str) -> bool:
        return (
            string.lower() in self._language.costs
            or self._language.listed.get_probability(string) > 0
        )


def _strip_common_prefix(original: str, hypothesis: str) -> tuple[int, str]:
    """Match the leading punctuation and whitespace of `original` against `hypothesis`.

    Return the matched length in `original` and the remainder of `hypothesis`.
    """
    offset = 0
    while offset < len(original) and hypothesis and not original[offset].isalnum():
        if original[offset].isspace() and hypothesis[0] == SPACE:
            offset = len(original) - len(original[offset:].lstrip())
        elif original[offset] == hypothesis[0]:
            offset += 1
        else:
            break
        hypothesis = hypothesis[1:]
    return offset, hypothesis
