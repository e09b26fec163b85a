"""Tests that readers report missing, foreign and corrupt shards, and that a build repairs them."""

import io
import os
import random
import shutil
from dataclasses import replace
from pathlib import Path

import fastavro
import pytest

from tests.builds import make_bulk_tar, read_statuses, snapshot_files, write_file_tree
from tests.stub_builds import (
    ALL_OK,
    WORDS,
    assert_build_finished,
    build_stub_paper,
    plan_inputs,
    run_stub_build,
)
from transforms.core import avro
from transforms.core.errors import UserError
from transforms.core.lines import LineImage, encode_lines
from transforms.core.settings import Settings
from transforms.dataset import chunks
from transforms.dataset.description import open_dataset
from transforms.dataset.reader import list_shards, read_lines, read_outcomes, read_pairs
from transforms.dataset.shards.files import count_records
from transforms.dataset.shards.writer import ShardStore
from transforms.ingest.metadata import Selection
from transforms.system import storage

SECOND_SHARD = "000000-001"
SECOND_SHARD_PAPERS = ["0705.0002", "0705.0003"]


@pytest.fixture
def dataset(input_directory, output):
    run_stub_build(output, write_file_tree(input_directory, {"a.tar": make_bulk_tar(*WORDS)}))
    return Path(output)


def read_all_records(dataset):
    return [*read_outcomes(dataset), *read_pairs(dataset)]


