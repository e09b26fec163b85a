"""Compatibility tests for the file formats that commit ec2c602 wrote."""

import json
import tarfile
from pathlib import Path

import pytest

from beam_pipeline.cli import main
from tests import builds
from transforms import correct_texts, load_corrector, read_lines, read_pairs
from transforms.core.errors import UserError
from transforms.correct.changes.log import read_log


@pytest.fixture
def release(tmp_path):
    with tarfile.open(Path(__file__).with_name("v2.tar.xz")) as archive:
        archive.extractall(tmp_path)
    for path in [*tmp_path.glob("*.json*"), *tmp_path.glob("dataset/ledger/plans/*")]:
        path.write_text(path.read_text().replace("/srv/release", str(tmp_path)))
    return tmp_path


def run_correct(release, name, model, *options):
    output = release / f"output-{name}"
    arguments = [release / name, "--model", release / model, "--output", output, *options]
    assert main(["correct", *map(str, arguments)]) == 0
    return output.read_text()


def test_dataset_is_read_completely(release):
    dataset = release / "dataset"
    stored = [(pair["truth"], pair["ocr"]) for pair in builds.read_avro_records(dataset, "pairs")]
    assert [(pair.truth, pair.ocr) for pair in read_pairs(dataset)] == stored
    assert len(stored) == 80
    stored = [(line["truth"], line["image"]) for line in builds.read_avro_records(dataset, "lines")]
    assert [(line.truth, line.image) for line in read_lines(dataset)] == stored
    assert len(stored) == 96


def test_resumed_build_verifies_and_preserves_shards(release):
    dataset = release / "dataset"
    before = [builds.snapshot_files(dataset / kind) for kind in ("pairs", "papers", "lines")]
    options = ("--images", "--scan", "letterpress", "--max-pages", "1", "--verify")
    command = [release / "papers", *options, "--output", dataset]
    assert main(["build", *map(str, command)]) == 0
    assert [
        builds.snapshot_files(dataset / kind) for kind in ("pairs", "papers", "lines")
    ] == before


def test_stored_checksum_detects_modified_shard(release):
    shard = release / "dataset/pairs/000000-000.avro"
    shard.write_bytes(shard.read_bytes().replace(b"One sentence", b"Ome sentence"))
    with pytest.raises(UserError, match="checksum"):
        list(read_pairs(release / "dataset"))


def test_channel_model_reproduces_confident_corrections(release):
    [text] = correct_texts(load_corrector(release / "channel"), [(release / "ocr.txt").read_text()])
    lines = text.splitlines()
    entries = [
        entry for entry in read_log(str(release / "changes.jsonl")) if entry.confidence > 0.8
    ]
    assert len(entries) > 10
    assert [entry for entry in entries if entry.after not in lines[entry.line - 1]] == []


def test_reader_reproduces_stored_output(release):
    expected = (release / "corrected-by-reader.hocr").read_text()
    assert "λ" in expected
    assert run_correct(release, "page.hocr", "reader") == expected


@pytest.mark.parametrize("name", ["changes.jsonl", "page-changes.jsonl"])
def test_change_log_is_read_completely_and_can_be_reviewed(release, name):
    stored = [json.loads(line) for line in (release / name).read_text().splitlines()]
    assert [json.loads(entry.to_json_line()) for entry in read_log(str(release / name))] == stored
    assert main(["review", str(release / name), "--output", str(release / "review.html")]) == 0


def test_decisions_on_groups_and_single_changes_are_applied(release):
    text = run_correct(release, "ocr.txt", "channel", "--decisions", release / "decisions.json")
    assert "Fignre" in text
    assert "in a single night" in text
