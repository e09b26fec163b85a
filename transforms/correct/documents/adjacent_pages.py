"""Find the pages before and after a section, in its file or in consecutively numbered files."""

import re
from contextlib import suppress

from transforms.core.errors import UserError
from transforms.correct.documents.discovery import MARKUP_SUFFIXES, get_suffix
from transforms.correct.documents.format_detection import detect_format
from transforms.correct.documents.layout.sections import SECTION_BYTES, Section
from transforms.correct.documents.layout_reader import read_layout
from transforms.correct.documents.page import Page
from transforms.system import storage
from transforms.system.text_files import open_bytes

_LAST_NUMBER = re.compile(r"(?<![0-9])[0-9]+(?=[^0-9/]*$)")


def read_adjacent_page(section: Section, uri: str, page_offset: int) -> Page | None:
    """Return the page before `section` if `page_offset` is -1, or the next page if it is 1."""
    if page := section.read_adjacent_page(page_offset):
        return page
    match = _LAST_NUMBER.search(uri)
    if not match or get_suffix(uri) not in MARKUP_SUFFIXES:
        return None
    number = str(int(match[0]) + page_offset)
    for digits in dict.fromkeys([number.zfill(len(match[0])), number]):
        path = uri[: match.start()] + digits + uri[match.end() :]
        if (file := storage.stat_file(path)) and file.size < SECTION_BYTES:
            # If the file is an input too, its errors are reported when it is corrected.
            with suppress(UserError, PermissionError), open_bytes(path) as stream:
                if kind := detect_format(stream.peek(1), path):
                    first_section = next(read_layout(stream, kind, path))
                    if first_section.is_last:
                        return first_section.read_pages()[0 if page_offset > 0 else -1]
    return None
