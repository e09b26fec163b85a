"""Manage the hidden staging directory from which an interrupted run resumes."""

import fcntl
import hashlib
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

from transforms.correct.batch.plan import Task
from transforms.correct.batch.staging import (
    STAGED_NAME,
    CorrectionJob,
    MissingRecordError,
    read_totals,
)
from transforms.correct.batch.totals import Totals
from transforms.system import storage
from transforms.system.file_locks import delete_abandoned_path, is_current_file

_FILE_STAGING_PREFIX, _DIRECTORY_STAGING_PREFIX = ".unfinished-", ".unfinished-files-"
_NAME_IN_OUTPUT_DIRECTORY = re.compile(re.escape(_DIRECTORY_STAGING_PREFIX) + "[0-9a-f]{12}")
_LOCK_FILE = "lock"
_MAX_ATTEMPTS = 5


def get_staging_directory(inputs: Sequence[str], tasks: Sequence[Task], output_uri: str) -> str:
    """Return the URI of the directory for intermediate results, which is stable across reruns.

    If `output_uri` is a directory, the name includes a hash of `inputs`, so concurrent runs with
    different `inputs` can use the same `output_uri`.
    """
    output_uri = storage.to_absolute_uri(output_uri)
    if tasks[0].target == output_uri:
        directory, _, name = output_uri.rpartition("/")
        return storage.join_uri(directory, _FILE_STAGING_PREFIX + name)
    digest = hashlib.blake2b(ascii([*map(storage.to_absolute_uri, inputs)]).encode(), digest_size=6)
    return storage.join_uri(output_uri, _DIRECTORY_STAGING_PREFIX + digest.hexdigest())


def run_resumable_job(
    job: CorrectionJob, tasks: Sequence[Task], correct_units: Callable[[], object]
) -> Totals:
    """Call `correct_units`, which processes the units of `job`, and return the job's totals.

    The staging directory is kept only if `correct_units` fails after some work is done.
    """
    is_local = not storage.is_remote_uri(job.staging)
    with _lock_directory(Path(job.staging)) if is_local else nullcontext():
        if _list_staged_files(job.staging):
            print(f"Resuming the interrupted run in {job.staging}", file=sys.stderr)
        _delete_abandoned_files(job, tasks)
        try:
            totals = _correct_units_with_retries(job, correct_units)
        except BaseException:
            if _list_staged_files(job.staging):
                print(f"Run the same command to resume, or remove {job.staging}", file=sys.stderr)
            else:
                _delete_staging_directory(job.staging)
            raise
        _delete_abandoned_files(job, tasks)  # Cluster workers may have died during the job.
        _delete_staging_directory(job.staging)
    if is_local and _NAME_IN_OUTPUT_DIRECTORY.fullmatch(storage.get_basename(job.staging)):
        _delete_interrupted_runs(Path(job.staging).parent)
    return totals


def _correct_units_with_retries(job: CorrectionJob, correct_units: Callable[[], object]) -> Totals:
    """Call `correct_units`, retrying on `MissingRecordError`, and return the totals of `job`.

    Cloud storage has no file locks, so a concurrent run that finishes first may delete the shared
    staging files.
    """
    for _ in range(_MAX_ATTEMPTS - 1):
        with suppress(MissingRecordError):
            correct_units()
            return read_totals(job)
    correct_units()
    return read_totals(job)


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` and hold its exclusive lock, waiting for any other holder."""
    lock_path = directory / _LOCK_FILE
    while True:
        directory.mkdir(parents=True, exist_ok=True)
        try:
            lock = lock_path.open("a+")
        except FileNotFoundError:  # The previous holder has just deleted the directory.
            continue
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                print(f"Waiting for the run that holds {lock_path}", file=sys.stderr)
                fcntl.flock(lock, fcntl.LOCK_EX)
            if is_current_file(lock.fileno(), lock_path):
                yield
                return


def _delete_abandoned_files(job: CorrectionJob, tasks: Sequence[Task]) -> None:
    targets = [*(task.target for task in tasks), *filter(None, [job.log])]
    for directory in {target.rpartition("/")[0] for target in targets}:
        storage.delete_abandoned_files(directory, recursive=False)


def _list_staged_files(directory: storage.Location) -> list[str]:
    uris = (file.location for file in storage.list_directory(directory)[0])
    return [uri for uri in uris if STAGED_NAME.fullmatch(storage.get_basename(uri))]


def _delete_staging_directory(directory: storage.Location) -> None:
    """Delete the staged files in `directory`, then its lock file and the directory itself.

    The lock file is deleted last, because another run can start as soon as it is deleted.
    """
    for uri in _list_staged_files(directory):
        storage.delete_file(uri)
    if not storage.is_remote_uri(directory):
        storage.delete_abandoned_files(directory, recursive=False)
        storage.delete_file(Path(directory, _LOCK_FILE))
        with suppress(OSError):  # It contains files of a new run or of the user.
            Path(directory).rmdir()


def _delete_interrupted_runs(output_directory: Path) -> None:
    for directory in output_directory.glob(f"{_DIRECTORY_STAGING_PREFIX}*"):
        if _NAME_IN_OUTPUT_DIRECTORY.fullmatch(directory.name):
            delete = partial(_delete_staging_directory, directory)
            delete_abandoned_path(directory / _LOCK_FILE, delete, exclusive=True)
