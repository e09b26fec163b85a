"""Read one file of uncorrected text in chunks of bounded size."""

import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO

from transforms.correct.documents.discovery import JSON_SUFFIXES, get_suffix
from transforms.correct.documents.format_detection import detect_format
from transforms.correct.documents.layout.sections import Section
from transforms.correct.documents.layout_reader import read_layout
from transforms.correct.text.words import HYPHENS
from transforms.system.rows import Row, read_json_rows
from transforms.system.text_files import decode_stream, open_bytes

BLOCK_CHARACTERS = 1 << 15

_JSON_START = re.compile(r'\ufeff?\s*\{\s*"[^"\n]*"\s*:')
# Block boundaries in order of preference. The first three never split a hyphenated word.
_BLOCK_ENDS = tuple(
    re.compile(pattern, re.DOTALL)
    for pattern in (r".*\n[ \t\r]*\n", rf".*[^{HYPHENS}\s][ \t\r]*\n", r".*\w\s", r".*\s", r".*")
)


def read_document(uri: str, *, keep_bom: bool = False) -> Iterator[Row | Section | str]:
    """Yield the file at `uri` in chunks: layout sections, JSON rows, or blocks of plain text.

    The blocks of a plain text file concatenate to its content.
    """
    with open_bytes(uri) as stream:
        if kind := detect_format(stream.peek(1), uri):
            yield from read_layout(stream, kind, uri)
            return
        with decode_stream(stream, uri, "utf-8" if keep_bom else "utf-8-sig") as text:
            start = text.read(BLOCK_CHARACTERS)
            if get_suffix(uri) in (*JSON_SUFFIXES, ".json") or _JSON_START.match(start):
                first_lines = io.StringIO(start + text.readline(), newline="")
                yield from read_json_rows(chain(first_lines, text), uri)
            else:
                yield from _split_blocks(start, text)


def _split_blocks(buffered_text: str, stream: IO[str]) -> Iterator[str]:
    while chunk := stream.read(BLOCK_CHARACTERS):
        ends = (pattern.match(buffered_text, len(buffered_text) // 2) for pattern in _BLOCK_ENDS)
        end = next(match for match in ends if match).end()
        yield buffered_text[:end]
        buffered_text = buffered_text[end:] + chunk
    if buffered_text:
        yield buffered_text
