"""Publication of a shard's files, and removal of replaced papers from them."""

import hashlib
import io
import logging
import shutil
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import BinaryIO

from transforms.core.avro import encode_block, encode_outcomes, encode_records
from transforms.core.records import Status
from transforms.dataset.ledger.commit_markers import KINDS, write_commit_marker
from transforms.dataset.shards.checksums import ChecksumWriter, open_checksum_writer
from transforms.dataset.shards.files import (
    REMEDY,
    SCHEMAS,
    CorruptShardError,
    ShardFile,
    parse_content_hash,
    read_content_hash,
    read_outcome_shard,
    read_verified_blocks,
    wrap_decode_errors,
)
from transforms.process.result import BuiltPaper
from transforms.system import storage

_CONTENT_HASH_DIGITS = 16
_LOG = logging.getLogger(__name__)


def get_shard_uri(output_uri: str, kind: str, shard: str) -> str:
    return storage.join_uri(output_uri, kind, f"{shard}.avro")


def publish_shard(output_uri: str, shard: str, papers: Iterable[BuiltPaper]) -> None:
    """Write the line, pair and outcome files of `shard`, then its commit marker.

    The outcome file is written after the data files, because its existence commits the shard.
    """
    outcomes, content = [], hashlib.sha256(shard.encode())
    with (
        open_checksum_writer(SCHEMAS["pairs"]) as pairs,
        open_checksum_writer(SCHEMAS["lines"]) as lines,
    ):
        for paper in papers:
            outcomes.append(paper.outcome)
            if not paper.is_settled:
                content.update(f"{paper.outcome.paper_id} {paper.outcome.digest}".encode())
                content.update(paper.avro)
            for writer, file in ((pairs, paper.avro), (lines, paper.lines)):
                if file:
                    writer.add_file(file)
        content_hash = content.hexdigest()[:_CONTENT_HASH_DIGITS]
        for kind, writer in (("lines", lines), ("pairs", pairs)):
            if writer.record_count:
                _publish_file(get_shard_uri(output_uri, kind, shard), writer, content_hash)
    uri = get_shard_uri(output_uri, "papers", shard)
    with open_checksum_writer(SCHEMAS["papers"]) as writer:
        writer.add_file(encode_outcomes(outcomes))
        storage.create_file(uri, writer.to_bytes(content_hash))
    files = {kind: storage.stat_file(get_shard_uri(output_uri, kind, shard)) for kind in KINDS}
    write_commit_marker(output_uri, shard, [*read_outcome_shard(uri)], content_hash, files)


def withdraw_papers(output_uri: str, shard: str, paper_ids: Collection[str]) -> None:
    """Remove the records of `paper_ids` from `shard`, quarantining their pairs and lines.

    Outcomes are removed last, so that an interrupted call can be detected and repeated.
    """
    papers, pairs, lines = (get_shard_uri(output_uri, kind, shard) for kind in KINDS)
    withdrawn = [record for record in read_outcome_shard(papers) if record.paper_id in paper_ids]

    def quarantine_pairs(removed_records: bytes) -> None:
        changed = ", ".join(outcome.source for outcome in withdrawn if outcome.pairs)
        uri = quarantine_file(
            output_uri, f"{shard}-{zlib.crc32(removed_records):08x}.pairs", removed_records
        )
        _LOG.warning("Input changed after it was built: %s. The old pairs are in %s", changed, uri)

    def quarantine_lines(removed_records: bytes) -> None:
        quarantine_file(
            output_uri, f"{shard}-{zlib.crc32(removed_records):08x}.lines", removed_records
        )

    if any(outcome.pairs for outcome in withdrawn):
        _remove_records(pairs, "pairs", paper_ids, quarantine_pairs)
    if any(outcome.status is Status.OK for outcome in withdrawn) and storage.is_file(lines):
        _remove_records(lines, "lines", paper_ids, quarantine_lines)
    if withdrawn:
        _remove_records(papers, "papers", paper_ids)


def quarantine_file(output_uri: str, name: str, content: bytes | BinaryIO) -> str:
    """Store `content` in ledger/set-aside, which readers ignore, and return its URI."""
    uri = storage.join_uri(output_uri, "ledger", "set-aside", name)
    storage.create_file(uri, content)
    return uri


def _publish_file(uri: str, writer: ChecksumWriter, content_hash: str) -> None:
    with tempfile.TemporaryFile() as file:
        writer.write_file(file, content_hash)
        if storage.create_file(uri, file):
            return
        with suppress(CorruptShardError):
            if read_content_hash(uri) == content_hash:
                return
        # A killed publisher left a file that has no manifest or has since been corrupted.
        file.seek(0)
        with storage.open_output_stream(uri) as target:
            shutil.copyfileobj(file, target)


def _remove_records(
    uri: str,
    kind: str,
    paper_ids: Collection[str],
    quarantine: Callable[[bytes], object] = len,
) -> None:
    """Remove the records of `paper_ids`, first passing them to `quarantine` as an Avro file."""
    schema, names = SCHEMAS[kind], [paper_id.encode() for paper_id in paper_ids]

    def rewrite_file(old_content: bytes) -> bytes:
        removed_records = []
        with open_checksum_writer(schema) as writer, wrap_decode_errors(uri, REMEDY):
            for block in read_verified_blocks(ShardFile(uri), io.BytesIO(old_content), kind):
                if any(name in block.bytes_.getvalue() for name in names):
                    records = [*block]
                    removed_records += [
                        record for record in records if record["paper_id"] in paper_ids
                    ]
                    others = (record for record in records if record["paper_id"] not in paper_ids)
                    writer.add_file(encode_records(schema, others))
                else:
                    writer.add_file(encode_block(schema, block))
            if not removed_records:
                return old_content
            quarantine(encode_records(schema, removed_records))
            return writer.to_bytes(parse_content_hash(io.BytesIO(old_content)) or "")

    storage.update_file(uri, rewrite_file)
