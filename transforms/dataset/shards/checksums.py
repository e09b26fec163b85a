"""Checksum manifests: a shard file's record counts and CRCs, stored in its Avro header."""

import io
import json
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

import fastavro

from transforms.core.avro import encode_header, extract_blocks
from transforms.core.format_versions import check_format_version

MANIFEST_VERSION = 1
_MANIFEST_KEY, _HEADER_CHECKSUM_KEY = "ocrpairs.seal", "ocrpairs.header_crc32"


class BlockSection(NamedTuple):
    """A contiguous range of complete Avro blocks, with its checksum.

    The sections of a file partition the bytes after its header. The field order is part of the
    stored format.
    """

    size: int
    record_count: int
    crc32: int


class ChecksumManifest(NamedTuple):
    """The checksummed byte ranges (`sections`) of an Avro file, and its shard's `content_hash`.

    The hash is computed when the shard is first published.
    """

    content_hash: str
    sections: tuple[BlockSection, ...]


class ChecksumWriter:
    """A writer that concatenates Avro files, mostly without decoding, and adds a manifest."""

    def __init__(self, schema: dict[str, Any], blocks: BinaryIO) -> None:
        self._schema = schema
        self._blocks = blocks
        self._sections: list[BlockSection] = []

    @property
    def record_count(self) -> int:
        return sum(section.record_count for section in self._sections)

    def add_file(self, avro_bytes: bytes) -> None:
        blocks = extract_blocks(avro_bytes, self._schema)
        record_count = sum(
            block.num_records for block in fastavro.block_reader(io.BytesIO(avro_bytes))
        )
        self._sections.append(
            BlockSection(self._blocks.write(blocks), record_count, zlib.crc32(blocks))
        )

    def write_file(self, stream: BinaryIO, content_hash: str) -> None:
        manifest = {"version": MANIFEST_VERSION, "origin": content_hash, "sections": self._sections}
        base_metadata = fastavro.block_reader(io.BytesIO(encode_header(self._schema))).metadata
        metadata = {_MANIFEST_KEY: json.dumps(manifest, separators=(",", ":"))}
        metadata[_HEADER_CHECKSUM_KEY] = _compute_header_checksum(base_metadata | metadata)
        stream.write(encode_header(self._schema, metadata))
        self._blocks.seek(0)
        shutil.copyfileobj(self._blocks, stream)

    def to_bytes(self, content_hash: str) -> bytes:
        file = io.BytesIO()
        self.write_file(file, content_hash)
        return file.getvalue()


@contextmanager
def open_checksum_writer(schema: dict[str, Any]) -> Iterator[ChecksumWriter]:
    with tempfile.TemporaryFile() as blocks:
        yield ChecksumWriter(schema, blocks)


def read_manifest(metadata: Mapping[str, str]) -> ChecksumManifest | None:
    """Return the manifest in `metadata`, or None if absent. Raise `ValueError` if it is corrupt."""
    if _MANIFEST_KEY not in metadata and _HEADER_CHECKSUM_KEY not in metadata:
        return None
    if metadata.get(_HEADER_CHECKSUM_KEY) != _compute_header_checksum(metadata):
        raise ValueError("its header does not match its checksum")
    manifest = json.loads(metadata[_MANIFEST_KEY])
    check_format_version("its checksum header", manifest["version"], [MANIFEST_VERSION], ValueError)
    return ChecksumManifest(
        manifest["origin"], tuple(BlockSection(*section) for section in manifest["sections"])
    )


def read_sections(
    stream: BinaryIO, manifest: ChecksumManifest, start_offset: int, end_offset: int
) -> Iterator[Any]:
    """Verify and yield the blocks of each section that starts in [`start_offset`, `end_offset`).

    `stream` must be positioned at the end of the Avro header.
    """
    offset = stream.tell()
    stream.seek(0)
    header = stream.read(offset)
    size, expected_size = (
        stream.seek(0, io.SEEK_END),
        offset + sum(entry.size for entry in manifest.sections),
    )
    if size != expected_size:
        raise ValueError(f"its size is {size:,} bytes, expected {expected_size:,}")
    for section in manifest.sections:
        if start_offset <= offset < end_offset:
            stream.seek(offset)
            blocks = stream.read(section.size)
            if zlib.crc32(blocks) != section.crc32:
                raise ValueError(f"checksum mismatch in the section at byte offset {offset:,}")
            yield from fastavro.block_reader(io.BytesIO(header + blocks))
        offset += section.size


def _compute_header_checksum(metadata: Mapping[str, str]) -> str:
    covered = (metadata.get(name, "") for name in ("avro.codec", "avro.schema", _MANIFEST_KEY))
    return f"{zlib.crc32(''.join(covered).encode()):08x}"
