"""Extension of verified text sequences (`Run`) with adjacent macro-generated PDF text.

An unknown macro or environment may output words or quotes around its argument. Such text is added
if it has the same font and is at most one word space away. Labels such as `Proof.` are excluded.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from transforms.core.records import Region
from transforms.mark.log import MarkLog
from transforms.mark.passages import Gap
from transforms.truth.elements import CheckedElement, Run
from transforms.truth.glyph_reader import GlyphReader
from transforms.truth.glyphs import DRAWN, UNREADABLE, Glyph, is_beside_drop_cap, is_same_size
from transforms.truth.joins import is_same_word, is_soft_line_break, merge_elements
from transforms.truth.match import find_added_hyphens
from transforms.truth.scripts import has_baseline_shift
from transforms.truth.sentences import ENDS_SENTENCE
from transforms.truth.transcription import has_word_space

_ENDS_LABEL = ".:)]—–0123456789*∗†‡§¶"
# The maximum word space, as a fraction of the font size. In a justified line, the limit is the
# width of the neighboring spaces times _TOLERANCE.
_MAX_WORD_SPACE, _TOLERANCE = 0.4, 1.15
_NEIGHBOR_COUNT = 3


def attach_adjacent_text(
    runs: Sequence[Run], other_runs: Sequence[Run], reader: GlyphReader, log: MarkLog
) -> list[Run]:
    """Return the text sequences `runs`, each extended with adjacent macro-generated PDF text.

    Glyphs that already belong to `runs` or `other_runs` are not added.
    """
    extender = _RunExtender([*runs, *other_runs], reader, log)
    return [replace(run, elements=tuple(extender.extend_run(run))) for run in runs]


class _RunExtender:
    def __init__(self, runs: Sequence[Run], reader: GlyphReader, log: MarkLog) -> None:
        self._display_tags = log.before_displays
        self._reader, self._glyphs = reader, reader.glyphs
        self._claimed = {i for run in runs for element in run.elements for i in element.glyphs}

    def extend_run(self, run: Run) -> list[CheckedElement]:
        elements, extended = run.elements, list[CheckedElement]()
        after: list[int] = []
        for element_index, element in enumerate(elements):
            follows_claimed, before, after = bool(after), [], []
            if element.glyphs:
                first, last = element.glyphs[0], element.glyphs[-1]
                if self._has_drop_cap(first, last if element_index == 0 else first):
                    element = replace(element, problem="large_initial")
                if not self._claimed.issuperset((first - 1, last + 1)):
                    neighbors = elements[
                        max(element_index - _NEIGHBOR_COUNT, 0) : element_index + _NEIGHBOR_COUNT
                    ]
                    max_space, is_last = (
                        self._estimate_max_word_space(neighbors),
                        ENDS_SENTENCE.search(element.truth),
                    )
                    before = self._claim_adjacent_glyphs(first, -1, max_space)
                    if run.region is Region.HEADING and self._is_single_uppercase_letter(before):
                        before = []  # The letter is an appendix number.
                    after = self._claim_adjacent_glyphs(last, 1, 0 if is_last else max_space)
            for word in self._read_elements(before, element):
                self._append_element(extended, word)
            if element.glyphs and (before or follows_claimed):
                self._append_element(extended, element)
            else:
                extended.append(element)
            for word in self._read_elements(after, element):
                self._append_element(extended, word)
        return extended

    def _is_single_uppercase_letter(self, indices: Sequence[int]) -> bool:
        return len(indices) == 1 and self._glyphs[indices[0]].text.isupper()

    def _has_drop_cap(self, first_index: int, last_index: int) -> bool:
        """Return whether a drop cap precedes or lies among glyphs `first_index` to `last_index`."""
        glyphs = self._glyphs
        for index in range(max(first_index, 1), min(last_index + 2, len(glyphs))):
            initial, glyph = glyphs[index - 1], glyphs[index]
            if is_beside_drop_cap(glyph.size, initial.size, initial.baseline - glyph.baseline):
                return initial.text.isupper() and initial.page == glyph.page
        return False

    def _estimate_max_word_space(self, elements: Sequence[CheckedElement]) -> float:
        """Return the maximum word space among `elements`, as a fraction of the font size."""
        pairs = (
            (self._glyphs[left.glyphs[-1]], self._glyphs[right.glyphs[0]])
            for left, right in pairwise(elements)
            if left.glyphs and right.glyphs and left.glyphs[-1] + 1 == right.glyphs[0]
        )
        gaps = [
            (b.start - a.end) / b.size for a, b in pairs if a.line == b.line and a.text.isalpha()
        ]
        return max([_MAX_WORD_SPACE, *(_TOLERANCE * gap for gap in gaps)])

    def _claim_adjacent_glyphs(self, edge_index: int, step: int, max_space: float) -> list[int]:
        """Assign the unassigned glyphs that continue the text, and return their indices.

        The search starts at glyph index `edge_index` and proceeds leftward if `step` is -1.
        """
        edge_glyph, claimed = self._glyphs[edge_index], list[int]()
        for index in range(edge_index + step, len(self._glyphs) if step > 0 else -1, step):
            glyph, inner = self._glyphs[index], self._glyphs[index - step]
            left, right = (inner, glyph) if step > 0 else (glyph, inner)
            if index in self._claimed or not is_same_size(glyph, edge_glyph):
                break
            if left.line == right.line:
                gap = (right.start - left.end) / edge_glyph.size
                if gap < -_MAX_WORD_SPACE or has_baseline_shift(glyph, inner):
                    break
            elif (
                max_space
                and glyph.tag not in self._display_tags
                and is_soft_line_break(
                    self._glyphs, max(index, index - step), allow_hanging_indent=step < 0
                )
            ):
                gap = 0
            else:
                break
            if glyph.text == UNREADABLE:
                break
            if not has_word_space(left, right):
                if step < 0 and not claimed and glyph.text in _ENDS_LABEL and glyph.font != DRAWN:
                    break
            elif gap > max_space or not _continues_prose(glyph, edge_glyph, step):
                break
            claimed.append(index)
        self._claimed.update(claimed)
        return sorted(claimed)

    def _append_element(
        self, extended_elements: list[CheckedElement], element: CheckedElement
    ) -> None:
        """Append `element` to `extended_elements`.

        If its glyphs directly follow those of the last element, set its spacing from the PDF and
        clear its `hole` error, which indicates missing text before it.
        """
        if (
            extended_elements
            and extended_elements[-1].glyphs
            and extended_elements[-1].glyphs[-1] + 1 == element.glyphs[0]
        ):
            spaced = has_word_space(
                self._glyphs[element.glyphs[0] - 1], self._glyphs[element.glyphs[0]]
            )
            problem = "" if element.problem == "hole" else element.problem
            element = replace(element, gap=Gap.SPACE if spaced else Gap.NONE, problem=problem)
            if is_same_word(extended_elements[-1], element):
                element = merge_elements(extended_elements.pop(), element)
        extended_elements.append(element)

    def _read_elements(
        self, indices: list[int], neighbor: CheckedElement
    ) -> Iterator[CheckedElement]:
        hyphens = find_added_hyphens(indices, self._glyphs)
        words = self._reader.read_words(indices, hyphens) if indices else []
        if words is None:
            yield replace(neighbor, truth="", glyphs=indices, problem="macro_not_text")
        # Any remaining unmatched glyphs precede these words.
        problem = "hole" if neighbor.problem == "hole" and indices < [*neighbor.glyphs[:1]] else ""
        for kind, truth, printed, glyphs, _ in words or ():
            yield CheckedElement(
                kind, truth, printed, "", glyphs, neighbor.gap, neighbor.span, problem
            )


def _continues_prose(glyph: Glyph, edge_glyph: Glyph, step: int) -> bool:
    """Return whether `glyph` can extend the prose that ends at `edge_glyph`.

    It must be a letter in the same font (or a comma, if `step` is -1), or be drawn as a graphic.
    """
    is_wordlike = glyph.text.isalpha() or (step < 0 and glyph.text == ",")
    return glyph.font == DRAWN or (is_wordlike and glyph.font == edge_glyph.font)
