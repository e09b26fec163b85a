"""Read a PDF's text layer in sections of pages, and write the corrected pages as hOCR."""

import html
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any, cast

import pypdfium2
from more_itertools import split_before

from transforms.core.errors import UserError
from transforms.correct.documents.format_detection import UnsupportedFormatError
from transforms.correct.documents.layout.format import PageEditor
from transforms.correct.documents.layout.hocr import SOFT_HYPHEN
from transforms.correct.documents.layout.rewrite import rewrite_line
from transforms.correct.documents.layout.sections import Section
from transforms.correct.documents.page import Page, Word, merge_boxes
from transforms.correct.documents.pdf.text_layer import (
    DPI,
    PdfLine,
    read_pdf_page,
    sanitize_xml_text,
)
from transforms.correct.text.spans import Change
from transforms.system import storage

SECTION_PAGES = 50

_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE html>
<html xmlns="http://www.w3.org/1999/xhtml">
<head>
<title>{name}</title>
<meta http-equiv="Content-Type" content="text/html; charset=utf-8"/>
<meta name="ocr-system" content="ocrpairs, from the text layer of a PDF"/>
<meta name="ocr-capabilities" content="ocr_page ocr_par ocr_line ocrx_word"/>
</head>
<body>
"""
_TAIL = "</body>\n</html>\n"
_TITLE = 'title="bbox %d %d %d %d"'


class _PdfEditor(PageEditor):
    """Editor that stores a line's corrected words in its `node` attribute.

    The original words remain unmodified, because the change log is built from them.
    """

    def get_line_end_hyphen(self, original: str) -> str:
        return SOFT_HYPHEN

    def write_lines(
        self, page: Page, edits: Mapping[int, Sequence[Change]], hyphenated_lines: Set[int]
    ) -> dict[int, list[Word]]:
        for line_index, changes in edits.items():
            line = page.lines[line_index]
            line.node = [word for rewrite in rewrite_line(line, changes) for word in rewrite.new]
        return {line_index: page.lines[line_index].node for line_index in edits}


class PdfSection(Section):
    """A section of a PDF whose pages are read lazily."""

    format = _PdfEditor()

    def __init__(self, document: Any, start_index: int, uri: str) -> None:
        self._document, self._uri = document, uri
        self._indexes = range(len(document))[start_index : start_index + SECTION_PAGES]
        self._name = sanitize_xml_text(storage.get_basename(uri))
        self.is_last = self._indexes.stop == len(document)

    def read_pages(self) -> list[Page]:
        return self._pages

    @cached_property
    def _pages(self) -> list[Page]:
        return list(map(self._read_page, self._indexes))

    def read_adjacent_page(self, step: int) -> Page | None:
        if step < 0:
            return self._previous_page
        return None if self.is_last else self._read_page(self._indexes.stop)

    @cached_property
    def _previous_page(self) -> Page | None:
        return self._read_page(self._indexes.start - 1) if self._indexes.start else None

    def _read_page(self, page_index: int) -> Page:
        with _translate_pdf_errors(self._uri), closing(self._document[page_index]) as page:
            return read_pdf_page(page, page_index + 1, self._name)

    def to_bytes(self) -> bytes:
        head = "" if self._indexes.start else _HEAD.format(name=html.escape(self._name))
        body = (text for page in self._pages for text in _format_hocr_page(page))
        return "".join([head, *body, _TAIL * self.is_last]).encode()


def read_pdf(source: Any, uri: str) -> Iterator[PdfSection]:
    """Yield the sections of the PDF in `source`, which is bytes or a seekable stream."""
    with _translate_pdf_errors(uri), closing(pypdfium2.PdfDocument(source)) as document:
        for start in range(0, len(document), SECTION_PAGES):
            section = PdfSection(document, start, uri)
            if start == 0 and not _has_text(section, document):
                raise UnsupportedFormatError(uri, "a PDF with no text layer", may_hold_ocr=False)
            if section.is_last:
                section.read_pages()  # It may be used after the file is closed.
                section.read_adjacent_page(-1)
            yield section


@contextmanager
def _translate_pdf_errors(uri: str) -> Iterator[None]:
    try:
        yield
    except pypdfium2.PdfiumError as error:
        raise UserError(f"{uri} is a corrupt or encrypted PDF: {error}") from error


def _has_text(first_section: PdfSection, document: Any) -> bool:
    def has_characters(page_index: int) -> bool:
        with closing(document[page_index]) as page:
            return page.get_textpage().count_chars() > 0

    remaining_indexes = range(SECTION_PAGES, len(document))
    return any(page.lines for page in first_section.read_pages()) or any(
        map(has_characters, remaining_indexes)
    )


def _format_hocr_page(page: Page) -> Iterator[str]:
    number, size = page.number, " ".join(map(str, page.size or ()))
    properties = (
        f"image &quot;{html.escape(page.image)}&quot;; bbox 0 0 {size}; ppageno {number - 1}"
    )
    yield f'<div class="ocr_page" id="page_{number}" title="{properties}; scan_res {DPI} {DPI}">\n'
    for count, lines in enumerate(split_before(page.lines, lambda line: line.starts_paragraph), 1):
        title = _TITLE % merge_boxes(line.box for line in lines)
        yield f'<p class="ocr_par" id="par_{number}_{count}" {title}>\n'
        for row, line in enumerate(lines, 1):
            yield _format_hocr_line(cast(PdfLine, line), f"{number}_{count}_{row}")
        yield "</p>\n"
    yield "</div>\n"


def _format_hocr_line(line: PdfLine, line_id: str) -> str:
    if line.node is None:
        texts, boxes = line.texts, line.boxes.tolist()
    else:
        texts, boxes = [word.text for word in line.node], [word.box for word in line.node]
    if html.escape(joined := "".join(texts), quote=False) != joined:
        texts = [html.escape(text, quote=False) for text in texts]
    span = f'<span class="ocrx_word" id="word_{line_id}_%d" {_TITLE}>%s</span>'
    spans = [span % (index + 1, *boxes[index], text) for index, text in enumerate(texts)]
    title = (_TITLE % line.box).removesuffix('"') + f"; textangle {line.angle}" * bool(line.angle)
    return f'<span class="ocr_line" id="line_{line_id}" {title}">{" ".join(spans)}</span>\n'
