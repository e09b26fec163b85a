"""Stream a layout file in sections of pages, and serialize them with the surrounding markup."""

import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from html.entities import name2codepoint
from itertools import chain
from typing import Any

from lxml import etree

from transforms.core.errors import UserError
from transforms.correct.documents.layout.elements import MalformedLayoutError
from transforms.correct.documents.layout.format import PageEditor, XmlFormat
from transforms.correct.documents.layout.hocr import Hocr
from transforms.correct.documents.layout.html_validation import HtmlValidator
from transforms.correct.documents.layout.image_numbering import ImageNumbering, ImageReference
from transforms.correct.documents.page import Page

# A section's parsed tree uses about 15 times its size in bytes.
SECTION_BYTES = 4 << 20
# The parsers recurse once or twice for each level.
MAX_DEPTH = 400

_find_overnested_nodes = etree.XPath("/" + "/".join("*" * (MAX_DEPTH + 1)))
_DECLARED_ENCODING = re.compile(rb"""<(?:\?xml|meta)\s[^>]*?(?:encoding|charset)=["']?([-\w]+)""")
_XML_DECLARATION = re.compile(rb"(?:\xef\xbb\xbf)?<\?xml\s[^>]*>")
_NAMED_CHARACTER = re.compile(rb"&([A-Za-z]\w{1,7});")
_MAX_ENTITY_LENGTH = 10
# Browsers parse `<div/>` as a start tag.
_EMPTY_TAG = re.compile(r"<(?!(?:meta|br|hr|img|link|base|col|input)\b)([\w:]++)([^<>]*)/>")


@dataclass(frozen=True)
class _SerializationSettings:
    """Serialization settings of the input file, reused for the output."""

    is_html: bool
    encoding: str
    declaration: str


class Section(ABC):
    """A sequence of consecutive pages of a layout file, valid until the next section is read.

    Concatenating the serialized sections reproduces the file.
    """

    format: PageEditor
    is_last: bool

    @abstractmethod
    def read_pages(self) -> list[Page]: ...

    @abstractmethod
    def read_adjacent_page(self, step: int) -> Page | None:
        """Return the uncorrected page before this section if `step` is -1, or after it if 1."""

    @abstractmethod
    def to_bytes(self) -> bytes: ...


@dataclass(eq=False)
class _XmlSection(Section):
    format: XmlFormat
    nodes: list[Any]
    first_number: int
    is_last: bool
    _tree: Any
    _settings: _SerializationSettings
    _bounds: tuple[Any, Any]
    _uri: str
    _images: list[ImageReference]
    _adjacent_nodes: tuple[Any, Any]

    def read_pages(self) -> list[Page]:
        with _translate_parse_errors(self.format, self._uri):
            pages = [self.format.read_page(node) for node in self.nodes]
        for index, (page, image) in enumerate(zip(pages, self._images, strict=True)):
            page.number = self.first_number + index
            page.image, page.image_page, page.shares_image = image
        return pages

    def read_adjacent_page(self, step: int) -> Page | None:
        node = self._adjacent_nodes[step > 0]
        with _translate_parse_errors(self.format, self._uri):
            return None if node is None else self.format.read_page(node)

    def to_bytes(self) -> bytes:
        text = _serialize_tree(self._tree, self._settings)
        start, end = (marker is not None and f"<!--{marker.text}-->" for marker in self._bounds)
        text = text.partition(start)[2] if start else self._settings.declaration + text
        text = text.partition(end)[0] if end else text + "\n"
        if isinstance(self.format, Hocr) and not self._settings.is_html:
            text = _close_empty_tags(text)
        return text.encode(self._settings.encoding, "xmlcharrefreplace")


def read_sections(chunks: Iterable[bytes], layout_format: XmlFormat, uri: str) -> Iterator[Section]:
    with _translate_parse_errors(layout_format, uri):
        yield from _parse_sections(iter(chunks), layout_format, uri)


@contextmanager
def _translate_parse_errors(layout_format: XmlFormat, uri: str) -> Iterator[None]:
    try:
        yield
    except etree.XMLSyntaxError as error:
        raise UserError(f"{uri} is malformed {layout_format.name}: {error.msg}") from error
    except MalformedLayoutError as error:
        raise UserError(f"{uri} is malformed {layout_format.name}: {error}") from error
    except UnicodeError as error:
        raise UserError(f"{uri} is not in the encoding that it declares: {error}") from error


