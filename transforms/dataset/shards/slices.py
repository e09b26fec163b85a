"""Slices, the units of work that a runner distributes. Each is a subset of one shard.

Shuffling individual papers would leave nearly every shard incomplete until the job ends.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from transforms.dataset.shards.writer import ShardStore
from transforms.ingest.members import Submission

# Enough slices per job to balance the load, and few enough to keep runner overhead low.
_TARGET_SLICE_COUNT = 2000
_MAX_SLICE_PAPERS = 32


class Slice(NamedTuple):
    """The papers `[start::step]` of a shard; by default, all of them."""

    shard: str
    start: int = 0
    step: int = 1


def slice_shards(sizes: Mapping[str, int]) -> list[Slice]:
    """Split shards into slices, preserving their order. `sizes` maps shards to paper counts."""
    slice_size = min(max(1, sum(sizes.values()) // _TARGET_SLICE_COUNT), _MAX_SLICE_PAPERS)
    steps = {shard: max(1, math.ceil(size / slice_size)) for shard, size in sizes.items()}
    return [Slice(shard, start, step) for shard, step in steps.items() for start in range(step)]


def list_pending_papers(shards: ShardStore, shard_slice: Slice) -> list[Submission]:
    """Return the unbuilt papers of `shard_slice`, or an empty list if its shard is published.

    Papers whose outcome was already determined during planning are included, so that the metrics
    count them.
    """
    was_published = shards.is_shard_published(shard_slice.shard)
    # Advance even a published shard: its publisher may have been killed before cleanup.
    pending = set(shards.list_unbuilt_papers_or_publish(shard_slice.shard))
    if was_published:
        return []
    papers = sorted(shards.list_papers(shard_slice.shard), key=lambda paper: paper.is_resolved)
    return [
        submission
        for submission in papers[shard_slice.start :: shard_slice.step]
        if submission.is_resolved or submission in pending
    ]
