"""Tests that commands modify only files that the user specified or that ocrpairs created."""

import json
import os
import stat
from pathlib import Path

import pytest

from beam_pipeline.cli import main
from tests.builds import make_paper_source, write_file_tree
from tests.layout_files import make_hocr, make_text_pdf
from tests.lexicons import write_lexicon

LOG_ROW = {"file": "a", "line": 1, "start": 0, "end": 1, "before": "b", "after": "h"}
CHANGE_LOG = json.dumps(LOG_ROW | {"confidence": 1}).encode() + b"\n"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    write_lexicon(tmp_path / "model")
    write_file_tree(tmp_path, {"in/a.txt": b"tbe sun"})


def run_correct(arguments):
    return main(["correct", "--model", "model", *arguments.split()])


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "arguments",
    [
        "in/a.txt --output out --log ~/in/a.txt",
        "in/a.txt --output out --log missing/../in/a.txt",
        "in/a.txt --output out --log ~/out",
        "in/a.txt --output out --log model/model.json",
        "in/a.txt --output out --log notes.jsonl",
        "in/a.txt --output out --log ~/words.txt --keep words.txt",
        "in/a.txt --log notes.jsonl",
        "in/a.txt --output ~/in/a.txt",
        "in/a.txt --output ~/in",
        "in/a.txt --output hard-link.txt",
        "in/a.txt --output model/model.json",
        "in/a.txt --output model/lexicon.sqlite",
        "in --output links",
        "scans/a.pdf --output scans/",
        "scans/a.hocr --output scans/a.png",
    ],
)
def test_correct_rejects_overwriting_unrelated_files(arguments, tmp_path):
    files = {"notes.jsonl": b'{"note": 1}\n', "words.txt": b"sun", "scans/a.png": b"image"}
    write_file_tree(
        tmp_path,
        files | {"scans/a.pdf": make_text_pdf(["tbe"]), "scans/a.hocr": make_hocr("x").encode()},
    )
    Path("hard-link.txt").hardlink_to("in/a.txt")
    Path("links").mkdir()
    Path("links/a.txt").symlink_to("../notes.jsonl")
    files_before = read_all_files()
    assert run_correct(arguments) == 2
    assert read_all_files() == files_before


@pytest.mark.parametrize(
    "arguments",
    [
        "scans/a.pdf --output scans/ --log changes.jsonl",
        "scans --output out --log changes.jsonl.gz",
        "in --output out --log in/changes.jsonl",
        "in --output out --log in/changes.jsonl --min-confidence 1",
        "in/a.txt --output out --log model/changes.jsonl",
    ],
)
def test_correct_replaces_previous_output_and_log(arguments, tmp_path):
    write_file_tree(tmp_path, {"scans/a.pdf": make_text_pdf(["tbe"])})
    assert run_correct(arguments) == 0
    paths = read_all_files().keys()
    assert run_correct(arguments) == 0
    assert read_all_files().keys() == paths


def test_parent_reference_after_symlink_follows_os_resolution(tmp_path):
    write_file_tree(tmp_path, {"deep/inner/x": b"", "out.txt": b"unrelated"})
    Path("link").symlink_to("deep/inner")
    assert run_correct("in/a.txt --output link/../out.txt") == 0
    assert Path("out.txt").read_text() == "unrelated"
    assert Path("deep/out.txt").read_text() == "the sun"


def test_streaming_log_path_expands_home_directory():
    assert run_correct("in/a.txt --log ~/changes.jsonl") == 0
    assert json.loads(Path("changes.jsonl").read_text())["after"] == "the"


def test_correct_preserves_files_named_like_temporary_files(tmp_path):
    names = ["out/a.unpublished", "out/.b.unpublished", "out/.unfinished-a.txt/notes"]
    names += ["out/.unfinished-files-mine/lock", "out/.unfinished-files-mine/notes"]
    write_file_tree(tmp_path, dict.fromkeys(names, b"mine"))
    assert run_correct("in --output out") == run_correct("in/a.txt --output out/a.txt") == 0
    assert [name for name in names if not Path(name).exists()] == []


@pytest.mark.parametrize("repeat_count", [1, 150_000], ids=["batch", "large file"])
def test_replaced_file_keeps_mode(repeat_count):
    Path("in/a.txt").write_text("a sun \n " * repeat_count)
    assert run_correct("in --output out --log log") == 0
    expected_modes = {"out/a.txt": 0o600, "log": 0o664}
    for name, mode in expected_modes.items():
        Path(name).chmod(mode)
    assert run_correct("in --output out --log log") == 0
    assert {name: stat.S_IMODE(Path(name).stat().st_mode) for name in expected_modes} == (
        expected_modes
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("review log.html --output ~/log.html", "is an input"),
        ("review link --output log.html", "is an input"),
        ("review log.html", "review.html exists"),
        ("review log.html --output pipe", "not a regular file"),
        ("inspect paper.html --output in/../paper.html", "is an input"),
        ("calibrate --pairs pairs.csv --output ~/pairs.csv --overwrite", "is an input"),
        ("calibrate --pairs *.csv --output pairs.csv --overwrite", "is an input"),
        ("calibrate paper.html --cer 3 --output paper.html --overwrite", "is an input"),
        ("calibrate --cer 3 --output ~/pairs.csv", "use --overwrite"),
        ("train pairs.csv --output ~/pairs.csv", "is a file"),
        ("lexicon in --output ~/in", "contains non-model files"),
    ],
)
def test_other_commands_reject_overwriting_unrelated_files(arguments, message, tmp_path, capsys):
    files = {
        "log.html": CHANGE_LOG,
        "paper.html": make_paper_source(),
        "review.html": b"<p>A book review",
    }
    write_file_tree(tmp_path, files | {"pairs.csv": b"ocr,truth\ntbe sun,the sun\n"})
    Path("link").symlink_to("log.html")
    os.mkfifo("pipe")
    files_before = read_all_files()
    assert main(arguments.split()) == 2
    assert message in capsys.readouterr().err
    assert read_all_files() == files_before


def test_review_replaces_previous_default_page():
    Path("log").write_bytes(CHANGE_LOG)
    assert main(["review", "log"]) == main(["review", "log"]) == 0
