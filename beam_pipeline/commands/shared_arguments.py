"""Arguments and checks shared by the commands that read a dataset or write an HTML page."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from beam_pipeline.options import add_workers_argument
from transforms.core.errors import UserError
from transforms.system import storage
from transforms.system.file_identity import check_output_is_not_input
from transforms.system.pool import count_cores
from transforms.system.text_files import is_stream

# Each process uses about 250 MB, and above this count merging the results is the bottleneck.
MAX_DEFAULT_WORKERS = 8
_TITLE_END = " · ocrpairs</title>".encode()  # From the template system/data/page.html.
_PAGE_HEADER_BYTES = 4096


def add_dataset_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DIR", help="the output of `build`, local or gs://")
    add_workers_argument(
        parser,
        "worker processes for reading a large dataset (default: %(default)s)",
        min(count_cores(), MAX_DEFAULT_WORKERS),
    )


def validate_html_output_path(output_path: str, inputs: Iterable[str] = ()) -> str:
    """Return the absolute path or URI for the HTML page `output_path`.

    Raise UserError if writing it would overwrite one of `inputs` or a file that is not HTML.
    """
    target = storage.to_absolute_uri(output_path)
    if Path(target).is_dir():
        raise UserError(
            f"{output_path} is a directory: specify a file, such as {output_path}/page.html"
        )
    if is_stream(target):
        raise UserError(f"{output_path} is not a regular file, so it is not overwritten")
    check_output_is_not_input(target, inputs)
    file = storage.stat_file(target)
    if file and file.size and not target.lower().endswith((".html", ".htm")):
        raise UserError(f"{output_path} exists and is not an .html file, so it is not overwritten")
    return target


def is_generated_page(uri: str) -> bool:
    return _TITLE_END in storage.read_bytes(uri, size=_PAGE_HEADER_BYTES)
