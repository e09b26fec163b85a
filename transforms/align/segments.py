"""Ground truth segments: words, formulas and citations split at line breaks, with their boxes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from transforms.core.records import POINTS_PER_INCH, Kind
from transforms.truth.glyphs import Glyph, Rectangle, compute_bounding_box, group_by_line
from transforms.truth.sentences import Sentence
from transforms.truth.transcription import has_word_space, transcribe_glyphs

NO_SENTENCE = -1
_WORD_MARGIN = 0.6
# Fraction bars, overlines and radicals are rules, which lie just outside the glyphs.
_FORMULA_MARGIN = 1.6


class Segment(NamedTuple):
    """The portion of a word, formula or citation that lies on one text line.

    `box` is (left, top, right, bottom) in page pixels.
    """

    sentence: int
    element: int
    line: int
    text: str
    space_before: bool
    box: Rectangle
    margin: float


def split_into_segments(
    sentences: Iterable[tuple[int, Sentence]], glyphs: Sequence[Glyph], dpi: int
) -> dict[int, list[Segment]]:
    """Split the elements of `sentences` at line breaks; return the segments by page number."""
    pages: dict[int, list[Segment]] = defaultdict(list)
    for number, sentence in sentences:
        for index, element in enumerate(sentence.elements):
            margin = _FORMULA_MARGIN if element.kind is Kind.MATH else _WORD_MARGIN
            lines = list(group_by_line(element.glyphs, glyphs))
            for line in lines:
                full_text = element.printed if element.kind is Kind.MATH else element.truth
                text = full_text if len(lines) == 1 else transcribe_glyphs(line, spaces=True)
                spaced = element.space_before or index == 0
                box, margin_pixels = compute_bounding_box(line, dpi), margin * dpi / POINTS_PER_INCH
                segment = Segment(number, index, line[0].line, text, spaced, box, margin_pixels)
                pages[line[0].page].append(segment)
    return pages


def build_non_sentence_segments(
    sentences: Iterable[Sentence], glyphs: Sequence[Glyph], dpi: int
) -> dict[int, list[Segment]]:
    """Return segments, by page, for the words outside `sentences`.

    They prevent the OCR text of those words from being assigned to an adjacent element.
    """
    claimed = {index for s in sentences for element in s.elements for index in element.glyphs}
    words: list[tuple[bool, list[Glyph]]] = []
    for index, glyph in enumerate(glyphs):
        if index in claimed:
            continue
        before = glyphs[index - 1]
        spaced = index == 0 or before.line != glyph.line or has_word_space(before, glyph)
        if spaced or index - 1 in claimed:
            words.append((spaced, []))
        words[-1][1].append(glyph)
    pages: dict[int, list[Segment]] = defaultdict(list)
    for spaced, word in words:
        box = compute_bounding_box(word, dpi)
        segment = Segment(NO_SENTENCE, 0, word[0].line, transcribe_glyphs(word), spaced, box, 0)
        pages[word[0].page].append(segment)
    return pages


def compute_line_boxes(segments: Sequence[Segment]) -> tuple[list[int], np.ndarray]:
    """Return the sorted line numbers of `segments` and the bounding box of each line."""
    lines: dict[int, list[Rectangle]] = defaultdict(list)
    for segment in segments:
        lines[segment.line].append(segment.box)
    numbers = sorted(lines)
    boxes = (np.array(lines[number]) for number in numbers)
    return numbers, np.array([[*line[:, :2].min(0), *line[:, 2:].max(0)] for line in boxes])


def mask_outside_segments(image: np.ndarray, segments: Iterable[Segment]) -> np.ndarray:
    """Return a copy of `image` that is white outside `segments`, so OCR skips unused regions."""
    masked = np.full_like(image, 255)
    for segment in segments:
        left, top, right, bottom = segment.box
        rows = slice(max(0, int(top - segment.margin)), int(bottom + segment.margin) + 1)
        columns = slice(max(0, int(left - segment.margin)), int(right + segment.margin) + 1)
        masked[rows, columns] = image[rows, columns]
    return masked
