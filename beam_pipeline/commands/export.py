"""`ocrpairs export`: write a dataset and its card as JSON Lines, CSV, Parquet or line images."""

import argparse

from beam_pipeline.commands.shared_arguments import add_dataset_arguments
from beam_pipeline.options import add_options, get_explicit_options
from transforms.dataset.splits import SPLITS
from transforms.export.options import ExportOptions, Filters


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset_arguments(parser)
    add = parser.add_argument
    add("--output", required=True, metavar="OUT", help="a new or empty directory, local or gs://")
    add_options(parser, "contents", ExportOptions)
    add_options(parser, "filters", Filters)


def run_command(arguments: argparse.Namespace) -> int:
    from transforms.export.card import LINES_DIRECTORY, UNSPLIT, get_line_group
    from transforms.export.files import export_dataset

    filters = Filters(**get_explicit_options(arguments, Filters))
    options = ExportOptions(**get_explicit_options(arguments, ExportOptions), filters=filters)
    summary = export_dataset(
        arguments.dataset, arguments.output, options, workers=arguments.workers
    )
    print(f"Wrote {arguments.output}")
    counts = summary.pairs or summary.lines
    for split in SPLITS if options.split else (UNSPLIT,):
        name = split if summary.pairs else get_line_group(split)
        print(f"  {name}: {counts[split]:,}, from {len(summary.papers[split]):,} papers")
    if summary.pairs and summary.lines:
        print(f"  and {summary.lines.total():,} line images, in {LINES_DIRECTORY}/")
    if summary.left_out:
        print(f"  left out for {summary.format_reasons()}")
    return 0
