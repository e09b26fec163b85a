"""Built-in rules for astronomy notation and citations that small training sets rarely contain."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from transforms.correct.text.spans import Change

_CONFIDENCE = 0.9
_CUE_WINDOW = 300  # Characters on each side.
_MAX_CHARACTERS_PER_CUE, _MIN_CUE_COUNT = 3000, 10
_SPECTRA = re.compile(
    r"emission|absorption|spectr|wavelength|infrared|flux|photometr|telescope|ioni[sz]"
)
_ASTRONOMY = re.compile(r"[Gg]ala(?:x|ctic)|stellar|nebula|quasar|redshift|cosmolog|Mpc|kpc| pc\b")
_ENGLISH = re.compile(r" (?:the|of|and|at|is) ")  # `um` is a word in German and Portuguese.
_SCIENCE = re.compile(f"{_ASTRONOMY.pattern}|{_SPECTRA.pattern}")
_ELEMENT = "(?:[HCNOS]|He|Li|Ne|Na|Mg|Al|Si|Ar|Ca|Ti|Cr|Mn|Fe|Ni|Sr|Ba)"
# Otherwise `H1` may be a detector or a hypothesis.
_OF_HYDROGEN = r"(?!(?:and|or|is|was|if)\b|collab|detector|experiment|hypothes|interferom)[a-z]"
_LONG_NUMERAL = r"(?:[1lI]{2,3}|[1l][vV])"
# Excludes volume numbers (`Phys. Rev. C 11, 20`) and percentages (`Fe 11 %`).
_NO_NUMBER = r"(?![\w%]|[.,:] ?\d| [\d%(=])"
# Excludes object names (`NGC 4038A`, `1987A`) and a year followed by a title (`1987 A new`).
_WAVELENGTH = r"\d(?<![A-Z\d+]\d)(?!(?:(?<=1)[89]|(?<=2)0)\d\d\D)(?:(?<![A-Z] \d)\d{3}|\d{3,4} )"


class _ConventionRule(NamedTuple):
    """A rule that replaces group 1 of `pattern` with `truth`.

    If `cue` is set, it must match nearby. If `truth` is None, the group is rewritten as a Roman
    numeral.
    """

    pattern: re.Pattern[str]
    truth: str | None
    cue: re.Pattern[str] | None


def _compile_rule(
    pattern: str, truth: str | None, cue: re.Pattern[str] | None = None
) -> _ConventionRule:
    return _ConventionRule(re.compile(pattern), truth, cue)


_CONVENTIONS = [
    _compile_rule(rf"\[{_ELEMENT}( [1l]| ?{_LONG_NUMERAL})\]", None),
    _compile_rule(rf"\b(?<!\. ){_ELEMENT}( {_LONG_NUMERAL}){_NO_NUMBER}", None, _SCIENCE),
    _compile_rule(rf"H(?<!\wH)( ?1|11)(?= {_OF_HYDROGEN})", None, _ASTRONOMY),
    _compile_rule(r"\d ?([jpy]?u|[jwy])m\b(?! \d|\.\w)", "μ", _ENGLISH),
    _compile_rule(rf"{_WAVELENGTH}(A)(?=[,;)]|\.(?! [A-Z]\.)| [a-z])", "Å", _SPECTRA),
    _compile_rule(r"\d([ao])(?= (?:level|detection|errors?|(?:upper|lower) limits?)\b)", "σ"),
    _compile_rule(r"Ly(?:man[ -])?([a@«])(?!\w)", "α", _SCIENCE),
    _compile_rule(r"H(?<=[ (/]H)([a@«])(?![\w,!(]| ha\b| et al| &| \(?\d{4})", "α", _SCIENCE),
    _compile_rule(r"H(?<=[ (/]H)([B8])(?= (?:line|emission|absorption|flux)|\))", "β", _SPECTRA),
    _compile_rule(r"(y)(?<![\w-]y)(?=-rays?\b)", "γ"),
    _compile_rule(r"H(?<!\wH)([opy,])(?= ?= ?\d+ ?km)", "₀"),
    _compile_rule(r"\d[?°*®'’!]{0,2} [ML]([o©@])(?!\w|, [A-Z]\.)", "_{⊙}", _ASTRONOMY),
    _compile_rule(r"m(?<=[kc]m) ?s(7[!'’])", "⁻¹"),
    _compile_rule(r"(?:\d, A|Ap)\. ?([}\]¥])(?=\.)", "J"),
    _compile_rule(r"\d\d[a-z]?, A([}\]])(?=, \d)", "J"),
    _compile_rule(r"\[\d+(?:[,–-] ?\d+)*(\})", "]"),
    _compile_rule(r"(\{)(?=\d+(?:[,–-] ?\d+)*\])", "["),
]


def is_astronomy(passages: Sequence[str]) -> bool:
    """Return whether astronomy terms are frequent enough in `passages` to identify the domain."""
    length = sum(map(len, passages))
    cue_count = sum(len(_ASTRONOMY.findall(passage)) for passage in passages)
    return cue_count >= max(length / _MAX_CHARACTERS_PER_CUE, _MIN_CUE_COUNT)


def find_convention_changes(text: str, *, is_astronomy: bool) -> Iterator[Change]:
    assumed = {None, *(_SPECTRA, _ASTRONOMY, _SCIENCE) * is_astronomy}
    present = {cue for cue in (_SPECTRA, _ASTRONOMY, _ENGLISH) if cue.search(text)}
    present |= {_SCIENCE} if present - {_ENGLISH} else set()
    for pattern, truth, cue in _CONVENTIONS:
        for match in pattern.finditer(text) if cue in assumed or cue in present else ():
            start, end = match.span(1)
            new = truth or " " + re.sub("[1l]", "I", match[1].strip()).upper()
            window = text[max(start - _CUE_WINDOW, 0) : end + _CUE_WINDOW]
            if (cue in assumed or (cue and cue.search(window))) and new.strip() != match[1].strip():
                yield Change(start, end, new, _CONFIDENCE)
