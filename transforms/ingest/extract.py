"""Extraction of one archive layer within size limits, creating only files and directories."""

import bz2
import errno
import gzip
import lzma
import posixpath
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import IO

from transforms.core.errors import PaperError
from transforms.core.settings import Limits
from transforms.system.disk import MIN_QUOTA_BYTES, compute_paper_quota

STAGE = "unpack"
_CHUNK_BYTES = 1 << 20
_BLOCK_BYTES = 4096
_MAX_DIRECTORY_DEPTH = 40
_IGNORED_NAMES = frozenset({"__MACOSX", ".DS_Store", "Thumbs.db", ".git", ".svn"})
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], BufferedIOBase]] = {
    b"\x1f\x8b": lambda stream: gzip.GzipFile(fileobj=stream),
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ\0": lzma.LZMAFile,
}
_ZIP_MAGIC = (b"PK\3\4", b"PK\5\6")
_NAME_ERRORS = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EEXIST)
# Exceptions that the standard library's readers raise on corrupt data. RuntimeError covers an
# encrypted zip, an unknown compression method and unbounded chains of tar headers.
_CORRUPTION_ERRORS = (
    EOFError,
    IndexError,
    OverflowError,
    RuntimeError,
    ValueError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


def is_compressed_stream(head: bytes) -> bool:
    return head.startswith(tuple(_DECOMPRESSORS))


def is_archive(head: bytes) -> bool:
    return head.startswith(_ZIP_MAGIC) or _is_tar(head)


def decompress_stream(
    stream: IO[bytes], head: bytes, directory: Path, name: str, limits: Limits
) -> None:
    """Decompress a gzip, bzip2 or xz `stream` into the file `name` in `directory`."""
    opener = next(opener for magic, opener in _DECOMPRESSORS.items() if head.startswith(magic))
    with _translate_archive_errors(), opener(stream) as reader:
        _MemberWriter(directory, limits).write_member(
            name, lambda size: _read_decompressed_chunk(reader, size)
        )


def extract_archive(
    stream: IO[bytes], head: bytes, directory: Path, limits: Limits, *, is_verified: bool
) -> None:
    """Extract the tar or zip archive in `stream` into `directory`.

    If `is_verified`, `stream` passed a checksum, so a missing tar end-of-archive marker is not
    treated as truncation.
    """
    writer = _MemberWriter(directory, limits)
    with _translate_archive_errors():
        if _is_tar(head):
            _extract_tar(stream, writer, is_verified)
        else:
            _extract_zip(stream, writer)


def require_disk_space(directory: Path, used_bytes: int, additional_bytes: int) -> None:
    required_bytes = used_bytes + additional_bytes
    if required_bytes > MIN_QUOTA_BYTES and required_bytes > (
        available_bytes := compute_paper_quota(directory, used_bytes)
    ):
        detail = (
            f"size exceeds {available_bytes:,} bytes, half of free space in {tempfile.gettempdir()}"
        )
        raise PaperError(STAGE, "too_large_for_disk", detail)


def _is_tar(head: bytes) -> bool:
    # Old tars have no magic number, only a checksum.
    try:
        tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "replace")
    except tarfile.HeaderError:
        return head[257:262] == b"ustar"
    return True


def _read_decompressed_chunk(reader: BufferedIOBase, size: int) -> bytes:
    """Read up to `size` bytes, ignoring trailing garbage after a valid stream, as gunzip does."""
    try:
        return reader.read1(size)
    except gzip.BadGzipFile as error:
        if str(error).startswith("Not a gzipped file"):
            return b""
        raise


