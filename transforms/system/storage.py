"""A uniform file API for local disks, Google Cloud Storage and S3.

A URI (type `Location`) is a local path, `gs://bucket/name` or `s3://bucket/name`. On every
backend, writes are atomic and reading a missing file raises FileNotFoundError.
"""

import errno
import fcntl
import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from types import ModuleType
from typing import BinaryIO

from transforms.system.atomic_writes import remove_unlocked_files, stage_file
from transforms.system.disk import translate_disk_full_error
from transforms.system.file_locks import is_current_file

Location = str | os.PathLike[str]
# Raised for a dangling symbolic link or a concurrently deleted file.
_MISSING_FILE_ERRNOS = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
# Object metadata that identifies a conditional write. If the response to a successful write is
# lost, the client's retry fails the precondition, and only this identifies the writer.
WRITE_ID_KEY = "ocrpairs-write-id"
_BACKEND_MODULES = {"gs://": "transforms.system.gcs", "s3://": "transforms.system.s3"}


@dataclass(frozen=True, order=True, slots=True)
class FileInfo:
    """File metadata. `modified_ns` changes only when the content is written."""

    location: str
    size: int
    modified_ns: int


def is_remote_uri(uri: Location) -> bool:
    return os.fspath(uri).startswith(tuple(_BACKEND_MODULES))


def to_absolute_uri(uri: Location) -> str:
    """Return the absolute form of `uri`, independent of a worker's working directory."""
    if is_remote_uri(uri):
        return os.fspath(uri).rstrip("/")
    path = os.path.expanduser(uri)  # noqa: PTH111 (pathlib is slow for many small files)
    normalized = os.path.abspath(path)  # noqa: PTH100 (links keep their names)
    # `link/..` is the parent of the link's target, which normalization alone gets wrong.
    if ".." in path and (resolved := os.path.realpath(path)) != os.path.realpath(normalized):
        return resolved
    return normalized


def join_uri(directory: Location, *names: str) -> str:
    return "/".join([os.fspath(directory).rstrip("/"), *names])


def get_basename(uri: Location) -> str:
    return os.fspath(uri).rpartition("/")[2]


def stat_file(uri: Location) -> FileInfo | None:
    """Return the file's metadata, or None if `uri` is missing or is a directory."""
    if is_remote_uri(uri):
        return _import_backend(uri).stat_object(os.fspath(uri))
    path = Path(uri)
    with suppress(FileNotFoundError):
        if path.is_file():
            status = path.stat()
            return FileInfo(str(path), status.st_size, status.st_mtime_ns)
    return None


def is_file(uri: Location) -> bool:
    return stat_file(uri) is not None


def list_files(directory: Location) -> list[FileInfo]:
    """Return all files under `directory`, sorted by URI, or an empty list if it does not exist."""
    if is_remote_uri(directory):
        files = _import_backend(directory).list_objects_recursively(join_uri(directory, ""))
    else:
        files = list(_walk_files(Path(directory), frozenset()))
    return sorted(files)


def list_directory(directory: Location) -> tuple[list[FileInfo], list[str]]:
    """Return the files and the immediate subdirectories of `directory`, each sorted by name."""
    if is_remote_uri(directory):
        files, directories = _import_backend(directory).list_objects_and_prefixes(
            join_uri(directory, "")
        )
        return sorted(files), sorted(directories)
    files, directories = [], []
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(Path(directory)) as entries:
        for entry in entries:
            uri = entry.path.removeprefix("./")
            try:
                status = entry.stat()
            except OSError as error:
                if error.errno in _MISSING_FILE_ERRNOS:
                    continue
                raise
            if S_ISREG(status.st_mode):
                files.append(FileInfo(uri, status.st_size, status.st_mtime_ns))
            elif S_ISDIR(status.st_mode):
                directories.append(uri)
    return sorted(files, key=attrgetter("location")), sorted(directories)


def is_directory(uri: Location) -> bool:
    """Return whether `uri` is a local directory, a bucket or the prefix of an object."""
    if is_remote_uri(uri):
        return _import_backend(uri).is_prefix(join_uri(uri, ""))
    return Path(uri).is_dir()


def read_bytes(uri: Location, start: int = 0, size: int | None = None) -> bytes:
    """Read up to `size` bytes from offset `start`, or to the end of the file if `size` is None."""
    if is_remote_uri(uri):
        return _import_backend(uri).read_object(os.fspath(uri), start, size)
    with Path(uri).open("rb") as file:
        file.seek(start)
        return file.read(-1 if size is None else size)


