"""Selection of printed lines whose glyphs are all verified, with plain-text ground truth."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from transforms.core.notation import spell_formula
from transforms.core.records import POINTS_PER_INCH, Kind, Region
from transforms.truth.elements import CheckedElement
from transforms.truth.glyph_reader import GlyphReader
from transforms.truth.glyphs import UNREADABLE, Glyph, compute_bounding_box
from transforms.truth.scripts import BaselineCache
from transforms.truth.sentences import Sentence
from transforms.truth.transcription import uppercase_small_caps

# The margin around a word that its foreground pixels may occupy.
_MARGIN_POINTS = 0.75
# In multiples of the font size. A taller line is stacked and has no left-to-right reading order.
_MAX_LINE_HEIGHT = 1.6


class PrintedLine(NamedTuple):
    """A text line with its ground truth. Lengths are in pixels of the rendered page.

    `boxes` is N x 4, one row per word. Adjacent boxes touch, and contain no other glyphs.
    """

    number: int
    region: Region
    words: list[str]
    boxes: np.ndarray
    baseline: float
    type_size: float


class _LineSpan(NamedTuple):
    """The glyphs of one word, formula or citation that lie on a single text line."""

    element: CheckedElement
    indices: list[int]
    is_spaced: bool
    region: Region


def find_lines(
    sentences: Iterable[Sentence], glyphs: Sequence[Glyph], dpi: int
) -> dict[int, list[PrintedLine]]:
    """Return the lines that contain only glyphs of `sentences`, keyed by page number."""
    reader, baselines, scale = GlyphReader(glyphs), BaselineCache(glyphs), dpi / POINTS_PER_INCH
    spans = _split_by_line(sentences, glyphs)
    lines: dict[int, list[PrintedLine]] = defaultdict(list)
    pages = {glyphs[line_spans[0].indices[0]].page for line_spans in spans.values()}
    for page, run in groupby(range(len(glyphs)), lambda index: glyphs[index].page):
        if page not in pages:
            continue
        on_page = list(run)
        glyph_boxes = np.array([glyphs[index][4:8] for index in on_page]) * scale
        numbers = np.array([glyphs[index].line for index in on_page])
        for number, line in groupby(on_page, lambda index: glyphs[index].line):
            line_spans = sorted(spans.get(number, ()), key=lambda span: span.indices)
            if [index for span in line_spans for index in span.indices] != list(line):
                continue
            if not (words := _transcribe_words(line_spans, reader)):
                continue
            base = baselines.get_base_glyph(line_spans[0].indices[0])
            boxes = _tile_boxes(
                [compute_bounding_box(word, dpi) for _, word in words], _MARGIN_POINTS * scale
            )
            is_row = np.ptp(boxes[:, 1::2]) <= _MAX_LINE_HEIGHT * base.size * scale
            if is_row and _are_boxes_isolated(boxes, glyph_boxes[numbers != number]):
                texts, size = [text for text, _ in words], base.size * scale
                lines[page].append(
                    PrintedLine(
                        number, line_spans[0].region, texts, boxes, base.baseline * scale, size
                    )
                )
    return lines


def _split_by_line(
    sentences: Iterable[Sentence], glyphs: Sequence[Glyph]
) -> dict[int, list[_LineSpan]]:
    spans = defaultdict(list)
    for sentence in sentences:
        for element_index, element in enumerate(sentence.elements):
            for line, indices in groupby(element.glyphs, lambda index: glyphs[index].line):
                is_spaced = element.space_before or element_index == 0
                spans[line].append(_LineSpan(element, list(indices), is_spaced, sentence.region))
    return spans


def _transcribe_words(
    spans: Sequence[_LineSpan], reader: GlyphReader
) -> list[tuple[str, list[Glyph]]]:
    """Return the text and glyphs of each word in `spans`, or [] if any word is uncertain."""
    words: list[tuple[str, list[Glyph]]] = []
    for span in spans:
        glyphs = [reader.glyphs[index] for index in span.indices]
        text = _transcribe_span(span, glyphs, reader)
        if not text or UNREADABLE in text or not _has_same_letters(text, glyphs):
            return []
        if words and not span.is_spaced:
            before, earlier = words.pop()
            text, glyphs = before + text, earlier + glyphs
        words.append((text, glyphs))
    return words


def _transcribe_span(span: _LineSpan, glyphs: Sequence[Glyph], reader: GlyphReader) -> str | None:
    element, indices = span.element, span.indices
    is_complete = len(indices) == len(element.glyphs)
    if element.kind is Kind.MATH:
        # A fraction would be transcribed with a slash and brackets that are not in the image.
        if any(glyph.rule is not None for glyph in glyphs):
            return None
        formula = element.truth if is_complete else reader.read_formula(indices)
        return formula and spell_formula(formula)
    if is_complete and not _ends_with_added_hyphen(element, glyphs):
        return element.truth if element.kind is Kind.WORD else element.printed
    flat = uppercase_small_caps(reader.read_flat_text(indices, ()), glyphs)
    return reader.read_text_with_scripts(indices, ()) or flat


def _ends_with_added_hyphen(element: CheckedElement, glyphs: Sequence[Glyph]) -> bool:
    return glyphs[-1].text == "-" and not element.printed.endswith("-")


def _has_same_letters(text: str, glyphs: Sequence[Glyph]) -> bool:
    printed = "".join([glyph.text for glyph in glyphs])
    return text == printed or Counter(_iter_alphanumerics(text)) == Counter(
        _iter_alphanumerics(printed)
    )


def _iter_alphanumerics(text: str) -> Iterator[str]:
    plain = unicodedata.normalize("NFKD", text.replace("ı", "i")).lower()
    return (character for character in plain if character.isascii() and character.isalnum())


def _tile_boxes(glyph_boxes: Sequence[Sequence[float]], margin: float) -> np.ndarray:
    boxes = np.array(glyph_boxes) + np.array([-margin, -margin, margin, margin])
    boxes[:-1, 2] = boxes[1:, 0] = (boxes[:-1, 2] + boxes[1:, 0]) / 2
    return boxes


def _are_boxes_isolated(boxes: np.ndarray, other_boxes: np.ndarray) -> bool:
    nearby_boxes = other_boxes[
        (other_boxes[:, 1] < boxes[:, 3].max()) & (other_boxes[:, 3] > boxes[:, 1].min())
    ]
    intersects = (nearby_boxes[:, None, :2] < boxes[:, 2:]) & (
        nearby_boxes[:, None, 2:] > boxes[:, :2]
    )
    return bool((boxes[:, 0] < boxes[:, 2]).all()) and not intersects.all(axis=2).any()
