"""Parse JSON Lines and CSV files into rows that keep their URI and line number."""

import csv
import json
import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

from transforms.core.errors import UserError
from transforms.system.csv_escaping import unescape_cell
from transforms.system.text_files import open_text

SEPARATORS = ",;\t|"
MAX_HEADER_SEARCH_LINES = 50
MAX_CELL_LENGTH = 1 << 28

_FIELD_LIMIT_LOCK = threading.Lock()
_JSON_DECODER = json.JSONDecoder()
_JSON_DELIMITER = re.compile(r"\s*[{:,}]\s*")
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*+)"')


class _Header(NamedTuple):
    line_number: int
    separator: str
    names: list[str]

    @property
    def column_count(self) -> int:
        return max(column for column, name in enumerate(self.names, 1) if name)


@dataclass(frozen=True, slots=True)
class Row:
    """A parsed input row. Keys of `fields` are normalized; `line` is the raw text of a JSON row."""

    fields: Mapping[str, object]
    location: str
    line_number: int
    line: str = ""

    def get_value(self, name: str) -> object:
        return self.fields.get(normalize_field_name(name))

    def get_text(self, name: str) -> str:
        value = self.get_value(name)
        if isinstance(value, str):
            return value
        if normalize_field_name(name) in self.fields:
            raise self.make_error(
                f"`{name}` must be a string, got {json.dumps(value, default=repr)[:40]}"
            )
        raise self.make_error(f"no `{name}` among the fields ({', '.join(self.fields)})")

    def make_error(self, message: str) -> UserError:
        return UserError(f"{self.location}, line {self.line_number}: {message}")


def normalize_field_name(name: str) -> str:
    return name.strip().lower()


def read_json_rows(lines: Iterable[str], uri: str) -> Iterator[Row]:
    for line_number, line in enumerate(lines, 1):
        line = line.removeprefix("\ufeff").strip()
        if line:
            yield parse_json_row(line, uri, line_number)


def parse_json_row(line: str, uri: str, line_number: int) -> Row:
    rule = f"{uri}, line {line_number}: JSON Lines requires one object per line"
    try:
        value = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{rule}, but {line[:40]!r} is not valid JSON ({error})") from error
    if not isinstance(value, dict):
        raise UserError(f"{rule}, got {line[:40]!r}")
    return make_row(value, uri, line_number, line)


def set_json_field(line: str, name: str, value: object) -> str:
    """Set the field `name` in `line`, a valid, non-empty JSON object without outer white space.

    All other text is kept, because parsing and serializing it would round its numbers.
    """
    encoded_value = json.dumps(value, ensure_ascii=False)
    may_have_field = name in line.lower() or "\\u" in line
    if not (spans := [*_find_value_spans(line, name)] if may_have_field else []):
        return f"{line[:-1].rstrip()}, {json.dumps(name)}: {encoded_value}}}"
    for start, end in reversed(spans):
        line = line[:start] + encoded_value + line[end:]
    return line


def _find_value_spans(line: str, name: str) -> Iterator[tuple[int, int]]:
    """Yield the offsets of each top-level value of the object `line` whose key is `name`."""
    end, key = 0, None
    while (delimiter := _JSON_DELIMITER.match(line, end)) and delimiter.end() < len(line):
        item, end = _JSON_DECODER.raw_decode(line, delimiter.end())
        if ":" not in delimiter[0]:
            key = normalize_field_name(item)
        elif key == name:
            yield delimiter.end(), end


def make_row(value: Mapping[str, object], uri: str, line_number: int, line: str = "") -> Row:
    # If both `OCR` and `ocr` exist, the key that is already normalized takes precedence.
    fields = {normalize_field_name(name): item for name, item in value.items()}
    fields |= {name: item for name, item in value.items() if name in fields}
    return Row(fields, uri, line_number, line)


def read_table_rows(uri: str, layouts: Sequence[Sequence[str]]) -> Iterator[Row]:
    """Yield the data rows of the CSV or TSV file at `uri`.

    The header is the first line that contains all column names of an entry of `layouts`.
    """
    with open_text(uri) as lines:
        first_lines = list(islice(lines, MAX_HEADER_SEARCH_LINES))
        header = _find_header(first_lines, uri, layouts)
        is_quoted = header.separator != "\t" or _has_quoted_cells(uri, header)
        yield from _parse_rows(
            chain(first_lines[header.line_number :], lines), uri, header, is_quoted
        )


