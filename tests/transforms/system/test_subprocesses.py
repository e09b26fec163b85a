import fcntl
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from transforms.core.errors import MachineError
from transforms.system import sandbox, subprocesses
from transforms.system.subprocesses import run_program

needs_sandbox = pytest.mark.skipif(
    not sandbox.is_sandbox_available(), reason="bubblewrap cannot run here"
)
both_sandbox_modes = pytest.mark.parametrize("sandboxed", [False, True])

# Starts a grandchild process that holds a lock until it exits.
HOLD_LOCK = "exec 9>lock; flock 9; sleep 1000 &"


def run_shell(script, directory, timeout_seconds=60, **options):
    return run_program(
        ["sh", "-c", script], directory=directory, timeout_seconds=timeout_seconds, **options
    )


def wait_for_lock_release(directory):
    """Block until the lock holder exits, or until the test times out."""
    with (directory / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
    return True


@both_sandbox_modes
def test_program_returns_status_and_merged_output_with_empty_stdin(tmp_path, sandboxed):
    result = run_shell("cat; echo out; echo err >&2; pwd; exit 3", tmp_path, sandboxed=sandboxed)
    assert result == subprocesses.ProgramResult(3, f"out\nerr\n{tmp_path}\n".encode())


def test_arguments_are_not_shell_expanded(tmp_path):
    text = "$(touch x); `touch y` * \"'"
    result = run_program(["printf", "%s", text], directory=tmp_path, timeout_seconds=60)
    assert result.output == text.encode()


@needs_sandbox
def test_sandbox_allows_only_working_directory_writes_under_dev():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        result = run_shell("echo >own && ! touch /dev/other", Path(directory), sandboxed=True)
        assert result.returncode == 0, result.output


def test_missing_program_raises_machine_error(tmp_path):
    with pytest.raises(MachineError, match="no-such-program is not installed"):
        run_program(["no-such-program"], directory=tmp_path, timeout_seconds=60)


def test_full_disk_raises_machine_error(tmp_path, monkeypatch):
    full_usage = shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full_usage)
    with pytest.raises(MachineError, match="is full"):
        run_shell("exit 1", tmp_path)


@both_sandbox_modes
def test_timeout_kills_grandchildren(tmp_path, sandboxed):
    result = run_shell(HOLD_LOCK + "wait", tmp_path, timeout_seconds=1, sandboxed=sandboxed)
    assert (result.timed_out, result.returncode) == (True, 137)
    assert wait_for_lock_release(tmp_path)


@both_sandbox_modes
def test_successful_exit_kills_grandchildren(tmp_path, sandboxed):
    assert run_shell(HOLD_LOCK, tmp_path, sandboxed=sandboxed).returncode == 0
    assert wait_for_lock_release(tmp_path)


@both_sandbox_modes
def test_caller_kill_terminates_grandchildren(tmp_path, sandboxed):
    os.mkfifo(tmp_path / "ready")
    caller = subprocess.Popen(
        [
            sys.executable,
            "-c",
            "import pathlib, sys; from transforms.system.subprocesses import run_program;"
            "run_program(['sh', '-c', sys.argv[1]], directory=pathlib.Path(sys.argv[2]),"
            f" timeout_seconds=1000, sandboxed={sandboxed})",
            HOLD_LOCK + "echo >ready; wait",
            tmp_path,
        ]
    )
    (tmp_path / "ready").read_text()
    caller.kill()
    caller.wait()
    assert wait_for_lock_release(tmp_path)


def test_memory_is_limited(tmp_path):
    command = [sys.executable, "-c", "bytearray(400 << 20)"]
    result = run_program(command, directory=tmp_path, timeout_seconds=60, memory_bytes=200 << 20)
    assert b"MemoryError" in result.output


@both_sandbox_modes
def test_write_limit_bounds_single_file(tmp_path, sandboxed):
    result = run_shell("yes >big", tmp_path, sandboxed=sandboxed, max_written_bytes=1 << 20)
    assert result.exceeded_write_limit
    assert (tmp_path / "big").stat().st_size == 1 << 20


def test_write_limit_bounds_total_size(tmp_path):
    script = "n=0; while sleep 0.1; do n=$((n+1)); head -c 50000 /dev/zero >$n; done"
    result = run_shell(script, tmp_path, sandboxed=True, max_written_bytes=100_000)
    assert (result.exceeded_write_limit, result.timed_out) == (True, False)


def test_long_output_is_truncated_to_tail(tmp_path):
    assert run_shell("seq 100", tmp_path, max_output_bytes=4).output == b"100\n"


def test_sandbox_scrubs_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "s")
    script, variables = "echo $SECRET-$GIVEN", {"GIVEN": "g"}
    assert run_shell(script, tmp_path, environment=variables).output == b"s-g\n"
    assert run_shell(script, tmp_path, environment=variables, sandboxed=True).output == b"-g\n"


def test_concurrent_calls_return_independent_results(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda n: run_shell(f"exit {n}", tmp_path, sandboxed=True), range(24))
    assert [result.returncode for result in results] == list(range(24))


@needs_sandbox
def test_sandbox_exposes_only_allowed_paths(tmp_path):
    for name in ("paper", "lent", "private"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text(name)
    script = "exec 2>&-; cat ../*/file; for d in . .. ../lent ../private; do touch $d/new; done"
    result = run_shell(
        script, tmp_path / "paper", sandboxed=True, readable_paths=[tmp_path / "lent"]
    )
    assert result.output == b"lentpaper"
    assert list(tmp_path.rglob("new")) == [tmp_path / "paper" / "new"]


@needs_sandbox
def test_sandbox_has_no_network(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = ["bash", "-c", f"echo >/dev/tcp/127.0.0.1/{server.getsockname()[1]}"]
        assert run_program(connect, directory=tmp_path, timeout_seconds=60).returncode == 0
        assert (
            run_program(connect, directory=tmp_path, timeout_seconds=60, sandboxed=True).returncode
            != 0
        )


@pytest.mark.parametrize("bubblewrap", [True, False])
def test_tex_runs_in_sandbox(tmp_path, monkeypatch, bubblewrap):
    if not bubblewrap:
        monkeypatch.setattr(sandbox, "_detect_sandbox_command", tuple)
    (tmp_path / "a.tex").write_text(r"\documentclass{article}\begin{document}A\end{document}")
    result = run_program(["pdflatex", "a"], directory=tmp_path, timeout_seconds=60, sandboxed=True)
    assert result.returncode == 0
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
