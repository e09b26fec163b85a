"""`ocrpairs evaluate`: compute the error rates of pairs before and after correction."""

import argparse
import json
from dataclasses import asdict

from transforms.dataset.splits import SPLITS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "pairs",
        nargs="+",
        metavar="PAIRS",
        help="a dataset directory, or JSON Lines or CSV with `ocr` and `truth`",
    )
    parser.add_argument(
        "--truth",
        nargs="+",
        metavar="TRUTH",
        help="ground-truth text or layout files; PAIRS are then the OCR files with matching names",
    )
    parser.add_argument(
        "--images", metavar="DIR", help="with --truth, the page image directory for a reader model"
    )
    parser.add_argument(
        "--allow-mismatch",
        action="store_true",
        help="with --truth, also score files that do not appear to cover the same pages",
    )
    correction = parser.add_mutually_exclusive_group()
    correction.add_argument("--model", help="correct the OCR with this model")
    correction.add_argument(
        "--field",
        metavar="NAME",
        help="score the corrections in this field (default: `corrected`, if the rows have it)",
    )
    parser.add_argument(
        "--view",
        choices=("latex", "plain", "masked", "words"),
        help="score a dataset in this view only (default: all, the model's view first)",
    )
    parser.add_argument("--split", choices=SPLITS, help="score only the documents of this split")
    parser.add_argument("--json", action="store_true", help="print all metrics as JSON")


def run_command(arguments: argparse.Namespace) -> int:
    from transforms.correct.methods.loading import load_corrector
    from transforms.correct.scoring.evaluate import evaluate
    from transforms.correct.scoring.summary import format_evaluation

    evaluation = evaluate(
        arguments.pairs,
        load_corrector(arguments.model) if arguments.model else None,
        view=arguments.view,
        field=arguments.field,
        split=arguments.split,
        truth=arguments.truth,
        images=arguments.images,
        allow_mismatch=arguments.allow_mismatch,
    )
    if arguments.json:
        print(json.dumps(asdict(evaluation), indent=2))
    else:
        print(format_evaluation(evaluation))
    return 0
