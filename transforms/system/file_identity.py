"""Detect whether different paths refer to the same file."""

import os
import stat
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress

from transforms.core.errors import UserError
from transforms.system import storage
from transforms.system.text_files import STANDARD_STREAM


def resolve_uri(uri: str) -> str:
    """Return the absolute form of `uri`, with symbolic links resolved."""
    absolute = storage.to_absolute_uri(uri)
    return absolute if storage.is_remote_uri(uri) else os.path.realpath(absolute)


def get_file_identity(uri: str, resolve_directory: Callable[[str], str] = resolve_uri) -> Hashable:
    """Return a key that is equal for all paths of one file, which need not exist.

    It covers links, case-insensitive file systems and standard input that is redirected from a
    file. A caller with many paths passes a cached `resolve_directory`.
    """
    uri = "/dev/stdin" if uri == STANDARD_STREAM else storage.to_absolute_uri(uri)
    with suppress(OSError):
        status = os.stat(uri)  # noqa: PTH116 (pathlib is slow for many small files)
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    if os.path.islink(uri):  # noqa: PTH114
        return resolve_uri(uri)
    directory, slash, name = uri.rpartition("/")
    return storage.join_uri(resolve_directory(directory + slash), name)


def check_output_is_not_input(output: str, inputs: Iterable[str]) -> None:
    """Raise `UserError` if `output` is the same file as one of `inputs`."""
    if get_file_identity(output) in map(get_file_identity, inputs):
        raise UserError(f"{output} is an input, which is never overwritten")
