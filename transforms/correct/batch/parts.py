"""Split a file into independently correctable parts whose outputs can be concatenated."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from transforms.correct.changes.log import CONTEXT_CHARACTERS, LogEntry
from transforms.correct.documents.adjacent_pages import read_adjacent_page
from transforms.correct.documents.images import ImageFinder, get_image_name
from transforms.correct.documents.inputs import CORRECTED_FIELD
from transforms.correct.documents.layout.hyphenation import Fragment, find_fragments
from transforms.correct.documents.layout.line_edits import find_change_boxes, find_line_index
from transforms.correct.documents.layout.sections import Section
from transforms.correct.documents.page import PIXEL, Page
from transforms.correct.documents.reader import read_document
from transforms.correct.text.spans import Change, WordConfidence, apply_changes
from transforms.system.rows import Row, set_json_field
from transforms.system.text_files import encode_text

PART_CHARACTERS = 1 << 18

_LINE_END = re.compile(r"\r\n?|\n")


class TextBlock(NamedTuple):
    """A block of a text file starting at character `offset`, or the text field of a JSON `row`."""

    text: str
    line: int
    offset: int = 0
    row: str = ""


@dataclass(eq=False)
class TextPart:
    uri: str
    blocks: list[TextBlock]
    is_last: bool

    @property
    def texts(self) -> list[str]:
        return [block.text for block in self.blocks]

    def get_confidences(self) -> list[list[WordConfidence]]:
        return [[] for _ in self.blocks]

    def find_fragments(self) -> list[list[Fragment]]:
        return [[] for _ in self.blocks]

    def build_log_entries(self, text_index: int, changes: Sequence[Change]) -> Iterator[LogEntry]:
        """Yield a log entry for each of `changes` to the text at `text_index`."""
        text, line, offset, row = self.blocks[text_index]
        scanned_offset = 0
        for change in changes:
            if not row:
                line += len(_LINE_END.findall(text, scanned_offset, change.start))
                scanned_offset = change.start
            yield _build_log_entry(self.uri, line, text, change, offset)

    def write_changes(self, changes: list[list[Change]]) -> tuple[bytes, list[list[Change]]]:
        """Apply `changes`, one list per text, and return the output and the applied changes."""
        texts = zip(self.blocks, map(apply_changes, self.texts, changes, strict=True), strict=True)
        output = [
            _add_corrected_field(block.row, text) if block.row else text for block, text in texts
        ]
        return encode_text("".join(output)), changes


@dataclass(eq=False)
class LayoutPart:
    """A section of a layout file, with one text per page."""

    uri: str
    section: Section
    image_finder: ImageFinder

    @property
    def is_last(self) -> bool:
        return self.section.is_last

    @cached_property
    def pages(self) -> list[Page]:
        return self.section.read_pages()

    @property
    def texts(self) -> list[str]:
        return [page.text for page in self.pages]

    def get_confidences(self) -> list[list[WordConfidence]]:
        return [page.get_confidences() for page in self.pages]

    def find_fragments(self) -> list[list[Fragment]]:
        return find_fragments(self.pages, partial(read_adjacent_page, self.section, self.uri))

    def build_log_entries(self, text_index: int, changes: Sequence[Change]) -> Iterator[LogEntry]:
        if not changes:
            return
        page = self.pages[text_index]
        scan = self.image_finder.find_scan(self.uri, page)
        image, image_page = scan or ("", page.image_page)
        for change in changes:
            entry = _build_log_entry(
                self.uri, find_line_index(page, change.start) + 1, page.text, change
            )
            boxes = find_change_boxes(page, change) if page.size or page.unit == PIXEL else []
            yield entry._replace(
                page=page.number,
                box=boxes[0] if boxes else None,
                continuation_boxes=tuple(boxes[1:]),
                page_size=page.size,
                image=image,
                image_page=0 if image_page == page.number else image_page,
                image_name="" if image else get_image_name(page),
            )

    def write_changes(self, changes: list[list[Change]]) -> tuple[bytes, list[list[Change]]]:
        applied_changes = list(
            map(self.section.format.write_changes, self.pages, changes, strict=True)
        )
        return self.section.to_bytes(), applied_changes


Part = TextPart | LayoutPart


def read_parts(uri: str, field: str, image_finder: ImageFinder) -> Iterator[Part]:
    """Yield the file at `uri` as independently correctable parts. An empty file yields one.

    Advancing the iterator invalidates the previous part. The last part remains valid.
    """
    blocks: list[TextBlock] = []
    line, offset, size = 1, 0, 0
    for item in read_document(uri, keep_bom=True):
        if isinstance(item, Section):
            yield LayoutPart(uri, item, image_finder)
            if item.is_last:
                return
            continue
        if size >= PART_CHARACTERS:
            yield TextPart(uri, blocks, is_last=False)
            blocks, size = [], 0
        if isinstance(item, Row):
            blocks.append(TextBlock(item.get_text(field), item.line_number, row=item.line))
            size += len(item.line)
        else:
            blocks.append(TextBlock(item, line, offset))
            line += item.count("\n") + item.count("\r") - item.count("\r\n")
            offset += len(item)
            size += len(item)
    yield TextPart(uri, blocks, is_last=True)


def _build_log_entry(
    uri: str, line_number: int, text: str, change: Change, offset: int = 0
) -> LogEntry:
    start, end, after, confidence = change
    context = text[max(start - CONTEXT_CHARACTERS, 0) : start], text[end : end + CONTEXT_CHARACTERS]
    position = uri, line_number, offset + start, offset + end
    return LogEntry(*position, text[start:end], after, round(confidence, 4), *context)


def _add_corrected_field(row: str, corrected_text: str) -> str:
    return set_json_field(row, CORRECTED_FIELD, corrected_text) + "\n"
