"""Check that the papers of a corrupt shard can be rebuilt before its files are quarantined."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property

from more_itertools import map_reduce

from transforms.core.errors import PaperError
from transforms.core.identifiers import strip_digest_suffix
from transforms.core.settings import Limits
from transforms.dataset.shards.files import CorruptShardError, read_outcome_shard, read_pair_shard
from transforms.dataset.shards.inventory import Inventory
from transforms.dataset.shards.writer import ShardStore
from transforms.ingest.archives import Input, is_input_unchanged
from transforms.ingest.members import Submission, compute_digest, index_inputs, read_submission


class RebuildChecker:
    """Checks that planned papers' sources still exist, at their old paths or among `inputs`."""

    def __init__(self, inventory: Inventory, inputs: Sequence[Input]) -> None:
        self._inventory = inventory
        self._inputs = inputs
        self._shards = ShardStore(inventory.output)
        self._is_input_unchanged = cache(is_input_unchanged)

    def find_unavailable_papers(self, shard: str) -> list[Submission]:
        """Return the papers of `shard` that have readable pairs but no available source."""
        commit_log = self._inventory.commit_log
        papers = [
            paper
            for paper in self._shards.list_papers(shard)
            if not self._is_input_unchanged(paper.input)
            and commit_log.is_current_paper(paper)
            and not any(
                self._is_input_unchanged(copy.input)
                for copy in commit_log.find_duplicates(paper.paper_id)
            )
        ]
        if not papers:
            return []
        ids_with_pairs, digests = self._read_ids_with_pairs(shard), self._read_digests(shard)
        return [
            paper
            for paper in papers
            if paper.paper_id in ids_with_pairs
            and not self._is_in_new_inputs(paper, digests.get(paper.paper_id))
        ]

    def _read_ids_with_pairs(self, shard: str) -> set[str]:
        if shard in self._inventory.files["pairs"]:
            with suppress(CorruptShardError, FileNotFoundError):
                pairs = read_pair_shard(self._inventory.describe_file("pairs", shard), boxes=False)
                return {pair.paper_id for pair in pairs}
        return set()

    def _read_digests(self, shard: str) -> dict[str, str]:
        if shard in self._inventory.files["papers"]:
            with suppress(CorruptShardError, FileNotFoundError):
                outcomes = read_outcome_shard(self._inventory.describe_file("papers", shard))
                return {outcome.paper_id: outcome.digest for outcome in outcomes}
        return {}

    def _is_in_new_inputs(self, paper: Submission, digest: str | None) -> bool:
        """Return whether the current run's inputs contain `paper`, matched by path or `digest`."""
        for candidate in self._new_submissions.get(strip_digest_suffix(paper.paper_id), ()):
            if digest is None or candidate.source == paper.source:
                return True
            with suppress(PaperError):
                limits = Limits(archive_bytes=paper.size)
                if compute_digest(read_submission(candidate, limits)) == digest:
                    return True
        return False

    @cached_property
    def _new_submissions(self) -> dict[str, list[Submission]]:
        index = index_inputs(self._inventory.commit_log.filter_unplanned_inputs(self._inputs))
        return map_reduce(index.submissions, lambda submission: submission.paper_id)
