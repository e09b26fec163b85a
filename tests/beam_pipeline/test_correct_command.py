import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from beam_pipeline.cli import main
from beam_pipeline.runners import configure_runner
from tests.buckets import emulate_gcs
from tests.builds import write_file_tree
from tests.layout_files import make_alto, make_hocr
from tests.lexicons import write_lexicon, write_rows
from transforms.system import storage

TEXT = "\ufeffTBE cat,\t(wbich\r\n\r\n  sat) on Tbe cafe\u0300"
CORRECTED = "\ufeffTHE cat,\t(which\r\n\r\n  sat) on The café"
SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.fixture
def model(tmp_path):
    return write_lexicon(tmp_path / "model")


def run_correct(model, *arguments):
    return main(["correct", *map(str, arguments), "--model", model])


def read_file_contents(directory):
    files = {
        str(p.relative_to(directory)): p.read_bytes() for p in directory.rglob("*") if p.is_file()
    }
    return {n: gzip.decompress(data) if n.endswith(".gz") else data for n, data in files.items()}


def test_stdin_correction_preserves_layout_without_importing_beam(model):
    command = [sys.executable, "-X", "importtime", "-m", "beam_pipeline", "correct"]
    result = subprocess.run([*command, "--model", model], input=TEXT.encode(), capture_output=True)
    assert result.stdout.decode() == CORRECTED
    assert b"transforms.correct" in result.stderr
    assert b"apache_beam" not in result.stderr


def test_jsonl_fields_are_preserved_verbatim(model, tmp_path):
    rows = '{"n": 1.10, "ocr": "tbe \\ud800"}\n\n{"corrected": "old", "ocr": "wbich"}'
    (tmp_path / "a.jsonl").write_text(rows)
    assert run_correct(model, tmp_path / "a.jsonl", "--output", tmp_path / "out") == 0
    assert (tmp_path / "out").read_text().splitlines() == [
        '{"n": 1.10, "ocr": "tbe \\ud800", "corrected": "the \\ud800"}',
        '{"corrected": "which", "ocr": "wbich"}',
    ]


@pytest.mark.parametrize("key", ['"corrected"', '" Corrected"', '"\\u0063orrected"'])
def test_existing_corrected_field_is_replaced_and_other_fields_preserved(key, model, tmp_path):
    row = '{"n":[1.10,1e400,0.12345678901234567890], %s :\t%s ,"a":{"corrected":1},"ocr":"tbe"}\n'
    (tmp_path / "a.jsonl").write_text(row % (key, '["}", null]'))
    assert run_correct(model, tmp_path / "a.jsonl", "--output", tmp_path / "out") == 0
    assert (tmp_path / "out").read_text() == row % (key, '"the"')


def test_log_records_offsets_of_confident_changes_in_long_file(model, tmp_path):
    text, log = "and tbe wbich\n" * 9000, tmp_path / "log.jsonl"
    (tmp_path / "a.txt").write_text(text)
    options = ["--output", tmp_path / "out", "--log", log, "--min-confidence", 0.7]
    assert run_correct(model, tmp_path / "a.txt", *options) == 0
    changes = list(map(json.loads, log.read_text().splitlines()))
    assert [change["line"] for change in changes] == list(range(1, 9001))
    assert {text[change["start"] : change["end"]] for change in changes} == {"tbe"}


@pytest.mark.parametrize(
    "arguments",
    [
        "in/a.txt --output in/a.txt",
        "in/a.txt --output in",
        "in/a.txt --output link.txt",
        "in/a.txt --output out --log in/a.txt",
        "in/a.txt --output out --log out",
        "in --output in/corrected",
        "in/a.txt other/a.txt --output out",
        "table.csv --output out",
        "missing.txt --output out",
    ],
)
def test_invalid_paths_are_rejected_without_modifying_files(
    arguments, model, tmp_path, monkeypatch
):
    write_file_tree(
        tmp_path, {"in/a.txt": b"tbe", "other/a.txt": b"wbich", "table.csv": b"ocr\ntbe"}
    )
    (tmp_path / "link.txt").symlink_to("in/a.txt")
    monkeypatch.chdir(tmp_path)
    before = read_file_contents(tmp_path)
    assert run_correct(model, *arguments.split()) == 2
    assert read_file_contents(tmp_path) == before


