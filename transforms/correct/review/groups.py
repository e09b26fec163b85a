"""Group the identical changes in a change log, and sample entries for display."""

import hashlib
from array import array
from dataclasses import dataclass

import numpy as np

from transforms.correct.changes.change import make_change_key
from transforms.correct.changes.decisions import ChangeKey
from transforms.correct.changes.log import LogEntry, read_log

MAX_GROUPS = 30_000
MAX_EXAMPLES = 60_000
SAMPLE_SIZE = 200


@dataclass(frozen=True)
class ChangeGroup:
    """Changes with the same original and replacement text.

    `examples` contains the log entry indexes of a random sample of them.
    """

    key: ChangeKey
    count: int
    examples: list[int]


@dataclass(frozen=True)
class GroupedLog:
    """The most frequent groups, a random sample of all changes, and their log entries."""

    change_count: int
    group_count: int
    groups: list[ChangeGroup]
    sample: list[int]
    entries: dict[int, LogEntry]
    digest: str
    path: str


def group_log(uri: str) -> GroupedLog:
    """Group the identical changes in the change log at `uri`.

    The log is read twice, so that only the displayed entries are kept in memory.
    """
    index_by_key: dict[ChangeKey, int] = {}
    group_indexes = array("q")
    for entry in read_log(uri):
        group_indexes.append(
            index_by_key.setdefault(make_change_key(entry.before, entry.after), len(index_by_key))
        )
    change_keys, group_index_array = list(index_by_key), np.asarray(group_indexes)
    counts = np.bincount(group_index_array)
    top_groups = np.argsort(-counts, kind="stable")[:MAX_GROUPS]
    max_examples = _compute_max_group_examples(counts[top_groups])

    generator = np.random.default_rng(0)
    shuffled = generator.permutation(len(group_indexes))
    by_group = shuffled[np.argsort(group_index_array[shuffled], kind="stable")]
    starts = np.cumsum(counts) - counts
    groups = [
        ChangeGroup(
            change_keys[group_index],
            int(counts[group_index]),
            by_group[starts[group_index] :][: min(counts[group_index], max_examples)].tolist(),
        )
        for group_index in top_groups.tolist()
    ]
    sample = generator.permutation(len(group_indexes))[:SAMPLE_SIZE].tolist()
    displayed_indexes = sorted({*sample, *(index for group in groups for index in group.examples)})
    entries = dict(zip(displayed_indexes, read_log(uri, {*displayed_indexes}), strict=True))
    digest = hashlib.blake2b(ascii((uri, len(group_indexes), change_keys[:MAX_GROUPS])).encode())
    return GroupedLog(
        len(group_indexes),
        len(change_keys),
        groups,
        sample,
        entries,
        digest.hexdigest()[:16],
        uri,
    )


def _compute_max_group_examples(counts: np.ndarray) -> int:
    max_examples = MAX_EXAMPLES
    while np.minimum(counts, max_examples).sum() > MAX_EXAMPLES:
        max_examples = max_examples * 3 // 4
    return max(max_examples, 1)
