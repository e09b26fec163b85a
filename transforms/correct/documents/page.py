"""Format-independent page model: lines of words with bounding boxes."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from transforms.correct.text.spans import WordConfidence

PIXEL = "pixel"


class Rectangle(NamedTuple):
    """A bounding box in the page's unit, with the origin at the top left."""

    left: float
    top: float
    right: float
    bottom: float


def merge_boxes(boxes: Iterable[Rectangle | None]) -> Rectangle | None:
    if not (valid_boxes := [box for box in boxes if box]):
        return None
    lefts, tops, rights, bottoms = zip(*valid_boxes, strict=True)
    return Rectangle(min(lefts), min(tops), max(rights), max(bottoms))


@dataclass(slots=True, eq=False)
class Word:
    """A word and its XML element, `node`.

    `is_attached` means that no space precedes it, as for a comma. `box_source` is the box, or a
    function that lazily reads it from `node`. A word with `is_read_only` is never changed.
    """

    text: str
    box_source: Rectangle | Callable[[Any], Rectangle | None] | None
    confidence: float | None
    node: Any
    is_attached: bool = False
    is_read_only: bool = False

    @property
    def box(self) -> Rectangle | None:
        if callable(self.box_source):
            self.box_source = self.box_source(self.node)
        return self.box_source


@dataclass(eq=False)
class Line:
    """A line of words.

    If the file has no word elements, `has_words` is false and one `Word` contains the whole line.
    `angle` is the declared rotation in degrees counterclockwise. `head_of` is set if the file tags
    the last word as the first half of a hyphenated word, and `tail_of` if it tags the first word as
    a second half. Their value is the full word, or "" if the file does not declare it.
    """

    words: list[Word]
    box: Rectangle | None
    node: Any
    starts_paragraph: bool = False
    has_words: bool = True
    angle: float = 0
    head_of: str | None = None
    tail_of: str | None = None
    text: str = field(init=False)

    def __post_init__(self) -> None:
        self.text = join_words(self.words)

    def iter_word_spans(self) -> Iterator[tuple[int, int, Word]]:
        end = -1
        for word in self.words:
            start = max(end + (not word.is_attached), 0)
            end = start + len(word.text)
            yield start, end, word

    @cached_property
    def word_offsets(self) -> tuple[list[int], list[int]]:
        """The start offsets and the end offsets of `words` in `text`."""
        spans = list(self.iter_word_spans())
        return [span[0] for span in spans], [span[1] for span in spans]

    @cached_property
    def quarter_turns(self) -> int:
        """The counterclockwise rotation of the text in multiples of 90 degrees, from 0 to 3.

        The order of the word boxes takes precedence over `angle`, which many engines omit.
        """
        first, last = self.words[0].box, self.words[-1].box
        if first and last and (extent := merge_boxes([first, last])):
            dx = (last.left + last.right - first.left - first.right) / 2
            dy = (last.top + last.bottom - first.top - first.bottom) / 2
            if abs(dy) > extent.right - extent.left:
                return 1 if dy < 0 else 3
            if abs(dx) > extent.bottom - extent.top:
                return 2 if dx < 0 and not is_right_to_left(self.text) else 0
        return round(self.angle / 90) % 4

    def find_words(self, start: int, end: int) -> list[Word]:
        """Return the words that overlap `text[start:end]`."""
        starts, ends = self.word_offsets
        return self.words[bisect_right(ends, start) : bisect_left(starts, end)]


def is_right_to_left(text: str) -> bool:
    return not text.isascii() and any(unicodedata.bidirectional(c) in ("R", "AL") for c in text)


def join_words(words: Iterable[Word]) -> str:
    return "".join([word.text if word.is_attached else " " + word.text for word in words]).lstrip()


@dataclass(eq=False)
class Page:
    """A page of non-empty lines in reading order. `number` is one-based within its file.

    `size` and all boxes are in `unit`: `pixel`, or ALTO's `mm10` or `inch1200`. `image` is the
    declared image name, which `find_image` resolves. `image_page` and `shares_image` come from an
    `ImageReference`.
    """

    lines: list[Line]
    size: tuple[float, float] | None
    image: str = ""
    unit: str = PIXEL
    number: int = 1
    image_page: int = 1
    shares_image: bool = False

    @cached_property
    def text(self) -> str:
        """The page text, with a newline between lines and a blank line between paragraphs."""
        parts = ("\n" * (1 + line.starts_paragraph) + line.text for line in self.lines)
        return "".join(parts).lstrip("\n")

    @cached_property
    def line_starts(self) -> list[int]:
        starts: list[int] = []
        end = 0
        for line in self.lines:
            starts.append(end + 1 + line.starts_paragraph if starts else 0)
            end = starts[-1] + len(line.text)
        return starts

    def get_confidences(self) -> list[WordConfidence]:
        confidences = []
        for end, line in zip(self.line_starts, self.lines, strict=True):
            for word in line.words:
                start = end + (word is not line.words[0] and not word.is_attached)
                end = start + len(word.text)
                if word.confidence is not None:
                    confidences.append(WordConfidence(start, end, word.confidence))
        return confidences
