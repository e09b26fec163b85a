"""Lazy readers of a dataset on a local disk or in a bucket."""

import json
import logging
from collections.abc import Iterator
from functools import cache
from typing import Any

from transforms.core.errors import UserError
from transforms.core.lines import LineImage
from transforms.core.records import Outcome, Pair
from transforms.dataset.shards.files import (
    ShardFile,
    check_version,
    read_line_shard,
    read_outcome_shard,
    read_pair_shard,
    wrap_decode_errors,
)
from transforms.dataset.shards.inventory import Inventory
from transforms.system import storage
from transforms.system.storage import Location

DESCRIPTION_FILE = "dataset.json"
_warn_once = cache(logging.getLogger(__name__).warning)


def read_pairs(location: Location, *, boxes: bool = True) -> Iterator[Pair]:
    """Iterate over every pair of a dataset, keeping a few thousand in memory at a time.

    `boxes=False` is three times faster, and omits the elements' boxes and confidence.
    """
    shards = list_shards(location, "pairs")
    return (pair for shard in shards for pair in read_pair_shard(shard, boxes=boxes))


def read_outcomes(location: Location) -> Iterator[Outcome]:
    """Iterate over the outcome of every submission that has been built."""
    shards = list_shards(location, "papers")
    return (outcome for shard in shards for outcome in read_outcome_shard(shard))


def read_lines(location: Location) -> Iterator[LineImage]:
    """Iterate over every line image of a dataset that was built with `--images`."""
    shards = list_shards(location, "lines")
    return (line for shard in shards for line in read_line_shard(shard))


def read_description(location: Location) -> dict[str, Any]:
    """Return the build's settings and tool versions, or {} if dataset.json is absent."""
    file = storage.join_uri(storage.to_absolute_uri(location), DESCRIPTION_FILE)
    if not storage.is_file(file):
        return {}
    with wrap_decode_errors(file):
        description = dict(json.loads(storage.read_bytes(file)))
    check_version(file, description.get("format_version"))
    return description


def list_shards(uri: Location, kind: str) -> list[ShardFile]:
    """Return the Avro files of `kind` (such as "pairs"), sorted by name.

    Raise `UserError` if `uri` is not a dataset, or if a file is missing or does not belong to it.
    """
    description, inventory = read_description(uri), Inventory(storage.to_absolute_uri(uri))
    if not (description or any(inventory.files.values())):
        raise UserError(
            f"{uri} is not a dataset: it has no {DESCRIPTION_FILE}, pairs/*.avro or "
            "papers/*.avro. Pass the --output directory of `ocrpairs build`."
        )
    inventory.reject_foreign_files()
    if missing := [*inventory.find_missing_files(kind)]:
        others = f", as are {len(missing) - 1:,} other files" if missing[1:] else ""
        raise UserError(
            f"{missing[0]} is missing{others}. Run the dataset's `ocrpairs build` again to rebuild "
            f"it. To read only some shards, copy them to {kind}/ in a separate directory."
        )
    sizes, published = inventory.commit_log.shard_sizes, inventory.files["papers"]
    if unbuilt_count := sum(size for shard, size in sizes.items() if shard not in published):
        _warn_once(f"{uri} is unfinished: {unbuilt_count:,} planned papers are not yet published")
    return [inventory.describe_file(kind, shard) for shard in inventory.files[kind]]
