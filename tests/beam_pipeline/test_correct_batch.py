"""Tests of `ocrpairs correct` on a corpus: mixed formats, user decisions and interrupted runs."""

import gzip
import json
import subprocess
import sys

import pytest

from beam_pipeline.cli import main
from tests import layout_files as files
from tests.builds import write_file_tree
from tests.lexicons import write_lexicon
from transforms.correct.batch import parts, units
from transforms.correct.changes.protected_words import alters_protected_word, read_protected_words
from transforms.correct.documents.inputs import read_texts
from transforms.correct.methods.lexicon.corrector import LexiconCorrector
from transforms.correct.text.spans import Change

ABBYY = b'<document xmlns="http://www.abbyy.com/FineReader_xml/">tbe</document>'
METS = b'<mets:mets xmlns:mets="http://www.loc.gov/METS/"/>'


@pytest.fixture
def correct_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lexicon(tmp_path / "model")
    return lambda arguments: main(["correct", "--model", "model", *arguments.split()])


@pytest.fixture
def corrector_calls(monkeypatch):
    """Record each corrector call's texts. The first call with "STOP" raises KeyboardInterrupt."""
    corrector_calls, find_changes = [], LexiconCorrector.find_changes

    def record_call(self, texts):
        if "STOP" in "".join(texts) and not any(
            "STOP" in "".join(call) for call in corrector_calls
        ):
            corrector_calls.append(texts)
            raise KeyboardInterrupt
        corrector_calls.append(texts)
        return find_changes(self, texts)

    monkeypatch.setattr(LexiconCorrector, "find_changes", record_call)
    return corrector_calls


def list_file_names(directory):
    return sorted(
        str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()
    )


def test_mixed_format_directory_is_corrected_and_summarized(correct_command, tmp_path, capsys):
    pages = {
        f"{writer.__name__}.xml": writer("tbe sun wbich tbe").encode() for writer in files.WRITERS
    }
    write_file_tree(
        tmp_path / "in", {**pages, "mets.xml": METS, "make_hocr.pdf": b"", "make_hocr.png": b""}
    )
    assert correct_command("in --output out") == 0
    assert list_file_names(tmp_path / "out") == sorted(pages)
    texts = {files.extract_layout_text((tmp_path / "out" / name).read_text()) for name in pages}
    assert texts == {"the sun which the"}
    stderr = capsys.readouterr().err
    assert "mets.xml, which is METS" in stderr
    assert "8  'tbe' -> 'the'\n        4  'wbich' -> 'which'" in stderr


@pytest.mark.parametrize("input_path", ["in", "in/abbyy.xml"])
def test_unsupported_markup_is_rejected(input_path, correct_command, tmp_path, capsys):
    write_file_tree(tmp_path / "in", {"abbyy.xml": ABBYY})
    assert correct_command(f"{input_path} --output out") == 2
    assert main(["train", "--text", input_path, "--output", "trained"]) == 2
    assert capsys.readouterr().err.count("is ABBYY FineReader XML") == 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", ABBYY, "is ABBYY FineReader XML"),
        ("a_abbyy.gz", gzip.compress(ABBYY), "is ABBYY FineReader XML"),
        ("a.xml", b"<scan><word>tbe</word></scan>", "is XML with the root <scan>"),
        ("a.djvu", b"AT&TFORM", "is a DjVu file"),
        ("a.zip", b"PK", "is an archive"),
        ("a.xml", files.make_alto("tbe")[:-9].encode(), "is malformed ALTO"),
        ("a.txt", b"caf\xe9 tbe", "is not UTF-8"),
    ],
)
def test_unreadable_file_is_reported_and_skipped(
    name, content, message, correct_command, tmp_path, capsys
):
    write_file_tree(tmp_path / "in", {name: content, "b.txt": b"tbe"})
    assert correct_command("in --output out") == 3
    assert list_file_names(tmp_path / "out") == ["b.txt"]
    assert f"{name} {message}" in capsys.readouterr().err.splitlines()[-1]
    assert list(read_texts("in")) == ["tbe"]
    assert f"{name} {message}" in capsys.readouterr().err


