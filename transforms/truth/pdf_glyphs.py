"""Extraction of a PDF's glyphs in content stream order, each with its TeX marker ID."""

import ctypes
import unicodedata
from functools import cache
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from transforms.core.errors import PaperError
from transforms.system.c_functions import cast_function
from transforms.truth.circles import merge_circled_glyphs
from transforms.truth.fonts import get_corrections
from transforms.truth.glyphs import SIZE_TOLERANCE, UNREADABLE, Glyph, PdfGlyphs, is_beside_drop_cap
from transforms.truth.rules import attach_rules

_PDFIUM_LINE_END_HYPHEN = 2
_MAX_RGB_SUM = 3 * 215
_EPSILON = 0.001
_MIN_FONT_POINTS = 2
_BLANKS = tuple(map(ord, " \r\n"))
_HIGH_SURROGATES, _LOW_SURROGATES = range(0xD800, 0xDC00), range(0xDC00, 0xE000)
_FIRST_LETTERLIKE = 0x2100
_PRESERVED_SYMBOLS = "ℓℏℑℜ"
# The fonts of mathabx and esint name each symbol after the text character in the same slot.
_MISNAMED_FONTS = ("TeX-math", "esint")
_MAX_FONT_NAME_LENGTH = 128
_LIGATURE_RADIUS = 2
# The minimum width ratio of L to I in small caps. In lowercase their widths are similar.
_SMALL_CAPS_WIDTH_RATIO = 1.35
# The remaining constants are relative to the font size.
_MAX_OVERHANG = 0.2
_MAX_BACKWARD_JUMP, _MAX_HORIZONTAL_JUMP = 8, 3
_HALF_LINE, _LINE, _TWO_LINES = 0.5, 0.9, 2


def read_pdf_glyphs(pdf: Path) -> PdfGlyphs:
    """Return the glyphs and page sizes of `pdf`. Raise `PaperError` if it is unreadable."""
    try:
        with pdfium.PdfDocument(pdf) as document:
            glyphs: list[Glyph] = []
            sizes = []
            for number, page in enumerate(document, 1):
                glyphs += _read_page_glyphs(page, number, glyphs[-1].line + 1 if glyphs else 0)
                sizes.append(page.get_size())
                page.close()
    except pdfium.PdfiumError as error:
        raise PaperError("truth", "unreadable_pdf", str(error)) from error
    return PdfGlyphs(glyphs, sizes)


_get_text_object = cast_function(raw.FPDFText_GetTextObject, ctypes.c_void_p)
_get_page_object = cast_function(raw.FPDFPage_GetObject, ctypes.c_void_p)
_get_unicode = cast_function(raw.FPDFText_GetUnicode, ctypes.c_uint)
_is_unmapped = cast_function(raw.FPDFText_HasUnicodeMapError)
_get_char_box = cast_function(raw.FPDFText_GetCharBox)
_get_loose_char_box = cast_function(raw.FPDFText_GetLooseCharBox)
_get_matrix = cast_function(raw.FPDFText_GetMatrix)
_get_font_size = cast_function(raw.FPDFText_GetFontSize, ctypes.c_double)
_get_fill_color = cast_function(raw.FPDFText_GetFillColor)
_get_char_origin = cast_function(raw.FPDFText_GetCharOrigin)
_get_font = cast_function(raw.FPDFTextObj_GetFont, ctypes.c_void_p)
_get_glyph_width = cast_function(raw.FPDFFont_GetGlyphWidth)
_get_dash_phase = cast_function(raw.FPDFPageObj_GetDashPhase)


def _get_item_pointers(array: Any) -> list[Any]:
    step = ctypes.sizeof(array) // len(array)
    return [ctypes.byref(array, step * index) for index in range(len(array))]


