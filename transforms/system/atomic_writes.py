"""Write local files atomically, and delete the staged files of killed writers."""

import fcntl
import os
import re
import stat
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from transforms.system.disk import translate_disk_full_error
from transforms.system.file_locks import delete_abandoned_path

_STAGED_NAME = re.compile(r"\.[0-9a-f]{32}\.unpublished")


@contextmanager
def stage_file(target: Path, publish: Callable[[Path, Path], None]) -> Iterator[BinaryIO]:
    """Yield a temporary file in the directory of `target`, then fsync it and call `publish`.

    The temporary name matches no input glob pattern, so a partial file is never read.
    """
    with translate_disk_full_error(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        staged_path, file = open_staged_file(target)
        try:
            with file:
                yield file
                file.flush()
                os.fsync(file.fileno())
                publish(staged_path, target)
        finally:
            staged_path.unlink(missing_ok=True)
    sync_directory(target.parent)


def sync_directory(path: Path) -> None:
    """Fsync the directory `path`, so that earlier renames in it are durable before later ones."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def open_staged_file(target: Path) -> tuple[Path, BinaryIO]:
    """Create a locked temporary file next to `target`; return its path and the open file.

    The lock prevents `remove_unlocked_files` from deleting it while the writer is running.
    """
    while True:
        staged_path = target.parent / f".{uuid.uuid4().hex}.unpublished"
        file = staged_path.open("wb")
        fcntl.flock(file, fcntl.LOCK_EX)
        if staged_path.exists():  # Otherwise a cleanup deleted it before it was locked.
            _copy_permissions(target, file)
            return staged_path, file
        file.close()


def _copy_permissions(target: Path, replacement: BinaryIO) -> None:
    """Copy the mode, group and owner of `target` to `replacement`, where permitted."""
    with suppress(OSError):  # `target` is new, or the file system has no permissions.
        status = target.stat()
        if stat.S_ISREG(status.st_mode):
            os.fchmod(replacement.fileno(), stat.S_IMODE(status.st_mode))
            os.fchown(replacement.fileno(), -1, status.st_gid)
            os.fchown(replacement.fileno(), status.st_uid, -1)


def remove_unlocked_files(directory: Path, *, recursive: bool) -> None:
    """Delete the unlocked staged files in `directory`, skipping any that are inaccessible."""
    for parent, _, names in islice(directory.walk(), None if recursive else 1):
        for path in (parent / name for name in names if _STAGED_NAME.fullmatch(name)):
            delete_abandoned_path(path, path.unlink)
