"""Expand shell-style glob patterns on local disks and in buckets."""

import fnmatch
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from transforms.core.errors import UserError
from transforms.system import storage

_WILDCARD = re.compile(r"[*?[]")


def expand_glob(pattern: str) -> list[str]:
    """Return the absolute URIs of the files and directories that match `pattern`.

    A pattern without a wildcard matches nothing.
    """
    if not _WILDCARD.search(pattern):
        return []
    pattern = storage.to_absolute_uri(pattern)
    root, _, _ = _WILDCARD.split(pattern)[0].rpartition("/")
    if storage.is_remote_uri(pattern) and "//" not in root:
        raise UserError(f"{pattern}: a bucket name cannot contain a wildcard")
    return list(_match_segments(root or "/", pattern[len(root) + 1 :].split("/")))


def _match_segments(directory: str, segments: Sequence[str]) -> Iterator[str]:
    """Yield the matches under `directory`. `*` matches within one segment, `**` across segments."""
    if not segments:
        yield directory
        return
    files, directories = storage.list_directory(directory)
    first, *rest = segments
    if first == "**":
        yield from _match_segments(directory, rest)
        for subdirectory in directories if rest else []:
            if not (
                storage.get_basename(subdirectory).startswith(".")
                or Path(subdirectory).is_symlink()
            ):
                yield from _match_segments(subdirectory, segments)
        return
    for uri in directories if rest else [file.location for file in files] + directories:
        name = storage.get_basename(uri)
        if fnmatch.fnmatchcase(name, first) and (first[0] == "." or name[0] != "."):
            yield from _match_segments(uri, rest)