def _has_quoted_cells(uri: str, header: _Header) -> bool:
    """Return whether a TSV file uses CSV quoting, as opposed to literal `"` characters."""
    kinds = set()
    with open_text(uri) as lines:
        if '"' in next(islice(lines, header.line_number - 1, None)):
            return True
        for line in filter(lambda line: '"' in line, lines):
            cells = line.rstrip("\r\n").split("\t")
            if len(cells) < header.column_count or "".join(cells[len(header.names) :]).strip():
                return True  # A quoted cell contains a tab or a newline.
            kinds |= {_classify_quoting(cell) for cell in cells if '"' in cell}
    if "bare" in kinds:
        return False
    return "doubled" in kinds or ("comma" in kinds and "open" not in kinds)


def _classify_quoting(cell: str) -> str:
    """Classify the use of `"` in the TSV cell `cell`.

    A fully quoted cell is `doubled` if it contains escaped quotes, `comma` if it contains a comma,
    and otherwise `needless`. Any other cell is `open` if adding a quote at one end would make it
    fully quoted, and otherwise `bare`.
    """
    if quoted := _QUOTED_CELL.fullmatch(cell):
        return "doubled" if '"' in quoted[1] else "comma" if "," in quoted[1] else "needless"
    return "open" if any(map(_QUOTED_CELL.fullmatch, (cell + '"', '"' + cell))) else "bare"


def _parse_rows(lines: Iterable[str], uri: str, header: _Header, is_quoted: bool) -> Iterator[Row]:
    header_number, separator, names = header
    quoting: Any = csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
    reader = csv.reader(
        lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True
    )
    column_count = header.column_count
    try:
        for cells in _read_rows_with_field_limit(reader):
            if not any(cell.strip() for cell in cells):
                continue
            texts = map(unescape_cell, cells) if is_quoted else cells
            fields = dict(zip(names, texts, strict=False))
            row = Row(fields, uri, header_number + reader.line_num)
            if len(cells) < column_count or any(cell.strip() for cell in cells[len(names) :]):
                raise row.make_error(
                    f"the header has {column_count} columns and this row has {len(cells)}. "
                    f"A cell that contains {separator!r} or a line break must be quoted"
                )
            yield row
    except csv.Error as error:
        line = header_number + reader.line_num
        raise UserError(f"{uri}, line {line}: badly quoted CSV ({error})") from error


def _read_rows_with_field_limit(reader: Iterator[list[str]]) -> Iterator[list[str]]:
    """Yield the rows of `reader`. The process-wide field limit is raised only while it parses."""
    while True:
        with _FIELD_LIMIT_LOCK:
            previous_limit = csv.field_size_limit(MAX_CELL_LENGTH)
            try:
                cells = next(reader, None)
            finally:
                csv.field_size_limit(previous_limit)
        if cells is None:
            return
        yield cells


def _find_header(first_lines: list[str], uri: str, layouts: Sequence[Sequence[str]]) -> _Header:
    # A single-column header has no separator, so prefer tabs for .tsv files.
    separators = "\t" * (".tsv" in uri.lower()) + SEPARATORS
    for line_number, line in enumerate(first_lines, 1):
        for separator in separators:
            reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
            cells = next(_read_rows_with_field_limit(reader), [])
            names = [normalize_field_name(cell) for cell in cells]
            for layout in layouts:
                if all(name in names for name in layout):
                    if duplicates := [name for name in layout if names.count(name) > 1]:
                        raise UserError(
                            f"{uri}, line {line_number}: duplicate column `{duplicates[0]}`"
                        )
                    return _Header(line_number, separator, names)
    expected = " and ".join(f"`{name}`" for name in layouts[0])
    actual = (
        f"the first line is {first_lines[0].strip()[:80]!r}" if first_lines else "the file is empty"
    )
    raise UserError(f"{uri} has no header that names {expected}: {actual}")
