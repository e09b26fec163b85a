"""A pool of worker processes with a priority queue. A worker crash fails only its current job."""

import atexit
import itertools
import math
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import send_handle
from pathlib import Path
from queue import PriorityQueue
from typing import Any

from transforms.core.errors import MachineError
from transforms.system.temporary_directories import LockedTemporaryDirectory

FORK = "fork"
INTERNAL_ERROR, CRASH = "internal_error", "crash"
# Workers are replaced after this many jobs, to bound memory leaks in native libraries.
MAX_JOBS_PER_WORKER = 300
_DEFAULT_TIMEOUT_SECONDS = 7 * 24 * 3600
# Each worker process uses one core, so the thread pools of native libraries would only spin.
SINGLE_THREAD_ENVIRONMENT = {
    "OMP_THREAD_LIMIT": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "POLARS_MAX_THREADS": "1",
}


class WorkerError(Exception):
    """A job crashed, timed out, ran out of memory or raised an unexpected exception."""

    def __init__(self, reason: str, log: str) -> None:
        super().__init__(reason, log)
        self.reason = reason
        self.log = log


@contextmanager
def abort_on_worker_error(description: str) -> Iterator[None]:
    """Re-raise `WorkerError` as `MachineError`, for work that is not attributable to a paper.

    The message names the work by `description`.
    """
    try:
        yield
    except WorkerError as error:
        raise MachineError(f"{description} failed ({error.reason}): {error.log}") from error


@dataclass(frozen=True, order=True)
class _Job:
    priority: tuple[float, ...]
    sequence_number: int
    call: Callable[[], Any] = field(compare=False)
    timeout_seconds: float = field(compare=False)
    future: Future[Any] = field(compare=False)


@dataclass
class _Worker:
    pid: int
    connection: Connection
    job_count: int = 0


def count_cores() -> int:
    """Return the number of cores available to this process, respecting a cgroup CPU quota."""
    core_count = os.process_cpu_count()
    with suppress(OSError, ValueError):  # There is no quota, or it reads "max".
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        core_count = min(core_count or 1, math.ceil(quota / period))
    return core_count or 1


