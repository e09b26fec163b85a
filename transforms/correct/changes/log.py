"""The change log: one JSON row per change, with all fields needed for review."""

import json
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from transforms.core.errors import UserError
from transforms.system.text_files import open_text

CONTEXT_CHARACTERS = 40


class LogEntry(NamedTuple):
    """One row of the change log.

    `line`, `start` and `end` refer to the uncorrected file, row or page. `left` and `right` are the
    surrounding text. `box` is in the unit of `page_size`, or else in pixels; it covers the change's
    first line, and `continuation_boxes` has one box for each later line. `image` is the path of the
    scan if it was found; otherwise `image_name` is the name declared in the file. `image_page` is
    the page number in `image`, if that differs from `page`.
    """

    file: str
    line: int
    start: int
    end: int
    before: str
    after: str
    confidence: float
    left: str = ""
    right: str = ""
    page: int = 0
    box: tuple[float, ...] | None = None
    page_size: tuple[float, ...] | None = None
    image: str = ""
    image_name: str = ""
    continuation_boxes: tuple[tuple[float, ...], ...] = ()
    image_page: int = 0

    def to_json_line(self) -> str:
        defaults = self._field_defaults
        fields = zip(self._fields, self, strict=True)
        return format_json_line(
            {name: value for name, value in fields if value or name not in defaults}
        )


def format_json_line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) + "\n"


def read_log(uri: str, indexes: Container[int] | None = None) -> Iterator[LogEntry]:
    """Yield the entries of the log at `uri`. `indexes` filters them by zero-based index."""
    with open_text(uri) as lines:
        nonblank_lines = (
            (line_number, line) for line_number, line in enumerate(lines, 1) if line.strip()
        )
        for index, (line_number, line) in enumerate(nonblank_lines):
            try:
                if indexes is None or index in indexes:
                    yield _parse_entry(json.loads(line))
            except (ValueError, TypeError, AttributeError) as error:
                raise UserError(
                    f"{uri}, line {line_number} is not a log entry from "
                    f"`ocrpairs correct --log`: it starts {line[:60]!r}"
                ) from error


def is_change_log(uri: str) -> bool:
    """Return whether the existing file at `uri` is empty or starts with a log entry."""
    try:
        next(read_log(uri), None)
    except UserError:
        return False
    return True


def _parse_entry(fields: dict[str, Any]) -> LogEntry:
    try:
        entry = LogEntry(**fields)
    except TypeError:  # The user's own tools may have added fields.
        entry = LogEntry(**{name: fields[name] for name in fields.keys() & LogEntry._fields})
    "".join([entry.file, entry.before, entry.after, entry.left, entry.right])  # Checks for str.
    return entry
