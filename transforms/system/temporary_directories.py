"""A worker pool's temporary directory, locked for the lifetime of the owning process."""

import fcntl
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

from transforms.system.file_locks import delete_abandoned_path

PREFIX = "ocrpairs-scratch-"


class LockedTemporaryDirectory:
    def __init__(self) -> None:
        # Add the prefix only after locking, so that no other run deletes it as abandoned.
        initial_path = Path(tempfile.mkdtemp())
        self._lock = os.open(initial_path, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self.path = initial_path.rename(initial_path.with_name(PREFIX + initial_path.name))
        for sibling in self.path.parent.glob(f"{PREFIX}*"):
            delete_abandoned_path(sibling, partial(_remove_owned_directory, sibling))

    def remove_directory(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        os.close(self._lock)


def _remove_owned_directory(directory: Path) -> None:
    if directory.lstat().st_uid == os.getuid():
        shutil.rmtree(directory)
