"""`ocrpairs report`: print a dataset's counts per stage, failures and error rates."""

import argparse
import json
import sys

from beam_pipeline.commands.shared_arguments import add_dataset_arguments, validate_html_output_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset_arguments(parser)
    parser.add_argument("--html", metavar="FILE", help="also write an interactive, offline page")
    parser.add_argument("--json", action="store_true", help="print all metrics as JSON")


def run_command(arguments: argparse.Namespace) -> int:
    from transforms.report.metrics import compute_metrics, compute_report, format_report
    from transforms.system import storage

    page = None if arguments.html is None else validate_html_output_path(arguments.html)
    report = compute_report(arguments.dataset, workers=arguments.workers)
    print(
        json.dumps(compute_metrics(report), indent=2) if arguments.json else format_report(report)
    )
    if page:
        from transforms.report.page import render_report

        name = storage.get_basename(storage.to_absolute_uri(arguments.dataset))
        storage.write_bytes(page, render_report(report, name))
        print(f"Wrote {arguments.html}", file=sys.stderr)
    return 0
