"""Write many small files atomically, faster than one `storage.write_bytes` call per file."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from more_itertools import chunked

from transforms.system import storage
from transforms.system.atomic_writes import open_staged_file, sync_directory
from transforms.system.disk import translate_disk_full_error
from transforms.system.threads import map_in_threads

# Well below the usual file descriptor limit, which is 256 on macOS.
_MAX_OPEN_FILES = 100


def write_files(files: Sequence[tuple[str, bytes]]) -> None:
    """Write each `(uri, content)` of `files` atomically."""
    if remote_files := [file for file in files if storage.is_remote_uri(file[0])]:
        list(map_in_threads(lambda file: storage.write_bytes(*file), remote_files))
    files_by_directory: dict[str, list[tuple[str, bytes]]] = {}
    for uri, data in files:
        if not storage.is_remote_uri(uri):
            directory, slash, name = uri.rpartition("/")
            files_by_directory.setdefault(directory + slash, []).append((name, data))
    for directory, directory_files in files_by_directory.items():
        with translate_disk_full_error(Path(directory)):
            Path(directory).mkdir(parents=True, exist_ok=True)
            for batch in chunked(directory_files, _MAX_OPEN_FILES):
                _publish_batch(Path(directory), batch)


def _publish_batch(directory: Path, files: Sequence[tuple[str, bytes]]) -> None:
    """Write all `files` before syncing any, so that they share file system journal commits."""
    staged_files: dict[Path, BinaryIO] = {}
    with ExitStack() as stack:
        try:
            for target, data in files:
                staged_path, file = open_staged_file(directory / target)
                staged_files[staged_path] = stack.enter_context(file)
                file.write(data)
                file.flush()
            for file in staged_files.values():
                os.fsync(file.fileno())
            for staged_path, (target, _) in zip(staged_files, files, strict=True):
                staged_path.replace(directory / target)
        except BaseException:
            for staged_path in staged_files:
                staged_path.unlink(missing_ok=True)
            raise
    sync_directory(directory)
