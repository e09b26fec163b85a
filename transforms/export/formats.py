"""JSON Lines, CSV and Parquet writers. Each context manager yields a batch write function."""

import csv
import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from transforms.export.rows import Columns, Row
from transforms.system.csv_escaping import escape_cell

RowWriter = Callable[[list[Row]], None]

# JSON allows these inside a string, but many readers would end the line there.
_LINE_BREAKS = {"\x85": "\\u0085", "\u2028": "\\u2028", "\u2029": "\\u2029"}


@contextmanager
def _open_jsonl_writer(stream: BinaryIO, columns: Columns) -> Iterator[RowWriter]:
    encode = json.JSONEncoder(ensure_ascii=False).encode

    def write_rows(rows: list[Row]) -> None:
        text = "".join([encode(dict(zip(columns, row, strict=True))) + "\n" for row in rows])
        for character, escape in _LINE_BREAKS.items():
            text = text.replace(character, escape)
        stream.write(text.encode())

    yield write_rows


@contextmanager
def _open_csv_writer(stream: BinaryIO, columns: Columns) -> Iterator[RowWriter]:
    # Without the byte order mark, Excel decodes Greek letters and dashes incorrectly.
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
    csv.writer(text).writerow(columns)
    # Always quote text, so that a spreadsheet cannot split a cell at `;` or a tab.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)

    def write_rows(rows: list[Row]) -> None:
        writer.writerows(map(_format_cell, row) for row in rows)

    yield write_rows
    text.detach()


def _format_cell(value: object) -> object:
    if isinstance(value, str):
        return escape_cell(value)
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value


@contextmanager
def _open_parquet_writer(stream: BinaryIO, columns: Columns) -> Iterator[RowWriter]:
    import pyarrow
    import pyarrow.parquet

    def to_arrow_type(type_spec: Any) -> Any:
        if isinstance(type_spec, str):
            return pyarrow.type_for_alias(type_spec)
        if isinstance(type_spec, list):
            return pyarrow.list_(to_arrow_type(type_spec[0]))
        return pyarrow.struct({name: to_arrow_type(inner) for name, inner in type_spec.items()})

    schema = pyarrow.schema(to_arrow_type(columns))
    with pyarrow.parquet.ParquetWriter(stream, schema, compression="zstd") as writer:
        yield lambda rows: writer.write_table(
            pyarrow.table([*zip(*rows, strict=True)], schema=schema)
        )


WRITERS = {"jsonl": _open_jsonl_writer, "csv": _open_csv_writer, "parquet": _open_parquet_writer}