def test_ocr_files_are_detected_by_content_among_metadata_files(correct_command, tmp_path, capsys):
    page, pdf = files.make_alto("tbe").encode(), files.make_text_pdf(["tbe"])
    ocr_files = {"0001": page, "0002.ocr": page, "issue.pdf": pdf}
    other_files = {
        "issue.xml": METS,
        "blank.pdf": files.make_text_pdf([]),
        "0001.md5": b"0",
        "logo.svg": b"<svg a=''/>",
    }
    write_file_tree(tmp_path / "in", ocr_files | other_files)
    assert correct_command("in --output out") == 0
    assert list_file_names(tmp_path / "out") == ["0001", "0002.ocr", "issue.hocr"]
    assert "1 .md5, 1 .svg" in capsys.readouterr().err


@pytest.mark.parametrize("keep", ["words.txt", "TBE-x,Wbich"])
def test_protected_words_are_not_changed(keep, correct_command, tmp_path):
    write_file_tree(
        tmp_path, {"a.txt": b"tbe (wbich) Tbe-x", "words.txt": b"\xef\xbb\xbfwbich\r\n\r\ntbe-x;"}
    )
    assert correct_command(f"a.txt --output out --keep {keep}") == 0
    assert (tmp_path / "out").read_text() == "the (wbich) Tbe-x"


def test_protected_words_include_symbols_and_are_printed(tmp_path, correct_command, capsys):
    (tmp_path / "words.csv").write_text('"§";"Cal."\r\n# a note - here\n')
    protected_words = read_protected_words(["words.csv", "¶,*"])
    assert protected_words == {"§", "¶", "*", "cal", "a", "note", "here"}
    removals = [Change(offset, offset + 2, "", 1) for offset in (5, 12)]
    assert [
        alters_protected_word("Code § 1858 | x", change, protected_words) for change in removals
    ] == [True, False]
    assert correct_command("words.csv.txt --output out --keep wrods") == 2
    assert "Keeping 1 word(s): wrods" in capsys.readouterr().err


def test_group_decisions_apply_across_files_and_single_decision_overrides(
    correct_command, tmp_path
):
    tbe, wbich = {"before": "tbe", "after": "the"}, {"before": "wbich", "after": "which"}
    decisions = {
        "format_version": 1,
        "groups": [tbe | {"decision": "reject"}, wbich | {"decision": "accept"}],
        "changes": [tbe | {"file": "a.txt", "line": 1, "start": 4, "decision": "accept"}],
    }
    write_file_tree(tmp_path / "in", {"a.txt": b"tbe tbe", "b.txt": "and tbe wbich cafè".encode()})
    (tmp_path / "d.json").write_text(json.dumps(decisions))
    assert correct_command("in --output out --decisions d.json --min-confidence 0.85") == 0
    assert (tmp_path / "out/a.txt").read_text() == "tbe the"
    assert (tmp_path / "out/b.txt").read_text() == "and tbe which cafè"


def write_single_rejection(tmp_path, file, **context):
    change = {"before": "tbe", "after": "the", "file": file, "line": 1, "start": 0, **context}
    stored = {"format_version": 1, "changes": [change | {"decision": "reject"}]}
    (tmp_path / "d.json").write_text(json.dumps(stored))


