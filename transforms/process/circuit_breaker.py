"""A circuit breaker that aborts a build on consecutive identical crashes or internal errors.

The affected papers are not recorded as failed.
"""

import threading
from concurrent.futures import Future

from transforms.core.errors import MachineError
from transforms.core.records import Outcome, Status
from transforms.process.result import BuiltPaper
from transforms.system.pool import CRASH, INTERNAL_ERROR

# These reasons may not be caused by the paper. Other failures are final if the self-check passes.
_UNEXPLAINED_REASONS = (INTERNAL_ERROR, CRASH, "tesseract_failed", "unreadable_pdf")


class CircuitBreaker:
    """A detector of consecutive identical failures that the environment may have caused.

    The failed papers' futures stay pending until a paper succeeds or fails with a different error.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pending: list[tuple[Future[BuiltPaper], BuiltPaper]] = []
        self._signature: tuple[str, ...] = ()
        self._failure_count = 0

    def deliver_result(
        self, future: Future[BuiltPaper], paper: BuiltPaper, max_failures: int
    ) -> None:
        """Resolve `future` with `paper`, or defer it if the environment may have caused a failure.

        After `max_failures` identical failures, set a `MachineError` on all deferred futures.
        """
        outcome = paper.outcome
        signature = _get_failure_signature(outcome)
        with self._lock:
            if signature != self._signature and (signature or outcome.status is Status.OK):
                self._resolve_pending_futures()
                self._signature, self._failure_count = signature, 0
            if not signature:
                future.set_result(paper)
                return
            self._pending.append((future, paper))
            self._failure_count += 1
            while self._failure_count >= max_failures and self._pending:
                self._pending.pop()[0].set_exception(
                    _make_abort_error(outcome, self._failure_count)
                )

    def release_failures(self) -> None:
        """Resolve all deferred failures. Call this when no more papers are expected."""
        with self._lock:
            self._resolve_pending_futures()

    def _resolve_pending_futures(self) -> None:
        for future, paper in self._pending:
            future.set_result(paper)
        self._pending.clear()


def _get_failure_signature(outcome: Outcome) -> tuple[str, ...]:
    """Return (stage, reason, exception type) for a reason in `_UNEXPLAINED_REASONS`, else ().

    The exception type is the start of the traceback's last line.
    """
    if outcome.reason not in _UNEXPLAINED_REASONS:
        return ()
    last_line = outcome.log.strip().rpartition("\n")[2]
    return outcome.stage, outcome.reason, last_line.partition(":")[0]


def _make_abort_error(last_outcome: Outcome, failure_count: int) -> MachineError:
    return MachineError(
        f"Build aborted: {failure_count} consecutive papers failed with "
        f"reason={last_outcome.reason}. They were not recorded as failed. "
        f"The last was {last_outcome.paper_id}:\n{last_outcome.log.strip()}\n"
        "If the papers are the cause, add --retry-failed and raise --limit-like-failures."
    )