class Pool(Executor):
    """An executor of `size` worker processes, forked from a fork server.

    The constructor does not block. The server runs `warm_up` in the background, and the workers
    inherit the state that it loads.
    """

    def __init__(self, size: int, warm_up: Callable[[], object] = tuple) -> None:
        self.size = size
        self.is_closed = False
        self._temporary_directory = LockedTemporaryDirectory()
        self.temporary_directory = self._temporary_directory.path
        self._control, child_connection = Pipe()
        with child_connection:
            self._server = _start_server(child_connection, self.temporary_directory)
        self._control.send(warm_up)
        self._is_warm = False
        self._fatal_error: Exception | None = None
        self._control_lock = threading.Lock()
        self._closing_lock = threading.Lock()
        self._jobs: PriorityQueue[_Job] = PriorityQueue()
        self._sequence_numbers = itertools.count()
        for _ in range(size):
            threading.Thread(target=self._serve_jobs, daemon=True).start()

    def submit[Result](  # type: ignore[override]
        self,
        function: Callable[..., Result],
        *arguments: object,
        timeout_seconds: float = _DEFAULT_TIMEOUT_SECONDS,
        priority: tuple[float, ...] = (),
    ) -> Future[Result]:
        """Queue a job and return its future. Jobs with lower `priority` values run first.

        `function`, `arguments` and the result must be picklable.
        """
        call, future = partial(function, *arguments), Future[Result]()
        with self._closing_lock:
            if self.is_closed:
                raise self._fatal_error or MachineError("the worker pool is closed")
            self._jobs.put(
                _Job(priority, next(self._sequence_numbers), call, timeout_seconds, future)
            )
        return future

    def close(self) -> None:
        """Kill the workers and delete the temporary files. Pending jobs raise `MachineError`."""
        with self._closing_lock:
            if self.is_closed:
                return
            self.is_closed = True
            with socket.socket(fileno=os.dup(self._control.fileno())) as control:
                control.shutdown(socket.SHUT_RDWR)
            if not self._is_warm:
                self._server.kill()
            self._server.wait()
            self._temporary_directory.remove_directory()
            for _ in range(self.size):
                self._jobs.put(_Job((math.inf,), next(self._sequence_numbers), tuple, 0, Future()))

    def _serve_jobs(self) -> None:
        """Dispatch queued jobs to this thread's worker, replacing the worker when necessary."""
        slot: list[_Worker] = []
        while (job := self._jobs.get()).priority != (math.inf,):
            if not job.future.set_running_or_notify_cancel():
                continue
            try:
                job.future.set_result(self._run_job(job, slot))
            except Exception as error:  # `Future.result` re-raises it.
                job.future.set_exception(error)
        for worker in slot:
            worker.connection.close()

    def _run_job(self, job: _Job, slot: list[_Worker]) -> Any:
        if slot and slot[0].job_count >= MAX_JOBS_PER_WORKER:
            self._kill_worker(slot.pop())
        # Retry once: the first crash may be due to an external kill or to an earlier job.
        for _ in range(2):
            if not slot:
                slot.append(self._fork_worker())
            worker = slot[0]
            worker.job_count += 1
            try:
                worker.connection.send((job.timeout_seconds, job.call))
                response = (
                    worker.connection.recv()
                    if worker.connection.poll(job.timeout_seconds)
                    else None
                )
            except EOFError, OSError:
                exit_code = self._kill_worker(slot.pop())
                continue
            if response is None:
                self._kill_worker(slot.pop())
                raise WorkerError(
                    "time_limit", f"The job timed out after {job.timeout_seconds:g} s."
                )
            result, error = response
            if isinstance(error, WorkerError):
                self._kill_worker(slot.pop())  # The worker's state may be corrupt.
            if error:
                raise error
            return result
        exit_status = signal.strsignal(-exit_code) if exit_code < 0 else f"exit code {exit_code}"
        raise WorkerError(CRASH, f"The worker process died twice: {exit_status}.")

    def _fork_worker(self) -> _Worker:
        connection, child_connection = Pipe()
        with child_connection:
            return _Worker(self._send_request(FORK, child_connection), connection)

    def _kill_worker(self, worker: _Worker) -> int:
        with worker.connection:
            return self._send_request(worker.pid)

    def _send_request(self, request: str | int, handle: Connection | None = None) -> int:
        with self._control_lock:
            try:
                if not (self._is_warm or self._fatal_error):
                    self._fatal_error = _to_machine_error(self._control.recv())
                    self._is_warm = True
                if not self._fatal_error:
                    self._control.send(request)
                    if handle:
                        send_handle(self._control, handle.fileno(), self._server.pid)
                    return self._control.recv()
            except EOFError, OSError:
                self._fatal_error = MachineError("the fork server of the worker pool has died")
        self.close()
        raise self._fatal_error


def _start_server(control: Connection, temporary_directory: Path) -> subprocess.Popen[bytes]:
    # -P prevents imports from the working directory, which may be an untrusted paper.
    module = [sys.executable, "-P", "-m", "transforms.system.fork_server"]
    path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)  # noqa: PTH100
    return subprocess.Popen(
        [*module, str(control.fileno()), str(temporary_directory)],
        env={
            **os.environ,
            **SINGLE_THREAD_ENVIRONMENT,
            "TMPDIR": str(temporary_directory),
            "PYTHONPATH": path,
        },
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        pass_fds=[control.fileno()],
        start_new_session=True,
    )


def _to_machine_error(error: Exception | None) -> Exception | None:
    if isinstance(error, WorkerError):
        return MachineError(f"the worker processes could not start:\n{error.log}")
    return error


_shared_pools: list[Pool] = []
_shared_lock = threading.Lock()


def get_shared_pool(size: int | None = None, warm_up: Callable[[], object] = tuple) -> Pool:
    """Return the process-wide pool, which keeps a runner's threads from oversubscribing cores.

    The arguments apply only to the call that creates it. `size` defaults to one worker per core.
    """
    with _shared_lock:
        if not _shared_pools or _shared_pools[0].is_closed:
            _shared_pools[:] = [Pool(size or count_cores(), warm_up)]
            atexit.register(_shared_pools[0].close)
        return _shared_pools[0]
