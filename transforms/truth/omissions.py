"""Detection of sentences whose beginning or end may be missing from the extracted text.

A macro can output words next to its argument that cannot be reliably attached to it, for example
across a page break. Labels such as `Proof.` and `(a)` do not count as missing text.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice, takewhile

from transforms.core.records import Region
from transforms.mark.log import MarkLog
from transforms.truth.elements import Run
from transforms.truth.glyphs import Glyph, is_same_size
from transforms.truth.joins import is_line_wrap
from transforms.truth.sentences import Sentence
from transforms.truth.transcription import transcribe_glyphs

_ENDS_LABEL = re.compile(r"[.:?!—–)\]][’”]?$")
_ENDS_MID_SENTENCE = re.compile(r"(?:,| [a-z]{2,})$")
# The lines of footnotes, floats and running heads that are searched at a page or column break.
_MAX_SKIPPED_LINES = 40
_MAX_WORD_GAP = 0.9  # times the font size


def flag_omissions(
    sentences: Iterable[Sentence], runs: Iterable[Run], glyphs: Sequence[Glyph], log: MarkLog
) -> list[Sentence]:
    """Return `sentences`, with `fragment=True` on those that may be incomplete.

    A sentence may be incomplete if it is adjacent to PDF prose that is not in `runs`.
    """
    finder = _OmissionFinder(runs, glyphs, log)
    return [replace(s, fragment=True) if finder.has_omission(s) else s for s in sentences]


class _OmissionFinder:
    def __init__(self, runs: Iterable[Run], glyphs: Sequence[Glyph], log: MarkLog) -> None:
        self._glyphs, self._log = glyphs, log
        self._claimed = {i for run in runs for element in run.elements for i in element.glyphs}

    def has_omission(self, sentence: Sentence) -> bool:
        first, last = sentence.elements[0].glyphs, sentence.elements[-1].glyphs
        if sentence.region in (Region.HEADING, Region.BIBLIOGRAPHY) or not (first and last):
            return False
        return self._has_prefix(first[0]) or self._has_suffix(last[-1])

    def _has_prefix(self, index: int) -> bool:
        first = self._glyphs[index]
        return first.tag not in self._log.paragraph_starts and any(
            _is_sentence_prefix(line[::-1], first) for line in self._find_unclaimed_lines(index, -1)
        )

    def _has_suffix(self, index: int) -> bool:
        font = self._glyphs[index].font
        return any(
            len(line) > 1 and all(g.text.islower() and g.font == font for g in line[:2])
            for line in self._find_unclaimed_lines(index, 1)
        )

    def _find_unclaimed_lines(self, index: int, step: int) -> Iterator[list[Glyph]]:
        """Yield, line by line, the unassigned glyphs next to glyph `index` in reading order.

        If `step` is -1, the search proceeds backward and each line is reversed.
        """
        glyphs, origin = self._glyphs, self._glyphs[index]
        display_tags = self._log.before_displays
        indices = range(index + step, len(glyphs) if step > 0 else -1, step)
        lines = groupby(indices, lambda other: glyphs[other].line)
        for number, (_, group) in enumerate(islice(lines, _MAX_SKIPPED_LINES)):
            line_indices = list(group)
            line = [glyphs[i] for i in takewhile(lambda i: i not in self._claimed, line_indices)]
            nearest = glyphs[line_indices[0]]
            before, after = (origin, nearest) if step > 0 else (nearest, origin)
            is_same_line, has_same_size = before.line == after.line, is_same_size(origin, nearest)
            is_next_line = number == 0 and is_line_wrap(before, after)
            is_across_break = before.page != after.page or after.baseline < before.baseline
            if is_same_line:
                may_adjoin = after.start - before.end < _MAX_WORD_GAP * origin.size
            else:
                may_adjoin = is_next_line or is_across_break
            if line and may_adjoin and has_same_size and nearest.tag not in display_tags:
                yield line
            # Only a page number, a float or a note can lie between two lines of a paragraph.
            is_prose = len(line) < len(line_indices) or (
                is_next_line and any(glyph.text.isalpha() for glyph in line)
            )
            if is_same_line or (is_prose and (has_same_size or nearest.size > origin.size)):
                return


def _is_sentence_prefix(prefix: Sequence[Glyph], next_glyph: Glyph) -> bool:
    """Return whether `prefix` appears to start the sentence that contains `next_glyph`."""
    if prefix[-1].text in ")]":  # "(a)" is a label, but "As in Smith (1990)" is not.
        openings = [index for index, glyph in enumerate(prefix) if glyph.text in "(["]
        prefix = prefix[: max(openings, default=0)]
    text = transcribe_glyphs(prefix, spaces=True)
    if not text or _ENDS_LABEL.search(text):
        return False
    if prefix[-1].line == next_glyph.line and _ENDS_MID_SENTENCE.search(text):
        return True
    return any(glyph.text.islower() and glyph.font == next_glyph.font for glyph in prefix)
