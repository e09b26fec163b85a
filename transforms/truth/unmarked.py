"""Detection of PDF prose outside any extracted sentence, so that it is reported as dropped."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from transforms.core.records import Kind, Region
from transforms.mark.passages import Gap
from transforms.parse.tokens import Span
from transforms.truth.elements import CheckedElement, Run
from transforms.truth.glyphs import Glyph, is_same_size
from transforms.truth.joins import is_line_wrap
from transforms.truth.sentences import Sentence
from transforms.truth.transcription import has_word_space, transcribe_glyphs

_PROSE = re.compile(r"(?:\b[a-z]{2,}\b[^.]*?){4}")
_LETTERS = re.compile(r"[a-z]{15}")


def find_unmarked_prose(runs: Iterable[Run], glyphs: Sequence[Glyph]) -> Iterator[Sentence]:
    """Yield sentences with drop reason `unmarked_text` for the PDF prose that is not in `runs`.

    This includes prose in tables and code listings.
    """
    claimed = {
        glyphs[index].line
        for run in runs
        for element in run.elements
        if element.glyphs
        for index in element.glyphs[:: max(1, len(element.glyphs) // 20)]
    } | {glyphs[e.glyphs[-1]].line for run in runs for e in run.elements if e.glyphs}
    for block in _find_unclaimed_blocks(glyphs, claimed):
        if _LETTERS.search("".join([glyphs[index].text for index in block])):
            yield from _find_sentences(block, glyphs)


def _find_unclaimed_blocks(glyphs: Sequence[Glyph], claimed_indices: set[int]) -> Iterator[range]:
    """Yield the glyph range of each paragraph-like block of lines outside `claimed_indices`."""
    start = stop = 0
    for number, line in groupby([glyph.line for glyph in glyphs]):
        first, stop = stop, stop + len(list(line))
        is_continuation = first > start and is_line_wrap(*glyphs[first - 1 : first + 1])
        if number in claimed_indices or not (
            is_continuation and is_same_size(*glyphs[first - 1 : first + 1])
        ):
            yield range(start, first)
            start = stop if number in claimed_indices else first
    yield range(start, stop)


def _find_sentences(block: range, glyphs: Sequence[Glyph]) -> Iterator[Sentence]:
    start = block.start
    for index in block[1:]:
        if glyphs[index].text != "." or has_word_space(glyphs[index - 1], glyphs[index]):
            continue
        if index + 1 == block.stop or has_word_space(glyphs[index], glyphs[index + 1]):
            text = transcribe_glyphs(glyphs[start : index + 1], spaces=True)
            if _PROSE.search(text):
                layout_fields = range(start, index + 1), Gap.NONE, Span("", 0, 0)
                element = CheckedElement(Kind.WORD, text, text, "", *layout_fields, "unmarked_text")
                yield Sentence(Region.BODY, (element,), False)
            start = index + 1
