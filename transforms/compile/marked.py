"""Compilation of a paper with TeX marker commands, retrying without markers that cause errors."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from pathlib import Path

from transforms.compile.sources import write_source
from transforms.compile.typefaces import Typeface
from transforms.compile.typeset import TypesetResult, typeset_paper
from transforms.core.errors import PaperError
from transforms.core.settings import Settings
from transforms.core.stopwatch import Stopwatch
from transforms.ingest.main_file import MainFile
from transforms.mark.log import MarkLog, read_mark_log
from transforms.mark.marks import insert_marks, load_prelude
from transforms.mark.passages import MarkedPassage
from transforms.mark.plan import MarkPlan
from transforms.parse.tree import Document

_MAX_ATTEMPTS = 3


@dataclass(frozen=True)
class MarkedPdf:
    """A PDF compiled with TeX marker commands. `passages` has only the final attempt's markers."""

    typeset: TypesetResult
    log: MarkLog
    passages: list[MarkedPassage]


def typeset_marked_paper(
    directory: Path,
    restore_directory: Callable[[], None],
    main_file: MainFile,
    document: Document,
    plan: MarkPlan,
    settings: Settings,
    typeface: Typeface | None,
    stopwatch: Stopwatch,
) -> MarkedPdf:
    """Compile the paper with the TeX marker commands in `plan`.

    `restore_directory` is called before each retry to restore the original source files.
    """
    omitted_tags: set[int] = set()
    for attempt in range(1, _MAX_ATTEMPTS + 1):
        _write_marks(directory, document, plan, omitted_tags)
        try:
            result = typeset_paper(
                directory,
                main_file,
                prelude=load_prelude(),
                settings=settings,
                typeface=typeface,
                stopwatch=stopwatch,
            )
            log = read_mark_log(result.log)
            if attempt == _MAX_ATTEMPTS or log.suspect_tags <= omitted_tags:
                break
            suspects = log.suspect_tags
        except PaperError as error:
            suspects = read_mark_log(error.log).suspect_tags
            if attempt == _MAX_ATTEMPTS or suspects <= omitted_tags:
                raise
        omitted_tags |= plan.expand_suspect_tags(suspects)
        restore_directory()
    if omitted_tags:
        result = replace(result, repairs=(*result.repairs, "marks_left_out"))
    return MarkedPdf(result, log, [passage.remove_tags(omitted_tags) for passage in plan.passages])


def _write_marks(
    directory: Path, document: Document, plan: MarkPlan, omitted_tags: Container[int]
) -> None:
    for name, text in document.embedded.items():
        write_source(directory / name, text)
    marks = (mark for mark in plan.marks if mark.tag not in omitted_tags)
    for name, source in insert_marks(document.sources, marks).items():
        (directory / name).write_bytes(source)
