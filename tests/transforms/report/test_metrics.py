"""Tests that compare the report with an independent implementation based on fastavro and jiwer."""

import json
from collections import Counter

import fastavro
import jiwer
import pytest

from beam_pipeline.cli import main
from tests.synthetic_pairs import make_element, make_pair, make_random_pairs, write_dataset
from transforms.core import avro
from transforms.core.records import Kind, Outcome, Status
from transforms.dataset import chunks
from transforms.report import metrics as report_metrics
from transforms.report.funnel import Funnel, format_funnel

FAILED_OUTCOMES = [
    Outcome("a", Status.PDF_ONLY, year=1995),
    Outcome("b", Status.NOT_SELECTED, year=1995, main_file="b.tex"),
    Outcome("c", Status.FAILED, "unpack", "corrupt archive"),
    Outcome("d", Status.FAILED, "compile", "TeX error", year=2007, main_file="d.tex"),
    Outcome("e", Status.FAILED, "compile", "TeX error", year=1995, main_file="e.tex"),
    Outcome("f", Status.FAILED, "ocr", "crash", year=1995, main_file="f.tex", pages=5),
]


def run_json_report(capsys, directory, *options):
    assert main(["report", str(directory), "--json", *options]) == 0
    return json.loads(capsys.readouterr().out)


def get_printed_text(element):
    return element["printed"]


def get_dehyphenated_ocr(record):
    return record["ocr"].replace("neb- ", "neb")


def get_sentence_texts(record):
    return " ".join(map(get_printed_text, record["elements"])), get_dehyphenated_ocr(record)


def compute_expected_rates(texts):
    truths, ocrs = map(list, zip(*texts, strict=True))
    return {
        "count": len(truths),
        "exact": sum(map(str.__eq__, truths, ocrs, strict=True)),
        "characters": len("".join(truths)),
        "cer": pytest.approx(jiwer.cer(truths, ocrs)),
        "wer": pytest.approx(jiwer.wer(truths, ocrs)),
    }


def test_metrics_match_independent_implementation(tmp_path, capsys):
    write_dataset(tmp_path, make_random_pairs(), FAILED_OUTCOMES)
    metrics = run_json_report(capsys, tmp_path)
    records = []
    for shard in tmp_path.glob("pairs/*.avro"):
        with shard.open("rb") as stream:
            records += fastavro.reader(stream)
    elements = [element for record in records for element in record["elements"]]

    def assert_rates(actual, texts):
        expected = compute_expected_rates(texts)
        assert {name: actual[name] for name in expected} == expected

    assert_rates(metrics["overall"], map(get_sentence_texts, records))
    for field in ("profile", "region"):
        assert set(metrics[f"by_{field}"]) == {record[field] for record in records}
        for name, actual in metrics[f"by_{field}"].items():
            assert_rates(
                actual, [get_sentence_texts(record) for record in records if record[field] == name]
            )
    assert list(metrics["by_kind"]) == ["word", "math", "citation", "reference"]
    for kind, actual in metrics["by_kind"].items():
        assert_rates(
            actual,
            [(get_printed_text(e), get_dehyphenated_ocr(e)) for e in elements if e["kind"] == kind],
        )
    prose = [get_sentence_texts(record) for record in records if "$" not in record["truth"]]
    assert_rates(metrics["by_content"]["without maths"], prose)

    truths, ocrs = map(list, zip(*map(get_sentence_texts, records), strict=True))
    edits = jiwer.process_characters(truths, ocrs)
    counts = [edits.substitutions, edits.deletions, edits.insertions]
    assert list(metrics["edits"].values()) == counts
    assert list(metrics["edit_shares"].values()) == [count / sum(counts) for count in counts]
    assert metrics["character_pairs"] == edits.hits + sum(counts)
    assert metrics["pairs"] == len(records) == 480
    assert metrics["fragments"] == sum(record["fragment"] for record in records)
    assert metrics["line_end_hyphens"] == sum(record["ocr"].count("neb- ") for record in records)
    assert (metrics["pages"], metrics["pages_read"]) == (12 * 4 + 5, 12 * 3)

    words = [e for e in elements if e["kind"] == "word" and e["truth"].isalpha()]
    error_counts = Counter(
        (e["truth"], get_dehyphenated_ocr(e))
        for e in words
        if e["truth"] != get_dehyphenated_ocr(e)
    )
    assert {(c["truth"], c["ocr"]): c["count"] for c in metrics["word_confusions"]} == error_counts


