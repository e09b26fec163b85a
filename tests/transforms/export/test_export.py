import csv
import json
from collections import defaultdict

import jiwer
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline.cli import main
from tests.builds import write_file_tree
from tests.synthetic_pairs import (
    CC_BY,
    make_all_kinds_pair,
    make_element,
    make_pair,
    make_random_pairs,
    write_dataset,
)
from transforms.core import avro
from transforms.correct.documents.inputs import read_text_pairs
from transforms.dataset import chunks
from transforms.export import files
from transforms.system.csv_escaping import escape_cell, unescape_cell

PAIRS = make_random_pairs()
SPECIAL_TEXTS = [
    '=HYPERLINK("http://localhost","x")',
    "+1 is",
    "-2 is",
    "@SUM(A1)",
    "'=already",
    "'Tis",
    'a "b", c;=1+1',
    "NA",
    "two\u2028lines\nhere",
]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("dataset"), PAIRS)


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out"


def run_export(dataset, output, *options):
    return main(["export", str(dataset), "--output", str(output), *options])


def read_rows(output, pattern="*.jsonl"):
    rows = []
    for file in sorted(output.glob(pattern)):
        if file.suffix == ".parquet":
            rows += pyarrow.parquet.read_table(file).to_pylist()
        elif file.suffix == ".csv":
            with file.open(encoding="utf-8-sig", newline="") as stream:
                rows += csv.DictReader(stream)
        else:
            rows += map(json.loads, file.read_text(encoding="utf-8").splitlines())
    return rows


def format_row_id(sample):
    return f"{sample.paper_id}:{sample.index}:{sample.variant}"


@pytest.mark.parametrize("format", ["jsonl", "csv", "parquet"])
def test_every_pair_is_written_once(dataset, output, format, monkeypatch):
    monkeypatch.setattr(files, "BATCH_ROWS", 100)
    assert run_export(dataset, output, "--format", format) == 0
    assert sorted(file.name for file in output.iterdir()) == ["README.md", f"pairs-00000.{format}"]
    actual = [(row["id"], row["ocr"], row["truth"]) for row in read_rows(output, f"*.{format}")]
    assert actual == [(format_row_id(sample), sample.ocr, sample.truth) for sample in PAIRS]


def test_parallel_export_writes_same_rows(tmp_path, dataset, output, monkeypatch):
    run_export(dataset, tmp_path / "whole")
    monkeypatch.setattr(avro, "BLOCK_BYTES", 8000)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 9000)
    assert run_export(write_dataset(tmp_path / "cut", PAIRS), output, "--workers", "2") == 0
    assert len(list(output.glob("*.jsonl"))) > 3
    assert read_rows(output) == read_rows(tmp_path / "whole")


def test_row_contains_all_columns(tmp_path, output):
    write_dataset(tmp_path / "one", [make_all_kinds_pair(license=CC_BY, index=4)])
    run_export(tmp_path / "one", output, "--view", "masked", "--join-hyphens")
    assert read_rows(output) == [
        {
            "id": "0705.0001:4:0",
            "paper_id": "0705.0001",
            "index": 4,
            "variant": 0,
            "page": 1,
            "region": "body",
            "fragment": False,
            "profile": "clean",
            "license": CC_BY,
            "cer": round(4 / 47, 6),
            "ocr": "Tne a-rich atmosphere (Hubble l929) inTable 3.",
            "truth": "The Ⓜ-rich atmosphere Ⓒ in Table Ⓡ.",
        }
    ]


def test_published_columns_match_tpdl_format(tmp_path, output):
    run_export(
        write_dataset(tmp_path / "one", [make_all_kinds_pair()]),
        output,
        "--view=plain",
        "--published-columns",
    )
    (row,) = read_rows(output)
    assert {name: row[name] for name in row if "sentences" in name} == {
        "sentences source": "Tne a-rich atmo- sphere (Hubble l929) inTable 3.",
        "sentences target": "The α-rich atmosphere (Hubble 1929) in Table 3.",
        "aligned sentences source": "Tne a-rich atmo- sphere (Hubble l929) in^Table 3.",
        "aligned sentences target": "The α-rich atmo@@sphere (Hubble 1929) in Table 3.",
        "sentences source types": "WWW IWWWWW wwwwwwwwwwww CCCCCCCCCCCCC WWWWWWW RW",
        "sentences target types": "WWW IWWWWW wwwwwwwwww CCCCCCCCCCCCC WW WWWWW RW",
        "aligned sentences source types": "WWW IWWWWW wwwwwwwwwwww CCCCCCCCCCCCC WW^WWWWW RW",
        "aligned sentences target types": "WWW IWWWWW wwww@@wwwwww CCCCCCCCCCCCC WW WWWWW RW",
    }


def compute_cer(sample):
    truth = " ".join(element.printed for element in sample.elements)
    return jiwer.cer(truth, sample.ocr.replace("neb- ", "neb"))


@pytest.mark.parametrize(
    ("options", "predicate"),
    [
        ("--max-cer 0", lambda sample: compute_cer(sample) == 0),
        ("--min-cer 2% --max-cer 0.05", lambda sample: 0.02 <= compute_cer(sample) <= 0.05),
        ("--min-length 20 --max-length 40", lambda sample: 20 <= len(sample.truth) <= 40),
        ("--region Body,caption", lambda sample: sample.region in ("body", "caption")),
        (
            "--license cc-by --no-fragments",
            lambda sample: sample.license == CC_BY and not sample.fragment,
        ),
        ("--view words", lambda sample: any(element.kind == "word" for element in sample.elements)),
    ],
)
def test_filters_select_matching_pairs(dataset, output, capsys, options, predicate):
    run_export(dataset, output, *options.split())
    expected = [format_row_id(sample) for sample in PAIRS if predicate(sample)]
    assert 0 < len(expected) < len(PAIRS)
    assert [row["id"] for row in read_rows(output)] == expected
    assert "left out for" in capsys.readouterr().out


