"""Expand edits to whole-word changes that preserve line breaks."""

import re
from collections.abc import Iterator, Sequence

from transforms.correct.text.spans import Alignment, Change
from transforms.correct.text.words import HYPHENS, WORD

_SPACES = re.compile(r"\s+")
_BREAK = re.compile(r"[\r\n\f]")
_LINE_END = re.compile(r"\r\n?|\n")
_REST_OF_TOKEN = re.compile(r"\S*\s*")


def expand_changes_to_whole_words(text: str, changes: Sequence[Change]) -> list[Change]:
    """Expand `changes` to word boundaries and merge adjacent ones.

    Each result can be logged, reviewed and rejected independently.
    """
    return [
        change
        for merged in _merge_changes(text, changes)
        if (change := _restore_line_breaks(text, merged))
        and change.replacement != text[change.start : change.end]
    ]


def make_change_key(before: str, after: str) -> tuple[str, str]:
    """Return a normalized (`before`, `after`) tuple for grouping identical changes.

    Whitespace is collapsed, and trailing punctuation common to both strings is removed.
    """
    if before.isalnum() and after.isalnum():
        return before, after
    before, after = _SPACES.sub(" ", before), _SPACES.sub(" ", after)
    old, new = before, after
    while old and old[-1:] == new[-1:] and not WORD.match(old[-1]):
        old, new = old[:-1], new[:-1]
    if (old + new).strip():
        before, after = old, new
    return (before, after) if before.strip() == after.strip() else (before.strip(), after.strip())


def _merge_changes(text: str, changes: Sequence[Change]) -> Iterator[Change]:
    index = previous_end = 0
    while index < len(changes):
        start, end, replacement, confidence = changes[index]
        index += 1
        while True:
            extended_end = _find_extended_end_offset(text, start, end, replacement)
            if index == len(changes) or changes[index].start > extended_end:
                break
            other = changes[index]
            if other.start == extended_end > end and text[extended_end - 1].isspace():
                break
            replacement += text[end : other.start] + other.replacement
            end, confidence = other.end, min(confidence, other.confidence)
            index += 1
        replacement += text[end:extended_end]
        first = _find_extended_start_offset(text, start, extended_end, replacement, previous_end)
        yield Change(first, extended_end, text[first:start] + replacement, confidence)
        previous_end = extended_end


def _find_extended_end_offset(text: str, start: int, end: int, replacement: str) -> int:
    before = text[start:end]
    if _BREAK.search(before):  # The line break may have to move after the word.
        rest = _REST_OF_TOKEN.match(text, end)
        return rest.end() if rest else end
    word = WORD.match(text, end)
    if not word:
        return end if (before + replacement).strip() else min(end + 1, len(text))
    previous = text[start - 1 : start]
    is_inside = WORD.match((previous + before)[-1:]) or WORD.match((previous + replacement)[-1:])
    return word.end() if is_inside else end


def _find_extended_start_offset(
    text: str, start: int, end: int, replacement: str, min_offset: int
) -> int:
    following, first = text[end : end + 1], start
    if WORD.match(text[start : start + 1]) or WORD.match((replacement + following)[:1]):
        while first > min_offset and WORD.match(text[first - 1]):
            first -= 1
    if _BREAK.search(text, start, end):
        while first > min_offset and text[first - 1].isspace():
            first -= 1
    return first


def _restore_line_breaks(text: str, change: Change) -> Change | None:
    """Return `change` with each line break that it deletes reinserted at the next word boundary.

    Return None if the change would join two paragraphs without a hyphen between them.
    """
    start, end, after, confidence = change
    if not _BREAK.search(text, start, end):
        return change
    before = text[start:end]
    alignment = Alignment(before, after)
    gaps = {gap.span(): gap[0] for gap in _SPACES.finditer(after)}
    if not start or text[start - 1].isspace():
        gaps = {(0, 0): "", **gaps} if not after[:1].isspace() else gaps
    if not after[-1:].isspace():
        gaps[len(after), len(after)] = ""
    breaks_by_gap: dict[tuple[int, int], str] = {}
    for whitespace in _SPACES.finditer(before):
        if not _BREAK.search(whitespace[0]):
            continue
        first, last = (
            alignment.map_offset(whitespace.start()),
            alignment.map_offset(whitespace.end()),
        )
        gap = next(gap for gap in gaps if gap[1] >= first)
        is_moved = gap[0] > last
        if (
            is_moved
            and _rank_line_break(whitespace[0]) > (0, 1)
            and text[start + whitespace.start() - 1] not in HYPHENS
        ):
            return None
        if not is_moved or gaps[gap] or "\f" in whitespace[0]:  # Do not add a trailing newline.
            breaks_by_gap[gap] = _merge_line_breaks(breaks_by_gap.get(gap, ""), whitespace[0])
    # Every form feed has been assigned to a gap, so a copy in another gap would add a page.
    breaks_by_gap = {gap: " " for gap, space in gaps.items() if "\f" in space} | breaks_by_gap
    for (first, last), space in sorted(breaks_by_gap.items(), reverse=True):
        after = after[:first] + space + after[last:]
    return _trim_change(Change(start, end, after, confidence), before)


def _rank_line_break(whitespace: str) -> tuple[int, int]:
    return whitespace.count("\f"), len(_LINE_END.findall(whitespace))


def _merge_line_breaks(first_whitespace: str, second_whitespace: str) -> str:
    return (
        first_whitespace + second_whitespace
        if "\f" in first_whitespace and "\f" in second_whitespace
        else max(second_whitespace, first_whitespace, key=_rank_line_break)
    )


def _trim_change(change: Change, original_text: str) -> Change:
    """Remove unchanged leading and trailing whitespace and words from `change`."""
    start, end, after, confidence = change
    old, new = re.split(r"(\s+)", original_text), re.split(r"(\s+)", after)
    while old and new and old[-1] == new[-1]:
        end -= len(old.pop())
        new.pop()
    while old and new and old[0] == new[0]:
        start += len(old.pop(0))
        new.pop(0)
    return Change(start, end, "".join(new), confidence)
