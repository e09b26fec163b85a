"""Unpacking of a submission into a directory of TeX files, and classification of non-TeX input."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from transforms.core.errors import PaperError
from transforms.core.records import Status
from transforms.core.settings import Limits
from transforms.ingest import contents
from transforms.ingest.extract import (
    STAGE,
    decompress_stream,
    extract_archive,
    is_archive,
    is_compressed_stream,
    require_disk_space,
)
from transforms.system import storage

BARE_NAME = "main.tex"
_MAX_LAYERS = 6
_COMPRESSED_SUFFIX = re.compile(r"(?<=[^.])\.(gz|bz2|xz)$", re.IGNORECASE)
_COMPRESSED_FIGURE = re.compile(r"\.e?ps\.gz$", re.IGNORECASE)


def unpack_submission(packed_bytes: bytes, directory: Path, limits: Limits) -> None:
    """Unpack `packed_bytes` into the empty `directory`, detecting formats by content.

    Raises `PaperError` if the submission contains no TeX.
    """
    if len(packed_bytes) > limits.archive_bytes:
        raise PaperError(STAGE, "archive_too_large", f"the limit is {limits.archive_bytes} bytes")
    if not packed_bytes:
        raise PaperError(STAGE, "empty_submission")
    directory.mkdir(parents=True, exist_ok=True)
    require_disk_space(directory, 0, len(packed_bytes))
    (directory / BARE_NAME).write_bytes(packed_bytes)
    is_verified = False
    for _ in range(_MAX_LAYERS + 1):
        files = contents.list_files(directory)
        packed_files = [path for path in files if _is_packed_file(path)]
        other_files = sorted(set(files).difference(packed_files))
        if contents.is_withdrawal_notice(other_files) and not packed_files:
            raise _make_not_tex_error(Status.WITHDRAWN)
        # Archives next to the TeX files contain figures or data and are not extracted.
        if any(map(contents.read_tex, other_files)):
            return
        if len(packed_files) != 1:
            raise _make_no_source_error(other_files, packed_files)
        is_verified = _extract_packed_file(packed_files[0], directory, limits, is_verified)
        _flatten_single_directory(directory)
    raise PaperError(STAGE, "archives_too_deep", f"the limit is {_MAX_LAYERS} layers")


def _is_packed_file(path: Path) -> bool:
    head = storage.read_bytes(path, size=contents.HEAD_BYTES)
    return (is_compressed_stream(head) or is_archive(head)) and not _COMPRESSED_FIGURE.search(
        path.name
    )


def _extract_packed_file(
    packed_file: Path, directory: Path, limits: Limits, is_verified: bool
) -> bool:
    """Replace `packed_file` with its extracted contents; return whether a checksum was verified."""
    head = storage.read_bytes(packed_file, size=contents.HEAD_BYTES)
    if contents.is_encrypted_gzip(head):
        raise _make_not_tex_error(Status.ENCRYPTED)
    with packed_file.open("rb") as stream:
        packed_file.unlink()
        remaining_limits = _compute_remaining_limits(directory, limits)
        if is_archive(head):
            extract_archive(
                stream, head, packed_file.parent, remaining_limits, is_verified=is_verified
            )
            return False
        decompress_stream(
            stream,
            head,
            packed_file.parent,
            _COMPRESSED_SUFFIX.sub("", packed_file.name),
            remaining_limits,
        )
        return True


def _compute_remaining_limits(directory: Path, limits: Limits) -> Limits:
    sizes = [path.stat().st_size for path in directory.rglob("*") if path.is_file()]
    return replace(
        limits,
        members=limits.members - len(sizes),
        unpacked_bytes=limits.unpacked_bytes - sum(sizes),
    )


def _flatten_single_directory(directory: Path) -> None:
    """While `directory` contains only one subdirectory, move that subdirectory's contents up."""
    while len(entries := list(directory.iterdir())) == 1 and entries[0].is_dir():
        # Rename it first, because it may contain an entry with the same name.
        temporary_directory = entries[0].replace(tempfile.mkdtemp(dir=directory))
        for entry in list(temporary_directory.iterdir()):
            entry.rename(directory / entry.name)
        temporary_directory.rmdir()


def _make_no_source_error(files: list[Path], packed_files: list[Path]) -> PaperError:
    status = contents.classify_non_tex_files(files)
    if status:
        return _make_not_tex_error(status)
    if packed_files:
        names = ", ".join(path.name for path in packed_files[:10])
        return PaperError(
            STAGE, "several_archives", f"pass each archive as a separate input: {names}"
        )
    if files:
        forms = "TeX must be 8-bit or UTF-8 text, bare or in tar, zip, gzip, bzip2 or xz"
        return PaperError(STAGE, "no_tex_file", forms)
    return PaperError(STAGE, "empty_submission")


def _make_not_tex_error(status: Status) -> PaperError:
    return PaperError(STAGE, status.value, status=status)
