"""The per-paper pipeline. Read this module first.

    prepare_paper    once per paper   unpack, parse, insert TeX markers, compile, verify the text
    recognize_page   once per scan    render, scan, OCR, align
    finish_paper     once per paper   assemble the page results into pairs

Arguments and results are picklable, so each step can run in another process on the same host.
"""

import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from transforms.align.line_images import crop_line_images
from transforms.align.lines import group_boxes_by_line
from transforms.align.page import align_page, transform_segments
from transforms.align.pairs import PageOcr, PendingPair, assemble_pairs, build_pending_pair
from transforms.align.segments import mask_outside_segments
from transforms.align.tasks import PageTask, plan_pages
from transforms.compile.log import extract_first_errors
from transforms.compile.marked import typeset_marked_paper
from transforms.compile.typefaces import choose_typeface
from transforms.core.errors import PaperError
from transforms.core.records import Outcome, PaperResult, Status
from transforms.core.settings import Settings
from transforms.core.stopwatch import Stopwatch
from transforms.ingest.journals import matches_journal_filter
from transforms.ingest.main_file import MainFile, rank_main_files
from transforms.ingest.unpack import unpack_submission
from transforms.mark.plan import plan_marks
from transforms.ocr.engines import load_engine, read_words
from transforms.parse.expander import load_known_macros
from transforms.parse.files import read_paper_file
from transforms.parse.parser import parse_paper
from transforms.scan.render import render_page
from transforms.scan.simulate import Scan, scan_page
from transforms.truth.check import extract_ground_truth
from transforms.truth.pdf_glyphs import read_pdf_glyphs
from transforms.truth.selection import Drop
from transforms.truth.sentences import load_splitter

_MAX_MAIN_FILES = 3


@dataclass(frozen=True)
class PreparedPaper:
    """A paper ready for OCR. If it failed, `outcome` has the reason and `tasks` is empty."""

    outcome: Outcome
    pdf: Path | None = None
    pending_pairs: tuple[PendingPair, ...] = ()
    tasks: tuple[PageTask, ...] = ()
    dropped: tuple[Drop, ...] = ()


def prepare_paper(
    paper_id: str, archive_bytes: bytes, settings: Settings, work_directory: Path
) -> PreparedPaper:
    """Unpack and compile `archive_bytes`, and return the ground truth and per-page OCR tasks.

    Candidate main TeX files are tried in rank order until one yields a sentence.

    The caller must delete `work_directory`.
    """
    stopwatch, directory, outcome = (
        Stopwatch(),
        work_directory / "paper",
        Outcome(paper_id, Status.OK),
    )

    def unpack_sources() -> None:
        shutil.rmtree(directory, ignore_errors=True)
        unpack_submission(archive_bytes, directory, settings.limits)

    attempts: list[PreparedPaper] = []
    tex_stopwatch = Stopwatch()
    try:
        with stopwatch("unpack"):
            unpack_sources()
            candidates = rank_main_files(directory)[:_MAX_MAIN_FILES]
        for main_file in candidates:
            outcome = replace(
                outcome, main_file=main_file.path, document_class=main_file.document_class
            )
            if attempts:
                outcome = replace(outcome, repairs=("rival_main_file",))
                unpack_sources()
            elif not matches_journal_filter(main_file, settings.journals):
                reason = f"not a journal of '{settings.journals}'"
                raise PaperError("select", reason, status=Status.NOT_SELECTED)
            attempts.append(
                _prepare_main_file(
                    outcome,
                    directory,
                    unpack_sources,
                    main_file,
                    settings,
                    stopwatch,
                    tex_stopwatch,
                )
            )
            if attempts[-1].tasks:
                break
    except PaperError as error:
        attempts.append(PreparedPaper(error.update_outcome(outcome)))
    chosen = attempts[-1] if attempts[-1].tasks else attempts[0]
    return replace(chosen, outcome=replace(chosen.outcome, seconds=dict(stopwatch.seconds)))


