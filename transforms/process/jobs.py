"""The worker process jobs that compile a paper, recognize each page and assemble the pairs.

Jobs pass results through files next to the paper's source directory, where TeX cannot access them.
Any worker can therefore run the next job, and the parent process neither stores pages nor imports
the stages.
"""

import pickle
import resource
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from transforms.core.avro import encode_pairs
from transforms.core.lines import encode_lines
from transforms.core.records import Outcome
from transforms.core.settings import MEGABYTE, Settings
from transforms.ingest.members import Submission, compute_digest, read_submission
from transforms.process.result import BuiltPaper
from transforms.system.allocator import raise_malloc_thresholds
from transforms.system.garbage_collection import pause_garbage_collection

if TYPE_CHECKING:
    from transforms.align.pairs import PageOcr
    from transforms.process.paper import PreparedPaper

_LIBRARY_BYTES = 1024 * MEGABYTE


def preload_stages(settings: Settings) -> None:
    from transforms.process import paper

    raise_malloc_thresholds()
    paper.preload_models(settings)


# Garbage collection of tokens, glyphs and words would cost up to a third of the run time.
@pause_garbage_collection()
def run_prepare_job(
    submission: Submission, settings: Settings, directory: Path
) -> tuple[Outcome, list[int]]:
    """Fetch and compile a paper. Return its interim outcome and each page task's glyph count."""
    from transforms.process import paper

    _limit_memory(settings)
    archive_bytes = read_submission(submission, settings.limits)
    prepared = paper.prepare_paper(
        submission.paper_id, archive_bytes, settings, _create_attempt_directory(directory)
    )
    for task_index, task in enumerate(prepared.tasks):
        _write_pickle(directory / f"{task_index}.task", task)
    outcome = replace(prepared.outcome, digest=compute_digest(archive_bytes))
    _write_pickle(directory / "prepared", prepared)
    return submission.annotate_outcome(outcome), [task.glyph_count for task in prepared.tasks]


@pause_garbage_collection()
def run_page_job(task_index: int, settings: Settings, directory: Path) -> None:
    from transforms.process import paper

    _limit_memory(settings)
    page_ocr = paper.recognize_page(_read_pickle(directory / f"{task_index}.task"), settings)
    _write_pickle(directory / f"{task_index}.reading", page_ocr)


@pause_garbage_collection()
def run_finish_job(submission: Submission, digest: str, directory: Path) -> BuiltPaper:
    from transforms.process import paper

    prepared = _read_pickle(directory / "prepared")
    page_results = [
        load_page_result(directory, task_index) for task_index in range(len(prepared.tasks))
    ]
    result = paper.finish_paper(prepared, page_results)
    pairs = [replace(pair, license=submission.license) for pair in result.pairs]
    outcome = submission.annotate_outcome(replace(result.outcome, digest=digest))
    lines = [replace(line, license=submission.license) for r in page_results for line in r.lines]
    avro = encode_pairs(pairs) if pairs else b""
    return BuiltPaper(outcome, avro, lines=encode_lines(lines) if lines else b"")


def load_prepared_paper(directory: Path) -> PreparedPaper | None:
    """Load `run_prepare_job`'s result from `directory`, or return None if it stored none."""
    return _read_pickle(directory / "prepared") if (directory / "prepared").exists() else None


def load_page_result(directory: Path, task_index: int) -> PageOcr:
    return _read_pickle(directory / f"{task_index}.reading")


def _create_attempt_directory(parent: Path) -> Path:
    """Create a new directory in `parent`, so that a retried job does not see stale files."""
    directory = parent / f"paper-{len(list(parent.iterdir()))}"
    directory.mkdir()
    return directory


def _limit_memory(settings: Settings) -> None:
    _, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
    limit = settings.limits.memory_bytes + _LIBRARY_BYTES
    if hard_limit == resource.RLIM_INFINITY or limit < hard_limit:
        resource.setrlimit(resource.RLIMIT_DATA, (limit, hard_limit))


def _write_pickle(file: Path, value: object) -> None:
    file.write_bytes(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))


def _read_pickle(file: Path) -> Any:
    return pickle.loads(file.read_bytes())
