"""Lookup of the PDF glyph range of each source segment by its marker ID."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise

from transforms.mark.passages import Segment
from transforms.truth.glyphs import Glyph, is_same_size

_DOUBLE_SPACING = 2.4  # baseline distance, in multiples of the font size
_LOOKAHEAD_TAG_COUNT = 4


class GlyphLocator:
    def __init__(self, glyphs: Sequence[Glyph]) -> None:
        self.glyphs = glyphs
        self._runs: dict[int, list[range]] = defaultdict(list)
        start = 0
        for tag, run in groupby(glyph.tag for glyph in glyphs):
            stop = start + len(list(run))
            self._runs[tag].append(range(start, stop))
            start = stop

    def locate_segments(self, segments: Sequence[Segment]) -> list[range | None]:
        """Return the glyph range of each of `segments`, or None for a segment without glyphs.

        A heading may also occur in page headers and the table of contents. The occurrence that most
        closely precedes the next segment is selected; the last segment is compared with the next
        marker command instead.
        """
        located_runs: list[range | None] = []
        last_tag = max((segment.tag or 0 for segment in segments), default=0)
        later_runs = (
            self._runs[tag] for tag in range(last_tag + 2, last_tag + 2 + _LOOKAHEAD_TAG_COUNT)
        )
        anchor = next((runs[0].start for runs in later_runs if runs), 0)
        for segment in reversed(segments):
            runs = self._runs.get(segment.tag) if segment.tag else None
            if runs:
                run = runs[0] if len(runs) == 1 else min(runs, key=_make_distance_key(anchor))
                anchor = run.start
            located_runs.append(run if runs else None)
        return located_runs[::-1]

    def get_first_run(self, tag: int) -> range | None:
        return next(iter(self._runs.get(tag, ())), None)

    def is_segment_closed(self, run: range, segment: Segment, next_run: range | None) -> bool:
        """Return whether `segment` is confirmed to end at the end of the glyph range `run`.

        It is if `run` is followed by the segment's closing marker, `next_run` or the end of the
        PDF.
        """
        if run.stop == len(self.glyphs):
            return True
        after = self.glyphs[run.stop]
        return after.tag == segment.closing_tag or bool(next_run and next_run.start == run.stop)

    def has_single_line_wrap(self, candidate_indices: Sequence[int]) -> bool:
        """Return whether `candidate_indices` is two glyph ranges that form consecutive text lines.

        The skipped glyphs, such as a page number, must not be a possible continuation of the text.
        """
        jumps = [(a, b) for a, b in pairwise(candidate_indices) if b != a + 1]
        return len(jumps) == 1 and not any(
            self._is_next_line(index, index + 1) for index in (jumps[0][0], jumps[0][1] - 1)
        )

    def _is_next_line(self, upper_glyph_index: int, lower_glyph_index: int) -> bool:
        first, second = self.glyphs[upper_glyph_index], self.glyphs[lower_glyph_index]
        has_same_page_and_size = first.page == second.page and is_same_size(first, second)
        return (
            has_same_page_and_size
            and 0 < second.baseline - first.baseline < _DOUBLE_SPACING * first.size
        )

    def iter_candidates(self, run: range, next_run: range | None) -> Iterator[Sequence[int]]:
        """Yield candidate glyph indices for a segment that a page number or float may interrupt."""
        first_line = [i for i in run if self.glyphs[i].line == self.glyphs[run.start].line]
        if next_run and next_run.start >= run.stop:
            rest = self._find_line_prefix(next_run.start, first_line[-1])
            if rest:
                yield [*first_line, *rest]
        yield first_line

    def _find_line_prefix(self, index: int, lower_bound: int) -> range:
        """Return the indices on the line of `index`, after `lower_bound` and before `index`."""
        start, line = index, self.glyphs[index].line
        while start - 1 > lower_bound and self.glyphs[start - 1].line == line:
            start -= 1
        return range(start, index)


def _make_distance_key(anchor_index: int) -> Callable[[range], tuple[bool, int]]:
    return lambda run: (run.stop > anchor_index, abs(anchor_index - run.stop))
