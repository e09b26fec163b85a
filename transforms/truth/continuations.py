"""Merging of runs that are separate in the source but form one sentence in the PDF.

An inline list, an inline environment or an unknown macro splits a sentence in the source. The
text between the parts, such as `(a)`, is read from the PDF's glyphs.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from transforms.core.records import Region
from transforms.mark.log import MarkLog
from transforms.mark.passages import Gap
from transforms.truth.elements import CheckedElement, Run
from transforms.truth.fonts import is_math_font
from transforms.truth.glyph_reader import GlyphReader
from transforms.truth.glyphs import UNREADABLE
from transforms.truth.joins import is_same_word, is_soft_line_break, merge_elements
from transforms.truth.match import find_added_hyphens
from transforms.truth.sentences import ends_sentence
from transforms.truth.transcription import has_word_space

_MAX_GLYPHS_BETWEEN = 200
_MAX_WORD_GAP = 1.2  # times the font size


def join_continuations(runs: Sequence[Run], reader: GlyphReader, log: MarkLog) -> list[Run]:
    """Merge the runs that continue the same sentence within one paragraph."""
    joiner = _RunJoiner(runs, reader, log)
    groups: list[tuple[Run, list[CheckedElement]]] = []
    last_indices: dict[Region, int] = {}
    for run in runs:
        index = last_indices.get(run.region)
        if index is not None and joiner.is_continuation(groups[index][1], run):
            previous, elements = groups[index]
            if joiner.append_adjacent_element(elements, run.elements[0]):
                groups[index] = (
                    replace(previous, before_interruption=run.before_interruption),
                    elements,
                )
                joiner.append_elements(elements, run.elements[1:])
                continue
            groups[index] = replace(previous, before_interruption=True), elements
            run = replace(run, starts_mid_sentence=not elements[-1].truth.endswith(":"))
        last_indices[run.region] = len(groups)
        groups.append((run, [run.elements[0]]))
        joiner.append_elements(groups[-1][1], run.elements[1:])
    return [replace(run, elements=tuple(elements)) for run, elements in groups]


def _may_continue_sentence(
    elements: Sequence[CheckedElement], next_element: CheckedElement
) -> bool:
    return next_element.truth[:1].islower() or not ends_sentence(elements)


class _RunJoiner:
    def __init__(self, runs: Sequence[Run], reader: GlyphReader, log: MarkLog) -> None:
        self._reader, self._glyphs, self._log = reader, reader.glyphs, log
        self._first_glyphs = {e.glyphs[0] for run in runs for e in run.elements if e.glyphs}

    def is_continuation(self, elements: Sequence[CheckedElement], run: Run) -> bool:
        """Return whether `run` follows an unfinished sentence in the same TeX paragraph."""
        before = next((e.glyphs for e in reversed(elements) if e.glyphs), None)
        after = next((e.glyphs for e in run.elements if e.glyphs), None)
        if run.region in (Region.HEADING, Region.BIBLIOGRAPHY) or not (before and after):
            return False
        last, first = (
            self._log.paragraph_numbers.get(self._glyphs[index].tag)
            for index in (before[-1], after[0])
        )
        return (
            last is not None and last == first and _may_continue_sentence(elements, run.elements[0])
        )

    def append_elements(
        self, elements: list[CheckedElement], new_elements: Sequence[CheckedElement]
    ) -> None:
        """Append `new_elements` to `elements`, with any text that unknown commands add."""
        for element in new_elements:
            is_fillable = element.problem == "hole" and element.gap is Gap.MAYBE_BREAK
            if not (
                is_fillable
                and _may_continue_sentence(elements, element)
                and self.append_adjacent_element(elements, replace(element, problem=""))
            ):
                elements.append(element)

    def append_adjacent_element(
        self, elements: list[CheckedElement], element: CheckedElement
    ) -> bool:
        """Append `element` and the words printed before it. Return False if not adjacent."""
        if not (elements[-1].glyphs and element.glyphs):  # An unprinted word drops the sentence.
            elements.append(replace(element, gap=Gap.SPACE))
            return True
        glyphs = self._glyphs
        last, first = elements[-1].glyphs[-1], element.glyphs[0]
        between = range(last + 1, first)
        if first <= last or len(between) > _MAX_GLYPHS_BETWEEN:
            return False
        if not all(self._are_glyphs_adjacent(a, b) for a, b in pairwise(range(last, first + 1))):
            return False
        words = (
            self._reader.read_words(between, find_added_hyphens(between, glyphs)) if between else []
        )
        errors = filter(
            None, map(self._log.problems.get, range(glyphs[last].tag, glyphs[first].tag))
        )
        if error := next(errors, None):
            element = replace(element, problem=error.reason, detail=error.detail)
        elif words is None or not all(map(self._is_unclaimed_text, between)):
            elements.append(replace(element, gap=Gap.SPACE, problem=element.problem or "hole"))
            return True
        added = [
            CheckedElement(kind, truth, printed, "", indices, Gap.NONE, element.span)
            for kind, truth, printed, indices, _ in words or ()
        ]
        for following in (*added, element):
            index = following.glyphs[0]
            has_space = has_word_space(glyphs[index - 1], glyphs[index])
            following = replace(following, gap=Gap.SPACE if has_space else Gap.NONE)
            is_suffix = is_same_word(elements[-1], following)
            elements.append(merge_elements(elements.pop(), following) if is_suffix else following)
        return True

    def _are_glyphs_adjacent(self, first_index: int, second_index: int) -> bool:
        first, second = self._glyphs[first_index], self._glyphs[second_index]
        if first.line != second.line:
            return is_soft_line_break(self._glyphs, second_index, allow_hanging_indent=True)
        return second.start - first.end < _MAX_WORD_GAP * second.size

    def _is_unclaimed_text(self, index: int) -> bool:
        """Return whether a glyph is plain text that belongs to no other element."""
        glyph = self._glyphs[index]
        is_variable = glyph.text.isalpha() and is_math_font(glyph.font)
        return not (glyph.text == UNREADABLE or is_variable or index in self._first_glyphs)
