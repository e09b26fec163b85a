"""The `ocrpairs` command. It imports only the selected subcommand, to keep startup fast."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextvars import copy_context
from importlib import import_module
from typing import Any

from beam_pipeline.options import add_options, get_explicit_options
from transforms.core.errors import MachineError, UserError
from transforms.system.billing import Billing, set_billing

COMMANDS = {
    "build": "build a dataset of OCR and ground-truth pairs from arXiv sources",
    "report": "report a dataset's funnel, failures and error rates",
    "inspect": "show one paper's pages, boxes, pairs and dropped sentences",
    "export": "write a dataset as JSON Lines, CSV or Parquet",
    "calibrate": "write a scan profile that matches a sample or a target error rate",
    "lexicon": "learn a correction dictionary from uncorrected text",
    "train": "train a corrector on pairs",
    "correct": "correct OCR text and layout files with a model",
    "review": "accept or reject logged changes in an HTML page",
    "evaluate": "score pairs, with or without a model",
    "doctor": "check system dependencies and show how to install missing ones",
}
_PAPER_READING_COMMANDS = ("build", "inspect", "calibrate")


class _VersionAction(argparse.Action):
    """A `--version` action that looks up the version only when the option is used."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(parser.prog, version("ocrpairs"))
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")  # Parallelism comes from processes.
    raw_arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="ocrpairs", description="Make OCR training pairs from arXiv, and correct OCR."
    )
    parser.add_argument(
        "--version", action=_VersionAction, nargs=0, help="show the version and exit"
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    parsers = {
        name: commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for name, summary in COMMANDS.items()
    }
    name = (
        raw_arguments[0]
        if raw_arguments and raw_arguments[0] in COMMANDS
        else parser.parse_args(raw_arguments).command
    )
    command = import_module(f"beam_pipeline.commands.{name}")
    command.add_arguments(parsers[name])
    if name in _PAPER_READING_COMMANDS:
        add_options(parsers[name], "requester-pays buckets", Billing)
    if getattr(command, "TAKES_BEAM_OPTIONS", False):
        arguments, beam_options = parsers[name].parse_known_args(raw_arguments[1:])
        arguments.beam_options = beam_options
    else:
        arguments = parsers[name].parse_args(raw_arguments[1:])
    try:
        context = copy_context()  # Scopes the billing settings to this command.
        if name in _PAPER_READING_COMMANDS:
            context.run(set_billing, Billing(**get_explicit_options(arguments, Billing)))
        return context.run(command.run_command, arguments)
    except (UserError, MachineError, OSError) as error:
        print(f"ocrpairs {name}: {error}", file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    except KeyboardInterrupt:
        return 130
