"""Commit markers, which record that a shard is published and its files' last verified state.

The data is encoded in the marker's file name, so one list request returns it for a thousand shards.
The file is empty, except for a shard from release 0.1.0. Such a shard has no checksum manifest, so
its marker contains the checksums of its files.
"""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple

from transforms.core.records import Outcome
from transforms.ingest.members import UNAVAILABLE_REASONS
from transforms.system import storage
from transforms.system.storage import FileInfo

KINDS = ("papers", "pairs", "lines")  # A shard's file kinds; each is a dataset directory.
_MARKER_NAME = re.compile(r"(\d+-\d+)_(\d+)_(\d+)_(\d+)_([0-9a-f]*)_([0-9a-f-]+)")


@dataclass(frozen=True, slots=True)
class CommitMarker:
    """A record that a shard is published. Its file name is the field values in declared order.

    `unavailable_count` is the number of papers whose input was unavailable.
    """

    shard: str
    outcome_count: int
    pair_count: int
    unavailable_count: int
    content_hash: str
    fingerprints: str

    def get_uri(self, output_uri: str) -> str:
        return storage.join_uri(
            _get_marker_directory(output_uri), "_".join(map(str, astuple(self)))
        )

    def get_fingerprint(self, kind: str) -> str:
        return dict(zip(KINDS, self.fingerprints.split("-"), strict=False)).get(kind, "")


class DatasetSize(NamedTuple):
    submissions: int
    pairs: int


def count_totals(output_uri: str) -> DatasetSize:
    markers = [shard_markers[0] for shard_markers in list_commit_markers(output_uri).values()]
    return DatasetSize(
        sum(marker.outcome_count for marker in markers),
        sum(marker.pair_count for marker in markers),
    )


def compute_fingerprints(files: Mapping[str, FileInfo | None]) -> str:
    return "-".join(compute_fingerprint(files[kind]) for kind in KINDS).rstrip("-")


def compute_fingerprint(file: FileInfo | None) -> str:
    """Return a hash of the file's size and modification time, or "" if `file` is None."""
    return f"{zlib.crc32(f'{file.size} {file.modified_ns}'.encode()):08x}" if file else ""


def list_commit_markers(output_uri: str) -> dict[str, list[CommitMarker]]:
    """Return the commit markers by shard name. During an update, a shard can have more than one."""
    markers = defaultdict(list)
    for file in storage.list_directory(_get_marker_directory(output_uri))[0]:
        if name := _MARKER_NAME.fullmatch(storage.get_basename(file.location)):
            shard, outcomes, pairs, unavailable, *rest = name.groups()
            markers[shard].append(
                CommitMarker(shard, int(outcomes), int(pairs), int(unavailable), *rest)
            )
    return dict(markers)


def write_commit_marker(
    output_uri: str,
    shard: str,
    outcomes: Sequence[Outcome],
    content_hash: str,
    files: Mapping[str, FileInfo | None],
    checksums: Mapping[str, int] | None = None,
) -> CommitMarker:
    """Create and return the commit marker of `shard`.

    The caller must stat `files` before reading `outcomes`, so that a concurrent change is detected.
    """
    counts = (
        len(outcomes),
        sum(outcome.pairs for outcome in outcomes),
        sum(outcome.reason in UNAVAILABLE_REASONS for outcome in outcomes),
    )
    marker = CommitMarker(shard, *counts, content_hash, compute_fingerprints(files))
    storage.create_file(
        marker.get_uri(output_uri), json.dumps(checksums).encode() if checksums else b""
    )
    return marker


def read_checksums(uri: str) -> dict[str, int]:
    return dict(json.loads(storage.read_bytes(uri) or "{}"))


def _get_marker_directory(output_uri: str) -> str:
    return storage.join_uri(output_uri, "ledger", "receipts")
