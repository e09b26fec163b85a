"""Sentence segmentation of verified text, using spaCy's tokenizer and rule-based sentencizer."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

from transforms.core.records import Kind, Region
from transforms.truth.elements import CheckedElement, Run

_ABBREVIATIONS = """al fig figs eq eqs eqn eqns sec secs sect sects ref refs tab chap ch
    app no nos vol p pp cf viz resp approx ca thm prop lem def cor ed eds
    prof dr st phys rev lett astron i.e e.g w.r.t a.k.a i.i.d s.t r.h.s
    l.h.s r.m.s""".split()
ENDS_SENTENCE = re.compile(r"[.?!][)\]’”]*$")
_MID_SENTENCE = re.compile(r"[)\],;:”]")
# The last alternative matches an unexpanded babel shorthand, such as M"uller.
_TEX_RESIDUE = re.compile(r"\\[A-Za-z]|\?\?|[(\[]\?|[^\W\d][\"”][aous]")


@dataclass(frozen=True, slots=True)
class Sentence:
    region: Region
    elements: tuple[CheckedElement, ...]
    fragment: bool

    @property
    def truth(self) -> str:
        return "".join(" " * e.space_before + e.truth for e in self.elements).lstrip()

    @property
    def problem(self) -> str:
        """The reason to drop this sentence, or "" if it is valid."""
        for index, element in enumerate(self.elements):
            # Unmatched text before a sentence's initial capital is a label, not part of the
            # sentence.
            follows_label = index == 0 and element.problem == "hole" and element.truth[:1].isupper()
            if element.problem and not follows_label:
                return element.problem
            if element.kind is not Kind.MATH and _TEX_RESIDUE.search(element.truth):
                return "tex_in_print"
        has_word = any(
            e.kind is Kind.WORD and any(map(str.isalpha, e.truth)) for e in self.elements
        )
        return "" if has_word else "no_words"


@cache
def load_splitter() -> Any:
    """Return a blank English spaCy pipeline with a sentencizer. It needs no model download."""
    # spaCy imports PyTorch if available, which takes seconds and is unnecessary here.
    blocked = "torch" not in sys.modules
    if blocked:
        sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        import spacy
    finally:
        if blocked:
            del sys.modules["torch"]
    nlp = spacy.blank("en")
    for name in _ABBREVIATIONS:
        for form in (f"{name}.", f"{name.capitalize()}."):
            nlp.tokenizer.add_special_case(form, [{"ORTH": form}])
    nlp.add_pipe("sentencizer")
    return nlp


def split_sentences(runs: Sequence[Run]) -> list[Sentence]:
    nlp = load_splitter()
    with nlp.memory_zone():  # Otherwise the vocabulary grows with every paper.
        return [sentence for run in runs for sentence in _split_run(run, nlp)]


def _split_run(run: Run, nlp: Any) -> Iterator[Sentence]:
    elements = run.elements
    if run.region is Region.BIBLIOGRAPHY:
        yield Sentence(run.region, elements, run.after_interruption or run.before_interruption)
        return
    candidates = [] if run.region is Region.HEADING else _find_boundary_candidates(elements)
    boundaries = [
        0,
        *(i for i, ending in candidates if _is_sentence_boundary(ending, elements[i].truth, nlp)),
        len(elements),
    ]
    for start, stop in pairwise(boundaries):
        sentence = elements[start:stop]
        opening = sentence[0]
        is_start_missing = start == 0 and not (
            opening.kind is Kind.WORD and _is_capitalized_word(opening)
        )
        is_start_missing &= (
            run.after_interruption
            or bool(_MID_SENTENCE.match(opening.truth))
            or opening.truth[:1].islower()
        )
        is_start_missing |= start == 0 and run.starts_mid_sentence
        is_end_missing = stop == len(elements) and not ends_sentence(sentence)
        fragment = is_start_missing or (
            is_end_missing and (run.before_interruption or run.region is Region.BODY)
        )
        yield Sentence(run.region, sentence, fragment and run.region is not Region.HEADING)


def ends_sentence(elements: Sequence[CheckedElement]) -> bool:
    return bool(ENDS_SENTENCE.search(_get_last_token(elements)))


def _is_capitalized_word(word: CheckedElement) -> bool:
    return word.truth.lstrip("([“‘")[:1].isupper()


def _is_superscript(element: CheckedElement) -> bool:
    """Return whether `element` is a superscript citation or footnote marker.

    Such an element belongs to the sentence whose period it follows.
    """
    return element.kind in (Kind.CITATION, Kind.REFERENCE) and element.printed not in (
        "",
        element.truth,
    )


def _find_boundary_candidates(elements: Sequence[CheckedElement]) -> Iterator[tuple[int, str]]:
    """Yield the index of each possible sentence start, with the token that precedes it."""
    for index in range(1, len(elements)):
        element = elements[index]
        if element.space_before and not (element.truth[:1].islower() or _is_superscript(element)):
            ending = _get_last_token(elements[max(0, index - 6) : index])
            if ENDS_SENTENCE.search(ending):
                yield index, ending


def _get_last_token(elements: Sequence[CheckedElement]) -> str:
    """Return the last space-separated token of `elements`, for sentence boundary detection.

    Formulas are replaced with "0", and a trailing footnote marker is omitted.
    """
    token = ""
    for element in reversed(elements):
        if _is_superscript(element) and not token:
            continue
        if element.kind is Kind.WORD:
            token = element.truth + token
        elif element.kind is Kind.MATH and not element.truth.startswith(("$^", "${}^")):
            has_period = element.printed.endswith(".") and not element.printed.endswith(
                (". .", "..")
            )
            token = ("0." if has_period else "0") + token
        elif token or element.space_before:
            token = "0" + token
        if element.space_before:
            break
    return token


def _is_sentence_boundary(word: str, next_word: str, nlp: Any) -> bool:
    """Return whether a sentence ends between `word` and the next word, `next_word`."""
    # spaCy treats "10 K." and "5 GeV." as initials, but a stop word never follows an initial.
    if word[-2:-1].isupper() and next_word.rstrip(",").lower() in nlp.Defaults.stop_words:
        return True
    return bool(nlp(f"{word} The")[-1].is_sent_start)
