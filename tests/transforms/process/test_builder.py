"""Tests that build real papers on worker processes, with errors injected into page OCR."""

import errno
import os
import signal
import time
from contextlib import closing
from dataclasses import replace

import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to

from tests.builds import make_paper_source, write_file_tree
from transforms.core.errors import MachineError
from transforms.core.profiles import load_profile
from transforms.core.records import Status
from transforms.core.settings import MEGABYTE, Limits, OcrSettings, Settings
from transforms.dataset.beam import ListInputs
from transforms.ingest.archives import list_inputs
from transforms.ingest.beam import IndexInputs
from transforms.ingest.members import compute_digest, index_input
from transforms.process.beam import BuildPapers
from transforms.process.builder import PaperBuilder, get_shared_builder
from transforms.system.pool import Pool

SETTINGS = Settings(load_profile("clean"), ocr=OcrSettings(dpi=150))
ERROR_INJECTORS = {
    "crashes": lambda: signal.raise_signal(signal.SIGSEGV),
    "hangs": lambda: time.sleep(600),
    "exhausts-memory": lambda: bytes(6000 * MEGABYTE),
    "raises-error": lambda: [][0],
    "fills-the-disk": lambda: _raise_error(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))),
}


def _raise_error(error):
    raise error


def preload_with_error_injection():
    from transforms.process import paper as stages

    def recognize_page_or_fail(task, settings, original_function=stages.recognize_page):
        name = task.paper_id.rstrip("0123456789")
        return (
            ERROR_INJECTORS[name]()
            if name in ERROR_INJECTORS
            else original_function(task, settings)
        )

    stages.preload_models(SETTINGS)
    stages.recognize_page = recognize_page_or_fail


@pytest.fixture(scope="module")
def builder():
    with closing(Pool(2, preload_with_error_injection)) as pool:
        yield PaperBuilder(pool)


def submit_paper(builder, directory, name, settings=SETTINGS):
    (item,) = list_inputs([write_file_tree(directory / name, {"main.tex": make_paper_source()})])
    return builder.submit_paper(index_input(item)[0], settings)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("crashes", "crash"),
        ("hangs", "time_limit"),
        ("exhausts-memory", "out_of_memory"),
        ("raises-error", "internal_error"),
    ],
)
def test_worker_error_fails_only_its_paper(builder, tmp_path, name, reason):
    limits = Limits(page_seconds=1) if name == "hangs" else Limits()
    bad = submit_paper(builder, tmp_path, name, Settings(SETTINGS.scan, limits=limits))
    good = submit_paper(builder, tmp_path, "good")
    failure = bad.result().outcome
    assert (failure.status, failure.stage, failure.reason) == (Status.FAILED, "read", reason)
    assert (failure.main_file, failure.pages, failure.source) == (
        "main.tex",
        1,
        str(tmp_path / name),
    )
    assert [pair.truth for pair in good.result().pairs()] == [
        "The bright stars of the cluster move slowly."
    ]
    assert list(builder.pool.temporary_directory.iterdir()) == []


def test_consecutive_identical_failures_abort_build(builder, tmp_path):
    settings = replace(SETTINGS, limits=Limits(like_failures=3))
    submit_paper(builder, tmp_path, "good", settings).result()
    papers = [submit_paper(builder, tmp_path, f"raises-error{n}", settings) for n in range(3)]
    for future in papers:
        with pytest.raises(MachineError, match="3 consecutive papers failed"):
            future.result()


def test_success_resets_consecutive_failure_count(builder, tmp_path):
    settings = replace(SETTINGS, limits=Limits(like_failures=2))
    names = ["good1", "raises-error1", "good2", "raises-error2"]
    reasons = [
        submit_paper(builder, tmp_path, name, settings).result().outcome.reason for name in names
    ]
    assert reasons == ["", "internal_error"] * 2


def test_environment_error_is_raised_not_recorded(builder, tmp_path):
    with pytest.raises(MachineError, match=r"the disk at .* is full"):
        submit_paper(builder, tmp_path, "fills-the-disk").result()


def test_transforms_run_in_custom_pipeline(tmp_path):
    directory = write_file_tree(
        tmp_path,
        {"0705.0001.tex": make_paper_source("red"), "0705.0002.tex": make_paper_source("blue")},
    )
    with closing(get_shared_builder(SETTINGS).pool), beam.Pipeline("FnApiRunner") as pipeline:
        papers = (
            pipeline
            | beam.Impulse()
            | ListInputs([directory])
            | IndexInputs()
            | beam.FlatMap(lambda index: index.submissions)
            | BuildPapers(SETTINGS)
        )
        actual = papers | beam.FlatMap(
            lambda built: [(built.outcome.digest, pair.elements[1].ocr) for pair in built.pairs()]
        )
        assert_that(
            actual,
            equal_to([(compute_digest(make_paper_source(word)), word) for word in ("red", "blue")]),
        )
