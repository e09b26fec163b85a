"""Readers of a single shard file, which verify its bytes before decoding records."""

import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, BinaryIO

import fastavro
from fastavro.read import SYNC_SIZE
from fastavro.schema import SchemaParseException

from transforms.core.avro import (
    BLOCK_BYTES,
    FORMAT_VERSION,
    OUTCOME_SCHEMA,
    PAIR_SCHEMA,
    SYNC_MARKER,
)
from transforms.core.decoding import decode_pair_blocks, to_outcome
from transforms.core.errors import UserError
from transforms.core.format_versions import check_format_version
from transforms.core.lines import LINE_SCHEMA, LineImage
from transforms.core.records import Outcome, Pair
from transforms.dataset.ledger.commit_markers import read_checksums
from transforms.dataset.shards.checksums import ChecksumManifest, read_manifest, read_sections
from transforms.system import storage
from transforms.system.storage import Location

SCHEMAS = {"papers": OUTCOME_SCHEMA, "pairs": PAIR_SCHEMA, "lines": LINE_SCHEMA}
REMEDY = "Restore it, or run the dataset's `ocrpairs build` again with --verify to rebuild it."
# Decoders raise all of these on corrupt bytes; the last two on a corrupt length field.
_CORRUPTION_ERRORS = (
    *(ValueError, TypeError, LookupError, AttributeError, EOFError, StopIteration),
    *(zlib.error, SchemaParseException, OverflowError, MemoryError),
)


class CorruptShardError(UserError):
    """A dataset file is corrupt, truncated, or from another dataset."""


@dataclass(frozen=True, slots=True)
class ShardFile:
    """A shard file's URI, with the expected size, hash and record count used to verify it."""

    location: str
    size: int | None = None
    content_hash: str | None = None
    marker_uri: str | None = None
    outcomes_file: str | None = None  # The shard's outcomes, if this file is of another kind.
    min_records: int = 0


def read_pair_shard(
    shard: ShardFile | Location,
    start_offset: int = 0,
    end_offset: int | None = None,
    *,
    boxes: bool = True,
) -> Iterator[Pair]:
    """Yield the pairs in the Avro blocks of `shard` that start in [`start_offset`, `end_offset`).

    By default, the whole file is read.
    """
    with _open_shard(shard) as (file, stream):
        blocks = read_verified_blocks(file, stream, "pairs", start_offset, end_offset)
        yield from decode_pair_blocks(blocks, boxes)


def read_outcome_shard(shard: ShardFile | Location) -> Iterator[Outcome]:
    with _open_shard(shard) as (file, stream):
        for block in read_verified_blocks(file, stream, "papers"):
            yield from map(to_outcome, block)


def read_line_shard(shard: ShardFile | Location) -> Iterator[LineImage]:
    with _open_shard(shard) as (file, stream):
        for block in read_verified_blocks(file, stream, "lines"):
            yield from (LineImage(**record) for record in block)


def count_records(shard: ShardFile, kind: str) -> int:
    with _open_shard(shard) as (file, stream):
        return sum(block.num_records for block in read_verified_blocks(file, stream, kind))


def count_manifest_records(shard: Location) -> int:
    """Return the record count in the file's manifest, or 0 if it has no manifest."""
    with storage.open_input_stream(shard, BLOCK_BYTES) as stream, wrap_decode_errors(shard, REMEDY):
        manifest, _ = _read_header(stream, fastavro.block_reader(stream))
    return sum(section.record_count for section in manifest.sections) if manifest else 0


def read_content_hash(shard: Location) -> str | None:
    """Return the content hash in the checksum manifest of the file `shard`.

    Return "" if the file has no manifest, or None if ocrpairs did not write it.
    """
    with storage.open_input_stream(shard, BLOCK_BYTES) as stream, wrap_decode_errors(shard, REMEDY):
        return parse_content_hash(stream)


def parse_content_hash(stream: BinaryIO) -> str | None:
    manifest, is_native = _read_header(stream, fastavro.block_reader(stream))
    return manifest.content_hash if manifest else "" if is_native else None


def compute_file_checksum(stream: BinaryIO) -> int:
    stream.seek(0)
    checksum = 0
    while data := stream.read(BLOCK_BYTES):
        checksum = zlib.crc32(data, checksum)
    return checksum


