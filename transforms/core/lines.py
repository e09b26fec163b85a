"""The record of a text line's image and ground truth. See docs/reference/reader.md."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, BinaryIO

import fastavro

from transforms.core.avro import (
    encode_records,
    escape_surrogates,
    make_avro_array,
    make_avro_field,
    make_avro_record,
)


@dataclass(frozen=True, slots=True)
class LineImage:
    """The image and ground truth of one text line. `LINE_SCHEMA` documents each field."""

    paper_id: str
    page: int
    index: int
    variant: int
    region: str
    truth: str
    image: bytes
    box: list[int]
    rendered: bytes | None
    baseline: int
    type_size: float
    cuts: list[int]
    profile: str = "clean"
    license: str | None = None


LINE_SCHEMA = make_avro_record(
    "LineImage",
    "One printed line. Its key is paper_id, index and variant.",
    make_avro_field("paper_id", "string", "The arXiv identifier, or else the archive's name."),
    make_avro_field("page", "int", "Its page, from 1."),
    make_avro_field("index", "int", "Its position among the paper's printed lines."),
    make_avro_field("variant", "int", "Which simulated scan, from 0."),
    make_avro_field("region", "string", "That of the line's first sentence."),
    make_avro_field(
        "truth", "string", "All that the image shows, with notation as in the plain view."
    ),
    make_avro_field(
        "image", "bytes", "The line as it was scanned, and nothing of its neighbours: a grey PNG."
    ),
    make_avro_field(
        "box",
        make_avro_array("int"),
        "Left, top, right and bottom of the image on the scanned page.",
    ),
    make_avro_field(
        "rendered", ["null", "bytes"], "The line before the scan. Null where that is the image."
    ),
    make_avro_field("baseline", "int", "The row of the rendered line on which its letters stand."),
    make_avro_field("type_size", "double", "In pixels."),
    make_avro_field(
        "cuts",
        make_avro_array("int"),
        "Where the line can be cut: a space's offset in the truth, in code points, and its "
        "column in the rendered line, repeated.",
    ),
    make_avro_field("profile", "string", "The scan profile that its page was given."),
    make_avro_field(
        "license", ["null", "string"], "The paper's licence, if the build had metadata."
    ),
)


def encode_lines(lines: Iterable[LineImage]) -> bytes:
    records = (asdict(line) | {"paper_id": escape_surrogates(line.paper_id)} for line in lines)
    return encode_records(LINE_SCHEMA, records)


def decode_lines(avro_file: bytes | BinaryIO) -> Iterator[LineImage]:
    records: Any = fastavro.reader(
        io.BytesIO(avro_file) if isinstance(avro_file, bytes) else avro_file
    )
    return (LineImage(**record) for record in records)