class _MemberWriter:
    """A writer of archive members into one directory that enforces the count and size limits."""

    def __init__(self, directory: Path, limits: Limits) -> None:
        self.directory = directory
        self.limits = limits
        self.names: set[str] = set()
        self.member_count = 0
        self.written_bytes = 0
        self.block_bytes = 0  # Estimated file system overhead of the files and directories.

    def count_member(self) -> None:
        self.member_count += 1
        if self.member_count > self.limits.members:
            raise PaperError(STAGE, "too_many_files", f"the limit is {self.limits.members}")

    def require_capacity(self, size: int) -> None:
        if self.written_bytes + size > self.limits.unpacked_bytes:
            limit = f"the limit is {self.limits.unpacked_bytes} bytes"
            raise PaperError(STAGE, "unpacked_too_large", limit)
        require_disk_space(self.directory, self.written_bytes + self.block_bytes, size)

    def write_member(self, member_name: str, read_chunk: Callable[[int], bytes]) -> None:
        name = _normalize_member_name(member_name)
        parts = name.split("/")
        if parts[0] == "..":
            raise PaperError(STAGE, "path_leaves_archive", member_name)
        if len(parts) > _MAX_DIRECTORY_DEPTH:
            raise PaperError(STAGE, "folders_too_deep", f"the limit is {_MAX_DIRECTORY_DEPTH}")
        if _IGNORED_NAMES.intersection(parts) or parts[-1].startswith("._"):
            return
        path = self.directory / name
        self.block_bytes += _BLOCK_BYTES * (1 if path.parent.is_dir() else len(parts))
        self.require_capacity(0)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            while chunk := read_chunk(_CHUNK_BYTES):
                self.require_capacity(len(chunk))
                self.written_bytes += file.write(chunk)
        self.names.add(name)

    def copy_links(self, targets: dict[str, str]) -> None:
        """Copy each link's target files to the link's path, skipping unresolvable links.

        `targets` maps link names to target names.
        """
        extracted_names = self.names.copy()
        for link, target in targets.items():
            for _ in range(_MAX_DIRECTORY_DEPTH):
                target = targets.get(target, target)
            for name in self._list_target_files(target, extracted_names):
                copy = link + name.removeprefix(target)
                if copy not in self.names:
                    self.count_member()
                    with (self.directory / name).open("rb") as file:
                        self.write_member(copy, file.read)

    def _list_target_files(self, target: str, extracted_names: set[str]) -> list[str]:
        if target in extracted_names:
            return [target]
        if target.startswith("/") or target.split("/")[0] in (".", ".."):
            return []
        descendants = (
            path.relative_to(self.directory) for path in (self.directory / target).rglob("*")
        )
        return sorted(extracted_names.intersection(path.as_posix() for path in descendants))


def _normalize_member_name(name: str) -> str:
    """Return `name` as a normalized relative path, converting Windows path separators."""
    return posixpath.normpath(name.replace("\\", "/").lstrip("/"))


def _resolve_link_target(link: str, target: str) -> str:
    return posixpath.normpath(
        posixpath.join(posixpath.dirname(_normalize_member_name(link)), target)
    )


def _extract_tar(stream: IO[bytes], writer: _MemberWriter, is_verified: bool) -> None:
    links = {}
    with tarfile.open(fileobj=stream, mode="r:", encoding="utf-8", errors="replace") as tar:
        for member in tar:
            writer.count_member()
            if member.issym():
                links[_normalize_member_name(member.name)] = _resolve_link_target(
                    member.name, member.linkname
                )
            elif member.islnk():
                links[_normalize_member_name(member.name)] = _normalize_member_name(member.linkname)
            elif member.isfile() and (file := tar.extractfile(member)):
                writer.require_capacity(member.size)
                writer.write_member(member.name, file.read)
        # tarfile treats a truncated or corrupt header as the end of the archive.
        stream.seek(tar.offset)
        end = stream.read(tarfile.BLOCKSIZE)
    if any(end) or not (end or is_verified):
        raise EOFError("the tar has no valid end-of-archive marker")
    writer.copy_links(links)


def _extract_zip(stream: IO[bytes], writer: _MemberWriter) -> None:
    links = {}
    with zipfile.ZipFile(stream) as archive:
        writer.require_capacity(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            writer.count_member()
            if member.filename.endswith(("/", "\\")):
                continue
            with archive.open(member) as file:
                if member.external_attr >> 28 == 0xA:  # the Unix file type of a link
                    target = file.read(4096).decode(errors="replace")
                    links[_normalize_member_name(member.filename)] = _resolve_link_target(
                        member.filename, target
                    )
                else:
                    writer.write_member(member.filename, file.read)
    writer.copy_links(links)


@contextmanager
def _translate_archive_errors() -> Iterator[None]:
    try:
        yield
    except _CORRUPTION_ERRORS as error:
        raise PaperError(STAGE, "damaged_archive", str(error)) from error
    except OSError as error:
        if error.errno in _NAME_ERRORS:
            raise PaperError(STAGE, "unusable_file_name", str(error.strerror)) from error
        # Corrupt data has no errno, and a bad offset has EINVAL. Others are environment errors.
        if error.errno in (None, errno.EINVAL):
            raise PaperError(STAGE, "damaged_archive", str(error)) from error
        raise
