"""Tests of the public API, and of the examples in docs/export.md, which are run verbatim."""

import re
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to

import transforms
from beam_pipeline.cli import main
from tests.buckets import emulate_gcs
from tests.synthetic_pairs import make_element, make_pair, make_random_pairs, write_dataset
from transforms.dataset import chunks
from transforms.system import storage

MANUAL = (Path(__file__).parents[3] / "docs/export.md").read_text(encoding="utf-8")
EXAMPLES = MANUAL.partition("## Python\n")[2]
PAIRS = [*make_random_pairs(), make_pair(make_element("=1+1", "NA"), index=99)]
TRAIN_PAIRS = [pair for pair in PAIRS if transforms.split_of(pair.paper_id) == "train"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Otherwise `datasets` reports each load to its hub, and caches in the home directory.
    monkeypatch.setenv("HF_DATASETS_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("HF_UPDATE_DOWNLOAD_COUNTS", "0")
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "cache"))
    write_dataset("out", PAIRS)
    for command in re.findall(r"^ocrpairs (.*)", EXAMPLES, re.MULTILINE):
        assert main(shlex.split(command)) == 0


def run_example(marker):
    (code,) = [
        code for code in re.findall(r"```python\n(.*?)```", EXAMPLES, re.S) if marker in code
    ]
    namespace = {}
    exec(code, namespace)
    return namespace


def test_reader_example_reads_pairs():
    namespace = run_example("read_pairs(")
    assert namespace["formulas"] == {r"$\beta{2}$"}
    assert namespace["example"] == ("NA", "=1+1")


def test_pandas_example_loads_exports():
    namespace = run_example("import pandas")
    assert list(namespace["train"]["truth"]) == [sample.truth for sample in TRAIN_PAIRS]
    actual = namespace["sheet"][["paper_id", "ocr", "truth"]].itertuples(index=False, name=None)
    assert list(actual) == [(sample.paper_id, sample.ocr, sample.truth) for sample in PAIRS]


def test_datasets_example_loads_splits():
    namespace = run_example("load_dataset")
    assert list(namespace["splits"]["train"]["ocr"]) == [sample.ocr for sample in TRAIN_PAIRS]
    assert 0 < len(namespace["misread"]) < len(TRAIN_PAIRS)


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_datasets_reads_splits_and_types_from_card(format):
    from datasets import load_dataset

    transforms.export_dataset("out", format, transforms.ExportOptions(format, split=(2, 1, 1)))
    splits = load_dataset(f"./{format}")
    assert list(splits) == ["train", "validation", "test"]
    rows = [row for split in splits.values() for row in split]
    actual = Counter((row["paper_id"], row["ocr"], row["fragment"]) for row in rows)
    assert actual == Counter((sample.paper_id, sample.ocr, sample.fragment) for sample in PAIRS)


def test_beam_example_counts_pairs():
    run_example("ReadPairs(")
    counts = Counter(sample.paper_id for sample in PAIRS)
    lines = Path("pairs-by-paper.txt").read_text().splitlines()
    assert sorted(lines) == sorted(f"{paper} {count}" for paper, count in counts.items())


def test_beam_reads_typed_records_and_plain_avro(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 9000)
    with beam.Pipeline("FnApiRunner") as pipeline:
        assert_that(pipeline | transforms.ReadPairs("out"), equal_to(PAIRS), "pairs")
        counts = pipeline | transforms.ReadOutcomes("out") | beam.Map(lambda paper: paper.pairs)
        assert_that(counts | beam.CombineGlobally(sum), equal_to([len(PAIRS)]), "outcomes")
        records = pipeline | beam.io.ReadFromAvro("out/pairs/**.avro")
        texts = records | "Text" >> beam.Map(lambda record: record["ocr"])
        assert_that(texts, equal_to([sample.ocr for sample in PAIRS]), "plain")


def test_public_names_resolve_and_reader_does_not_import_beam():
    assert all(getattr(transforms, name) for name in transforms.__all__)
    code = "import sys, transforms; next(transforms.read_pairs('out')); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert b"apache_beam" not in modules


def test_bucket_dataset_is_read_reported_and_exported(monkeypatch, capsys):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 9000)
    with emulate_gcs("bucket"):
        dataset = write_dataset("gs://bucket/out", PAIRS)
        assert list(transforms.read_pairs(dataset)) == PAIRS
        with beam.Pipeline("FnApiRunner") as pipeline:
            assert_that(pipeline | transforms.ReadPairs(dataset), equal_to(PAIRS))
        assert main(["report", dataset, "--workers=2"]) == 0
        assert re.search(rf"sentence pairs +{len(PAIRS)}\n", capsys.readouterr().out)
        assert main(["export", dataset, "--output=gs://bucket/flat", "--workers=1"]) == 0
        files = [file.location for file in storage.list_files("gs://bucket/flat")]
        assert files[0].endswith("README.md")
        assert sum(storage.read_bytes(file).count(b"\n") for file in files[1:]) == len(PAIRS)
