"""Convert changes in a page's text to per-line edits that keep each word on its line."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from transforms.correct.documents.page import Page, Rectangle, merge_boxes
from transforms.correct.text.spans import Alignment, Change
from transforms.correct.text.words import HYPHENS, WORD

LINE_END_HYPHENS = HYPHENS + "⸗"

_LINE_BREAK = re.compile(r"\n+")
_NOT_IN_A_LINE = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


class LineEdit(NamedTuple):
    """An edit within the line that has the zero-based index `line`.

    If the edited word continues on the next line, `hyphen` is its line-end hyphen, which is not
    included in `text`.
    """

    line: int
    start: int
    end: int
    text: str
    hyphen: str = ""


class WordJoin(NamedTuple):
    """One half of a hyphenated word that is joined by a change.

    `text` is the replacement for the changed span of this half, without the line-end `hyphen`.
    `word` is the complete joined word.
    """

    is_head: bool
    text: str
    hyphen: str
    word: str
    is_respelled: bool


class JoinChange(Change):
    """A change to one half of a hyphenated word whose halves are not on adjacent lines.

    `replacement` is the corrected text of the whole word, which is written to the change log.
    """

    join: WordJoin


def split_into_line_edits(page: Page, change: Change) -> Iterator[LineEdit]:
    line_index = find_line_index(page, change.start)
    if isinstance(change, JoinChange):
        span = _clip_span(page, line_index, change.start, change.end)
        yield LineEdit(line_index, *span, change.join.text, change.join.hyphen)
        return
    start, before = change.start, page.text[change.start : change.end]
    after, previous_split = _NOT_IN_A_LINE.sub(" ", change.replacement), 0
    if "\n" in before:
        alignment = Alignment(before, after)
        for match in _LINE_BREAK.finditer(before):
            split, offset = alignment.map_offset(match.end()), page.line_starts[line_index]
            line_text = page.lines[line_index].text
            hyphen = _choose_hyphen(line_text, after[previous_split:split], after[split:])
            span = _clip_span(page, line_index, start, offset + len(line_text))
            yield LineEdit(line_index, *span, after[previous_split:split].rstrip(), hyphen)
            line_index, start, previous_split = line_index + 1, change.start + match.end(), split
    yield LineEdit(
        line_index, *_clip_span(page, line_index, start, change.end), after[previous_split:]
    )


def _clip_span(page: Page, line_index: int, start: int, end: int) -> tuple[int, int]:
    """Convert the page offsets `start` and `end` to offsets clamped to the line `line_index`."""
    offset, length = page.line_starts[line_index], len(page.lines[line_index].text)
    return min(max(start - offset, 0), length), min(max(end - offset, 0), length)


def _choose_hyphen(line_text: str, head: str, tail: str) -> str:
    """Return the hyphen to end `line_text` with if `head` and `tail` form one word, else ""."""
    if not head[-1:].strip() or not tail[:1].strip() or head[-1] in LINE_END_HYPHENS:
        return ""
    if line_text[-1] in LINE_END_HYPHENS:
        return line_text[-1]
    return "-" if WORD.match(head[-1]) and WORD.match(tail) else ""


def overlaps_read_only_word(page: Page, edit: LineEdit) -> bool:
    """Return whether `edit` overlaps a read-only word or a space that delimits one."""
    line = page.lines[edit.line]
    words = line.find_words(edit.start - 1, edit.end + 1)
    return any(word.is_read_only for word in words)


def find_line_index(page: Page, offset: int) -> int:
    return bisect_right(page.line_starts, offset) - 1


def find_change_boxes(page: Page, change: Change) -> list[Rectangle]:
    """Return one bounding box per line for the words in `change`, up to a line without boxes."""
    before = page.text[change.start : change.end]
    start = change.start + (len(before) - len(before.lstrip()) if before.strip() else 0)
    end = max(change.start + len(before.rstrip()), start + 1)
    boxes = []
    for index in range(find_line_index(page, start), find_line_index(page, end - 1) + 1):
        line, offset = page.lines[index], page.line_starts[index]
        words = line.find_words(start - offset, end - offset)
        if not (box := merge_boxes(word.box for word in words) or line.box):
            break
        boxes.append(box)
    return boxes
