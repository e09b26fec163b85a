import io
import json
from dataclasses import fields, replace

import fastavro
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.synthetic_pairs import make_all_kinds_pair, make_random_pairs, write_dataset
from transforms.core import avro, decoding
from transforms.core.avro import OUTCOME_SCHEMA, PAIR_SCHEMA, encode_outcomes, encode_pairs
from transforms.core.errors import UserError
from transforms.core.records import Box, Element, Kind, Outcome, Pair, Region, Status
from transforms.dataset import chunks
from transforms.dataset.reader import read_outcomes, read_pairs
from transforms.dataset.shards import files
from transforms.dataset.shards.checksums import open_checksum_writer
from transforms.dataset.shards.files import read_pair_shard

numbers = st.integers(-(2**31), 2**31 - 1)
boxes = st.lists(st.builds(Box, *[numbers] * 5), max_size=2).map(tuple)
elements = st.builds(
    Element,
    kind=st.sampled_from(Kind),
    space_before=st.booleans(),
    hyphenated=st.booleans(),
    boxes=boxes,
    ocr_boxes=boxes,
    confidence=st.floats(0, 100),
)
pairs = st.builds(
    Pair,
    index=numbers,
    variant=numbers,
    page=numbers,
    region=st.sampled_from(Region),
    elements=st.lists(elements, max_size=3).map(tuple),
    license=st.none() | st.text(),
)


@settings(max_examples=40)
@given(st.lists(pairs, max_size=4))
def test_pairs_round_trip(tmp_path_factory, input_pairs):
    file = tmp_path_factory.getbasetemp() / "any.avro"
    file.write_bytes(encode_pairs(input_pairs))
    assert list(read_pair_shard(file)) == input_pairs
    assert list(decoding.decode_pairs(file.read_bytes())) == input_pairs


def test_schemas_document_every_record_field():
    element_schema = PAIR_SCHEMA["fields"][-1]["type"]["items"]
    for record, schema in (
        (Pair, PAIR_SCHEMA),
        (Element, element_schema),
        (Outcome, OUTCOME_SCHEMA),
    ):
        assert {f["name"] for f in schema["fields"] if f["doc"]} == {f.name for f in fields(record)}


def test_fastavro_reads_shard():
    (record,) = fastavro.reader(io.BytesIO(encode_pairs([make_all_kinds_pair()])))
    assert record["region"] == "body"
    assert record["elements"][1]["kind"] == "math"
    assert record["elements"][1]["boxes"] == [1, 10, 20, 30, 40]


def test_outcomes_round_trip_with_non_utf8_file_name(tmp_path):
    failure = Outcome("a", Status.FAILED, "compile", "error", repairs=("x",), seconds={"tex": 0.1})
    write_dataset(tmp_path, [], [replace(failure, main_file="caf\udce9.tex")])
    assert list(read_outcomes(tmp_path)) == [replace(failure, main_file=r"caf\udce9.tex")]


def test_boxes_false_omits_only_boxes_and_confidence(tmp_path):
    input_pair = make_all_kinds_pair()
    elements_without_boxes = [
        replace(e, boxes=(), ocr_boxes=(), confidence=0) for e in input_pair.elements
    ]
    actual_pairs = list(read_pairs(write_dataset(tmp_path, [input_pair]), boxes=False))
    assert actual_pairs == [replace(input_pair, elements=tuple(elements_without_boxes))]


def test_concatenated_files_read_as_one_shard(tmp_path):
    input_pairs = make_random_pairs(papers=2)
    with open_checksum_writer(PAIR_SCHEMA) as writer:
        for batch in (input_pairs[:5], [], input_pairs[5:]):
            writer.add_file(encode_pairs(batch))
        (tmp_path / "joined.avro").write_bytes(writer.to_bytes("abc"))
    assert list(read_pair_shard(tmp_path / "joined.avro")) == input_pairs


@pytest.mark.parametrize("chunk_bytes", [211, 1500, 10**6])
def test_chunks_partition_pairs_for_any_chunk_size(tmp_path, monkeypatch, chunk_bytes):
    monkeypatch.setattr(avro, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(files, "BLOCK_BYTES", 50)
    monkeypatch.setattr(decoding, "PAIRS_PER_BATCH", 9)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", chunk_bytes)
    input_pairs = make_random_pairs(papers=3)
    chunk_list = chunks.list_chunks(write_dataset(tmp_path, input_pairs))
    assert [pair for chunk in chunk_list for pair in chunk.read_pairs(boxes=True)] == input_pairs


def test_externally_rewritten_shard_is_readable(tmp_path):
    source = fastavro.reader(io.BytesIO(encode_pairs([make_all_kinds_pair()])))
    with (tmp_path / "copy.avro").open("wb") as stream:
        fastavro.writer(stream, source.writer_schema, source)
    assert list(read_pair_shard(tmp_path / "copy.avro")) == [make_all_kinds_pair()]


def test_reading_is_lazy(tmp_path):
    input_pairs = make_random_pairs(papers=1)
    write_dataset(tmp_path, input_pairs)
    (tmp_path / "pairs/2.avro").write_bytes(b"never reached")
    assert next(read_pairs(tmp_path)) == input_pairs[0]


@pytest.mark.parametrize(
    ("corrupt_bytes", "message"),
    [
        (lambda data: b"", "corrupt"),
        (lambda data: b"not avro", "corrupt"),
        (lambda data: data[:-40], "corrupt"),
        (lambda data: data[:-60] + b"\xff" * 44 + data[-16:], "corrupt"),
        (lambda data: data.replace(b"ocrpairs.v1", b"ocrpairs.v7"), "format version 7"),
        (lambda data: data.replace(b"ocrpairs.v1", b"someone.els"), "not written by ocrpairs"),
        (lambda data: encode_outcomes([]), "fields of Pair"),
    ],
)
def test_invalid_shard_error_includes_file_name(tmp_path, corrupt_bytes, message):
    shard = write_dataset(tmp_path, [make_all_kinds_pair()]) / "pairs/0.avro"
    shard.write_bytes(corrupt_bytes(shard.read_bytes()))
    with pytest.raises(UserError, match=f"0.avro.*{message}"):
        [pair for chunk in chunks.list_chunks(tmp_path) for pair in chunk.read_pairs()]


def test_unknown_version_and_non_dataset_are_rejected(tmp_path):
    with pytest.raises(UserError, match="not a dataset"):
        read_pairs(tmp_path)
    (tmp_path / "dataset.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(UserError, match="format version 2"):
        read_outcomes(tmp_path)
