"""Decoders for the Avro files that `avro.py` writes."""

import io
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from typing import Any

import fastavro
from fastavro.write import Writer

from transforms.core.records import Box, Element, Kind, Outcome, Pair, Region, Status

PAIRS_PER_BATCH = 2000
_KINDS = {kind.value: kind for kind in Kind}
TEXT_FIELDS = ("kind", "truth", "printed", "source", "ocr", "space_before", "hyphenated")


def decode_outcomes(avro_bytes: bytes) -> Iterator[Outcome]:
    """Decode the output of `encode_outcomes`, without checking the format version."""
    return map(to_outcome, fastavro.reader(io.BytesIO(avro_bytes)))


def decode_pairs(avro_bytes: bytes) -> Iterator[Pair]:
    """Decode the output of `encode_pairs`, without checking the format version."""
    return decode_pair_blocks(iter(fastavro.block_reader(io.BytesIO(avro_bytes))), True)


def decode_pair_blocks(blocks: Iterator[Any], with_boxes: bool) -> Iterator[Pair]:
    """Yield the pairs in `blocks`, which come from `fastavro.block_reader`.

    Boxes and confidences are decoded only if `with_boxes` is true.
    """
    for file in _batch_blocks(blocks):
        yield from _decode_batch(file, with_boxes)


def _decode_batch(avro_bytes: bytes, with_boxes: bool) -> Iterator[Pair]:
    import polars  # Four times faster here than fastavro, but slow to import.

    try:
        frame = polars.read_avro(io.BytesIO(avro_bytes))
    except (polars.exceptions.PolarsError, polars.exceptions.PanicException) as error:
        raise ValueError(error) from error
    element_lists = frame["elements"]
    flat_elements = element_lists.explode(empty_as_null=False).struct
    texts = [flat_elements.field(name).to_list() for name in TEXT_FIELDS]
    texts[0] = [_KINDS[kind] for kind in texts[0]]
    if with_boxes:
        box_columns = [
            map(_parse_boxes, flat_elements.field(name).to_list())
            for name in ("boxes", "ocr_boxes")
        ]
        elements = map(
            Element, *texts, *box_columns, flat_elements.field("confidence").to_list(), strict=True
        )
    else:
        elements = map(
            cache(Element), *texts, strict=True
        )  # Most words repeat, so equal elements share one instance.
    rows = frame.drop("elements").iter_rows(named=True)
    for row, length in zip(rows, element_lists.list.len().to_list(), strict=True):
        row["region"] = Region(row["region"])
        yield Pair(**row, elements=tuple(islice(elements, length)))


def _batch_blocks(blocks: Iterator[Any]) -> Iterator[bytes]:
    """Yield each batch of `blocks` as an Avro file, because Polars reads only complete files."""
    for first_block in blocks:
        file, pair_count = io.BytesIO(), 0
        writer = Writer(file, first_block.writer_schema)
        for block in chain([first_block], blocks):
            writer.write_block(block)
            pair_count += block.num_records
            if pair_count >= PAIRS_PER_BATCH:
                break
        yield file.getvalue()


def to_outcome(record: Any) -> Outcome:
    converted_fields = {"status": Status(record["status"]), "repairs": tuple(record["repairs"])}
    return Outcome(**record | converted_fields)


def _parse_boxes(field_values: list[int]) -> tuple[Box, ...]:
    field_count = len(Box._fields)
    return tuple(
        [
            Box._make(field_values[offset : offset + field_count])
            for offset in range(0, len(field_values), field_count)
        ]
    )
