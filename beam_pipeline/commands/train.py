"""`ocrpairs train`: train a corrector on pairs, uncorrected text or line images."""

import argparse
from dataclasses import fields
from typing import Any

from beam_pipeline.options import add_options, get_explicit_options
from transforms.correct.methods.registry import DEFAULT_METHOD, TRAINERS
from transforms.system.allocator import raise_malloc_thresholds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text_methods = [name for name, trainer in TRAINERS.items() if trainer.accepts_text]
    add = parser.add_argument
    add("pairs", nargs="*", metavar="PAIRS", help="a dataset, or JSON Lines or CSV of pairs")
    add("--output", required=True, metavar="MODEL", help="the model directory")
    add(
        "--method",
        choices=tuple(TRAINERS),
        default=DEFAULT_METHOD,
        help="; ".join(
            f"{name}{' (the default)' * (name == DEFAULT_METHOD)} {trainer.summary}"
            for name, trainer in TRAINERS.items()
        ),
    )
    add(
        "--text",
        nargs="+",
        action="extend",
        default=[],
        metavar="TEXT",
        help="uncorrected corpus files, from which "
        f"{' or '.join(text_methods)} learns, even with no PAIRS",
    )
    add(
        "--hold-out",
        action="store_true",
        help="hold out the test split, to be scored by `evaluate --split test`",
    )
    previous_settings = None
    for name in sorted(TRAINERS):
        if fields(settings := TRAINERS[name].import_settings()):
            add_options(parser, f"options of {name}", settings, previous_class=previous_settings)
            previous_settings = settings


def run_command(arguments: argparse.Namespace) -> int:
    from transforms.correct.methods.training import train
    from transforms.system import storage

    options: dict[str, Any] = {}
    for name in sorted(TRAINERS):
        options |= get_explicit_options(arguments, TRAINERS[name].import_settings())
    raise_malloc_thresholds()
    train(
        arguments.pairs or None,
        storage.to_absolute_uri(arguments.output),
        text=arguments.text or None,
        method=arguments.method,
        hold_out=arguments.hold_out,
        **options,
    )
    print(f"Wrote a {arguments.method} model to {arguments.output}")
    return 0
