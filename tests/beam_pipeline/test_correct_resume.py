"""Tests of interrupted, resumed and concurrent `ocrpairs correct` runs with the same output."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from beam_pipeline.cli import main
from tests.buckets import emulate_gcs
from tests.builds import write_file_tree
from tests.lexicons import write_lexicon
from transforms.correct.batch import parts, units
from transforms.correct.methods.lexicon.corrector import LexiconCorrector
from transforms.system import storage


@pytest.fixture(autouse=True, params=[100, 5], ids=["batches", "large files"])
def working_directory(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(units, "MAX_BATCH_FILES", 1)
    monkeypatch.setattr(units, "UNIT_CHARACTERS", request.param)
    monkeypatch.setattr(parts, "PART_CHARACTERS", 1)
    write_lexicon(tmp_path / "model")
    write_file_tree(tmp_path / "in", {"a.txt": b"tbe wbich", "b.txt": b"the last"})


def run_correct(arguments):
    return main(["correct", "in", "--model", "model", *arguments.split()])


def install_last_file_callback(monkeypatch, callback):
    find_changes = LexiconCorrector.find_changes

    def find_changes_with_callback(self, texts):
        if texts == ["the last"]:
            callback()
        return find_changes(self, texts)

    monkeypatch.setattr(LexiconCorrector, "find_changes", find_changes_with_callback)


def raise_interrupt():
    raise KeyboardInterrupt


def test_resume_rewrites_output_replaced_by_run_with_other_options(monkeypatch):
    with monkeypatch.context() as patch:
        install_last_file_callback(patch, raise_interrupt)
        assert run_correct("--output out --log log --keep tbe") == 130
        assert run_correct("--output out --log log") == 130
    assert run_correct("--output out --log log --keep tbe") == 0
    assert Path("out/a.txt").read_text() == "tbe which"
    assert json.loads(Path("log").read_text())["before"] == "wbich"


def test_concurrent_run_waits_for_first_run(monkeypatch):
    second_runs = []

    def start_second_run():
        if threading.current_thread() is threading.main_thread():
            second_runs.append(executor.submit(run_correct, "--output out --log log"))
            with pytest.raises(TimeoutError):
                second_runs[0].result(timeout=0.5)

    with ThreadPoolExecutor(1) as executor:
        install_last_file_callback(monkeypatch, start_second_run)
        assert run_correct("--output out --log log") == second_runs[0].result() == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.txt", "b.txt"]
    assert len(Path("log").read_text().splitlines()) == 2


def test_bucket_run_succeeds_when_identical_run_finishes_first(monkeypatch):
    arguments, pending_runs = "--output gs://bucket/out --log log", [run_correct]

    def finish_second_run():
        assert not pending_runs or pending_runs.pop()(arguments) == 0

    install_last_file_callback(monkeypatch, finish_second_run)
    with emulate_gcs("bucket"):
        assert run_correct(arguments) == 0
        outputs = [storage.read_bytes(file.location) for file in storage.list_files("gs://bucket")]
    assert outputs == [b"the which", b"the last"]
    assert len(Path("log").read_text().splitlines()) == 2