def flip_bit(file, bit):
    data = bytearray(file.read_bytes())
    data[bit // 8] ^= 1 << bit % 8
    file.write_bytes(data)


@pytest.mark.parametrize("kinds", [["pairs"], ["papers"], ["papers", "pairs"]])
def test_missing_shard_is_reported_and_rebuilt(dataset, input_directory, output, kinds):
    for kind in kinds:
        (dataset / kind / f"{SECOND_SHARD}.avro").unlink()
    for reader in (read_pairs, read_outcomes, chunks.list_chunks):
        with pytest.raises(UserError, match=f"{kinds[0]}/{SECOND_SHARD}.avro is missing"):
            reader(dataset)
    assert run_stub_build(output, input_directory) == SECOND_SHARD_PAPERS
    assert read_statuses(output) == ALL_OK
    assert_build_finished(output)


@pytest.mark.parametrize("name", [f"{SECOND_SHARD} (copy)", f"old/{SECOND_SHARD}", "000009-000"])
def test_foreign_file_is_reported_and_unchanged(dataset, input_directory, output, name):
    write_file_tree(
        dataset, {f"pairs/{name}.avro": (dataset / f"pairs/{SECOND_SHARD}.avro").read_bytes()}
    )
    before = snapshot_files(output)
    for attempt in (lambda: read_pairs(output), lambda: run_stub_build(output, input_directory)):
        with pytest.raises(UserError, match="is not in any plan") as error:
            attempt()
        assert f"pairs/{name}.avro" in str(error.value)
    assert snapshot_files(output) == before


def test_hidden_files_are_ignored(dataset, input_directory, output):
    before = read_all_records(output)
    write_file_tree(
        dataset, {f"{kind}/._{SECOND_SHARD}.avro": b"from a Mac" for kind in ("pairs", "papers")}
    )
    assert run_stub_build(output, input_directory) == []
    assert read_all_records(output) == before


@pytest.mark.parametrize("kinds", [["pairs"], ["papers"], ["papers", "pairs"]])
def test_shard_from_other_dataset_is_reported_and_rebuilt(dataset, input_directory, output, kinds):
    other = dataset.with_name("other")
    open_dataset(str(other), Settings(), Selection())
    run_stub_build(
        str(other), write_file_tree(other.with_name("more"), {"a.tar": make_bulk_tar(*WORDS[::-1])})
    )
    for kind in kinds:
        shutil.copy(other / kind / f"{SECOND_SHARD}.avro", dataset / kind)
    with pytest.raises(UserError, match=f"{SECOND_SHARD}.avro belongs to another shard or dataset"):
        read_all_records(output)
    assert run_stub_build(output, input_directory) == SECOND_SHARD_PAPERS
    assert_build_finished(output)


@pytest.mark.parametrize("kind", ["pairs", "papers"])
def test_bit_flips_and_truncations_are_detected(dataset, kind):
    file = dataset / kind / f"{SECOND_SHARD}.avro"
    original, (shard_file,) = file.read_bytes(), list_shards(dataset, kind)[1:2]
    bits, sizes = (random.Random(1).sample(range(len(original) * n), 400) for n in (8, 1))
    block_ends = [
        offset + 16
        for offset in range(len(original) - 16)
        if original.startswith(avro.SYNC_MARKER, offset)
    ]
    for bit, size in [*((bit, None) for bit in bits), *((None, n) for n in sizes + block_ends)]:
        file.write_bytes(original[:size])
        if bit is not None:
            flip_bit(file, bit)
        with pytest.raises(UserError, match=SECOND_SHARD):
            count_records(shard_file, kind)


def test_corruption_is_detected_by_mtime_or_verify_option(dataset, input_directory, output):
    file = dataset / f"pairs/{SECOND_SHARD}.avro"
    flip_bit(file, 8 * (file.stat().st_size - 30))
    os.utime(file, (5, 5))
    assert run_stub_build(output, input_directory) == SECOND_SHARD_PAPERS
    old_stat = file.stat()
    flip_bit(file, 8 * (old_stat.st_size - 30))
    os.utime(file, ns=(old_stat.st_atime_ns, old_stat.st_mtime_ns))
    with pytest.raises(UserError, match="--verify"):
        read_all_records(output)
    assert run_stub_build(output, input_directory, verify=True) == SECOND_SHARD_PAPERS
    assert_build_finished(output)


def test_corrupt_file_from_killed_publisher_is_rewritten(input_directory, output):
    shards = ShardStore(output)
    names = plan_inputs(output, write_file_tree(input_directory, {"a.tar": make_bulk_tar(*WORDS)}))
    shards.save_paper(build_stub_paper(shards.list_unbuilt_papers_or_publish(names[1])[0]))
    write_file_tree(output, {f"pairs/{SECOND_SHARD}.avro": b"damaged"})
    run_stub_build(output, input_directory)
    assert_build_finished(output)


def test_copied_dataset_is_verified_once_and_not_rebuilt(dataset, input_directory):
    copy = str(shutil.copytree(dataset, dataset.with_name("copy"), copy_function=shutil.copy))
    assert run_stub_build(copy, input_directory) == []
    before = snapshot_files(copy)
    assert run_stub_build(copy, input_directory) == []
    assert snapshot_files(copy) == before


def test_rebuilt_shard_excludes_replaced_papers(input_directory, output):
    run_stub_build(
        output,
        write_file_tree(input_directory, {"a.tar": make_bulk_tar(*WORDS)}),
        failing_ids=["0705.0002"],
    )
    run_stub_build(output, input_directory, retry=True)
    storage.delete_file(f"{output}/pairs/{SECOND_SHARD}.avro")
    assert run_stub_build(output, input_directory) == ["0705.0003"]
    assert read_statuses(output) == ALL_OK
    assert_build_finished(output)


def test_shard_is_rebuilt_from_moved_inputs(dataset, input_directory, output):
    moved = shutil.move(input_directory, f"{input_directory}-moved")
    run_stub_build(output, moved)
    (dataset / f"pairs/{SECOND_SHARD}.avro").unlink()
    run_stub_build(output, moved)
    assert run_stub_build(output, moved) == SECOND_SHARD_PAPERS
    assert read_statuses(output) == ALL_OK


@pytest.fixture
def dataset_with_lines(input_directory, output):
    shards = ShardStore(output)
    for shard in plan_inputs(
        output, write_file_tree(input_directory, {"a.tar": make_bulk_tar(*WORDS)})
    ):
        for paper in shards.list_unbuilt_papers_or_publish(shard):
            line = LineImage(paper.paper_id, 1, 0, 0, "body", "a", b"png", [], None, 9, 4.0, [])
            shards.save_paper(replace(build_stub_paper(paper), lines=encode_lines([line])))
    return Path(output)


@pytest.mark.parametrize("kind", ["papers", "lines"])
def test_intact_pairs_are_kept_until_inputs_are_available(
    dataset_with_lines, input_directory, output, kind
):
    (dataset_with_lines / kind / f"{SECOND_SHARD}.avro").unlink()
    moved = shutil.move(input_directory, f"{input_directory}-moved")
    other = write_file_tree(f"{input_directory}-other", {"b.tar": make_bulk_tar("green", first=9)})
    before = snapshot_files(output)
    with pytest.raises(
        UserError, match=f"{kind}/{SECOND_SHARD}.avro is missing.* {input_directory}/a.tar"
    ):
        run_stub_build(output, other)
    assert snapshot_files(output) == before
    run_stub_build(output, moved)
    assert read_statuses(output) == ALL_OK
    assert_build_finished(output)


def test_different_papers_with_same_ids_do_not_rebuild_shard(
    dataset_with_lines, input_directory, output
):
    shutil.rmtree(dataset_with_lines / "lines")
    shutil.rmtree(input_directory)
    with pytest.raises(UserError, match="cannot be rebuilt"):
        run_stub_build(
            output,
            write_file_tree(f"{input_directory}-other", {"a.tar": make_bulk_tar(*["green"] * 5)}),
        )
    assert {pair.paper_id for pair in read_pairs(output)} == ALL_OK.keys()


def test_deleted_pairs_without_inputs_become_failures(dataset, input_directory, output):
    (dataset / f"pairs/{SECOND_SHARD}.avro").unlink()
    shutil.rmtree(input_directory)
    run_stub_build(output)
    assert read_statuses(output) == ALL_OK | dict.fromkeys(SECOND_SHARD_PAPERS, "input_changed")


def test_copied_shards_are_verified_without_commit_log(dataset):
    original = read_all_records(dataset)
    shutil.rmtree(dataset / "ledger")
    (dataset / "dataset.json").unlink()
    assert read_all_records(dataset) == original
    copy = shutil.move(
        dataset / f"pairs/{SECOND_SHARD}.avro", dataset / f"Copy of {SECOND_SHARD}.avro"
    )
    with pytest.raises(UserError, match="is missing"):
        read_pairs(dataset)
    shutil.rmtree(dataset / "papers")
    assert {pair.paper_id for pair in read_pairs(dataset)} == ALL_OK.keys() - SECOND_SHARD_PAPERS
    shutil.copy(copy, dataset / f"pairs/{SECOND_SHARD}.avro")
    misnamed_copy = shutil.move(copy, dataset / "pairs")
    with pytest.raises(UserError, match="is named as a copy"):
        read_pairs(dataset)
    Path(misnamed_copy).unlink()
    flip_bit(dataset / f"pairs/{SECOND_SHARD}.avro", -8 * 30)
    with pytest.raises(UserError, match="checksum"):
        read_all_records(dataset)


def test_externally_rewritten_shards_are_read_and_kept(dataset, input_directory, output):
    original = read_all_records(output)
    for file in dataset.glob("pa*/*.avro"):
        source = fastavro.reader(io.BytesIO(file.read_bytes()))
        with file.open("wb") as stream:
            fastavro.writer(stream, source.writer_schema, source, metadata=dict(source.metadata))
    assert read_all_records(output) == original
    assert run_stub_build(output, input_directory) == []


def test_unfinished_dataset_is_read_with_warning(input_directory, output, caplog):
    shards = ShardStore(output)
    first, *_ = plan_inputs(
        output, write_file_tree(input_directory, {"a.tar": make_bulk_tar(*WORDS)})
    )
    shards.save_paper(build_stub_paper(*shards.list_unbuilt_papers_or_publish(first)))
    assert {pair.paper_id for pair in read_pairs(output)} == {"0705.0001"}
    assert "4 planned papers are not yet published" in caplog.text


@pytest.mark.parametrize("chunk_bytes", [97, 3000])
def test_chunks_partition_pairs_of_checksummed_shards(
    dataset, input_directory, output, monkeypatch, chunk_bytes
):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", chunk_bytes)
    chunk_list = chunks.list_chunks(output)
    assert [pair for chunk in chunk_list for pair in chunk.read_pairs(boxes=True)] == [
        *read_pairs(output)
    ]
    run_stub_build(
        output, write_file_tree(input_directory, {"a.tar": make_bulk_tar("red", "green")})
    )
    with pytest.raises(UserError, match="changed while it was being read"):
        [pair for chunk in chunk_list for pair in chunk.read_pairs()]


def test_build_resumes_after_schema_doc_change(input_directory, output, monkeypatch):
    shards = ShardStore(output)
    names = plan_inputs(output, write_file_tree(input_directory, {"a.tar": make_bulk_tar(*WORDS)}))
    with monkeypatch.context() as earlier_release:
        earlier_release.setitem(avro.PAIR_SCHEMA, "doc", "Other words.")
        shards.save_paper(build_stub_paper(shards.list_unbuilt_papers_or_publish(names[1])[0]))
    assert len(run_stub_build(output, input_directory)) == 4
    assert_build_finished(output)


def test_line_images_are_published_withdrawn_and_rebuilt(
    dataset_with_lines, input_directory, output
):
    assert [line.paper_id for line in read_lines(output)] == [*ALL_OK]
    run_stub_build(
        output, write_file_tree(input_directory, {"a.tar": make_bulk_tar("red", "green")})
    )
    assert {line.paper_id for line in read_lines(output)} == ALL_OK.keys() - {"0705.0002"}
    [quarantined] = dataset_with_lines.glob("ledger/set-aside/*.lines")
    records = fastavro.reader(io.BytesIO(quarantined.read_bytes()))
    assert [record["paper_id"] for record in records] == ["0705.0002"]
    storage.delete_file(f"{output}/lines/000000-000.avro")
    with pytest.raises(UserError, match=r"lines/000000-000\.avro is missing"):
        read_lines(output)
    assert run_stub_build(output, input_directory) == ["0705.0001"]
    assert_build_finished(output)
