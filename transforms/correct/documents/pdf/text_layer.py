"""Extract the words and lines of a PDF page's text layer with PDFium and NumPy."""

import ctypes
import re
import sys
from collections import Counter
from functools import cached_property
from itertools import accumulate, chain, count, repeat
from typing import Any, NamedTuple

import numpy as np
import pypdfium2
from more_itertools import consume
from pypdfium2 import raw

from transforms.core.records import POINTS_PER_INCH
from transforms.correct.documents.page import Line, Page, Rectangle, Word
from transforms.correct.documents.pdf.duplicates import find_duplicate_words
from transforms.correct.documents.pdf.reading_order import compute_reading_order
from transforms.correct.text.spans import WordConfidence
from transforms.system.c_functions import cast_function, get_address

DPI = 300

# PDFium writes one of these for a hyphen that ends a line, and then no line end.
_LINE_END_HYPHENS = "\x02\ufffe"
_TOKEN = re.compile(rf"([^\s{_LINE_END_HYPHENS}]+[{_LINE_END_HYPHENS}]?)")
_LINE_END = re.compile(f"[\n{_LINE_END_HYPHENS}]")
_NOT_IN_XML = re.compile(r"[\x00-\x1f\ud800-\udfff\uffff]")
# A gap of this many line heights ends a paragraph.
_PARAGRAPH_GAP = 0.8
# Distance in points between probe points, large enough that pixel rounding is negligible.
_PROBE_DISTANCE = 100_000
_MAX_PIXEL = 1 << 30
# A signature with raw addresses, so that PDFium writes directly into an array.
_ARRAY_WRITER = (ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
_read_character_box = cast_function(raw.FPDFText_GetLooseCharBox, *_ARRAY_WRITER)
_read_character_matrix = cast_function(raw.FPDFText_GetMatrix, *_ARRAY_WRITER)


class _PageWords(NamedTuple):
    """A page's words. `boxes` and the counterclockwise `quarter_turns` are in PDF coordinates."""

    layer: Any
    texts: list[str]
    offsets: np.ndarray
    boxes: np.ndarray
    line_indexes: np.ndarray
    quarter_turns: np.ndarray


class PdfLine(Line):
    """A line whose `words` are built lazily, because most lines are never changed."""

    def __init__(
        self, texts: list[str], boxes: np.ndarray, box: Rectangle, is_first: bool, angle: int
    ) -> None:
        self.texts, self.boxes, self.text = texts, boxes, " ".join(texts)
        self.box, self.node, self.starts_paragraph, self.angle = box, None, is_first, angle

    @cached_property
    def words(self) -> list[Word]:  # type: ignore[override]
        boxes = map(Rectangle._make, self.boxes.tolist())
        return list(map(Word, self.texts, boxes, repeat(None), repeat(None)))


class PdfPage(Page):
    def get_confidences(self) -> list[WordConfidence]:
        return []


def read_pdf_page(page: Any, page_number: int, image_name: str) -> PdfPage:
    """Read the text of `page`, with boxes in pixels of the page as rendered at `DPI`.

    Lines are grouped by text rotation, with the most frequent rotation first.
    """
    size, rotation = _get_pixel_size(page), page.get_rotation()
    words, lines = _read_words(page), []
    for quarter_turns, _ in Counter(words.quarter_turns.tolist()).most_common():
        # PDFium orders characters by their displayed positions, so display this text upright.
        page.set_rotation(90 * quarter_turns)
        upright = words if 90 * quarter_turns == rotation else _read_words(page)
        upright_boxes = _convert_boxes_to_pixels(page, upright.boxes)
        order = _order_words(upright, upright_boxes, quarter_turns, _get_pixel_size(page))
        page.set_rotation(rotation)
        if order:
            boxes = _convert_boxes_to_pixels(page, upright.boxes).clip(0, size * 2)
            angle = (90 * quarter_turns - rotation) % 360
            lines += _build_lines(upright.texts, boxes, upright_boxes, order, angle)
    return PdfPage(lines, size, image_name, number=page_number, image_page=page_number)


def _get_pixel_size(page: Any) -> tuple[int, int]:
    width, height = (max(round(side * DPI / POINTS_PER_INCH), 1) for side in page.get_size())
    return width, height


def _read_words(page: Any) -> _PageWords:
    layer = page.get_textpage()
    text = _read_characters(layer)
    segments = _TOKEN.split(text)
    spans = np.array([*accumulate(map(len, segments))])[:-1].reshape(-1, 2)
    line_ends = np.array([match.start() for match in _LINE_END.finditer(text)], int)
    texts, offsets = sanitize_xml_text(" ".join(segments[1::2])).split(" "), spans[:, 0]
    boxes, quarter_turns = _read_word_boxes(layer, spans), _read_quarter_turns(layer, offsets)
    return _PageWords(layer, texts, offsets, boxes, line_ends.searchsorted(offsets), quarter_turns)


def _order_words(
    words: _PageWords, boxes: np.ndarray, quarter_turns: int, page_size: tuple[int, int]
) -> list[list[int]]:
    """Return each line's word indexes in reading order, for text rotated by `quarter_turns`.

    Duplicate words and words outside the bounds of `page_size` are omitted.
    """
    centers = (boxes[:, :2] + boxes[:, 2:]) / 2
    is_on_page = ((centers >= 0) & (centers <= page_size)).all(axis=1)
    indexes = np.flatnonzero(is_on_page & (words.quarter_turns == quarter_turns))
    if not len(indexes):
        return []
    texts = [words.texts[index] for index in indexes.tolist()]
    indexes = indexes[
        ~find_duplicate_words(words.layer, texts, boxes[indexes], words.offsets[indexes])
    ]
    line_indexes = np.unique(words.line_indexes[indexes], return_inverse=True)[1]
    order = compute_reading_order(boxes[indexes].clip(0, page_size * 2), line_indexes)
    return [indexes[line].tolist() for line in order]


def _build_lines(
    texts: list[str],
    boxes: np.ndarray,
    upright_boxes: np.ndarray,
    order: list[list[int]],
    angle: int,
) -> list[Line]:
    indexes, (*starts, word_count) = [*chain(*order)], accumulate(map(len, order), initial=0)
    texts, ordered = [texts[index] for index in indexes], boxes[indexes]
    top = np.minimum.reduceat(upright_boxes[indexes, 1], starts)
    bottom = np.maximum.reduceat(upright_boxes[indexes, 3], starts)
    is_below = top[1:] > (bottom + _PARAGRAPH_GAP * (bottom - top))[:-1]
    are_first = [True, *(is_below | (bottom[1:] < top[:-1])).tolist()]
    corners = (
        np.minimum.reduceat(ordered[:, :2], starts),
        np.maximum.reduceat(ordered[:, 2:], starts),
    )
    line_boxes = map(Rectangle._make, np.hstack(corners).tolist())
    return [
        PdfLine(texts[start:stop], ordered[start:stop], box, is_first, angle)
        for start, stop, box, is_first in zip(
            starts, [*starts[1:], word_count], line_boxes, are_first, strict=True
        )
    ]


def _read_characters(layer: Any) -> str:
    """Return the text of `layer`, with exactly one character per character index."""
    count = layer.count_chars()
    if len(text := layer.get_text_range()) == count:
        return text
    codes = (raw.FPDFText_GetUnicode(layer.raw, index) for index in range(count))
    return "".join([chr(code) if code <= sys.maxunicode else "\ufffd" for code in codes])


def _read_structs(
    read_struct: Any, layer: Any, offsets: np.ndarray, field_count: int
) -> np.ndarray:
    """Call the PDFium function `read_struct` for each character index in `offsets`.

    Return an array with one row per index, containing the `field_count` floats of its struct.
    """
    structs = np.zeros((len(offsets), field_count), np.float32)
    addresses = count(structs.ctypes.data, field_count * structs.itemsize)
    consume(map(read_struct, repeat(get_address(layer.raw)), offsets.tolist(), addresses))
    return np.nan_to_num(structs, posinf=0, neginf=0)


def _read_quarter_turns(layer: Any, offsets: np.ndarray) -> np.ndarray:
    a, b, c, d = _read_structs(_read_character_matrix, layer, offsets, 6).T[:4].astype(float)
    turns = np.round(np.arctan2(b, a) / (np.pi / 2)).astype(int) % 4
    for index in np.flatnonzero(turns):
        turns[index] += 2 * (raw.FPDFText_GetFontSize(layer.raw, int(offsets[index])) < 0)
    # Tesseract mirrors right-to-left words, which does not turn them upside down.
    return turns % np.where(a * d < b * c, 2, 4)


def _read_word_boxes(layer: Any, spans: np.ndarray) -> np.ndarray:
    """Return the bounding box of each word in `spans`, from its first and last characters.

    A horizontal word's height is that of its first character, so a trailing dash or accent in
    another font does not affect it.
    """
    character_boxes = _read_structs(_read_character_box, layer, (spans - (0, 1)).ravel(), 4)
    first, last = character_boxes[::2].T.astype(float), character_boxes[1::2].T.astype(float)
    minima, maxima = np.minimum(first, last), np.maximum(first, last)
    is_horizontal = abs(last[0] - first[0]) >= abs(last[1] - first[1])
    top, bottom = np.where(is_horizontal, first[1::2], (maxima[1], minima[3]))
    return np.column_stack([minima[0], top, maxima[2], bottom])


def _convert_boxes_to_pixels(page: Any, boxes: np.ndarray) -> np.ndarray:
    """Convert `boxes` from the PDF coordinates of `page` to rendered pixel coordinates.

    The crop, rotation and scale are derived by transforming three reference points.
    """
    to_bitmap = pypdfium2.PdfPosConv(page, (0, 0, *_get_pixel_size(page), 0)).to_bitmap
    origin, *axes = np.array(
        [to_bitmap(*point) for point in ((0, 0), (_PROBE_DISTANCE, 0), (0, _PROBE_DISTANCE))]
    )
    corners = boxes.reshape(-1, 2) @ ((axes - origin) / _PROBE_DISTANCE) + origin
    corners = corners.clip(-_MAX_PIXEL, _MAX_PIXEL).round().astype(int)
    first, second = corners[::2], corners[1::2]
    return np.hstack([np.minimum(first, second), np.maximum(first, second)])


def sanitize_xml_text(text: str) -> str:
    """Combine PDFium's surrogate pairs, and replace characters that are invalid in XML."""
    if text.isprintable():
        return text
    text = re.sub(f"[{_LINE_END_HYPHENS}]", "-", text)
    paired = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return _NOT_IN_XML.sub("\ufffd", paired)