def test_paper_split_is_unique_and_stable(tmp_path, dataset):
    def export_splits_by_paper(source, output):
        run_export(source, output, "--split", "50,25,25")
        actual = defaultdict(set)
        for split in ("train", "validation", "test"):
            for row in read_rows(output, f"{split}-*"):
                actual[row["paper_id"]].add(split)
        return actual

    subset_splits = export_splits_by_paper(
        write_dataset(tmp_path / "few", PAIRS[200:400]), tmp_path / "a"
    )
    all_splits = export_splits_by_paper(dataset, tmp_path / "b")
    assert {len(splits) for splits in all_splits.values()} == {1}
    assert set().union(*all_splits.values()) == {"train", "validation", "test"}
    assert subset_splits == {paper: all_splits[paper] for paper in subset_splits}
    assert len(read_rows(tmp_path / "b")) == len(PAIRS)


def test_card_contains_counts_settings_versions_and_license_notice(dataset, output):
    run_export(dataset, output, "--license", "cc-by")
    card = (output / "README.md").read_text(encoding="utf-8")
    for fact in (
        "| 160 | 4 |",
        "licence: 320",
        '"seed": 41',
        '"tesseract": "5.3.0"',
        "redistribute",
    ):
        assert fact in card


@given(st.text("'=+-@ \t\ra", max_size=6))
def test_escaping_is_reversible_and_leaves_no_formula(text):
    cell = escape_cell(text)
    assert unescape_cell(cell) == text
    assert not cell.lstrip().startswith(("=", "+", "-", "@"))


@pytest.mark.parametrize("format", ["jsonl", "csv", "parquet"])
def test_special_text_is_escaped_and_round_trips(tmp_path, output, format):
    input_pairs = [
        make_pair(make_element(text), index=index) for index, text in enumerate(SPECIAL_TEXTS)
    ]
    run_export(write_dataset(tmp_path / "awkward", input_pairs), output, "--format", format)
    cells = [row["truth"] for row in read_rows(output, f"*.{format}")]
    if format == "csv":
        assert cells == ["'" + text for text in SPECIAL_TEXTS[:5]] + SPECIAL_TEXTS[5:]
        cells = [sample.truth for sample in read_text_pairs([str(output / "pairs-00000.csv")])]
    assert cells == SPECIAL_TEXTS


def test_non_empty_output_is_rejected_and_unchanged(dataset, output, capsys):
    output.mkdir()
    (output / "notes.txt").write_text("mine")
    assert run_export(dataset, output) == 2
    assert run_export(dataset, output / "notes.txt") == 2
    assert [file.read_text() for file in output.iterdir()] == ["mine"]
    assert "is not empty" in capsys.readouterr().err


def test_failed_export_leaves_no_files(tmp_path, output, capsys, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 9000)
    (write_dataset(tmp_path / "damaged", PAIRS) / "pairs/2.avro").write_bytes(b"rubbish")
    assert run_export(tmp_path / "damaged", output, "--workers", "1") == 2
    assert "2.avro is corrupt" in capsys.readouterr().err
    assert list(output.iterdir()) == []


def test_failed_export_keeps_user_files(tmp_path, output, monkeypatch):
    user_files = dict.fromkeys(["mine.jsonl", "plot.png", "train/notes.txt"], b"mine")

    def write_files_and_interrupt(*_):
        write_file_tree(output, user_files)
        raise KeyboardInterrupt

    monkeypatch.setattr("transforms.export.files.render_card", write_files_and_interrupt)
    assert run_export(write_dataset(tmp_path / "dataset", PAIRS), output, "--workers", "1") == 130
    assert {str(path.relative_to(output)) for path in output.rglob("*.*")} == user_files.keys()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--license cc0", "no pair passes the filters (left out for licence: 480)"),
        ("--region tables", "--region must be one of body"),
        ("--split 90,10", "three non-negative weights"),
        ("--split nan,1,1", "three non-negative weights"),
        ("--min-length 9 --max-length 3", "exceeds maximum length"),
        ("--max-cer nan", "at least 0"),
    ],
)
def test_invalid_options_are_rejected(dataset, output, capsys, options, message):
    assert run_export(dataset, output, *options.split()) == 2
    assert message in capsys.readouterr().err


def test_rate_above_one_without_percent_sign_is_rejected(dataset, output, capsys):
    assert run_export(dataset, output, "--max-cer", "5") == 2
    assert "write 0.05 or 5%" in capsys.readouterr().err


@pytest.mark.parametrize("format", ["jsonl", "csv", "parquet"])
def test_export_adds_requested_extra_columns(tmp_path, output, format):
    dataset = write_dataset(tmp_path / "one", [make_all_kinds_pair()], shards=1)
    assert (
        run_export(dataset, output, "--format", format, "--view=plain", "--with=Elements, year")
        == 0
    )
    (row,) = read_rows(output, f"*.{format}")
    elements = json.loads(row["elements"]) if format == "csv" else row["elements"]
    assert (int(row["year"]), len(elements)) == (2007, 9)
    assert elements[1] == {
        "kind": "math",
        "truth": "α",
        "ocr": "a",
        "confidence": 91.3,
        "boxes": [{"page": 1, "left": 10, "top": 20, "right": 30, "bottom": 40}],
    }


def test_unknown_column_is_rejected(dataset, output, capsys):
    assert run_export(dataset, output, "--with=boxes") != 0
    assert "--with takes year and elements" in capsys.readouterr().err