def test_edits_are_counted_by_operation(tmp_path, capsys):
    sentence_pair = make_pair(
        make_element("star", "slar"), make_element("cold", "cod"), make_element("gas", "g as")
    )
    metrics = run_json_report(capsys, write_dataset(tmp_path, [sentence_pair]))
    assert metrics["edits"] == {"replacement": 1, "deletion": 1, "insertion": 1}
    assert metrics["spacing_share"] == 1 / 3
    actual = [(c["truth"], c["ocr"]) for c in metrics["character_confusions"]]
    assert actual == [("", " "), ("l", ""), ("t", "l")]


def test_edits_ignore_script_markup_and_count_missing_scripts(tmp_path, capsys):
    formulas = [(r"$M_\odot$", "Mo"), ("$R^{1/4}$", "R1/4"), (r"$\alpha=3$", "a=3")]
    pairs = [make_pair(make_element(latex, ocr, Kind.MATH)) for latex, ocr in formulas]
    metrics = run_json_report(capsys, write_dataset(tmp_path, pairs))
    for rates in (metrics["overall"], metrics["by_kind"]["math"]):
        assert (rates["character_edits"], rates["characters"]) == (1 + 3 + 3, 2 + 4 + 5)
    assert {(c["truth"], c["ocr"]): c["count"] for c in metrics["character_confusions"]} == {
        ("_{⊙}", "o"): 1,
        ("¹", "1"): 1,
        ("^{/}", "/"): 1,
        ("⁴", "4"): 1,
        ("α", "a"): 1,
        (" ", ""): 2,
    }


def test_funnel_counts_steps_and_failure_reasons(tmp_path, capsys):
    metrics = run_json_report(
        capsys, write_dataset(tmp_path, make_random_pairs(papers=2), FAILED_OUTCOMES)
    )
    assert list(metrics["funnel"].values()) == [8, 6, 5, 3, 2]
    by_year = {year: list(steps.values()) for year, steps in metrics["funnel_by_year"].items()}
    assert by_year == {"1995": [4, 3, 2, 1, 0], "2007": [3, 3, 3, 2, 2], "unknown": [1, 0, 0, 0, 0]}
    assert metrics["papers_lost"] == {
        "compile: TeX error": 2,
        "not_selected": 1,
        "ocr: crash": 1,
        "pdf_only": 1,
        "unpack: corrupt archive": 1,
    }
    assert metrics["sentences_dropped"] == {"undefined citation": 4}


def test_parallel_metrics_match_serial_metrics(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(avro, "BLOCK_BYTES", 8000)
    write_dataset(tmp_path, make_random_pairs(), FAILED_OUTCOMES)
    expected = run_json_report(capsys, tmp_path)
    monkeypatch.setattr(report_metrics, "VOCABULARY_SAMPLE_SIZE", expected["pairs"])
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 9000)
    assert len(chunks.list_chunks(tmp_path)) > 3
    assert run_json_report(capsys, tmp_path, "--workers", "2") == expected


def test_text_report_warns_of_missing_shard(tmp_path, capsys):
    write_dataset(tmp_path, make_random_pairs(), FAILED_OUTCOMES)
    main(["report", str(tmp_path)])
    text = capsys.readouterr().out
    assert "Warning" not in text
    assert all(word in text for word in ("compile: TeX error", "microfilm", "citation", "WER"))
    (tmp_path / "pairs/1.avro").unlink()
    main(["report", str(tmp_path)])
    assert "the outcomes count 480 pairs, but the shards hold 319" in capsys.readouterr().out


def test_funnel_text_aggregates_rare_reasons_and_escapes_control_characters():
    escape_outcome = Outcome("g", Status.FAILED, "compile", "\x1b[2J")
    funnel = Funnel()
    for outcome in [*FAILED_OUTCOMES, escape_outcome, escape_outcome, escape_outcome]:
        funnel.add_outcome(outcome)
    text = format_funnel(funnel, max_reasons=2)
    assert text.split("\n\n")[1].splitlines() == [
        "Papers lost: 9",
        "  compile: ?[2J       3",
        "  compile: TeX error  2",
        "  other reasons (4)   4",
    ]


def test_html_output_does_not_overwrite_other_file_types(tmp_path, capsys):
    description = write_dataset(tmp_path, []) / "dataset.json"
    before = description.read_bytes()
    assert main(["report", str(tmp_path), "--html", str(description)]) == 2
    assert main(["report", str(tmp_path), "--html", str(tmp_path)]) == 2
    assert description.read_bytes() == before
    assert "is a directory" in capsys.readouterr().err
