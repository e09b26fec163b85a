"""Compute a line's words after editing, deriving their boxes from the original words."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rapidfuzz.distance import Levenshtein

from transforms.correct.documents.page import (
    Line,
    Rectangle,
    Word,
    is_right_to_left,
    join_words,
    merge_boxes,
)
from transforms.correct.text.spans import Change, apply_changes

_TOKEN = re.compile(r"\S+")


@dataclass(frozen=True)
class WordRewrite:
    """A replacement of the consecutive words `old` with the words `new`.

    Each new word references the XML `node` of the old word that it derives from.
    """

    old: Sequence[Word]
    new: Sequence[Word]


def rewrite_line(line: Line, edits: Sequence[Change]) -> Iterator[WordRewrite]:
    """Yield rewrites for all words of `line` in order. For unchanged words, `new` is `old`."""
    starts, ends = line.word_offsets
    next_index = 0
    for first, last, run_edits in _group_edits(line, edits):
        unchanged = line.words[next_index:first]
        yield WordRewrite(unchanged, unchanged)
        offset, end = starts[first], ends[last]
        moved = [e._replace(start=e.start - offset, end=e.end - offset) for e in run_edits]
        old, text = (
            line.words[first : last + 1],
            apply_changes(line.text[offset:end], moved).strip(),
        )
        if (
            len(old) == 1
            and text
            and not (line.has_words and " " in text and " " not in old[0].text)
        ):
            yield WordRewrite(old, [replace(old[0], text=text)])
        else:
            yield WordRewrite(old, _split_text_into_words(old, text, line.quarter_turns))
        next_index = last + 1
    unchanged = line.words[next_index:]
    yield WordRewrite(unchanged, unchanged)


def _group_edits(line: Line, edits: Sequence[Change]) -> list[tuple[int, int, list[Change]]]:
    """Group `edits` by the range of words in `line` that they affect.

    Return (first word index, last word index, edits) for each range. A range is extended over
    adjacent words that are not separated from it by a space.
    """
    starts, ends = line.word_offsets
    runs: list[tuple[int, int, list[Change]]] = []
    for edit in edits:
        first = bisect_right(starts, edit.start) - 1
        last = bisect_left(ends, edit.end, first)
        run_edits: list[Change] = []
        if runs and first <= runs[-1][1]:
            first, previous_last, run_edits = runs.pop()
            last = max(last, previous_last)
        while first and line.words[first].is_attached:
            first -= 1
        while last + 1 < len(ends) and line.words[last + 1].is_attached:
            last += 1
        run_edits.append(edit)
        runs.append((first, last, run_edits))
    return runs


def _split_text_into_words(old_words: Sequence[Word], text: str, quarter_turns: int) -> list[Word]:
    before = join_words(old_words)
    # For each old character, its word index and its offset in that word.
    old_positions = [
        (word_index, character_index)
        for word_index, word in enumerate(old_words)
        for character_index in range(-(word_index > 0 and not word.is_attached), len(word.text))
    ]
    origins = [
        (word_index, max(character_index, 0))
        for word_index, character_index in map(
            old_positions.__getitem__, _map_source_offsets(before, text)
        )
    ]
    segments: list[tuple[int, int, bool]] = []
    for token in _TOKEN.finditer(text):
        start = token.start()
        for character_index in range(start + 1, token.end()):
            word_index = origins[character_index][0]
            if (
                word_index == origins[character_index - 1][0] + 1
                and old_words[word_index].is_attached
            ):
                segments.append((start, character_index, start > token.start()))
                start = character_index
        segments.append((start, token.end(), start > token.start()))

    words = []
    for segment_index, (start, end, is_attached) in enumerate(segments):
        (first, first_offset), (last, last_offset) = origins[start], origins[end - 1]
        boxes = [word.box for word in old_words[first : last + 1]]
        shares_first = segment_index > 0 and origins[segments[segment_index - 1][1] - 1][0] == first
        shares_last = (
            segment_index + 1 < len(segments) and origins[segments[segment_index + 1][0]][0] == last
        )
        if shares_first:
            boxes[0] = _estimate_substring_box(old_words[first], first_offset, None, quarter_turns)
        if shares_last:
            offset = first_offset if shares_first and first == last else 0
            boxes[-1] = _estimate_substring_box(
                old_words[last], offset, last_offset + 1, quarter_turns
            )
        box = merge_boxes(boxes)
        words.append(
            replace(old_words[first], text=text[start:end], box_source=box, is_attached=is_attached)
        )
    return words


def _map_source_offsets(before: str, after: str) -> list[int]:
    """Return the aligned offset in `before` for each character of `after`."""
    origins = []
    for tag, start, _, new_start, new_end in Levenshtein.opcodes(before, after).as_list():
        for step in range(new_end - new_start):
            if tag != "insert":
                origins.append(start + step)
            else:
                ends_word = start == len(before) or (start and before[start] == " ")
                origins.append(start - 1 if ends_word else start)
    return origins


def _estimate_substring_box(
    word: Word, start: int, end: int | None, quarter_turns: int
) -> Rectangle | None:
    """Return the box of `word.text[start:end]`, assuming equal character widths."""
    if not word.box:
        return None
    length = len(word.text)
    end = length if end is None else end
    # Rotated by 90 or 180 degrees, text runs towards lower coordinates.
    if is_right_to_left(word.text) != (quarter_turns in (1, 2)):
        start, end = length - end, length - start
    left, top, right, bottom = word.box
    low, high = (top, bottom) if quarter_turns % 2 else (left, right)
    low, high = [
        min(max(round(low + (high - low) * offset / length), low), high) for offset in (start, end)
    ]
    if quarter_turns % 2:
        return Rectangle(left, low, right, high)
    return Rectangle(low, top, high, bottom)
