"""Dispatch a layout file to the reader for its format."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from transforms.correct.documents import format_detection
from transforms.correct.documents.layout.alto import Alto
from transforms.correct.documents.layout.djvu import DjvuXml
from transforms.correct.documents.layout.format import XmlFormat
from transforms.correct.documents.layout.hocr import Hocr
from transforms.correct.documents.layout.page_xml import PageXml
from transforms.correct.documents.layout.sections import Section, read_sections

CHUNK_BYTES = 1 << 20

_FORMATS: dict[str, type[XmlFormat]] = {
    layout.name: layout for layout in (Hocr, Alto, PageXml, DjvuXml)
}


def read_layout(stream: Any, format_name: str, uri: str) -> Iterator[Section]:
    if format_name != format_detection.PDF:
        return read_sections(
            iter(partial(stream.read, CHUNK_BYTES), b""), _FORMATS[format_name](), uri
        )
    from transforms.correct.documents.pdf.sections import read_pdf

    return read_pdf(stream if stream.seekable() else stream.read(), uri)
