"""The append-only log of plans, which assign papers to shards. Only its index is in memory.

Plans are immutable, numbered consecutively, and created only if absent. A planner must therefore
load plans 0 to N-1 before it creates plan N. Workers and runs need no other coordination.
"""

import threading
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from heapq import merge

from transforms.core.identifiers import strip_digest_suffix
from transforms.dataset.ledger import plan_index
from transforms.dataset.ledger.plan_index import (
    INDEXED_PLANS,
    PlanIndex,
    compute_input_key,
    compute_lookup_key,
)
from transforms.dataset.ledger.plans import (
    Plan,
    encode_plan,
    get_plan_uri,
    parse_plan_number,
    read_plan,
)
from transforms.ingest.archives import Input
from transforms.ingest.members import Submission
from transforms.system import storage

PLAN_CACHE_SIZE = 3


class CommitLog:
    """A thread-safe view of the plans loaded so far from one dataset."""

    def __init__(self, output_uri: str) -> None:
        self.output = output_uri
        self.plan_count = 0
        self.get_plan = lru_cache(maxsize=PLAN_CACHE_SIZE)(partial(read_plan, output_uri))
        self._lock = threading.RLock()
        self._index = PlanIndex()
        self._unsaved_indexes: dict[int, PlanIndex] = {}  # Keyed by first plan, as is _keys.
        self._keys: dict[int, array[int]] = {}

    @property
    def shard_sizes(self) -> dict[str, int]:
        """The number of papers to build in each shard, oldest shard first."""
        return self._index.sizes

    @property
    def planned_count(self) -> int:
        """The number of papers built or pending. A rebuilt paper counts once."""
        return self._index.planned

    def load_new_plans(self) -> int:
        """Load plans committed since the last call and return the plan count."""
        with self._lock, suppress(FileNotFoundError):
            while True:
                starts_index = self.plan_count % INDEXED_PLANS == 0
                if starts_index and (index := plan_index.load_index(self.output, self.plan_count)):
                    self._merge_index(index, INDEXED_PLANS)
                else:
                    self._apply_plan(self.get_plan(self.plan_count))
        return self.plan_count

    def append_plan(self, plan_number: int, plan: Plan) -> bool:
        """Commit `plan` as number `plan_number`, and return whether it was created.

        If another process created that number first, the caller must reload the log and retry.
        """
        with self._lock:
            if not storage.create_file(get_plan_uri(self.output, plan_number), encode_plan(plan)):
                return False
            self._apply_plan(plan)
            if self.plan_count % INDEXED_PLANS == 0:
                self.save_indexes()
        return True

    def save_indexes(self) -> None:
        """Write the index files of each complete group of `INDEXED_PLANS` plans not yet saved."""
        with self._lock:
            for first_plan in [
                start for start in self._unsaved_indexes if start + INDEXED_PLANS <= self.plan_count
            ]:
                plan_index.save_keys(self.output, first_plan, self._keys[first_plan])
                plan_index.save_index(
                    self.output, first_plan, self._unsaved_indexes.pop(first_plan)
                )

    def filter_unplanned_inputs(self, inputs: Iterable[Input]) -> list[Input]:
        self.load_new_plans()
        return [item for item in inputs if compute_input_key(item) not in self._index.covered]

    def find_shards(self, inputs: Iterable[Input]) -> list[str]:
        numbers = {
            number for item in inputs for number in self._find_plans(compute_input_key(item))
        }
        return [shard for shard in self.shard_sizes if parse_plan_number(shard) in numbers]

    def find_papers(self, paper_id: str) -> list[Submission]:
        """Return the planned papers with `paper_id` that have not been replaced.

        The hash suffix that disambiguates colliding IDs is ignored in the comparison.
        """
        entries = [*self._find_entries(paper_id)]
        replaced = {paper for kind, paper in entries if kind == "replaced"}
        return [paper for kind, paper in entries if kind == "papers" and paper not in replaced]

    def find_duplicates(self, paper_id: str) -> list[Submission]:
        """Return the duplicate submissions recorded for `paper_id`."""
        entries = self._find_entries(paper_id)
        return [
            paper for kind, paper in entries if kind == "repeats" and paper.paper_id == paper_id
        ]

    def is_current_paper(self, paper: Submission) -> bool:
        """Return whether `paper` is planned and has not been replaced."""
        return paper in self.find_papers(paper.paper_id)

    def find_papers_by_uri(self, uri: str) -> list[Submission]:
        """Return the current papers whose source is the whole file or directory at `uri`."""
        papers = self._find_standalone_papers(compute_lookup_key("at", uri))
        return [
            paper
            for paper in papers
            if paper.input.location == uri and self.is_current_paper(paper)
        ]

    def find_papers_in_directory(self, directory: str) -> list[Submission]:
        """Return the current papers under `directory`, except members of multi-paper archives."""
        papers = self._find_standalone_papers(compute_lookup_key("in", directory))
        return [
            paper
            for paper in papers
            if paper.source.startswith(f"{directory}/") and self.is_current_paper(paper)
        ]

    def list_shards_with_replacements(self) -> set[str]:
        return {shard for shard, _ in self._index.replacing}

    def list_replaced_papers(self, shard: str) -> list[Submission]:
        numbers = [number for earlier, number in self._index.replacing if earlier == shard]
        return [
            paper
            for plan_number in numbers
            for paper in self.get_plan(plan_number).replaced
            if paper.shard == shard
        ]

    def list_plans_with_exclusions(self) -> list[int]:
        return [*self._index.excluding]

    def _find_entries(self, paper_id: str) -> Iterator[tuple[str, Submission]]:
        name = strip_digest_suffix(paper_id)
        for number in self._find_plans(compute_lookup_key("name", name)):
            yield from self.get_plan(number).find_entries(name)

    def _find_standalone_papers(self, lookup_key: int) -> Iterator[Submission]:
        for number in self._find_plans(lookup_key):
            yield from (paper for paper in self.get_plan(number).papers if not paper.member)

    def _find_plans(self, lookup_key: int) -> list[int]:
        with self._lock:
            plan_numbers = {
                first_plan + position
                for first_plan in range(0, self.plan_count, INDEXED_PLANS)
                for position in plan_index.find_plan_offsets(lookup_key, self._get_keys(first_plan))
            }
        return sorted(plan_numbers)

    def _get_keys(self, first_plan_number: int) -> array[int]:
        if first_plan_number not in self._keys:
            if (keys := plan_index.load_keys(self.output, first_plan_number)) is None:
                numbers = range(first_plan_number, first_plan_number + INDEXED_PLANS)
                rebuilt_keys = (
                    plan_key
                    for plan_number in numbers
                    for plan_key in plan_index.compute_plan_keys(
                        self.get_plan(plan_number), plan_number
                    )
                )
                keys = array("Q", sorted(rebuilt_keys))
                plan_index.save_keys(self.output, first_plan_number, keys)
            self._keys[first_plan_number] = keys
        return self._keys[first_plan_number]

    def _apply_plan(self, plan: Plan) -> None:
        first_plan = self.plan_count - self.plan_count % INDEXED_PLANS
        index = plan_index.index_plan(plan, self.plan_count)
        self._unsaved_indexes.setdefault(first_plan, PlanIndex()).merge_index(index)
        keys = sorted(plan_index.compute_plan_keys(plan, self.plan_count))
        self._keys[first_plan] = array("Q", merge(self._keys.get(first_plan, ()), keys))
        self._merge_index(index, 1)

    def _merge_index(self, index: PlanIndex, plan_count: int) -> None:
        self._index.merge_index(index)
        self.plan_count += plan_count


def get_shared_commit_log(output_uri: str) -> CommitLog:
    """Return the shared `CommitLog` of `output_uri`, cached until the dataset is recreated."""
    first_plan = storage.stat_file(get_plan_uri(output_uri, 0))
    with _cache_lock:
        return (
            _get_cached_commit_log(output_uri, first_plan) if first_plan else CommitLog(output_uri)
        )


_cache_lock = threading.Lock()


@lru_cache(maxsize=2)
def _get_cached_commit_log(output_uri: str, _first_plan: storage.FileInfo) -> CommitLog:
    return CommitLog(output_uri)