def _parse_sections(
    chunks: Iterator[bytes], layout_format: XmlFormat, uri: str
) -> Iterator[Section]:
    if isinstance(layout_format, Hocr):
        chunks = _convert_named_entities(chunks)
    first = next(chunks)
    parser, settings = _start_parser(first, layout_format, uri)
    validator = HtmlValidator(settings.encoding) if settings.is_html else None
    if validator:
        validator.add_chunk(first)
    pages: list[Any] = []
    page_number, size, start = 1, len(first), None
    numbering, previous_node = ImageNumbering(), None

    def build_section(tree: Any, nodes: list[Any], end_marker: Any) -> Section:
        for entity in tree.iter(etree.Entity):
            raise UserError(f"{uri} uses the entity {entity.text}, which is never expanded")
        _check_structure(tree, layout_format)
        if start is None:
            layout_format.read_header(tree.getroot())
        images = [numbering.add_page(*layout_format.read_image_reference(node)) for node in nodes]
        adjacent_nodes = previous_node, None if end_marker is None else end_marker.getnext()
        position = page_number, end_marker is None
        return _XmlSection(
            layout_format,
            nodes,
            *position,
            tree,
            settings,
            (start, end_marker),
            uri,
            images,
            adjacent_nodes,
        )

    def collect_pages() -> None:
        for _, node in parser.read_events():
            if validator:
                validator.add_node(node)
            if isinstance(node.tag, str) and layout_format.is_page(node):
                if any(map(layout_format.is_page, node.iterancestors())):
                    raise MalformedLayoutError("a page is nested in another page", node)
                pages.append(node)

    for chunk in chain(chunks, [None]):
        collect_pages()
        if size >= SECTION_BYTES and len(pages) > 1:
            # The parser may still extend the last page's tail, so defer that page.
            end = etree.Comment(uuid.uuid4().hex)
            pages[-1].addprevious(end)
            uncorrected = deepcopy(pages[-2])
            yield build_section(end.getroottree(), pages[:-1], end)
            previous_node = uncorrected
            page_number, size, start, pages = page_number + len(pages) - 1, 0, end, pages[-1:]
            _delete_preceding_nodes(end)
        if chunk:
            if validator:
                validator.add_chunk(chunk)
            parser.feed(chunk)
            size += len(chunk)
    root = parser.close()
    if root is None:
        raise MalformedLayoutError("it has no root element")
    collect_pages()
    if validator:
        validator.check_no_text_loss(parser, root)
    pages = pages or [*filter(layout_format.is_page, root.iter("*"))] or [root]
    yield build_section(root.getroottree(), pages, None)


def _check_structure(tree: Any, layout_format: XmlFormat) -> None:
    """Raise `MalformedLayoutError` for nesting beyond `MAX_DEPTH` or text outside all pages."""
    for node in _find_overnested_nodes(tree):
        raise MalformedLayoutError(f"elements are nested more than {MAX_DEPTH} deep", node)
    stack, stray_node, has_pages = [tree.getroot()], None, False
    while stack:
        if layout_format.is_page(node := stack.pop()):
            has_pages = True
        elif layout_format.is_text_node(node):
            stray_node = node
        else:
            stack += node.iterchildren("*", reversed=True)
    if has_pages and stray_node is not None:
        raise MalformedLayoutError("there is text outside the pages", stray_node)


def _start_parser(
    first_chunk: bytes, layout_format: XmlFormat, uri: str
) -> tuple[Any, _SerializationSettings]:
    if b"<!ENTITY" in first_chunk.replace(b"\0", b""):
        raise UserError(f"{uri} declares XML entities, which are never expanded")
    declared, opening = _DECLARED_ENCODING.search(first_chunk), _XML_DECLARATION.match(first_chunk)
    encoding = declared[1].decode() if declared else "utf-8"
    try:
        "".encode(encoding)
    except LookupError as error:
        raise UserError(f"{uri} declares an unknown encoding: {encoding}") from error
    declaration = opening[0].decode() + "\n" if opening else ""
    # Without huge_tree, a value over 10 MB, such as an image in a data: URL, is an error.
    options: dict[str, Any] = {"no_network": True, "huge_tree": True}
    # Keep the default collect_ids: disabling it makes libxml2 load the DTD.
    parser = etree.XMLPullParser(
        tag="{*}" + layout_format.page_tag, resolve_entities=False, load_dtd=False, **options
    )
    try:
        parser.feed(first_chunk)
    except etree.XMLSyntaxError:
        if not isinstance(layout_format, Hocr):
            raise
        parser = etree.HTMLPullParser(
            ("end", "comment"), encoding=encoding, default_doctype=False, **options
        )
        parser.feed(first_chunk[opening.end() if opening else 0 :])
        return parser, _SerializationSettings(True, encoding, declaration)
    # With no declaration in ASCII, it is UTF-8, or UTF-16 that becomes UTF-8.
    is_declared = opening and declared and declared.end() < opening.end()
    return parser, _SerializationSettings(False, encoding if is_declared else "utf-8", declaration)


def _convert_named_entities(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Convert entities such as `&shy;` to numeric references, because the DTD is never loaded."""

    def to_numeric_reference(match: re.Match[bytes]) -> bytes:
        code = name2codepoint.get(match[1].decode())
        return b"&#%d;" % code if code else match[0]

    pending = b""
    for chunk in chunks:
        chunk = pending + chunk
        split = chunk.find(b"&", -_MAX_ENTITY_LENGTH)
        chunk, pending = (chunk[:split], chunk[split:]) if split >= 0 else (chunk, b"")
        yield _NAMED_CHARACTER.sub(to_numeric_reference, chunk)
    yield pending


def _serialize_tree(tree: Any, settings: _SerializationSettings) -> str:
    if settings.is_html:
        return etree.tostring(tree, encoding="unicode", method="html")
    # libxml2 adds attributes if the doctype has XHTML identifiers.
    docinfo = tree.docinfo
    doctype, identifiers = docinfo.doctype, (docinfo.public_id, docinfo.system_url)
    if doctype:
        docinfo.public_id = docinfo.system_url = None
    text = etree.tostring(tree, encoding="unicode", doctype=doctype or None)
    if doctype:
        docinfo.public_id, docinfo.system_url = identifiers
    return text


def _close_empty_tags(text: str) -> str:
    *segments, last = text.split("/>")
    for index, segment in enumerate(segments):
        start = segment.rfind("<")
        segments[index] = segment[:start] + _EMPTY_TAG.sub(r"<\1\2></\1>", segment[start:] + "/>")
    return "".join([*segments, last])


def _delete_preceding_nodes(marker: Any) -> None:
    for node in (marker, *marker.iterancestors()):
        if (parent := node.getparent()) is not None:
            del parent[: parent.index(node)]
