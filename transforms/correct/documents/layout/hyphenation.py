"""Pair the halves of hyphenated words that a footnote, a column break or a page break separates."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from transforms.correct.documents.layout.line_edits import LINE_END_HYPHENS
from transforms.correct.documents.page import Line, Page
from transforms.correct.text.words import WORD

_HYPHENATED_END = re.compile(rf"[^\W\d_][{LINE_END_HYPHENS}]")
_LETTER = re.compile(r"[^\W\d_]")
# Lines between the halves: in all, in the font size of the body, and at the top of the next page.
_MAX_LINES, _MAX_BODY_LINES, _MAX_HEADER_LINES = 60, 6, 3
# A line whose characters are narrower than this fraction of the body's is a footnote.
_FOOTNOTE_WIDTH_RATIO = 0.87
_MIN_MEASURED_CHARACTERS = 20


class Fragment(NamedTuple):
    """One half of a word that is hyphenated across lines, located on line `line_index`.

    The first half (head) ends its line, and the second half (tail) starts its line. `other_line` is
    the text of the line with the other half, or empty if that was not found.
    """

    page: Page
    line_index: int
    is_head: bool
    other_line: str = ""


@dataclass
class _PageWordFragments:
    """Line indexes of the first halves (heads) and second halves (tails) of hyphenated words.

    `open_heads` and `open_tails` are halves whose other half may be on an adjacent page.
    """

    page: Page
    pairs: list[tuple[int, int]] = field(default_factory=list)
    unpaired_heads: list[int] = field(default_factory=list)
    open_heads: list[int] = field(default_factory=list)
    open_tails: list[int] = field(default_factory=list)

    @cached_property
    def vocabulary(self) -> set[str]:
        """The page's words in lowercase, excluding each line's first word, which may be partial."""
        text = " ".join(line.text.partition(" ")[2] for line in self.page.lines)
        return set(WORD.findall(text.lower()))


def find_fragments(
    pages: Sequence[Page], read_adjacent_page: Callable[[int], Page | None]
) -> list[list[Fragment]]:
    """Return the halves of hyphenated words on each of the consecutive `pages`.

    Halves on consecutive lines of a paragraph are omitted, as they are corrected together.
    `read_adjacent_page(-1)` must return the page before `pages`, and `read_adjacent_page(1)` the
    page after them.
    """
    if not pages:
        return []
    halves = [*map(_find_word_halves, pages)]
    previous = _find_word_halves(
        (halves[0].open_tails and read_adjacent_page(-1)) or Page([], None)
    )
    following = _find_word_halves(
        (halves[-1].open_heads and read_adjacent_page(1)) or Page([], None)
    )
    boundaries = [
        _pair_fragments_across_pages(*pair) for pair in pairwise([previous, *halves, following])
    ]
    return [
        list(_build_fragments(page_halves, other_heads, other_tails))
        for page_halves, ((_, other_heads), (other_tails, _)) in zip(
            halves, pairwise(boundaries), strict=True
        )
    ]


def _build_fragments(
    halves: _PageWordFragments, other_heads: dict[int, str], other_tails: dict[int, str]
) -> Iterator[Fragment]:
    page, lines = halves.page, halves.page.lines
    for head, tail in halves.pairs:
        yield Fragment(page, head, True, lines[tail].text)
        yield Fragment(page, tail, False, lines[head].text)
    for head in halves.unpaired_heads:
        yield Fragment(page, head, True, other_tails.get(head, ""))
    for tail in halves.open_tails:
        if tail in other_heads or lines[tail].tail_of is not None:
            yield Fragment(page, tail, False, other_heads.get(tail, ""))


def _pair_fragments_across_pages(
    head_page: _PageWordFragments, tail_page: _PageWordFragments
) -> tuple[dict[int, str], dict[int, str]]:
    """Match the halves of words that are hyphenated from `head_page` to the next, `tail_page`.

    Return one dict for each page, which maps the line index of a half to the text of the line that
    contains the other half.
    """
    tail_texts, head_texts = {}, dict[int, str]()
    for head in head_page.open_heads:
        head_line = head_page.page.lines[head]
        for tail in tail_page.open_tails[:_MAX_LINES]:
            tail_line = tail_page.page.lines[tail]
            if tail not in head_texts and _can_pair_lines(head_line, tail_line, tail_page):
                tail_texts[head], head_texts[tail] = tail_line.text, head_line.text
                break
    return tail_texts, head_texts


def _find_word_halves(page: Page) -> _PageWordFragments:
    halves, lines = _PageWordFragments(page), page.lines
    paired_tails: set[int] = set()
    for head, line in enumerate(lines):
        if not _HYPHENATED_END.fullmatch(line.text[-2:]) and line.head_of is None:
            continue
        tail, is_open = _find_tail_line_index(halves, head, paired_tails)
        if tail is None:
            halves.unpaired_heads.append(head)
            halves.open_heads += [head] * is_open
        else:
            paired_tails.add(tail)
            if tail > head + 1 or lines[tail].starts_paragraph:
                halves.pairs.append((head, tail))
    halves.open_tails = [
        index
        for index, line in enumerate(lines)
        if index not in paired_tails
        and (
            line.tail_of is not None
            or (index <= _MAX_HEADER_LINES and _is_continuation_candidate(lines, index))
        )
    ]
    return halves


def _find_tail_line_index(
    halves: _PageWordFragments, head_index: int, excluded_indexes: set[int]
) -> tuple[int | None, bool]:
    """Find the line that completes the hyphenated word at the end of line `head_index`.

    Return its index or None, and whether the second half may instead be on the next page. Lines in
    `excluded_indexes` are skipped.
    """
    lines, line = halves.page.lines, halves.page.lines[head_index]
    indexes = [
        i for i in range(head_index + 1, len(lines))[:_MAX_LINES] if i not in excluded_indexes
    ]
    if line.head_of is not None:
        for index in indexes:
            if lines[index].tail_of is not None and _can_pair_lines(line, lines[index], halves):
                return index, False
    body_line_count = 0
    for index in indexes:
        other = lines[index]
        if index == head_index + 1 and not other.starts_paragraph:
            # A first word with no letter is a footnote mark or a page number.
            if _LETTER.search(other.text.partition(" ")[0]):
                return index, False
        elif _is_continuation_candidate(lines, index) and _can_pair_lines(line, other, halves):
            return index, False
        body_line_count += not _has_smaller_font(other, line)
        if body_line_count > _MAX_BODY_LINES:
            return None, line.head_of is not None
    return None, len(lines) - head_index <= _MAX_LINES or line.head_of is not None


def _is_continuation_candidate(lines: Sequence[Line], index: int) -> bool:
    """Return whether `lines[index]` may start with the second half of a hyphenated word.

    The line must start with a lowercase letter, and start a paragraph or follow the page header.
    """
    text = lines[index].text
    if not text[0].islower() or text.isalpha():  # A lone word is a catchword or a page number.
        return False
    if not index or lines[index].starts_paragraph:
        return True
    header = lines[index - 1].text
    is_header = header.isupper() or header[0].isdigit() or header[-1].isdigit()
    return index == 1 and is_header


def _can_pair_lines(head_line: Line, tail_line: Line, tail_page: _PageWordFragments) -> bool:
    if head_line.head_of and tail_line.tail_of:
        return head_line.head_of == tail_line.tail_of
    if head_line.head_of is not None and tail_line.tail_of is not None:
        return True
    # A line that starts with a whole word is more likely out of order, or resumes after a formula.
    match, vocabulary = WORD.match(tail_line.text), tail_page.vocabulary
    if match and match[0] in vocabulary:
        return "".join([*WORD.findall(head_line.text.lower())[-1:], match[0]]) in vocabulary
    return not _has_smaller_font(tail_line, head_line) and not _has_smaller_font(
        head_line, tail_line
    )


def _has_smaller_font(line: Line, reference_line: Line) -> bool:
    width, reference_width = map(_measure_character_width, (line, reference_line))
    return 0 < width < _FOOTNOTE_WIDTH_RATIO * reference_width


def _measure_character_width(line: Line) -> float:
    """Return the mean character width in `line`, or 0 if too few characters have a box."""
    words = [(word.box, len(word.text)) for word in line.words[:_MAX_LINES]]
    if (count := sum(length for box, length in words if box)) < _MIN_MEASURED_CHARACTERS:
        return 0
    return sum(box.right - box.left for box, _ in words if box) / count
