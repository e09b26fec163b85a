"""Advisory file locks that distinguish files in use from those that a killed process left."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def is_current_file(descriptor: int, path: Path) -> bool:
    """Return whether `path` still names the open file, which may have been replaced or deleted."""
    try:
        # On NFS, `open` queries the server and `stat` may not.
        with _open_descriptor(path, os.O_RDONLY) as latest:
            return os.path.sameopenfile(descriptor, latest)
    except FileNotFoundError:
        return False


def delete_abandoned_path(
    lock_path: Path, delete: Callable[[], object], *, exclusive: bool = False
) -> None:
    """Call `delete` while holding the lock on the file or directory `lock_path`.

    Does nothing if `lock_path` is locked, missing, inaccessible or a symbolic link. The lock is
    shared unless `exclusive` is true, in which case `lock_path` must be a writable regular file.
    """
    mode, operation = (os.O_RDWR, fcntl.LOCK_EX) if exclusive else (os.O_RDONLY, fcntl.LOCK_SH)
    with suppress(OSError), _open_descriptor(lock_path, mode | os.O_NOFOLLOW) as descriptor:
        fcntl.flock(descriptor, operation | fcntl.LOCK_NB)
        if is_current_file(descriptor, lock_path):
            delete()


@contextmanager
def _open_descriptor(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags | os.O_NONBLOCK)  # Opening a FIFO would block.
    try:
        yield descriptor
    finally:
        os.close(descriptor)