@pytest.mark.parametrize("worker_options", [[], ["--workers", 2]])
def test_invalid_row_is_reported_and_existing_output_preserved(
    worker_options, model, tmp_path, capsys
):
    rows = write_rows(tmp_path / "a.jsonl", [{"ocr": "tbe"}, {"text": "tbe"}])
    (tmp_path / "out").write_text("older")
    before = read_file_contents(tmp_path)
    assert run_correct(model, rows, "--output", tmp_path / "out", *worker_options) == 2
    assert "line 2: no `ocr`" in capsys.readouterr().err
    assert read_file_contents(tmp_path) == before


@pytest.fixture
def corpus(model, tmp_path):
    """Create an input directory with a file of several chunks, and its in-process correction."""
    files = {
        "long.txt.gz": gzip.compress((("word " * 400 + "tbe\n") * 1500).encode(), 0),
        "page.hocr": make_hocr("tbe sun").encode(),
        "book.xml": make_alto("\f".join(["a sun that sets\n" * 40 + "tbe"] * 650)).encode(),
        "deep/rows.jsonl": b'{"ocr": "wbich"}\n',
        "short.txt": TEXT.encode(),
        "empty.txt": b"",
    }
    directory, local_output = write_file_tree(tmp_path / "in", files), tmp_path / "here"
    assert (
        run_correct(model, directory, "--output", local_output, "--log", local_output / "log") == 0
    )
    assert read_file_contents(local_output).keys() == {*files, "log"}
    assert read_file_contents(local_output)["short.txt"] == CORRECTED.encode()
    return directory, read_file_contents(local_output)


def test_beam_output_and_log_match_in_process_run(corpus, model, tmp_path):
    out = tmp_path / "out"
    assert run_correct(model, corpus[0], "--output", out, "--log", out / "log", "--workers", 2) == 0
    assert read_file_contents(out) == corpus[1]


def test_portable_runner_output_matches_in_process_run(corpus, model, tmp_path):
    prism = subprocess.run([SCRIPTS / "fetch-prism", "--cached"], capture_output=True, text=True)
    if prism.returncode:
        pytest.skip("scripts/fetch-prism has not fetched it")
    out = tmp_path / "out"
    command = [SCRIPTS / "loopback-only", sys.executable, "-m", "beam_pipeline", "correct"]
    options = ["--model", model, "--output", out, "--log", out / "log", "--runner", "PrismRunner"]
    subprocess.run(
        [*command, corpus[0], *options, "--prism_location", prism.stdout.strip()], check=True
    )
    assert read_file_contents(out) == corpus[1]


def test_model_input_and_output_accept_bucket_uris(model):
    with emulate_gcs("archive"):
        write_file_tree("gs://archive/model", read_file_contents(Path(model)))
        write_file_tree("gs://archive/in", {"a.txt": TEXT.encode()})
        for output, worker_options in [
            ("gs://archive/here", []),
            ("gs://archive/beam", ["--workers", 2]),
        ]:
            assert (
                run_correct(
                    "gs://archive/model", "gs://archive/in", "--output", output, *worker_options
                )
                == 0
            )
            [file] = storage.list_files(output)
            assert storage.read_bytes(file.location) == CORRECTED.encode()


def test_failed_upload_preserves_existing_object(model, tmp_path):
    (tmp_path / "a.txt").write_text("tbe")
    with emulate_gcs("archive") as emulator:
        storage.write_bytes("gs://archive/a.txt", b"older")
        emulator.faults.append(("/upload/", 403))
        assert run_correct(model, tmp_path / "a.txt", "--output", "gs://archive/a.txt") == 2
        assert storage.read_bytes("gs://archive/a.txt") == b"older"


def test_correction_transforms_run_in_user_pipeline(model):
    import apache_beam as beam
    from apache_beam.testing.util import assert_that, equal_to

    from transforms import CorrectRows, CorrectTexts

    def build_graph(pipeline):
        texts = pipeline | "Texts" >> beam.Create(["tbe sun", "a moon"]) | CorrectTexts(model)
        assert_that(texts, equal_to(["the sun", "a moon"]), "texts")
        rows = pipeline | "Rows" >> beam.Create([{"id": 1, "text": "tbe"}])
        corrected = [{"id": 1, "text": "tbe", "corrected": "the"}]
        assert_that(rows | CorrectRows(model, field="text"), equal_to(corrected), "rows")

    configure_runner([]).run_pipeline(build_graph)
