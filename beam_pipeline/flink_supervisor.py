"""Resubmission of a Flink job that fails, stalls or is lost with its job manager.

A resubmitted job repeats only the work that was in flight, because progress is in the output.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from apache_beam.runners.portability.flink_runner import FlinkRunner

from beam_pipeline.execution import submit_pipeline, wait_for_cluster
from beam_pipeline.flink import REST_ERRORS, FlinkJob
from transforms.core.errors import MachineError

MAX_RESUBMISSIONS = 4
STABLE_RUN_SECONDS = 600  # A job that runs this long resets the resubmission count.
RECOVERY_TIMEOUT_SECONDS = 300
STALL_TIMEOUT_SECONDS = 600
POLL_SECONDS = 5.0


def run_with_resubmission(
    create_pipeline: Callable[[Any], Any], job: FlinkJob | None, *, streaming: bool
) -> Any:
    """Run `create_pipeline(runner)` until it succeeds, and return Beam's result.

    `job` is None for an embedded cluster, whose REST address is unknown.
    """
    runner, monitor = _SingleServerRunner(), _JobMonitor(job, streaming)
    resubmission_count = 0
    while True:
        result, start_time = submit_pipeline(create_pipeline(runner)), time.monotonic()
        try:
            with monitor.watch_job():
                wait_for_cluster(result)
            return result
        except MachineError as error:
            if time.monotonic() - start_time >= STABLE_RUN_SECONDS:
                resubmission_count = 0
            if resubmission_count == MAX_RESUBMISSIONS or not monitor.is_failure_retryable():
                raise
            cause = monitor.stall_message or str(error.__cause__ or error)
        resubmission_count += 1
        print(
            f"Resubmitting the Flink job ({resubmission_count} of {MAX_RESUBMISSIONS}): "
            + cause.partition("\n")[0],
            file=sys.stderr,
        )
        if job:
            _wait_for_recovery(job)


def _wait_for_recovery(job: FlinkJob) -> None:
    """Wait for free task slots, which a cluster that allocates them on demand may never have."""
    deadline = time.monotonic() + RECOVERY_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        with suppress(*REST_ERRORS):
            job.cancel_job()  # It is still running if the job server only lost its connection.
            if job.has_free_slots():
                return


class _SingleServerRunner(FlinkRunner):
    """Reuses its job server. FlinkRunner would start one per job, and stop them only at exit."""

    _job_server = None

    def default_job_server(self, options: Any) -> Any:
        new_server = super().default_job_server(options)  # This also normalizes `options`.
        self._job_server = self._job_server or new_server
        return self._job_server


class _JobMonitor:
    """Polls Flink's REST API, and cancels a streaming job whose watermarks stop advancing.

    Each poll for inputs advances a watermark.
    """

    def __init__(self, job: FlinkJob | None, streaming: bool) -> None:
        self._job, self._streaming = job, streaming
        self._stall_timeout_seconds = STALL_TIMEOUT_SECONDS
        self._was_listed = False
        self.stall_message = ""

    @contextmanager
    def watch_job(self) -> Iterator[None]:
        self.stall_message, stop = "", threading.Event()
        if self._job:
            threading.Thread(target=self._poll_job, args=(self._job, stop), daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def is_failure_retryable(self) -> bool:
        """Return False if the job never reached Flink, or if a user cancelled it there."""
        if not self._job or self.stall_message:
            return True
        with suppress(*REST_ERRORS):
            if state := self._job.get_state():
                self._was_listed = True
                return state not in ("CANCELLING", "CANCELED")
        return self._was_listed

    def _poll_job(self, job: FlinkJob, stop: threading.Event) -> None:
        last_watermarks, last_change_time = None, time.monotonic()
        while not stop.wait(POLL_SECONDS):
            watermarks = None
            with suppress(*REST_ERRORS):
                state = job.get_state()
                self._was_listed |= state is not None
                if self._streaming and state == "RUNNING":
                    watermarks = job.get_watermarks()
            if watermarks is None or watermarks != last_watermarks:
                last_watermarks, last_change_time = watermarks, time.monotonic()
            elif time.monotonic() - last_change_time > self._stall_timeout_seconds:
                self.stall_message = f"no poll for inputs in {self._stall_timeout_seconds} s"
                with suppress(*REST_ERRORS):
                    job.cancel_job()
                    self._stall_timeout_seconds *= 2  # A slow listing must eventually finish.
                    return
