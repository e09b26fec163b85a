"""Scheduling of papers on a process pool, with a bounded number in flight.

A paper is compiled as soon as it is admitted, well before its pages are scheduled, so that no core
is idle. Pages are scheduled oldest paper first, to minimize latency, and then largest page first,
to balance the load at the end of the run.
"""

import itertools
import tempfile
import threading
import time
from concurrent.futures import Future, wait
from contextvars import copy_context
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from transforms.core.errors import PaperError
from transforms.core.records import Status
from transforms.core.settings import OcrSettings, Settings
from transforms.ingest.members import Submission
from transforms.process import jobs
from transforms.process.circuit_breaker import CircuitBreaker
from transforms.process.prerequisites import check_prerequisites
from transforms.process.result import BuiltPaper
from transforms.system.billing import bind_billing
from transforms.system.disk import translate_disk_full_error
from transforms.system.pool import Pool, WorkerError, abort_on_worker_error, get_shared_pool

PAPERS_PER_WORKER = 2
# TeX has its own timeout. The prepare job's timeout is this multiple of it plus these seconds.
_PREPARE_TIMEOUT_FACTOR, _PREPARE_EXTRA_SECONDS = 4, 60
_FINISH, _PREPARE, _RECOGNIZE = range(3)
_CHECK_TIMEOUT_SECONDS = 300
# After this idle time, assume that no more papers will be submitted.
_IDLE_SECONDS = 0.3
_STAGES_WITHOUT_TOOLS = ("ingest", "unpack", "main_file", "parse", "mark")


class PaperBuilder:
    """A thread-safe scheduler that builds papers as jobs on `pool`."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._slots = threading.Semaphore(PAPERS_PER_WORKER * pool.size)
        self._priorities = itertools.count()
        self._lock = threading.Lock()
        self._in_flight_count = 0
        self._initial_checks: dict[tuple[OcrSettings, str], Future[None]] = {}
        self._circuit_breaker = CircuitBreaker()

    def submit_paper(self, submission: Submission, settings: Settings) -> Future[BuiltPaper]:
        """Start building `submission`, blocking while the pool is at capacity.

        The future raises only errors that abort the run. A paper's failure is in its outcome.
        """
        future = Future[BuiltPaper]()
        with self._lock:
            self._in_flight_count += 1
        self._slots.acquire()
        arguments = (submission, settings, next(self._priorities), future)
        threading.Thread(
            target=self._build_paper_and_release_slot,
            args=arguments,
            daemon=True,
            context=copy_context(),
        ).start()
        return future

    def _build_paper_and_release_slot(
        self, submission: Submission, settings: Settings, priority: int, future: Future[BuiltPaper]
    ) -> None:
        try:
            with (
                translate_disk_full_error(self.pool.temporary_directory),
                tempfile.TemporaryDirectory(
                    dir=self.pool.temporary_directory, ignore_cleanup_errors=True
                ) as directory,
            ):
                paper = self.build_paper(submission, settings, Path(directory), priority)
            paper = replace(paper, shard=submission.shard)
            self._circuit_breaker.deliver_result(future, paper, settings.limits.like_failures)
        except Exception as error:  # Re-raised by `future.result()`.
            future.set_exception(error)
        finally:
            self._slots.release()
            self._release_failures_if_idle()

    def _release_failures_if_idle(self) -> None:
        with self._lock:
            self._in_flight_count -= 1
            is_last = not self._in_flight_count
        if is_last:
            time.sleep(_IDLE_SECONDS)
            if not self._in_flight_count:
                self._circuit_breaker.release_failures()

    def check_stages(self, settings: Settings, kind: str = "LaTeX") -> Future[None]:
        """Submit a self-check that typesets and recognizes one line, with priority over papers."""
        return self.pool.submit(
            _check_stages, settings, kind, timeout_seconds=_CHECK_TIMEOUT_SECONDS
        )

    def get_initial_check(self, settings: Settings) -> Future[None]:
        """Return the cached self-check that must pass before any outcome is reported."""
        tools = settings.ocr, settings.renderer
        with self._lock:
            check = self._initial_checks.get(tools)
            if check is None or (check.done() and check.exception()):
                check = self._initial_checks[tools] = self.check_stages(settings)
            return check

    def build_paper(
        self, submission: Submission, settings: Settings, directory: Path, priority: int = 0
    ) -> BuiltPaper:
        """Build a paper synchronously, leaving its working files in `directory`.

        Jobs with a lower `priority` value run first.
        """
        if submission.is_resolved:
            return BuiltPaper(submission.make_resolved_outcome())
        check = self.get_initial_check(settings)
        paper = self._run_jobs(submission, settings, directory, priority)
        outcome = paper.outcome
        # The environment may have broken since the initial check.
        if (
            check.done()
            and outcome.status is Status.FAILED
            and outcome.stage not in _STAGES_WITHOUT_TOOLS
        ):
            check = self.check_stages(settings)
        with abort_on_worker_error("the environment self-check"):
            check.result()
        return paper

    def _run_jobs(
        self, submission: Submission, settings: Settings, directory: Path, priority: int
    ) -> BuiltPaper:
        timeout_seconds = (
            _PREPARE_TIMEOUT_FACTOR * settings.limits.compile_seconds + _PREPARE_EXTRA_SECONDS
        )
        run = partial(self.pool.submit, timeout_seconds=timeout_seconds)
        stage, outcome = "prepare", None
        try:
            outcome, glyph_counts = run(
                bind_billing(jobs.run_prepare_job),
                submission,
                settings,
                directory,
                priority=(_PREPARE, priority),
            ).result()
            if outcome.status is not Status.OK:
                return BuiltPaper(outcome)
            stage = "read"
            self._recognize_pages(glyph_counts, settings, priority, directory)
            stage = "finish"
            return run(
                jobs.run_finish_job,
                submission,
                outcome.digest,
                directory,
                priority=(_FINISH, priority),
            ).result()
        except PaperError as error:
            return BuiltPaper(submission.make_failed_outcome(error, outcome))
        except WorkerError as error:
            return BuiltPaper(
                submission.make_failed_outcome(PaperError(stage, error.reason, error.log), outcome)
            )

    def _recognize_pages(
        self, glyph_counts: list[int], settings: Settings, priority: int, directory: Path
    ) -> None:
        run = partial(self.pool.submit, timeout_seconds=settings.limits.page_seconds)
        pages = [
            run(jobs.run_page_job, number, settings, directory, priority=(_RECOGNIZE, priority))
            for number in sorted(range(len(glyph_counts)), key=lambda number: -glyph_counts[number])
        ]
        try:
            for page in pages:
                page.result()
        finally:
            wait([page for page in pages if not page.cancel()])


def _check_stages(settings: Settings, kind: str) -> None:
    from transforms.process.self_check import check_stages  # Never imported in the parent.

    check_stages(settings, kind)


check_prerequisites_once = cache(check_prerequisites)
_get_cached_builder = cache(PaperBuilder)
_builder_lock = threading.Lock()


def get_shared_builder(settings: Settings, workers: int | None = None) -> PaperBuilder:
    """Return the builder for this process's shared pool, starting the pool if necessary."""
    with _builder_lock:
        builder = _get_cached_builder(
            get_shared_pool(workers, partial(jobs.preload_stages, settings))
        )
    builder.get_initial_check(settings)  # The workers are idle until the first paper.
    return builder
