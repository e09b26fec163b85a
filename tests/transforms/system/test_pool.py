import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil
import pytest

from tests.builds import has_exited, make_tmpdir_environment, wait_until
from transforms.core.errors import MachineError, PaperError
from transforms.system import pool as pool_module
from transforms.system.pool import Pool, WorkerError
from transforms.system.temporary_directories import PREFIX, LockedTemporaryDirectory


@pytest.fixture
def pool():
    with closing(Pool(1)) as running_pool:
        yield running_pool


def run_job(pool, function, *arguments, timeout_seconds=60):
    return pool.submit(function, *arguments, timeout_seconds=timeout_seconds).result()


def raise_error(error):
    raise error


def wait_for_file(path):
    wait_until(path.exists)


def crash_once(marker):
    if not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return "survived"


def hang_with_child_process(file):
    child = subprocess.Popen(["sleep", "600"])
    Path(file).write_text(f"{os.getpid()} {child.pid}\n")
    child.wait()


def read_processes(file):
    wait_until(lambda: file.exists() and file.read_text().endswith("\n"))
    return [psutil.Process(int(pid)) for pid in file.read_text().split()]


def test_jobs_run_by_priority_then_submission_order(pool, tmp_path):
    blocking_job = pool.submit(wait_for_file, tmp_path / "open", timeout_seconds=60)
    jobs = [pool.submit(time.monotonic_ns, timeout_seconds=60, priority=(p,)) for p in (2, 1, 2, 0)]
    (tmp_path / "open").touch()
    blocking_job.result()
    assert sorted(range(4), key=lambda index: jobs[index].result()) == [3, 1, 0, 2]


def test_worker_crash_fails_only_current_job(pool):
    with pytest.raises(WorkerError, match="Segmentation fault") as caught:
        run_job(pool, signal.raise_signal, signal.SIGSEGV)
    assert caught.value.reason == "crash"
    assert run_job(pool, abs, -1) == 1


def test_job_is_retried_after_external_kill(pool, tmp_path):
    assert run_job(pool, crash_once, tmp_path / "marker") == "survived"
    psutil.Process(run_job(pool, os.getpid)).kill()
    assert run_job(pool, abs, -1) == 1


def test_timeout_kills_child_processes(pool, tmp_path):
    run_job(pool, wait_for_file, tmp_path)  # Import this module before the timed job.
    job = pool.submit(hang_with_child_process, tmp_path / "ids", timeout_seconds=2)
    processes = read_processes(tmp_path / "ids")
    assert job.exception().reason == "time_limit"
    wait_until(lambda: all(map(has_exited, processes)))
    assert run_job(pool, abs, -1) == 1


def test_job_errors_are_classified_by_cause(pool):
    def get_job_error(error):
        return pool.submit(raise_error, error, timeout_seconds=60).exception()

    assert get_job_error(PaperError("ocr", "blank")).reason == "blank"
    assert get_job_error(MemoryError()).reason == "out_of_memory"
    assert isinstance(get_job_error(OSError(errno.ENOSPC, "No space left on device")), MachineError)
    assert isinstance(get_job_error(ImportError("libtesseract")), MachineError)
    internal_error = get_job_error(KeyError("word"))
    assert internal_error.reason == "internal_error"
    assert "in raise_error" in internal_error.log and internal_error.log.endswith(
        "KeyError: 'word'\n"
    )


def test_worker_is_replaced_after_max_jobs(pool, monkeypatch):
    monkeypatch.setattr(pool_module, "MAX_JOBS_PER_WORKER", 2)
    first, second, third = (run_job(pool, os.getpid) for _ in range(3))
    assert first == second != third


def test_warm_up_is_inherited_and_failure_raises_machine_error(tmp_path):
    with closing(Pool(1, partial(os.chdir, tmp_path))) as pool:
        assert run_job(pool, Path.cwd) == tmp_path
    with closing(Pool(1, partial(int, "x"))) as pool, pytest.raises(MachineError, match="start"):
        run_job(pool, abs, -1)


def test_close_aborts_jobs_and_removes_temporary_directory(pool, tmp_path):
    jobs = [
        pool.submit(hang_with_child_process, tmp_path / "ids", timeout_seconds=600)
        for _ in range(3)
    ]
    processes = read_processes(tmp_path / "ids")
    pool.close()
    assert [type(job.exception()) for job in jobs] == [MachineError] * 3
    wait_until(lambda: all(map(has_exited, processes)))
    assert not pool.temporary_directory.exists()


def test_parent_kill_cleans_up_workers_and_temporary_directory(tmp_path):
    program = (
        f"from transforms.system.pool import Pool; from {__name__} import hang_with_child_process\n"
        f"Pool(1).submit(hang_with_child_process, '{tmp_path}/ids', timeout_seconds=600).result()"
    )
    temporary_directory = tmp_path / "scratch"
    with subprocess.Popen(
        [sys.executable, "-c", program], env=make_tmpdir_environment(temporary_directory)
    ) as parent:
        processes = read_processes(tmp_path / "ids")
        assert any(temporary_directory.iterdir())
        parent.kill()
    wait_until(lambda: all(map(has_exited, processes)) and not any(temporary_directory.iterdir()))


def test_cleanup_removes_only_abandoned_temporary_directories(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    live = LockedTemporaryDirectory()
    (tmp_path / f"{PREFIX}dead" / "paper").mkdir(parents=True)
    (tmp_path / "other").mkdir()
    (tmp_path / f"{PREFIX}link").symlink_to("other")
    LockedTemporaryDirectory().remove_directory()
    assert {path.name for path in tmp_path.iterdir()} == {live.path.name, "other", f"{PREFIX}link"}
    live.remove_directory()