def _list_characters_in_content_order(
    page: pdfium.PdfPage, text_page: pdfium.PdfTextPage
) -> list[tuple[int, int, int]]:
    """Return (text object index, character index, text object) tuples in content stream order.

    PDFium's default order sorts each line from left to right.
    """
    object_count, handle = raw.FPDFPage_CountObjects(page), text_page.raw
    ranks = {_get_page_object(page.raw, rank): rank for rank in range(object_count)}
    rank, characters = 0, []
    for index in range(text_page.count_chars()):
        if text_object := _get_text_object(handle, index):
            rank = ranks.get(text_object, rank)
            characters.append((rank, index, text_object))
    return sorted(characters)


def _get_font_name(font: int) -> str:
    name = ctypes.create_string_buffer(_MAX_FONT_NAME_LENGTH)
    raw.FPDFFont_GetBaseFontName(ctypes.cast(font, raw.FPDF_FONT), name, len(name))
    # A small caps font may have the same font name and glyph names as its lowercase font.
    is_small_capitals = (
        0
        < _SMALL_CAPS_WIDTH_RATIO * _get_advance_width(font, ord("i"), 1)
        < _get_advance_width(font, ord("l"), 1)
    )
    return (name.value.decode("latin-1") or "unnamed") + "-Caps" * is_small_capitals


@cache
def _split_letter_style(code_point: int) -> tuple[str, str]:
    """Return the base letter and style name of a Unicode math letter, such as italic 𝑥."""
    text = chr(code_point)
    kind, _, letter = unicodedata.decomposition(text).partition(" ")
    if kind != "<font>" or text in _PRESERVED_SYMBOLS:
        return text, ""
    style = "MATHEMATICAL ITALIC" if text == "ℎ" else unicodedata.name(text)
    return chr(int(letter, 16)), style


def _get_advance_extent(
    handle: Any, index: int, text_object: int, size: float, left: float, right: float
) -> tuple[float, float]:
    """Return a glyph's start and end x, excluding the overhang that PDFium's box includes."""
    font, x = _get_font(ctypes.c_void_p(text_object)), _get_origin_x(handle, index)
    code = _get_unicode(handle, index)
    end = x + _get_advance_width(font, code, size)
    if not 0 <= right - end < _MAX_OVERHANG * size:
        # An italic f may overhang further. A ligature's width is about the sum of its letters'
        # widths.
        nearby_indices = range(max(index - _LIGATURE_RADIUS, 0), index + _LIGATURE_RADIUS + 1)
        codes = [
            _get_unicode(handle, neighbor)
            for neighbor in nearby_indices
            if _get_origin_x(handle, neighbor) == x
        ]
        width = sum(_get_advance_width(font, neighbor, size) for neighbor in codes)
        end = min(x + width, right) if width and ord("f") in codes else right
    return max(x, left), end


def _get_origin_x(handle: Any, index: int) -> float:
    x, y = ctypes.c_double(), ctypes.c_double()
    _get_char_origin(handle, index, ctypes.byref(x), ctypes.byref(y))
    return x.value


def _get_advance_width(font: int, code_point: int, size: float) -> float:
    width = ctypes.c_float()
    _get_glyph_width(ctypes.c_void_p(font), code_point, ctypes.c_float(size), ctypes.byref(width))
    return width.value


def _starts_line(
    baseline_drop: float, backward_jump: float, size: float, is_full_size: bool
) -> bool:
    """Return whether a glyph starts a new line, given its displacement in points.

    The thresholds exceed the displacements of subscripts, superscripts, fractions and large
    operators.
    """
    if is_full_size and baseline_drop > _HALF_LINE * size and backward_jump > size:
        return True  # a closely spaced line below a short line
    if backward_jump > _MAX_BACKWARD_JUMP * size or (
        -backward_jump > _MAX_HORIZONTAL_JUMP * size and abs(baseline_drop) > _HALF_LINE * size
    ):
        return True
    return (
        baseline_drop > _LINE * size
        or -baseline_drop
        > (_LINE if backward_jump > _MAX_HORIZONTAL_JUMP * size else _TWO_LINES) * size
    )


