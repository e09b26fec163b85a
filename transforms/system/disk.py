"""Per-paper disk quotas and disk-full errors."""

import errno
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from transforms.core.errors import MachineError

# If even this quota is unavailable, the error is a full disk, not an oversized paper.
MIN_QUOTA_BYTES = 16 << 20
_MIN_FREE_BYTES = 4 << 20


def compute_paper_quota(directory: Path, used_bytes: int = 0) -> int:
    """Return a paper's disk quota in bytes, so that no paper can fill the disk.

    The quota is (free bytes + `used_bytes`) / 2, and at least `MIN_QUOTA_BYTES`.
    """
    return max((shutil.disk_usage(directory).free + used_bytes) // 2, MIN_QUOTA_BYTES)


def is_disk_full(directory: Path) -> bool:
    return shutil.disk_usage(directory).free < _MIN_FREE_BYTES


def make_disk_full_error(path: Path) -> MachineError:
    path = path.absolute()
    mount_point = next(directory for directory in (path, *path.parents) if directory.is_mount())
    is_temporary = path.is_relative_to(tempfile.gettempdir())
    advice = ", or set TMPDIR to a directory on another disk" * is_temporary
    return MachineError(
        f"the disk at {mount_point}, which contains {path}, is full: free some space{advice}"
    )


@contextmanager
def translate_disk_full_error(path: Path | None = None) -> Iterator[None]:
    """Re-raise ENOSPC and EDQUOT as a `MachineError` that names the full disk.

    If the `OSError` has no file name, `path` is assumed, or else the temporary directory.
    """
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise make_disk_full_error(Path(error.filename or path or tempfile.gettempdir())) from error