def _prepare_main_file(
    outcome: Outcome,
    directory: Path,
    unpack_sources: Callable[[], None],
    main_file: MainFile,
    settings: Settings,
    stopwatch: Stopwatch,
    tex_stopwatch: Stopwatch,
) -> PreparedPaper:
    pdf, drops = None, list[Drop]()
    try:
        with stopwatch("parse"):
            read_file = partial(read_paper_file, directory)
            document = parse_paper(main_file.path, read_file, main_file.format == "plain")
        with stopwatch("mark"):
            plan = plan_marks(document, bibliography=settings.bibliography)
            if not plan.passages:
                raise _explain_missing_prose(main_file)
        with stopwatch("compile"):
            typeface = choose_typeface(settings.scan, settings.seed, outcome.paper_id)
            marked = typeset_marked_paper(
                directory,
                unpack_sources,
                main_file,
                document,
                plan,
                settings,
                typeface,
                tex_stopwatch,
            )
        with stopwatch("truth"):
            pdf = marked.typeset.pdf
            pdf_glyphs = read_pdf_glyphs(pdf)
            glyphs = pdf_glyphs.glyphs
            accepted, drops = extract_ground_truth(document, marked, glyphs, settings)
            outcome = replace(
                outcome,
                typeface=marked.typeset.typeface,
                repairs=outcome.repairs + marked.typeset.repairs,
                pages=len(pdf_glyphs.page_sizes),
                drops=dict(Counter(drop.reason for drop in drops)),
            )
            if not accepted:
                raise PaperError(
                    "truth", "no_sound_sentence", extract_first_errors(marked.typeset.log)
                )
            tasks = plan_pages(outcome.paper_id, pdf, pdf_glyphs, accepted, settings)
            pending_pairs = tuple(
                build_pending_pair(number, sentence, glyphs) for number, sentence in accepted
            )
    except PaperError as error:
        return PreparedPaper(error.update_outcome(outcome), pdf, dropped=tuple(drops))
    return PreparedPaper(outcome, pdf, pending_pairs, tasks, tuple(drops))


def _explain_missing_prose(main_file: MainFile) -> PaperError:
    message = f"{main_file.path} holds no running text"
    if not main_file.missing_inputs:
        return PaperError("mark", "no_prose", message)
    message += (
        f", and inputs files that the submission lacks: {', '.join(main_file.missing_inputs)}"
    )
    return PaperError("mark", "missing_input", message)


def simulate_page_scan(task: PageTask, settings: Settings, stopwatch: Stopwatch) -> Scan:
    """Return the simulated scan that is the OCR input for `task`."""
    return _simulate_scan(_render_task_page(task, settings, stopwatch), task, settings, stopwatch)


def _render_task_page(task: PageTask, settings: Settings, stopwatch: Stopwatch) -> np.ndarray:
    with stopwatch("render"):
        image = render_page(task.pdf, task.page, settings.ocr.dpi, settings.renderer)
        return image if settings.whole_page else mask_outside_segments(image, task.segments)


def _simulate_scan(
    image: np.ndarray, task: PageTask, settings: Settings, stopwatch: Stopwatch
) -> Scan:
    with stopwatch("scan"):
        return scan_page(
            image,
            settings.scan,
            settings.ocr.dpi,
            seed=settings.seed,
            paper_id=task.paper_id,
            page_number=task.page,
            variant=task.variant,
        )


def recognize_page(task: PageTask, settings: Settings) -> PageOcr:
    """Render, scan and recognize one page, and align the OCR words with the ground truth."""
    stopwatch = Stopwatch()
    rendered = _render_task_page(task, settings, stopwatch)
    scan = _simulate_scan(rendered, task, settings, stopwatch)
    with stopwatch("align"):
        segments = transform_segments(task.segments, scan)
        lines = None if settings.whole_page else group_boxes_by_line(segments)
    with stopwatch("ocr"):
        words = read_words(scan.image, settings.ocr, lines)
    with stopwatch("align"):
        aligned = align_page(task.page, segments, words)
        images = tuple(crop_line_images(task, rendered, scan))
    return PageOcr(
        task.page, task.variant, scan.profile, aligned, tuple(words), stopwatch.seconds, images
    )


def finish_paper(prepared_paper: PreparedPaper, page_results: Sequence[PageOcr]) -> PaperResult:
    """Assemble `page_results` into pairs, and complete the outcome's counts and timings."""
    outcome = prepared_paper.outcome
    pairs = tuple(assemble_pairs(outcome.paper_id, prepared_paper.pending_pairs, page_results))
    seconds: Counter[str] = Counter(outcome.seconds)
    for page_ocr in page_results:
        seconds.update(page_ocr.seconds)
    pages_read = len({page_ocr.page for page_ocr in page_results})
    outcome = replace(outcome, pages_read=pages_read, pairs=len(pairs), seconds=dict(seconds))
    return PaperResult(outcome, pairs)


def preload_models(settings: Settings) -> None:
    """Load the shared models and macros before forking, so that workers inherit them."""
    load_splitter()
    load_known_macros(plain=False)
    load_engine(settings.ocr)
