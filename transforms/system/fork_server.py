"""The fork server, which imports modules once, forks workers and cleans up on parent exit.

It runs in its own session, so it survives a SIGKILL of the parent's process group. When the control
socket closes, it kills the workers and removes the temporary directory.
"""

import errno
import gc
import os
import shutil
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import Any, NoReturn

from transforms.core.errors import MachineError, PaperError, UserError
from transforms.system.disk import translate_disk_full_error
from transforms.system.garbage_collection import pause_garbage_collection
from transforms.system.pool import FORK, INTERNAL_ERROR, WorkerError

_ENVIRONMENT_ERRNOS = {
    *(errno.EROFS, errno.EIO),
    *(errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN),
}


def serve_requests(control: Connection, temporary_directory: str) -> None:
    """Handle requests from `control` until it closes.

    The request `FORK` starts a worker, and the response is its PID. Any other request is the PID
    of a worker to kill, and the response is its exit code.
    """
    worker_pids: set[int] = set()
    try:
        with suppress(EOFError, ConnectionError):
            with pause_garbage_collection():
                _, warm_up_error = _run_job(control.recv())
                gc.freeze()  # Garbage collection in a worker would trigger copy-on-write.
            control.send(warm_up_error)
            while True:
                request = control.recv()
                if request == FORK:
                    worker_pid = _fork_worker(control, Connection(recv_handle(control)))
                    worker_pids.add(worker_pid)
                    control.send(worker_pid)
                else:
                    worker_pids.remove(request)
                    control.send(_kill_worker(request))
    finally:
        for worker_pid in worker_pids:
            _kill_worker(worker_pid)
        shutil.rmtree(temporary_directory, ignore_errors=True)


def _fork_worker(control: Connection, job_connection: Connection) -> int:
    with job_connection:
        worker_pid = os.fork()
        if worker_pid == 0:
            control.close()
            _run_worker_loop(job_connection)
        os.setpgid(worker_pid, worker_pid)
    return worker_pid


def _kill_worker(worker_pid: int) -> int:
    """Kill a worker's process group and return its exit code (the original one, if it had died)."""
    with suppress(ProcessLookupError):
        os.killpg(worker_pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(worker_pid, 0)[1])


def _run_worker_loop(job_connection: Connection) -> NoReturn:
    try:
        while True:
            timeout_seconds, job = job_connection.recv()
            # The parent enforces the timeout. The alarm terminates a hung, orphaned worker.
            signal.alarm(2 * int(timeout_seconds) + 60)
            response = _run_job(job)
            signal.alarm(0)
            job_connection.send(response)
    finally:
        os._exit(1)


def _run_job(job: Callable[[], Any]) -> tuple[Any, Exception | None]:
    try:
        with translate_disk_full_error():
            return job(), None
    except (PaperError, MachineError, UserError) as error:
        return None, error
    except MemoryError:
        return None, WorkerError("out_of_memory", traceback.format_exc())
    except Exception as error:
        # A bug triggered by one paper is recorded and reported, and does not abort the run.
        if isinstance(error, ImportError) or getattr(error, "errno", None) in _ENVIRONMENT_ERRNOS:
            return None, MachineError(str(error))
        return None, WorkerError(INTERNAL_ERROR, traceback.format_exc())


if __name__ == "__main__":
    serve_requests(Connection(int(sys.argv[1])), sys.argv[2])
    os._exit(0)  # Unloading the libraries would only delay the parent.
