"""Verification of source passages against PDF glyphs, producing text sequences in reading order."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from more_itertools import split_when

from transforms.core.records import Kind, Region
from transforms.mark.log import MarkLog
from transforms.mark.passages import Gap, MarkedPassage, Part, PartKind, Segment
from transforms.parse.tree import Document
from transforms.truth.elements import CheckedElement, Run
from transforms.truth.glyph_reader import GlyphReader
from transforms.truth.glyphs import Glyph, group_by_line, is_same_size
from transforms.truth.joins import is_line_wrap, is_same_word, merge_elements, resolve_gap
from transforms.truth.locate import GlyphLocator
from transforms.truth.match import split_glyphs
from transforms.truth.parts import FORMULA_MISMATCH, PartChecker

_LITERAL_KINDS = (PartKind.TEXT, PartKind.MATH)
_BREAKABLE_KINDS = (PartKind.CITATION, PartKind.MACRO)
_TEXT_MISMATCHES = ("text_differs_from_print", "not_printed")
_SHORTHAND = re.compile(r"\"([aeiouAEIOUsz`'<>=~|\"-])")
_SHORTHANDS = {"s": "ß", "z": "ß", "`": "„", "'": "“", "<": "«", ">": "»", "=": "-", "~": "-"}


class PassageChecker:
    def __init__(self, glyphs: Sequence[Glyph], log: MarkLog, document: Document) -> None:
        self.glyphs = glyphs
        self.locator = GlyphLocator(glyphs)
        self.reader = GlyphReader(glyphs)
        self.parts = PartChecker(self.reader, document)
        self.log = log

    def build_runs(self, marked_passage: MarkedPassage) -> Iterator[Run]:
        """Yield the contiguous sequences of verified text in `marked_passage`.

        Source segments that TeX did not execute are omitted.
        """
        passage = marked_passage.passage
        segments = [
            s for s in marked_passage.segments if s.tag is None or s.tag in self.log.executed_tags
        ]
        located = list(zip(segments, self.locator.locate_segments(segments), strict=True))
        paragraphs = list(
            split_when(located, lambda a, b: self._is_paragraph_break(a[0], b[0], passage.region))
        )
        interrupted = passage.after_interruption
        for number, paragraph in enumerate(paragraphs, 1):
            if paragraph and self._is_display(paragraph[0][0]):
                paragraph, interrupted = paragraph[1:], True
            is_macro = all(_is_macro(segment) for segment, _ in paragraph)
            if not any(run for _, run in paragraph) or (
                is_macro and passage.region is not Region.HEADING
            ):
                continue
            run: list[CheckedElement] = []
            for element in self._check_paragraph(paragraph):
                joined = resolve_gap(run[-1], element, self.glyphs) if run else element
                if joined is None:
                    yield Run(passage.region, tuple(run), interrupted, True)
                    run, interrupted = [element], True
                elif run and is_same_word(run[-1], joined):
                    run[-1] = merge_elements(run[-1], joined)
                else:
                    run.append(joined)
            if run:
                is_interrupted = number == len(paragraphs) and passage.before_interruption
                yield Run(passage.region, tuple(run), interrupted, is_interrupted)
            interrupted = False

    def _is_paragraph_break(
        self, previous_segment: Segment, segment: Segment, region: Region
    ) -> bool:
        """Return whether a paragraph break or displayed formula separates the two segments."""
        if segment.tag not in self.log.paragraph_starts or region is Region.HEADING:
            return self._is_display(segment)
        is_unknown = previous_segment.parts[-1].kind is PartKind.MACRO
        return (
            is_unknown or segment.parts[0].gap is Gap.MAYBE_BREAK or region is Region.BIBLIOGRAPHY
        )

    def _is_display(self, segment: Segment) -> bool:
        return segment.tag in self.log.before_displays and _is_macro(segment)

    def _check_paragraph(
        self, paragraph: Sequence[tuple[Segment, range | None]]
    ) -> list[CheckedElement]:
        next_runs: list[range | None] = [None]
        for _, run in reversed(paragraph[1:]):
            next_runs.append(run or next_runs[-1])
        elements: list[CheckedElement] = []
        gap = Gap.NONE
        for (segment, run), after in zip(paragraph, reversed(next_runs), strict=True):
            if run and not after and segment.closing_tag not in self.log.executed_tags:
                run = self._trim_run(segment, run)
            problem = self.log.problems.get(segment.tag or -1)
            if after:  # An error between two words may have removed a word.
                problem = problem or self.log.problems.get(segment.closing_tag or -1)
            for element in self._check_segment(segment, run, after):
                if problem:
                    element = replace(element, problem=problem.reason, detail=problem.detail)
                elif self._has_printed_tag(segment, element):
                    element = replace(element, problem="not_marked")
                if not element.glyphs and not element.problem:
                    unknown = element.kind is Kind.WORD
                    gap = max(gap, element.gap, Gap.MAYBE_BREAK if unknown else Gap.UNKNOWN)
                    continue
                elements.append(replace(element, gap=gap) if gap > element.gap else element)
                gap = Gap.NONE
        # Ignore macros that failed without output before the paragraph's first capital letter.
        failed_count = len(list(takewhile(lambda e: not e.glyphs and not e.truth, elements)))
        return (
            elements[failed_count:]
            if elements[failed_count:] and elements[failed_count].truth[:1].isupper()
            else elements
        )

    def _has_printed_tag(self, segment: Segment, element: CheckedElement) -> bool:
        """Return whether the closing marker ID of `segment` was typeset as text in `element`.

        This happens if a macro consumes the marker command as its argument.
        """
        tag = segment.closing_tag
        if tag is None or tag in self.log.executed_tags or element.spaced_by_source:
            return False
        return str(tag) in element.printed

    def _trim_run(self, segment: Segment, run: range) -> range | None:
        """Truncate the glyph range `run` to one line if `segment` ends with a macro call.

        Return None if the result is empty.
        """
        if segment.parts[-1].kind is not PartKind.MACRO:
            return run
        line = self.glyphs[max(0, run.start - _is_macro(segment))].line
        stop = next((index for index in run if self.glyphs[index].line != line), run.stop)
        return range(run.start, stop) or None

    def _check_segment(
        self, segment: Segment, run: range | None, next_run: range | None
    ) -> list[CheckedElement]:
        """Verify `segment` against the glyph range `run` and return its elements.

        If the parser's macro expansion does not match the PDF, retry with that text extracted from
        the glyphs.
        """
        elements = self._match_segment(segment, run, next_run)
        if not any(element.problem for element in elements) or segment.tag is None:
            return elements
        parts = _discard_expansions(segment.parts, elements)
        if parts == segment.parts:
            return elements
        retried = self._check_segment(replace(segment, parts=parts), run, next_run)
        return elements if any(element.problem for element in retried) else retried

    def _match_segment(
        self, segment: Segment, run: range | None, next_run: range | None
    ) -> list[CheckedElement]:
        parts = segment.parts
        if run is None:
            unprinted = "not_marked" if segment.tag is None else "not_printed"
            if all(part.kind is not PartKind.TEXT for part in parts) and segment.tag:
                return [
                    element for part in parts for element in self.parts.check_part(part, [], ())
                ]
            return [self.parts.build_failed_element(part, unprinted, ()) for part in parts]
        # Output that is not literal in the source is indistinguishable from a following page
        # number.
        checkable = all(part.kind in _LITERAL_KINDS and not part.problem for part in parts)
        try_full_run = checkable or self._contains_only_segment(run, segment, next_run)
        full_match = None
        if try_full_run:
            full_match = self._match_parts(parts, run)
            if full_match and not any(element.problem for element in full_match):
                return full_match
        for candidate in self.locator.iter_candidates(run, next_run):
            if checkable or self.locator.has_single_line_wrap(candidate):
                attempt = self._match_parts(parts, candidate)
                if attempt and not any(element.problem for element in attempt):
                    return attempt
        problem = "text_differs_from_print" if try_full_run else "broken_across_pages"
        if not try_full_run and self.locator.is_segment_closed(run, segment, next_run):
            problem = "macro_not_text"
        return full_match or [
            self.parts.build_failed_element(part, part.problem or problem, run) for part in parts
        ]

    def _contains_only_segment(self, run: range, segment: Segment, next_run: range | None) -> bool:
        closed = self.locator.is_segment_closed(run, segment, next_run)
        is_last = next_run is None and not self._may_continue_segment(run, segment)
        return (closed or is_last) and self._is_contiguous_run(run, allow_page_break=closed)

    def _may_continue_segment(self, run: range, segment: Segment) -> bool:
        """Return whether the text of `segment` may continue after the glyph range `run`.

        The continuation would be a line of glyphs without a marker ID, as after a page break.
        """
        if not any(part.kind in _BREAKABLE_KINDS for part in segment.parts):
            return False
        last, ends_with_text = self.glyphs[run[-1]], segment.parts[-1].kind is PartKind.TEXT
        unmarked = takewhile(
            lambda index: not self.glyphs[index].tag, range(run.stop, len(self.glyphs))
        )
        return any(
            is_same_size(line[-1], last) and (line[-1].text == last.text or not ends_with_text)
            for line in group_by_line(unmarked, self.glyphs)
        )

    def _is_contiguous_run(self, run: range, allow_page_break: bool) -> bool:
        """Return whether the glyph range `run` consists of consecutive lines of one font size."""
        largest = [
            max(line, key=lambda glyph: glyph.size) for line in group_by_line(run, self.glyphs)
        ]
        return all(
            is_same_size(a, b)
            and (is_line_wrap(a, b) or (allow_page_break and b.baseline < a.baseline))
            for a, b in pairwise(largest)
        )

    def _match_parts(
        self, parts: Sequence[Part], candidate: Sequence[int]
    ) -> list[CheckedElement] | None:
        split = split_glyphs(parts, [self.glyphs[index] for index in candidate])
        if split is None:
            other = _move_punctuation_before_citation(parts) or _apply_shorthands(parts)
            return self._match_parts(other, candidate) if other else None
        hyphens = {candidate[i] for i in split.added_hyphens}
        return [
            element
            for part, part_indices in zip(parts, split.part_indices, strict=True)
            for element in self.parts.check_part(
                part, [candidate[i] for i in part_indices], hyphens
            )
        ]


def _is_macro(segment: Segment) -> bool:
    return all(part.kind is PartKind.MACRO for part in segment.parts)


def _discard_expansions(
    parts: Sequence[Part], elements: Sequence[CheckedElement]
) -> tuple[Part, ...]:
    """Return `parts` with mismatched macro expansions flagged for extraction from PDF glyphs.

    `elements` holds the results of verifying `parts`.
    """
    mismatches = [element.span for element in elements if element.problem == FORMULA_MISMATCH]
    if len(mismatches) == 1:  # With several, the glyphs may have been split at the wrong point.
        return tuple(
            replace(part, problem=FORMULA_MISMATCH)
            if part.kind is PartKind.MATH and part.span in mismatches
            else part
            for part in parts
        )
    if not any(element.problem in _TEXT_MISMATCHES for element in elements):
        return tuple(parts)
    result: list[Part] = []
    for part in parts:
        if part.kind is not PartKind.TEXT or part.span.literal:
            result.append(part)
        elif result and result[-1].kind is PartKind.MACRO:
            result[-1] = replace(result[-1], span=result[-1].span.extend_to_span(part.span))
        else:
            result.append(replace(part, kind=PartKind.MACRO, text=""))
    return tuple(result)


def _move_punctuation_before_citation(parts: Sequence[Part]) -> list[Part] | None:
    """Swap a final citation and punctuation mark, as superscript citation styles do.

    Return None if `parts` does not end with such a pair.
    """
    if len(parts) < 2 or parts[-2].kind is not PartKind.CITATION or parts[-1].text not in ",.;:":
        return None
    if parts[-1].kind is not PartKind.TEXT:
        return None
    return [*parts[:-2], replace(parts[-1], gap=Gap.UNKNOWN), replace(parts[-2], gap=Gap.UNKNOWN)]


def _apply_shorthands(parts: Sequence[Part]) -> list[Part] | None:
    """Expand babel's German shorthands in `parts` (e.g. `"u` to ü); return None if absent."""

    def expand_shorthand(match: re.Match[str]) -> str:
        return _SHORTHANDS.get(match[1]) or (match[1] + "\u0308") * match[1].isalpha()

    applied = [
        replace(part, text=_SHORTHAND.sub(expand_shorthand, part.text))
        if part.kind is PartKind.TEXT
        else part
        for part in parts
    ]
    return None if applied == list(parts) else applied