def _read_page_glyphs(page: pdfium.PdfPage, page_number: int, line_number: int) -> list[Glyph]:
    glyphs: list[Glyph] = []
    skipped: dict[int, range] = {}
    text_page = page.get_textpage()
    handle = text_page.raw
    origin_x, low_y, high_x, origin_y = page.get_mediabox()
    upright_page = page.get_rotation() == 0
    tight_box, advance_box, matrix = (
        (ctypes.c_double * 4)(),
        (ctypes.c_float * 4)(),
        (ctypes.c_float * 6)(),
    )
    color, phase = (ctypes.c_uint * 4)(), (ctypes.c_float * 1)()
    tight_box_pointers, channels = _get_item_pointers(tight_box), _get_item_pointers(color)
    current, tag, visible = None, 0, True
    get_font_name, font, last_rank = cache(_get_font_name), "", -1
    baseline = size = line_baseline = line_size = last_end = 0.0
    for rank, index, text_object in _list_characters_in_content_order(page, text_page):
        code = _get_unicode(handle, index)
        if code in _BLANKS and not _is_unmapped(handle, index):
            continue
        text, style = "-" if code == _PDFIUM_LINE_END_HYPHEN else chr(code), ""
        if code >= _FIRST_LETTERLIKE:
            if code in _LOW_SURROGATES:
                continue
            if (
                code in _HIGH_SURROGATES
                and (low := _get_unicode(handle, index + 1)) in _LOW_SURROGATES
            ):
                code = ord((text + chr(low)).encode("utf-16", "surrogatepass").decode("utf-16"))
            text, style = _split_letter_style(code)
        _get_char_box(handle, index, *tight_box_pointers)
        _get_loose_char_box(handle, index, advance_box)
        left, right, bottom, top = tight_box[:]
        if text_object != current:
            current = text_object
            _get_dash_phase(ctypes.c_void_p(current), phase)
            _get_matrix(handle, index, matrix)
            _get_fill_color(handle, index, *channels)
            tag, baseline = int(phase[0]), origin_y - matrix[5]
            last_size = size
            size = abs(_get_font_size(handle, index) * matrix[0])
            font = get_font_name(_get_font(ctypes.c_void_p(current)))
            is_misnamed, corrections = font.startswith(_MISNAMED_FONTS), get_corrections(font)
            if rank > last_rank + 1:
                skipped[len(glyphs)] = range(last_rank + 1, rank)
            last_rank = rank
            upright = upright_page and matrix[0] > 0 and abs(matrix[1]) < 0.01
            visible = upright and sum(color[:3]) < _MAX_RGB_SUM and size > _MIN_FONT_POINTS
            is_full_size = size >= (1 - SIZE_TOLERANCE) * line_size
            baseline_drop = baseline - line_baseline
            follows_drop_cap = is_beside_drop_cap(size, last_size, -baseline_drop)
            if follows_drop_cap or _starts_line(
                baseline_drop, last_end - left, line_size, is_full_size
            ):
                line_number, line_baseline, line_size = line_number + 1, baseline, size
            elif is_full_size and text.isascii() and text.isalpha():
                line_baseline, line_size = baseline, size
        on_page = left >= origin_x and right <= high_x and bottom >= low_y and top <= origin_y
        is_visible = visible and on_page
        if not is_visible or is_misnamed or _is_unmapped(handle, index) or not text.isprintable():
            text = UNREADABLE
        elif text in corrections:
            text = corrections[text]
        start, last_end = advance_box[0], advance_box[2]
        if left - start < _EPSILON or last_end - right < _EPSILON:
            start, last_end = _get_advance_extent(handle, index, text_object, size, start, last_end)
        glyph = Glyph(
            text,
            tag,
            page_number,
            line_number,
            left - origin_x,
            origin_y - top,
            right - origin_x,
            origin_y - bottom,
            start - origin_x,
            last_end - origin_x,
            baseline,
            size,
            (style or font) if is_visible else "",
        )
        glyphs.append(glyph)
    text_page.close()
    return merge_circled_glyphs(attach_rules(page, glyphs, skipped))
