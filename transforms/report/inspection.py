"""Process one paper with the same code and worker pool as `build`, and render it as HTML."""

import tempfile
from contextlib import closing
from pathlib import Path

from transforms.core.records import PaperResult, Status
from transforms.core.settings import Settings
from transforms.ingest.members import Submission
from transforms.process import jobs
from transforms.process.builder import get_shared_builder
from transforms.process.prerequisites import check_prerequisites
from transforms.report.paper_page import render_inspection, render_preview
from transforms.system.pool import abort_on_worker_error


def inspect_paper(submission: Submission, settings: Settings) -> tuple[PaperResult, bytes]:
    """Return the paper's result and HTML page. A failed paper's page includes the reason."""
    builder = get_shared_builder(settings)
    with closing(builder.pool) as pool:
        check_prerequisites(settings)
        directory = Path(tempfile.mkdtemp(dir=pool.temporary_directory))
        paper = builder.build_paper(submission, settings, directory)
        prepared = jobs.load_prepared_paper(directory)
        drops = prepared.dropped if prepared else ()
        tasks = prepared.tasks if prepared and paper.outcome.status is Status.OK else ()
        timeout_seconds = settings.limits.page_seconds
        futures = [
            pool.submit(
                render_preview,
                task,
                jobs.load_page_result(directory, index),
                drops,
                settings,
                timeout_seconds=timeout_seconds,
            )
            for index, task in enumerate(tasks)
        ]
        with abort_on_worker_error("rendering a page preview"):
            pages = [future.result() for future in futures]
    result = PaperResult(paper.outcome, tuple(paper.pairs()))
    return result, render_inspection(result, drops, pages, settings)
