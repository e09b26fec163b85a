"""`ocrpairs inspect`: render one paper's pages, boxes, pairs and dropped sentences as HTML."""

import argparse
from collections.abc import Sequence

from beam_pipeline.commands.shared_arguments import validate_html_output_path
from beam_pipeline.settings import add_settings_arguments, parse_settings
from transforms.core.errors import UserError
from transforms.core.identifiers import parse_paper_id, strip_digest_suffix
from transforms.ingest.archives import list_inputs
from transforms.ingest.members import Submission, index_inputs
from transforms.system import storage

MAX_LISTED_IDS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "input",
        metavar="INPUT",
        help="a paper's archive, TeX file or directory; local or in a bucket",
    )
    add("--output", required=True, metavar="FILE.html", help="the page to write")
    add("--paper", metavar="ID", help="the paper to inspect, if INPUT contains several")
    add_settings_arguments(parser)


def run_command(arguments: argparse.Namespace) -> int:
    from transforms.process.builder import get_shared_builder

    settings = parse_settings(arguments)
    target = validate_html_output_path(arguments.output, [arguments.input])
    submissions = index_inputs(list_inputs([arguments.input])).submissions
    submission = _select_submission(submissions, arguments.input, arguments.paper)
    get_shared_builder(settings)  # Start the pool first, so that its imports overlap with ours.
    from transforms.report.inspection import inspect_paper
    from transforms.report.paper_page import summarize_paper

    result, page = inspect_paper(submission, settings)
    storage.write_bytes(target, page)
    print(summarize_paper(result), f"Wrote {arguments.output}", sep="\n")
    return 0


def _select_submission(
    submissions: Sequence[Submission], source: str, requested_id: str | None
) -> Submission:
    name = requested_id and parse_paper_id(strip_digest_suffix(requested_id.strip()))
    matches = [submission for submission in submissions if not name or submission.paper_id == name]
    if len(matches) == 1:
        return matches[0]
    if name and matches:
        sources = ", ".join(submission.source for submission in matches[:MAX_LISTED_IDS])
        raise UserError(f"{source} contains {name} more than once. Specify one as INPUT: {sources}")
    ids = ", ".join(submission.paper_id for submission in submissions[:MAX_LISTED_IDS])
    paper_list = (
        f"{len(submissions):,} papers ({ids}{', ...' * (len(submissions) > MAX_LISTED_IDS)})"
    )
    if name:
        raise UserError(f"{name} is not in {source}, which contains {paper_list}")
    raise UserError(f"{source} contains {paper_list}: choose one with --paper ID")
