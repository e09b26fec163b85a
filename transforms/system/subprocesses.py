"""Run external programs with time, memory and disk limits."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from transforms.core.errors import MachineError
from transforms.system.disk import is_disk_full, make_disk_full_error
from transforms.system.sandbox import build_scrubbed_environment, wrap_in_sandbox

MAX_WRITTEN_BYTES = 1 << 30
MAX_OUTPUT_BYTES = 16 << 20
_POLL_INTERVAL_SECONDS = 1.0

# The shell's stdin is a socket that the parent holds open and never writes to. It closes when the
# parent exits, even by SIGKILL, and the background subshell then kills the process group. The shell
# also sets the resource limits, because `preexec_fn` is not thread-safe. `ulimit` fails only if the
# limit is already lower.
_SUPERVISOR = """
exec 3<&0 </dev/null
(read -r _ <&3; kill -s KILL 0) &
exec 3<&-
{ ulimit -c 0; ulimit -f "$1"; ulimit -v "$2"; } 2>/dev/null
shift 2
"$@"
status=$?
{ kill -s KILL $!; wait; } 2>/dev/null
exit $status
"""


@dataclass(frozen=True)
class ProgramResult:
    """The result of `run_program`.

    `output` is the tail of the merged stdout and stderr. `returncode` is 128 + N after signal N.
    """

    returncode: int
    output: bytes
    timed_out: bool = False
    exceeded_write_limit: bool = False


def run_program(
    command: Sequence[str],
    *,
    directory: Path,
    timeout_seconds: float,
    memory_bytes: int | None = None,
    environment: Mapping[str, str] | None = None,
    sandboxed: bool = False,
    readable_paths: Sequence[Path] = (),
    max_written_bytes: int = MAX_WRITTEN_BYTES,
    max_output_bytes: int = MAX_OUTPUT_BYTES,
) -> ProgramResult:
    """Run `command` in `directory` with empty stdin, and kill its descendants before returning.

    `environment` extends the current environment or, if `sandboxed`, a scrubbed one. Where
    bubblewrap works, a sandboxed program has no network, writes only to `directory`, and can
    otherwise read only system programs, the TeX trees and `readable_paths`. `max_written_bytes`
    limits each file, and also the total that a sandboxed program adds to `directory`.
    """
    program = shutil.which(command[0])
    if program is None:
        raise MachineError(f"{command[0]} is not installed; `ocrpairs doctor` says how to get it")
    directory = directory.absolute()
    arguments = [str(Path(program).absolute()), *command[1:]]
    if sandboxed:
        arguments = wrap_in_sandbox(arguments, directory, readable_paths)
    variables = build_scrubbed_environment(directory) if sandboxed else os.environ
    limits = [
        str(max_written_bytes // 512),
        str(memory_bytes // 1024 if memory_bytes else "unlimited"),
    ]

    parent_socket, child_socket = socket.socketpair()
    with parent_socket, child_socket, tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            ["/bin/sh", "-c", _SUPERVISOR, "sh", *limits, *arguments],
            cwd=directory,
            env={**variables, **(environment or {})},
            stdin=child_socket.fileno(),
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            child_socket.close()
            monitored_directory = directory if sandboxed else None
            timed_out, exceeded_write_limit = _monitor_program(
                parent_socket, timeout_seconds, monitored_directory, max_written_bytes
            )
            if not (timed_out or exceeded_write_limit):
                # Leave it unreaped, so that its PID still identifies the group.
                os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            status = process.wait()
        output.seek(max(0, output.seek(0, os.SEEK_END) - max_output_bytes))
        output_tail = output.read()

    returncode = status if status >= 0 else 128 - status
    exceeded_write_limit = exceeded_write_limit or returncode == 128 + signal.SIGXFSZ
    # Programs report a full disk inconsistently, and it must not be attributed to a paper.
    needs_disk_check = (
        (sandboxed or returncode != 0)
        and not exceeded_write_limit
        and os.access(directory, os.W_OK)
    )
    if needs_disk_check and is_disk_full(directory):
        exceeded_write_limit = (
            sandboxed and _measure_disk_usage(directory) + len(output_tail) > max_written_bytes
        )
        if not exceeded_write_limit:
            raise make_disk_full_error(directory)
    return ProgramResult(returncode, output_tail, timed_out, exceeded_write_limit)


def _monitor_program(
    parent_socket: socket.socket,
    timeout_seconds: float,
    directory: Path | None,
    max_written_bytes: int,
) -> tuple[bool, bool]:
    """Wait until the program exits or exceeds a limit; return (timed out, exceeded disk limit)."""
    deadline = time.monotonic() + timeout_seconds
    allowed_bytes = None
    while (remaining_seconds := deadline - time.monotonic()) > 0:
        parent_socket.settimeout(min(remaining_seconds, _POLL_INTERVAL_SECONDS))
        with suppress(TimeoutError):
            parent_socket.recv(1)
            return False, False
        # Most programs exit before the first poll, which avoids the directory traversal.
        if directory is not None:
            used_bytes = _measure_disk_usage(directory)
            allowed_bytes = allowed_bytes or used_bytes + max_written_bytes
            if used_bytes > allowed_bytes:
                return False, True
    return True, False


def _measure_disk_usage(directory: Path) -> int:
    total_bytes = 0
    for parent, _, names in directory.walk():
        for name in names:
            with suppress(FileNotFoundError):
                total_bytes += (parent / name).lstat().st_blocks * 512
    return total_bytes
