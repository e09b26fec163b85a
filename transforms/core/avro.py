"""Avro schemas and encoders of the records, specified in docs/reference/format.md."""

import io
from collections.abc import Iterable
from itertools import chain
from typing import Any

import fastavro
from fastavro.write import Writer

from transforms.core.records import Outcome, Pair

FORMAT_VERSION = 1
# The version is part of the schema's name, so it survives a rewrite by any other Avro tool.
NAMESPACE = f"ocrpairs.v{FORMAT_VERSION}"

# A fixed marker makes writes deterministic. It is invalid UTF-8, so it cannot occur in text.
SYNC_MARKER = bytes.fromhex("ff6f63727061697273fe9c41d7035ec0")
BLOCK_BYTES = 256 * 1024
_COMPRESSION_LEVEL = 3


def make_avro_field(name: str, avro_type: Any, doc: str) -> dict[str, Any]:
    return {"name": name, "type": avro_type, "doc": doc}


def make_avro_record(name: str, doc: str, *fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "record", "name": name, "namespace": NAMESPACE, "doc": doc, "fields": [*fields]}


def make_avro_array(item_type: Any) -> dict[str, Any]:
    return {"type": "array", "items": item_type}


# Kinds, regions and statuses are strings, as columnar readers cannot decode a nested Avro enum.
# Boxes are flat integer arrays, because nested records would nearly double the decoding time.
_ELEMENT = make_avro_record(
    "Element",
    "A word, inline formula, citation or reference.",
    make_avro_field("kind", "string", "word, math, citation or reference."),
    make_avro_field("truth", "string", "What a careful typist would type; maths is $...$."),
    make_avro_field("printed", "string", "The glyphs on the page, as Unicode."),
    make_avro_field("source", "string", "The raw TeX."),
    make_avro_field("ocr", "string", "What Tesseract read there; both halves of a broken word."),
    make_avro_field(
        "space_before", "boolean", "Whether a space precedes it in the sentence's truth."
    ),
    make_avro_field("hyphenated", "boolean", "Whether it is broken by a hyphen at a line's end."),
    make_avro_field(
        "boxes",
        make_avro_array("int"),
        "Where it is printed: page, left, top, right, bottom, repeated for each line. "
        "Pixels of the scanned page, from its top left corner.",
    ),
    make_avro_field(
        "ocr_boxes",
        make_avro_array("int"),
        "The boxes of Tesseract's words there, laid out as boxes.",
    ),
    make_avro_field("confidence", "double", "Tesseract's confidence, 0 to 100."),
)

PAIR_SCHEMA = make_avro_record(
    "Pair",
    "One sentence as written and as read. Its key is paper_id, index and variant.",
    make_avro_field("paper_id", "string", "The arXiv identifier, or else the archive's name."),
    make_avro_field("index", "int", "The sentence's position in the paper."),
    make_avro_field("variant", "int", "Which simulated scan, from 0."),
    make_avro_field("page", "int", "The page on which it starts, from 1."),
    make_avro_field(
        "region", "string", "body, abstract, heading, caption, footnote or bibliography."
    ),
    make_avro_field("truth", "string", "What a careful typist would type; inline maths is $...$."),
    make_avro_field("ocr", "string", "What Tesseract read there, unrepaired."),
    make_avro_field("fragment", "boolean", "Whether a display, list or table cuts the sentence."),
    make_avro_field("profile", "string", "The scan profile that its page was given."),
    make_avro_field(
        "license", ["null", "string"], "The paper's licence, if the build had metadata."
    ),
    make_avro_field(
        "elements",
        make_avro_array(_ELEMENT),
        "Its words, formulas, citations and references, in order.",
    ),
)