def read_verified_blocks(
    file: ShardFile,
    stream: BinaryIO,
    kind: str,
    start_offset: int = 0,
    end_offset: int | None = None,
) -> Iterator[Any]:
    """Verify `file`, and yield its Avro blocks that start in [`start_offset`, `end_offset`)."""
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    if end_offset is None or (start_offset, end_offset) == (0, file.size):
        end_offset = size
    if (start_offset, end_offset) != (0, size) and file.size not in (None, size):
        raise UserError(f"{file.location} changed while it was being read. Rerun the command.")
    reader: Any = fastavro.block_reader(stream)
    manifest, is_native = _read_header(stream, reader)
    _check_schema(file.location, reader.writer_schema, SCHEMAS[kind])
    if is_native and (not manifest or manifest.content_hash):  # A manifest added later has no hash.
        _check_content_hash(file, manifest.content_hash if manifest else "")
    if manifest:
        yield from read_sections(stream, manifest, start_offset, end_offset)
        return
    if not start_offset:  # Only the reader of the first range checks; its error aborts the job.
        _verify_file_without_manifest(file, stream, kind, is_native)
    _seek_block(stream, start_offset)
    yield from takewhile(lambda block: block.offset < end_offset, reader)


def check_version(file: Location, version: object) -> None:
    if version is None:
        raise CorruptShardError(f"{file} was not written by ocrpairs: it has no format version")
    check_format_version(file, version, [FORMAT_VERSION])


@contextmanager
def wrap_decode_errors(file: Location, remedy: str = "") -> Iterator[None]:
    """Re-raise decoder errors as `CorruptShardError`, naming `file` and appending `remedy`."""
    try:
        yield
    except _CORRUPTION_ERRORS as error:
        cause = str(error)[:200] or type(error).__name__
        raise CorruptShardError(f"{file} is corrupt or truncated: {cause}. {remedy}") from error


@contextmanager
def _open_shard(shard: ShardFile | Location) -> Iterator[tuple[ShardFile, BinaryIO]]:
    file = shard if isinstance(shard, ShardFile) else ShardFile(str(shard))
    with (
        storage.open_input_stream(file.location) as stream,
        wrap_decode_errors(file.location, REMEDY),
    ):
        yield file, stream


def _read_header(stream: BinaryIO, reader: Any) -> tuple[ChecksumManifest | None, bool]:
    """Return the manifest, and whether ocrpairs wrote the file.

    A manifest that another tool copied into a rewritten file is stale, and is ignored.
    """
    stream.seek(-SYNC_SIZE, io.SEEK_CUR)
    is_native = stream.read(SYNC_SIZE) == SYNC_MARKER
    return read_manifest(reader.metadata) if is_native else None, is_native


def _check_content_hash(file: ShardFile, content_hash: str) -> None:
    expected = file.content_hash
    if expected is None and file.outcomes_file:
        expected = read_content_hash(file.outcomes_file)
    if expected not in (None, content_hash):
        raise CorruptShardError(f"{file.location} belongs to another shard or dataset. {REMEDY}")


def _verify_file_without_manifest(
    file: ShardFile, stream: BinaryIO, kind: str, is_native: bool
) -> None:
    """Verify a file against its commit marker's checksum and the expected record count."""
    after_header = stream.tell()
    if is_native and file.marker_uri:
        with suppress(FileNotFoundError):  # A concurrent build replaced the marker.
            if read_checksums(file.marker_uri).get(kind) != compute_file_checksum(stream):
                raise ValueError("it does not match its checksum")
    outcomes_file = file.outcomes_file if kind == "pairs" else None
    if outcomes_file or file.min_records:
        stream.seek(0)
        record_count = sum(block.num_records for block in fastavro.block_reader(stream))
        if record_count < file.min_records:
            raise ValueError(f"it has {record_count:,} of {file.min_records:,} records")
        if outcomes_file:
            expected = sum(outcome.pairs for outcome in read_outcome_shard(outcomes_file))
            if record_count != expected:
                raise ValueError(
                    f"it has {record_count:,} pairs, but {outcomes_file} counts {expected:,}"
                )
    stream.seek(after_header)


def _seek_block(stream: BinaryIO, start_offset: int) -> None:
    """Advance `stream` from the Avro header to the first block at or after `start_offset`."""
    if start_offset <= stream.tell():
        return
    stream.seek(-SYNC_SIZE, io.SEEK_CUR)
    marker = stream.read(SYNC_SIZE)
    stream.seek(start_offset - SYNC_SIZE)
    window = b""
    while chunk := stream.read(BLOCK_BYTES):
        window = window[-SYNC_SIZE:] + chunk
        if (offset := window.find(marker)) >= 0:
            stream.seek(offset + SYNC_SIZE - len(window), io.SEEK_CUR)
            return


def _check_schema(file: str, actual: Any, expected: dict[str, Any]) -> None:
    match = re.fullmatch(r"ocrpairs\.v(\d+)\.\w+", actual["name"])
    check_version(file, int(match[1]) if match else None)
    if [field["name"] for field in actual["fields"]] != [f["name"] for f in expected["fields"]]:
        raise CorruptShardError(f"{file} does not have the fields of {expected['name']} records")