@pytest.mark.parametrize(
    ("decision_path", "input_path", "unchanged"),
    [
        ("in/v1/alto/1.txt", "in", ["v1/alto/1.txt"]),
        ("in/v1/alto/1.txt", "link/v1", ["alto/1.txt"]),
        ("in/v1/alto/1.txt", "in/v2", []),
        ("moved/v2/alto/1.txt", "in", ["v2/alto/1.txt"]),
        ("moved/v3/alto/1.txt", "in", []),
    ],
)
def test_single_decision_disambiguates_duplicate_file_names(
    decision_path, input_path, unchanged, correct_command, tmp_path, capsys
):
    write_file_tree(tmp_path / "in", {"v1/alto/1.txt": b"tbe sun", "v2/alto/1.txt": b"tbe sun"})
    (tmp_path / "link").symlink_to("in")
    write_single_rejection(tmp_path, str(tmp_path / decision_path), left="", right=" sun")
    assert correct_command(f"{input_path} --output out --decisions d.json") == 0
    out = tmp_path / "out"
    assert [name for name in list_file_names(out) if "tbe" in (out / name).read_text()] == unchanged
    assert ("not among the inputs" in capsys.readouterr().err) == (not unchanged)


def test_decision_matching_ignores_unicode_normalization(correct_command, tmp_path):
    group = {"before": "cafe\u0300", "after": "cafe\u0301", "decision": "reject"}
    (tmp_path / "d.json").write_text(json.dumps({"format_version": 1, "groups": [group]}))
    (tmp_path / "a.txt").write_text("tbe cafè")
    assert correct_command("a.txt --output out --decisions d.json") == 0
    assert (tmp_path / "out").read_text() == "the cafè"


def test_single_decision_does_not_apply_to_ambiguous_file(correct_command, tmp_path, capsys):
    write_file_tree(tmp_path / "in", {"v1/1.txt": b"tbe sun", "v2/1.txt": b"tbe sun"})
    write_single_rejection(tmp_path, str(tmp_path / "gone/1.txt"), left="", right=" moon")
    assert correct_command("in/v1 --output out --decisions d.json") == 0
    assert (tmp_path / "out/1.txt").read_text() == "the sun"
    write_single_rejection(tmp_path, "1.txt")
    assert correct_command("in --output out --decisions d.json") == 2
    assert "include its directory in the path" in capsys.readouterr().err


def test_rerun_finds_newly_added_scan(correct_command, tmp_path):
    write_file_tree(tmp_path / "in", {"a.xml": files.make_alto("tbe").encode()})
    assert correct_command("in --output out --log log") == 0
    write_file_tree(tmp_path / "in", {"a.png": b""})
    assert correct_command("in --output out --log log") == 0
    assert json.loads((tmp_path / "log").read_text())["image"] == str(tmp_path / "in/a.png")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--output out --keep missing.txt", "missing.txt does not exist"),
        ("--output out --decisions a.txt", "is not a decisions file"),
        ("--output out --decisions d.json", "has format version 2"),
        ("--output out --decisions e.json", '"no"} needs strings for `before`'),
        ("--output out --images missing", "--images must be an existing directory"),
        ("--output d.json --keep d.json", "is an input"),
        ("--output out.pdf", "only as hOCR"),
    ],
)
def test_invalid_options_are_rejected(arguments, message, correct_command, tmp_path, capsys):
    write_file_tree(tmp_path, {"a.txt": b"tbe", "d.json": b'{"format_version": 2}'})
    (tmp_path / "e.json").write_text('{"format_version": 1, "groups": [{"decision": "no"}]}')
    assert correct_command(f"a.txt {arguments}") == 2
    assert message in capsys.readouterr().err


def test_small_files_are_batched_into_one_corrector_call(
    correct_command, corrector_calls, tmp_path
):
    write_file_tree(tmp_path / "in", {f"{number}.txt": b"tbe" for number in range(50)})
    assert correct_command("in --output out") == 0
    assert list(map(len, corrector_calls)) == [50]