def open_input_stream(uri: Location, buffer_size: int = 4 << 20) -> BinaryIO:
    """Open a seekable binary stream. Bucket objects are downloaded in `buffer_size`-byte chunks."""
    if not is_remote_uri(uri):
        return Path(uri).open("rb")
    file = stat_file(uri)
    if file is None:
        raise FileNotFoundError(f"{uri} does not exist")
    return io.BufferedReader(_RangeReader(file), buffer_size)


def write_bytes(uri: Location, data: bytes) -> None:
    """Write `data` to `uri` atomically, replacing any existing file."""
    with open_output_stream(uri) as file:
        file.write(data)


@contextmanager
def open_output_stream(uri: Location) -> Iterator[BinaryIO]:
    """Yield a writable file that atomically replaces `uri` if the block succeeds."""
    if is_remote_uri(uri):
        with translate_disk_full_error(), tempfile.TemporaryFile() as file:
            yield file
            _import_backend(uri).upload_object(os.fspath(uri), file)
    else:
        with stage_file(Path(uri), os.replace) as file:
            yield file


def create_file(uri: Location, content: bytes | BinaryIO) -> bool:
    """Create the file atomically unless it exists, and return whether this call created it.

    Exactly one of several concurrent writers succeeds.
    """
    stream = io.BytesIO(content) if isinstance(content, bytes) else content
    if is_file(uri):
        return False  # Fast path; the conditional write below resolves races.
    if is_remote_uri(uri):
        return _import_backend(uri).create_object(os.fspath(uri), stream)
    was_created = True

    def link_file(staged_path: Path, target: Path) -> None:
        nonlocal was_created
        try:
            os.link(staged_path, target)
        except FileExistsError:
            was_created = False

    with stage_file(Path(uri), link_file) as file:
        stream.seek(0)
        shutil.copyfileobj(stream, file)
    return was_created


def update_file(uri: Location, transform: Callable[[bytes], bytes]) -> None:
    """Replace the file's content with `transform(content)`, without losing concurrent updates."""
    if is_remote_uri(uri):
        _import_backend(uri).update_object(os.fspath(uri), transform)
        return
    while True:
        # NFS shares a lock between hosts only if the file is open for writing.
        with Path(uri).open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not is_current_file(file.fileno(), Path(uri)):
                continue  # The file was replaced while waiting for the lock.
            old_content = file.read()
            if (new_content := transform(old_content)) != old_content:
                write_bytes(uri, new_content)
            return


def delete_file(uri: Location) -> None:
    """Delete the file if it exists."""
    if is_remote_uri(uri):
        _import_backend(uri).delete_object(os.fspath(uri))
    else:
        Path(uri).unlink(missing_ok=True)


def delete_directory(directory: Location) -> None:
    if is_remote_uri(directory):
        for file in list_files(directory):
            delete_file(file.location)
    else:
        shutil.rmtree(directory, ignore_errors=True)


def delete_abandoned_files(directory: Location, *, recursive: bool = True) -> None:
    """Delete the temporary files that killed processes left in `directory`.

    `recursive` includes subdirectories. Bucket uploads leave no such files, so buckets are skipped.
    """
    if not is_remote_uri(directory):
        remove_unlocked_files(Path(directory), recursive=recursive)


def _import_backend(uri: Location) -> ModuleType:
    # Imported lazily, because a client library takes half a second to import.
    return import_module(_BACKEND_MODULES[os.fspath(uri).partition("//")[0] + "//"])


def _walk_files(directory: Path, ancestors: frozenset[Path]) -> Iterator[FileInfo]:
    """Yield files recursively, following symbolic links (common in mirrors) but skipping cycles."""
    real_path = directory.resolve()
    if real_path not in ancestors:
        files, directories = list_directory(directory)
        yield from files
        for subdirectory in directories:
            yield from _walk_files(Path(subdirectory), ancestors | {real_path})


class _RangeReader(io.RawIOBase):
    def __init__(self, file: FileInfo) -> None:
        self._file = file
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._file.size}
        self._position = origin[whence] + offset
        return self._position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._read_range(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._read_range(self._file.size)

    def _read_range(self, size: int) -> bytes:
        size = max(0, min(size, self._file.size - self._position))
        data = read_bytes(self._file.location, self._position, size)
        self._position += len(data)
        return data