OUTCOME_SCHEMA = make_avro_record(
    "Outcome",
    "What became of one submission.",
    make_avro_field("paper_id", "string", "The arXiv identifier, or else the archive's name."),
    make_avro_field(
        "status", "string", "ok, failed, not_selected, or the form of a paper without TeX."
    ),
    make_avro_field("stage", "string", "The stage at which it was lost, if it was."),
    make_avro_field("reason", "string", "Why it was lost, if it was."),
    make_avro_field("log", "string", "The log lines that explain the reason."),
    make_avro_field("source", "string", "The input that it came from."),
    make_avro_field("digest", "string", "A hash of the submission's bytes."),
    make_avro_field("year", ["null", "int"], "The year of submission, if known."),
    make_avro_field("license", ["null", "string"], "Its licence, if the build had metadata."),
    make_avro_field("main_file", "string", "The TeX file that was compiled."),
    make_avro_field("document_class", "string", "That file's class, or its LaTeX 2.09 style."),
    make_avro_field(
        "typeface", "string", "The period typeface that it was set in; empty for its own."
    ),
    make_avro_field("repairs", make_avro_array("string"), "What was done to make it compile."),
    make_avro_field("pages", "int", "Pages compiled."),
    make_avro_field("pages_read", "int", "Pages given to OCR."),
    make_avro_field("pairs", "int", "Pairs written, over all variants."),
    make_avro_field("drops", {"type": "map", "values": "int"}, "Sentences left out, by reason."),
    make_avro_field("seconds", {"type": "map", "values": "double"}, "Time spent, by stage."),
)


def encode_pairs(pairs: Iterable[Pair]) -> bytes:
    return encode_records(PAIR_SCHEMA, map(_to_pair_record, pairs))


def encode_outcomes(outcomes: Iterable[Outcome]) -> bytes:
    return encode_records(OUTCOME_SCHEMA, map(_to_outcome_record, outcomes))


def encode_header(schema: dict[str, Any], metadata: dict[str, str] | None = None) -> bytes:
    return encode_records(schema, [], metadata)


def extract_blocks(avro_bytes: bytes, schema: dict[str, Any]) -> bytes:
    """Return the data blocks of `avro_bytes`, to be appended to `encode_header(schema)`."""
    header = encode_header(schema)
    if not avro_bytes.startswith(header):  # Written by another ocrpairs or fastavro version.
        records: Any = fastavro.reader(io.BytesIO(avro_bytes), schema)
        avro_bytes = encode_records(schema, records)
    return avro_bytes[len(header) :]


def encode_block(schema: dict[str, Any], block: Any) -> bytes:
    """Wrap a `fastavro.block_reader` block in an Avro file, without decoding its records."""
    stream = io.BytesIO()
    Writer(
        stream, schema, "deflate", sync_marker=SYNC_MARKER, compression_level=_COMPRESSION_LEVEL
    ).write_block(block)
    return stream.getvalue()


def encode_records(
    schema: dict[str, Any],
    records: Iterable[dict[str, Any]],
    metadata: dict[str, str] | None = None,
) -> bytes:
    stream = io.BytesIO()
    fastavro.writer(
        stream,
        schema,
        records,
        codec="deflate",
        codec_compression_level=_COMPRESSION_LEVEL,
        metadata=dict(metadata or {}),
        sync_interval=BLOCK_BYTES,
        sync_marker=SYNC_MARKER,
    )
    return stream.getvalue()


def _to_dict(record: object, schema: dict[str, Any]) -> dict[str, Any]:
    return {field["name"]: getattr(record, field["name"]) for field in schema["fields"]}


def _to_pair_record(pair: Pair) -> dict[str, Any]:
    elements = [_to_dict(element, _ELEMENT) for element in pair.elements]
    for element in elements:
        for name in ("boxes", "ocr_boxes"):
            element[name] = list(chain.from_iterable(element[name]))
    return _to_dict(pair, PAIR_SCHEMA) | {
        "paper_id": escape_surrogates(pair.paper_id),
        "elements": elements,
    }


def _to_outcome_record(outcome: Outcome) -> dict[str, Any]:
    record = _to_dict(outcome, OUTCOME_SCHEMA)
    record |= {
        name: escape_surrogates(value) for name, value in record.items() if isinstance(value, str)
    }
    record["repairs"] = [escape_surrogates(repair) for repair in outcome.repairs]
    return record


def escape_surrogates(text: str) -> str:
    """Escape lone surrogates, which come from non-UTF-8 file names and are invalid in Avro."""
    return text.encode(errors="backslashreplace").decode()