def test_interrupted_run_resumes_without_repeating_work(
    correct_command, corrector_calls, tmp_path, monkeypatch
):
    monkeypatch.setattr(units, "UNIT_CHARACTERS", 20)
    monkeypatch.setattr(parts, "PART_CHARACTERS", 1)
    rows = "".join(json.dumps({"ocr": f"tbe {word}"}) + "\n" for word in ("c", "STOP", "e"))
    small = {"a.txt": b"tbe first of these", "b.txt": b"tbe second of them"}
    write_file_tree(tmp_path / "in", {**small, "c.jsonl": rows.encode()})
    assert correct_command("in --output out --log log") == 130
    (tmp_path / "in/b.txt").write_text("tbe changed")
    call_count = len(corrector_calls)
    assert correct_command("in --output out --log log") == 0
    assert corrector_calls[call_count:] == [["tbe changed"], ["tbe STOP"], ["tbe e"]]
    assert list_file_names(tmp_path / "out") == ["a.txt", "b.txt", "c.jsonl"]
    assert (tmp_path / "out/c.jsonl").read_text().count('"corrected": "the ') == 3
    assert len((tmp_path / "log").read_text().splitlines()) == 5


def test_resume_discards_results_from_different_options(
    correct_command, corrector_calls, tmp_path, monkeypatch
):
    monkeypatch.setattr(units, "MAX_BATCH_FILES", 1)
    write_file_tree(tmp_path / "in", {"a.txt": b"tbe wbich", "b.txt": b"STOP"})
    assert correct_command("in --output out") == 130
    assert correct_command("in --output out --keep tbe") == 0
    assert (tmp_path / "out/a.txt").read_text() == "tbe which"


def test_cleanup_removes_aborted_runs_and_keeps_active_runs(correct_command, tmp_path, monkeypatch):
    monkeypatch.setattr(units, "MAX_BATCH_FILES", 1)
    write_file_tree(
        tmp_path,
        {"bad/a.txt": b"tbe", "bad/b.txt": b"tbe\n" * 99_999 + b"\xff", "other.txt": b"tbe"},
    )
    write_file_tree(tmp_path / "in", {"c.txt": b"tbe", "d.txt": b"meanwhile"})
    find_changes = LexiconCorrector.find_changes

    def find_changes_with_concurrent_run(self, texts):
        assert texts != ["meanwhile"] or correct_command("other.txt --output out/") == 0
        return find_changes(self, texts)

    monkeypatch.setattr(LexiconCorrector, "find_changes", find_changes_with_concurrent_run)
    assert correct_command("bad --output out") == 2
    assert correct_command("in --output out") == 0
    assert list_file_names(tmp_path / "out") == ["a.txt", "c.txt", "d.txt", "other.txt"]


def test_rerun_removes_temporary_files_of_killed_run(correct_command, tmp_path):
    write_file_tree(tmp_path / "in", {"a.txt": b"tbe sun\n" * 150_000})
    script = (
        "import os; from beam_pipeline.cli import main; me, replace = os.getpid(), os.replace\n"
        "os.replace = lambda a, b: os.kill(me, 9) if b.name == 'a.txt' else replace(a, b)\n"
        "main('correct in --model model --output out'.split())"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert len(list_file_names(tmp_path / "out")) > 1
    assert correct_command("in --output out") == 0
    assert list_file_names(tmp_path / "out") == ["a.txt"]


def test_evaluate_scores_layout_files_against_ground_truth(correct_command, tmp_path, capsys):
    ocr = {
        "a.hocr": files.make_hocr("tbe neigh-\nbour"),
        "b.xml": files.make_alto("snn"),
        "c.txt": "more",
    }
    truth = {
        "a.gt.txt": "the neighbour",
        "b.page.xml": files.make_page_xml("sun"),
        "mets.xml": METS.decode(),
    }
    for directory, texts in (("ocr", ocr), ("truth", truth)):
        write_file_tree(tmp_path / directory, {name: text.encode() for name, text in texts.items()})
    assert main(["evaluate", "ocr", "--truth", "truth", "--model", "model", "--json"]) == 0
    cer = json.loads(capsys.readouterr().out)["overall"]["cer"]
    assert (cer["before"], cer["after"]) == (2 / 16, 1 / 16)
    (tmp_path / "ocr/b.xml").unlink()
    assert main(["evaluate", "ocr", "--truth", "truth"]) == 2
