"""`ocrpairs correct`: correct text, JSON Lines and layout files, or standard input."""

import argparse
import heapq
import shlex
import sys
from dataclasses import replace
from typing import TYPE_CHECKING

from beam_pipeline.options import add_workers_argument
from transforms.core.errors import UserError

if TYPE_CHECKING:
    from transforms.correct.batch.correcting import CorrectionOptions
    from transforms.correct.batch.totals import Totals

MAX_LISTED_CHANGES = 10
MAX_LISTED_WORDS = 5
# The exit status if the run finished but skipped a file that may contain OCR text.
EXIT_FILES_SKIPPED = 3
TAKES_BEAM_OPTIONS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="*",
        default=["-"],
        metavar="INPUT",
        help="files or directories of text, JSON Lines, hOCR, ALTO, PAGE, DjVu XML or PDF "
        "(default: standard input)",
    )
    add("--model", required=True, help="a directory from `ocrpairs train` or `ocrpairs lexicon`")
    add("--output", default="-", metavar="OUT", help="a file or directory (default: stdout)")
    add("--field", default="ocr", metavar="NAME", help="the field with the text (default: ocr)")
    add("--log", metavar="FILE", help="write each change to this JSON Lines file")
    add(
        "--min-confidence",
        type=float,
        default=0.0,
        metavar="P",
        help="minimum confidence of a change, in [0, 1]",
    )
    add(
        "--keep",
        action="append",
        default=[],
        metavar="WORDS",
        help="words that must not change: a word list file, or comma-separated words",
    )
    add("--decisions", metavar="FILE", help="apply these decisions, saved from `ocrpairs review`")
    add("--images", metavar="DIR", help="the page image directory, if not that of the inputs")
    add_workers_argument(
        parser, "worker processes per machine (default: one per core for a large input)"
    )
    parser.epilog = "Beam's own options, such as --runner, may follow."


def run_command(arguments: argparse.Namespace) -> int:
    from beam_pipeline.runners import configure_runner
    from transforms.correct.batch.local import correct_files, correct_streams
    from transforms.correct.batch.plan import plan_tasks
    from transforms.correct.batch.resume import get_staging_directory
    from transforms.correct.batch.staging import CorrectionJob
    from transforms.correct.batch.units import estimate_character_count
    from transforms.correct.changes.page_corrector import NO_SCAN
    from transforms.correct.documents.skipped_files import report_skipped_files
    from transforms.correct.methods.loading import load_corrector, read_method
    from transforms.correct.models.store import list_model_files
    from transforms.system import storage
    from transforms.system.text_files import is_stream

    if arguments.inputs == ["-"] and sys.stdin.isatty():
        raise UserError("specify INPUT files, or pipe text to standard input")
    options = _parse_options(arguments)
    launch = configure_runner(arguments.beam_options)
    method = read_method(arguments.model)
    log = arguments.log
    log = log if not log or is_stream(log) else storage.to_absolute_uri(log)
    model = storage.to_absolute_uri(arguments.model)
    # An earlier run's log may be in the model's directory.
    model_files = [path for path in list_model_files(model) if path != log]
    other_inputs = [*model_files, *arguments.keep, *filter(None, [arguments.decisions])]
    tasks = plan_tasks(arguments.inputs, arguments.output, log, other_inputs)
    decisions = options.decisions.match_inputs(task.source.location for task in tasks)
    options = replace(options, decisions=decisions)

    workers = arguments.workers or launch.local_workers
    is_beam_requested = bool(arguments.beam_options) or (workers or 1) > 1
    explicit_inputs = (task.source.location for task in tasks if not task.source.is_in_directory)
    totals: Totals | None
    if any(map(is_stream, [arguments.output, log or ".", *explicit_inputs])):
        if is_beam_requested:
            raise UserError("Beam workers cannot use streams: specify files for INPUT and --output")
        totals = correct_streams(load_corrector(arguments.model), tasks, options, log)
    else:
        staging_directory = get_staging_directory(arguments.inputs, tasks, arguments.output)
        job = CorrectionJob(model, staging_directory, options, log)
        character_count = sum(map(estimate_character_count, tasks))
        threshold = method.min_parallel_characters
        if is_beam_requested or (
            threshold is not None and character_count >= threshold and workers is None
        ):
            from beam_pipeline.correction import run_correction_on_beam

            totals = run_correction_on_beam(launch, tasks, job, workers)
        else:
            totals = correct_files(tasks, job)
    if not totals:
        return 0
    if totals.files:
        _print_summary(totals, arguments)
    has_skipped_files = report_skipped_files(totals.skipped)
    if not totals.files:
        raise UserError("none of the input files could be read")
    return EXIT_FILES_SKIPPED if has_skipped_files or totals.unread[NO_SCAN] else 0


def _parse_options(arguments: argparse.Namespace) -> CorrectionOptions:
    from transforms.correct.batch.correcting import CorrectionOptions
    from transforms.correct.changes.decisions import Decisions, read_decisions
    from transforms.correct.changes.protected_words import read_protected_words
    from transforms.correct.documents.images import ImageFinder, check_image_directory

    if not 0 <= arguments.min_confidence <= 1:
        raise UserError(f"--min-confidence must be in [0, 1], got {arguments.min_confidence}")
    protected_words = read_protected_words(arguments.keep)
    if arguments.keep:  # Reveals a misspelled file name that was parsed as a word.
        examples = ", ".join(heapq.nsmallest(MAX_LISTED_WORDS, protected_words)) + ", ..." * (
            len(protected_words) > MAX_LISTED_WORDS
        )
        print(f"Keeping {len(protected_words):,} word(s): {examples}", file=sys.stderr)
    return CorrectionOptions(
        arguments.field,
        arguments.min_confidence,
        protected_words,
        read_decisions(arguments.decisions) if arguments.decisions else Decisions(),
        ImageFinder(check_image_directory(arguments.images)),
    )


def _print_summary(totals: Totals, arguments: argparse.Namespace) -> None:
    lines = [
        f"Made {totals.changes:,} changes in {totals.characters:,} characters "
        f"of {totals.files:,} file(s)"
    ]
    if arguments.keep or arguments.decisions:
        lines[0] += f", and skipped {totals.withheld:,} because of --keep or --decisions"
    most_frequent = heapq.nsmallest(
        MAX_LISTED_CHANGES, totals.wordings.items(), key=lambda e: (-e[1], e[0])
    )
    lines += ["Most frequent changes:"] * bool(most_frequent)
    lines += [f"{count:9,}  {before!r} -> {after!r}" for (before, after), count in most_frequent]
    lines += ["Left unchanged, because the reader model cannot process them:"] * bool(totals.unread)
    for reason, count in sorted(totals.unread.items()):
        lines.append(f"{count:9,}  {reason}")
        lines += [f"{'':13}{name}" for name in totals.unread_pages.get(reason, [])]
    if arguments.log and totals.changes:
        lines.append(f"To review them: ocrpairs review {shlex.quote(arguments.log)}")
    print("\n".join(lines), file=sys.stderr)
