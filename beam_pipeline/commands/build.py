"""`ocrpairs build`: build a dataset of pairs from arXiv sources."""

import argparse
import os
import re
import signal
import sys
import time
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path

from beam_pipeline.job import Job
from beam_pipeline.options import add_workers_argument, make_integer_parser
from beam_pipeline.settings import (
    add_settings_arguments,
    get_explicit_setting_names,
    parse_settings,
)
from transforms.core.errors import UserError
from transforms.ingest.metadata import Selection, normalize_selection

TAKES_BEAM_OPTIONS = True
SAMPLES = Path(__file__).parents[1] / "samples"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s INPUT... --output DIR [options] [Beam's options]"
    parser.epilog = (
        "Run the same command again to resume, or with more inputs to add them. "
        "Options not listed here are passed to Beam."
    )
    # Inputs come from the unparsed arguments: a positional could consume a Beam option's value.
    parser.add_argument_group(
        "INPUT", "bulk tars, paper archives, TeX files, directories or globs; local, gs:// or s3://"
    )
    add = parser.add_argument
    add("--output", metavar="DIR", help="local, gs:// or s3://")
    add("--samples", action="store_true", help="build the sample papers")
    add("--watch", action="store_true", help="keep running and build new inputs")
    add("--retry-failed", action="store_true", help="retry failed papers")
    add("--verify", action="store_true", help="read every shard, and rebuild any that is corrupt")
    add("--dry-run", action="store_true", dest="estimates", help="only count papers and core-hours")
    add_workers_argument(parser, "worker processes per machine (default: one per core)")
    add("--runner", help="DaskRunner, FlinkRunner or DataflowRunner (default: this machine)")
    selection = parser.add_argument_group("selection")
    selection.add_argument("--metadata", metavar="FILE", help="arXiv's metadata snapshot")
    for option, example in (("--categories", "astro-ph,hep-th"), ("--licenses", "cc-by,cc0")):
        selection.add_argument(
            option,
            type=_parse_list,
            action="extend",
            default=[],
            metavar="LIST",
            help=f"e.g. {example}",
        )
    selection.add_argument(
        "--max-papers",
        type=make_integer_parser(1, 10**9),
        metavar="N",
        help="stop when the dataset has the first N selected papers",
    )
    add_settings_arguments(parser)


def run_command(arguments: argparse.Namespace) -> int:
    from beam_pipeline.building import run_job
    from beam_pipeline.runners import configure_runner

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads busy-wait after numpy loads.
    inputs = list(takewhile(lambda item: not item.startswith("-"), arguments.beam_options))
    runner = [f"--runner={arguments.runner}"] if arguments.runner else []
    launch = configure_runner(
        [*arguments.beam_options[len(inputs) :], *runner], streaming=arguments.watch
    )
    job = _create_job(arguments, [*inputs, *([str(SAMPLES)] if arguments.samples else [])])
    if arguments.estimates:
        from beam_pipeline.estimate import format_job_estimate

        print(format_job_estimate(job))
        return 0

    started_ns = time.time_ns()
    with ExitStack() as stack:
        stack.callback(
            signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, _raise_interrupt)
        )
        # A shell starts its background commands with SIGINT ignored.
        stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, _raise_interrupt))
        try:
            run_job(job, launch)
        except KeyboardInterrupt:
            print("Stopped. The same command resumes this build.", file=sys.stderr)
            if not job.watch:
                raise
    if launch.waits_until_finish:
        from beam_pipeline.progress import summarize_dataset

        print(summarize_dataset(job.output, started_ns))
    return 0


def _create_job(arguments: argparse.Namespace, inputs: list[str]) -> Job:
    from beam_pipeline.building import to_absolute_uris

    if not inputs:
        raise UserError("specify at least one INPUT before any Beam option, or use --samples")
    if arguments.output is None and not arguments.estimates:
        raise UserError("--output is required: specify the dataset directory")
    selection = Selection(arguments.metadata, (*arguments.categories,), (*arguments.licenses,))
    return Job(
        to_absolute_uris(inputs),
        "" if arguments.output is None else to_absolute_uris([arguments.output])[0],
        parse_settings(arguments),
        normalize_selection(selection),
        arguments.workers,
        arguments.watch,
        get_explicit_setting_names(arguments),
        arguments.max_papers,
        arguments.retry_failed,
        arguments.verify,
    )


def _raise_interrupt(_signal: int, _frame: object) -> None:
    # Every write is atomic, so a build may stop anywhere.
    raise KeyboardInterrupt("stopped")


def _parse_list(text: str) -> list[str]:
    return [item.strip().lower() for item in re.split("[,;]", text) if item.strip()]
