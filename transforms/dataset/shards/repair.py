"""Detection of missing and corrupt shards before a build resumes, so that they are rebuilt."""

import logging
import shutil
import tempfile
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from transforms.core.errors import UserError
from transforms.core.records import Outcome
from transforms.dataset.ledger.commit_markers import (
    KINDS,
    compute_fingerprint,
    compute_fingerprints,
    write_commit_marker,
)
from transforms.dataset.shards.files import (
    REMEDY,
    CorruptShardError,
    compute_file_checksum,
    count_records,
    read_content_hash,
    read_outcome_shard,
    read_pair_shard,
)
from transforms.dataset.shards.inventory import Inventory
from transforms.dataset.shards.publishing import get_shard_uri, quarantine_file
from transforms.dataset.shards.rebuild_check import RebuildChecker
from transforms.dataset.shards.writer import ShardStore
from transforms.ingest.archives import Input
from transforms.system import storage
from transforms.system.threads import map_in_threads

_LOG = logging.getLogger(__name__)


def repair_dataset(output_uri: str, inputs: Sequence[Input] = (), *, verify: bool = False) -> None:
    """Mark the missing and corrupt shards of `output_uri` as unpublished, so they are rebuilt.

    A file is read only if its size or modification time differs from its commit marker, or if
    `verify` is set. Raise `UserError` without moving any file if an affected shard has readable
    pairs whose sources are neither at their original paths nor in `inputs`.
    """
    inventory, shards = Inventory(output_uri), ShardStore(output_uri)
    published = inventory.files["papers"]
    if not inventory.has_commit_log:
        shards.list_unpublished_shards(
            inventory.commit_log
        )  # Raises if a published shard has no plan.
    inventory.reject_foreign_files()
    inventory.commit_log.save_indexes()
    suspect_shards = [
        shard
        for shard in inventory.commit_log.shard_sizes
        if (verify and shard in published) or not _matches_commit_marker(inventory, shard)
    ]
    results = map_in_threads(
        partial(_find_integrity_error, inventory, shards, verify), suspect_shards
    )
    errors_by_shard = {
        shard: error_message
        for shard, error_message in zip(suspect_shards, results, strict=True)
        if error_message
    }
    _check_shards_rebuildable(inventory, errors_by_shard, inputs)
    for shard, error_message in errors_by_shard.items():
        _LOG.warning("%s Its shard will be built again.", error_message)
        _unpublish_shard(inventory, shard)
        published.pop(shard, None)
    for shard in inventory.commit_log.list_shards_with_replacements() - published.keys():
        shards.exclude_papers(shard, inventory.commit_log.list_replaced_papers(shard))


def _check_shards_rebuildable(
    inventory: Inventory, errors_by_shard: Mapping[str, str], inputs: Sequence[Input]
) -> None:
    check = RebuildChecker(inventory, inputs)
    for shard, error_message in errors_by_shard.items():
        if papers := check.find_unavailable_papers(shard):
            raise UserError(
                f"{error_message} Its shard cannot be rebuilt, because {papers[0].source} has been "
                "changed, moved or removed. The shard's pairs are intact and were left in place. "
                "Restore the file or the input, or give the input's new path. To discard those "
                f"pairs, move {get_shard_uri(inventory.output, 'pairs', shard)} "
                "out of the dataset."
            )


def _matches_commit_marker(inventory: Inventory, shard: str) -> bool:
    fingerprints = compute_fingerprints(inventory.get_files(shard))
    return [recorded.fingerprints for recorded in inventory.markers.get(shard, ())] == (
        [fingerprints] if fingerprints else []
    )


def _find_integrity_error(
    inventory: Inventory, shards: ShardStore, verify: bool, shard: str
) -> str:
    try:
        for kind in KINDS:
            if inventory.is_file_missing(kind, shard):
                return f"{get_shard_uri(inventory.output, kind, shard)} is missing."
        if shard in inventory.files["papers"]:
            _verify_and_record_shard(inventory, shards, verify, shard)
    except CorruptShardError as error:
        return str(error).removesuffix(REMEDY).rstrip(". ") + "."
    except FileNotFoundError:
        pass  # A concurrent run replaced this shard's marker, or is rebuilding the shard.
    return ""


def _verify_and_record_shard(
    inventory: Inventory, shards: ShardStore, verify: bool, shard: str
) -> None:
    files = inventory.get_files(shard)
    markers, outcomes_file = (
        inventory.markers.get(shard, []),
        inventory.describe_file("papers", shard),
    )
    outcomes = [*read_outcome_shard(outcomes_file)]
    _check_outcomes_against_plan(inventory, shards, shard, outcomes)
    content_hash = (
        markers[0].content_hash if markers else read_content_hash(outcomes_file.location) or ""
    )
    for kind in KINDS[1:]:
        is_recorded = any(
            recorded.get_fingerprint(kind) == compute_fingerprint(files[kind])
            for recorded in markers
        )
        if files[kind] and (verify or not is_recorded or not content_hash):
            file = inventory.describe_file(kind, shard)
            count = count_records(file, kind)
            # The count is temporarily lower while a changed paper is being withdrawn.
            if kind == "pairs" and count > sum(outcome.pairs for outcome in outcomes):
                raise CorruptShardError(f"{file.location} has more pairs than its outcomes count")
            if kind == "pairs" and not (content_hash or markers):
                deque(read_pair_shard(file, boxes=False), 0)  # No checksum, so test by decoding.
    checksums = {}
    for kind, file_info in files.items():
        if file_info and not content_hash:
            with storage.open_input_stream(file_info.location) as stream:
                checksums[kind] = compute_file_checksum(stream)
    current = write_commit_marker(inventory.output, shard, outcomes, content_hash, files, checksums)
    for marker in markers:
        if marker != current:
            storage.delete_file(marker.get_uri(inventory.output))


def _check_outcomes_against_plan(
    inventory: Inventory, shards: ShardStore, shard: str, outcomes: Sequence[Outcome]
) -> None:
    planned = {paper.paper_id for paper in shards.list_papers(shard)}
    differing = planned.symmetric_difference(outcome.paper_id for outcome in outcomes)
    if differing:
        inventory.commit_log.load_new_plans()
        differing -= {paper.paper_id for paper in inventory.commit_log.list_replaced_papers(shard)}
    if differing:
        file = get_shard_uri(inventory.output, "papers", shard)
        raise CorruptShardError(f"{file} differs from its plan for paper {min(differing)}")


def _unpublish_shard(inventory: Inventory, shard: str) -> None:
    """Move the files of `shard` to the quarantine directory, and delete its commit marker.

    The files are kept because their sources may no longer exist. The marker is deleted last, so
    that the next run repeats an interrupted call.
    """
    for kind, file in inventory.get_files(shard).items():
        if file:
            with suppress(FileNotFoundError), tempfile.TemporaryFile() as copy:
                with storage.open_input_stream(file.location) as content:
                    shutil.copyfileobj(content, copy)  # An upload may read its stream twice.
                quarantine_file(
                    inventory.output, f"{shard}-{compute_fingerprint(file)}.{kind}", copy
                )
            storage.delete_file(file.location)
    for marker in inventory.markers.get(shard, ()):
        storage.delete_file(marker.get_uri(inventory.output))
