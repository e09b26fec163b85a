"""`ocrpairs review`: write an HTML page for accepting or rejecting logged changes."""

import argparse

from transforms.core.errors import UserError

DEFAULT_PAGE = "review.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("log", metavar="CHANGES", help="the file that `ocrpairs correct --log` wrote")
    add("--output", metavar="PAGE", help=f"the HTML file to write (default: {DEFAULT_PAGE})")
    add("--images", metavar="DIR", help="the page image directory, if `correct` found no images")


def run_command(arguments: argparse.Namespace) -> int:
    from beam_pipeline.commands.shared_arguments import is_generated_page, validate_html_output_path
    from transforms.correct.documents.images import check_image_directory
    from transforms.correct.review.groups import group_log
    from transforms.correct.review.page import render_review
    from transforms.system import storage

    if not storage.is_file(arguments.log):
        raise UserError(
            f"CHANGES file not found: {arguments.log}; create it with `ocrpairs correct --log FILE`"
        )
    output = arguments.output or DEFAULT_PAGE
    target = validate_html_output_path(output, [arguments.log])
    if not arguments.output and storage.is_file(target) and not is_generated_page(target):
        raise UserError(f"{output} exists and ocrpairs did not write it: specify --output PAGE")
    images = check_image_directory(arguments.images)
    log = group_log(storage.to_absolute_uri(arguments.log))
    storage.write_bytes(target, render_review(log, storage.get_basename(arguments.log), images))
    print(f"Wrote {output}: {log.change_count:,} changes in {log.group_count:,} groups")
    return 0
