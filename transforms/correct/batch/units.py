"""Partition a corpus into work units: batches of small files, or subsets of a large file."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from transforms.correct.batch.plan import Task
from transforms.correct.documents.discovery import LAYOUT_SUFFIXES, get_suffix
from transforms.system.text_files import has_gzip_suffix

UNIT_CHARACTERS = 1 << 20
MAX_BATCH_FILES = 1000
_GZIP_RATIO = 4
_LAYOUT_BYTES_PER_CHARACTER = 8


@dataclass(frozen=True)
class WorkUnit:
    """A batch of whole files, or one round-robin subset (stripe) of a large file's parts.

    A stripe contains the parts for which `index % stripe_count == stripe`. Each stripe reads its
    file from the start, which is cheap relative to correction and works for any format. `key` is a
    hash of the file fingerprints and the correction settings.
    """

    index: int
    key: str
    tasks: tuple[Task, ...]
    is_large: bool
    stripe: int = 0
    stripe_count: int = 1


def plan_units(
    tasks: Sequence[Task], serialized_settings: str, worker_count: int, relative_cost: int
) -> list[WorkUnit]:
    max_characters = UNIT_CHARACTERS // relative_cost
    total = sum(map(estimate_character_count, tasks))
    units = []
    for index, batch in enumerate(_batch_tasks(tasks, max_characters)):
        key = hashlib.blake2b(
            ascii((serialized_settings, batch)).encode(), digest_size=12
        ).hexdigest()
        size = estimate_character_count(batch[0])
        is_large = size > max_characters
        stripe_count = (
            math.ceil(min(worker_count * size / total, size / max_characters)) if is_large else 1
        )
        units += [
            WorkUnit(index, key, batch, is_large, stripe, stripe_count)
            for stripe in range(stripe_count)
        ]
    return units


def estimate_character_count(task: Task) -> int:
    uri = task.source.location
    size = task.source.size * (_GZIP_RATIO if has_gzip_suffix(uri) else 1)
    return size // _LAYOUT_BYTES_PER_CHARACTER if get_suffix(uri) in LAYOUT_SUFFIXES else size


def _batch_tasks(tasks: Sequence[Task], max_characters: int) -> Iterator[tuple[Task, ...]]:
    batch: list[Task] = []
    size = 0
    for task in tasks:
        size += (task_size := estimate_character_count(task))
        if batch and (size > max_characters or len(batch) == MAX_BATCH_FILES):
            yield tuple(batch)
            batch, size = [], task_size
        batch.append(task)
    if batch:
        yield tuple(batch)
