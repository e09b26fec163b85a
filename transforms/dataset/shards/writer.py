"""Save each built paper to an intermediate file (a part), and merge the parts into shards.

The first part saved for a paper takes precedence, so a shard's bytes do not depend on which process
publishes it or how often. A shard's pair file is written first. Its outcome file is written last,
and commits the shard.
"""

import hashlib
import io
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache, partial

from transforms.core.avro import encode_outcomes
from transforms.core.decoding import decode_outcomes
from transforms.core.errors import UserError
from transforms.core.records import Outcome
from transforms.dataset.ledger.commit_log import PLAN_CACHE_SIZE, CommitLog
from transforms.dataset.ledger.plans import parse_plan_number, read_plan
from transforms.dataset.shards.files import read_outcome_shard
from transforms.dataset.shards.publishing import get_shard_uri, publish_shard, withdraw_papers
from transforms.ingest.members import Submission
from transforms.process.result import BuiltPaper
from transforms.system import storage

PART_SUFFIX = ".part"
_WAITER_SUFFIX = ".waits"
_EXCLUDED_SUFFIX = ".left-out"


class ShardStore:
    """The shards of one dataset. Any number of processes may call these methods concurrently."""

    def __init__(self, output_uri: str) -> None:
        self._output = output_uri
        self._read_plan = lru_cache(maxsize=PLAN_CACHE_SIZE)(partial(read_plan, output_uri))

    def save_paper(self, paper: BuiltPaper) -> None:
        """Save `paper` to an intermediate file, and publish its shard if that is complete."""
        part = io.BytesIO()
        with zipfile.ZipFile(part, "w") as archive:
            archive.writestr("outcome.avro", encode_outcomes([paper.outcome]))
            archive.writestr("pairs.avro", paper.avro)
            if paper.lines:
                archive.writestr("lines.avro", paper.lines)
        self._create_part(paper.shard, _format_part_name(paper.outcome.paper_id), part.getvalue())
        self.list_unbuilt_papers_or_publish(paper.shard)

    def list_unbuilt_papers_or_publish(self, shard: str) -> list[Submission]:
        """Return the unbuilt papers of `shard`, and publish the shard if there are none."""
        saved = set(self._list_parts(shard))
        if self.is_shard_published(shard):
            self._clear_parts(shard)
            return []
        papers = self.list_papers(shard)
        if any(name.endswith(_EXCLUDED_SUFFIX) for name in saved):
            papers = [
                p for p in papers if _format_part_name(p.paper_id, _EXCLUDED_SUFFIX) not in saved
            ]
        pending = [
            p for p in papers if not p.is_resolved and _format_part_name(p.paper_id) not in saved
        ]
        if not pending and self._withdraw_replaced_papers(shard):
            try:
                publish_shard(self._output, shard, map(self._read_part, papers))
            except FileNotFoundError:
                # Another process may have published the shard and deleted the parts.
                if not self.is_shard_published(shard):
                    raise
            self._clear_parts(shard)
        return pending

    def is_shard_published(self, shard: str) -> bool:
        return storage.is_file(self._get_shard_uri("papers", shard))

    def list_published_shards(self) -> set[str]:
        files, _ = storage.list_directory(storage.join_uri(self._output, "papers"))
        names = (storage.get_basename(file.location) for file in files)
        return {
            name.removesuffix(".avro")
            for name in names
            if name.endswith(".avro") and name[0] != "."
        }

    def list_in_progress_shards(self) -> list[str]:
        """Return the names of the shards that have a directory of intermediate per-paper files."""
        return [
            storage.get_basename(directory)
            for directory in storage.list_directory(self._get_parts_directory(""))[1]
        ]

    def list_unpublished_shards(self, commit_log: CommitLog) -> list[str]:
        """Return the unpublished shards, oldest first.

        Raise `UserError` if the dataset contains a shard that is not in `commit_log`.
        """
        published = self.list_published_shards()
        commit_log.load_new_plans()
        if unplanned := published - commit_log.shard_sizes.keys():
            raise UserError(
                f"{self._get_shard_uri('papers', min(unplanned))} is not in any plan in "
                f"{self._output}/ledger, so adding to this dataset could duplicate papers. "
                "Choose another --output."
            )
        return [shard for shard in commit_log.shard_sizes if shard not in published]

    def read_outcomes(self, shard: str) -> list[Outcome]:
        """Return the outcomes of `shard` from its published file or its intermediate files."""
        with suppress(FileNotFoundError):
            return self.read_published_outcomes(shard)
        saved = set(self._list_parts(shard))
        papers = [
            paper for paper in self.list_papers(shard) if _format_part_name(paper.paper_id) in saved
        ]
        return [*filter(None, map(self.read_saved_outcome, papers))]

    def read_published_outcomes(self, shard: str) -> list[Outcome]:
        return list(read_outcome_shard(self._get_shard_uri("papers", shard)))

    def read_saved_outcome(self, paper: Submission) -> Outcome | None:
        """Return the outcome in the intermediate file of `paper`, or None if it has none."""
        try:
            return self._read_part(paper).outcome
        except FileNotFoundError:
            return None

    def count_saved_papers(self, shards: Sequence[str]) -> int:
        """Return the number of papers with an intermediate file in the unpublished `shards`."""
        names = set(shards)
        parts = (file.location for file in storage.list_files(self._get_parts_directory("")))
        return sum(part.endswith(PART_SUFFIX) and part.split("/")[-2] in names for part in parts)

    def delete_stale_files(self) -> None:
        """Delete the temporary files and obsolete intermediate files left by a killed process."""
        storage.delete_abandoned_files(self._output)
        if in_progress := self.list_in_progress_shards():
            for shard in self.list_published_shards().intersection(in_progress):
                self._clear_parts(shard)

    def exclude_papers(self, shard: str, replaced_papers: Iterable[Submission]) -> None:
        """Exclude `replaced_papers` from `shard` when it is rebuilt."""
        saved = set(self._list_parts(shard))
        for paper in replaced_papers:
            if _format_part_name(paper.paper_id) not in saved:
                self._create_part(shard, _format_part_name(paper.paper_id, _EXCLUDED_SUFFIX), b"")

    def list_papers(self, shard: str) -> list[Submission]:
        plan = self._read_plan(parse_plan_number(shard))
        return [paper for paper in plan.papers if paper.shard == shard]

    def _withdraw_replaced_papers(self, dependent_shard: str) -> bool:
        """Delete the records of the papers that are superseded by the plan of `dependent_shard`.

        Return False if a shard that contains such a paper is not yet published.
        """
        by_shard = defaultdict(set)
        for paper in self._read_plan(parse_plan_number(dependent_shard)).replaced:
            by_shard[paper.shard].add(paper.paper_id)
        for shard, paper_ids in by_shard.items():
            if not self.is_shard_published(shard):
                # The publisher checks for this file after publishing, so no wakeup is lost.
                self._create_part(shard, dependent_shard + _WAITER_SUFFIX, b"")
                if not self.is_shard_published(shard):
                    return False
            withdraw_papers(self._output, shard, paper_ids)
        return True

    def _read_part(self, paper: Submission) -> BuiltPaper:
        if paper.is_resolved:
            return BuiltPaper(paper.make_resolved_outcome(), is_settled=True)
        file = storage.join_uri(
            self._get_parts_directory(paper.shard), _format_part_name(paper.paper_id)
        )
        try:
            with zipfile.ZipFile(io.BytesIO(storage.read_bytes(file))) as archive:
                (outcome,) = decode_outcomes(archive.read("outcome.avro"))
                lines = archive.read("lines.avro") if "lines.avro" in archive.namelist() else b""
                return BuiltPaper(outcome, archive.read("pairs.avro"), lines=lines)
        except (zipfile.BadZipFile, KeyError, NotImplementedError, EOFError, ValueError) as error:
            raise UserError(f"{file} is corrupt; delete it and rerun the build") from error

    def _create_part(self, shard: str, name: str, content: bytes) -> None:
        try:
            storage.create_file(storage.join_uri(self._get_parts_directory(shard), name), content)
        except FileNotFoundError, FileExistsError:
            if not self.is_shard_published(shard):  # Otherwise the publisher deleted the directory.
                raise

    def _clear_parts(self, shard: str) -> None:
        names = self._list_parts(shard)
        storage.delete_directory(self._get_parts_directory(shard))
        for name in names:
            if name.endswith(_WAITER_SUFFIX):
                self.list_unbuilt_papers_or_publish(name.removesuffix(_WAITER_SUFFIX))

    def _list_parts(self, shard: str) -> list[str]:
        return [
            storage.get_basename(file.location)
            for file in storage.list_directory(self._get_parts_directory(shard))[0]
        ]

    def _get_parts_directory(self, shard: str) -> str:
        return storage.join_uri(self._output, "ledger", "parts", shard)

    def _get_shard_uri(self, kind: str, shard: str) -> str:
        return get_shard_uri(self._output, kind, shard)


def _format_part_name(paper_id: str, suffix: str = PART_SUFFIX) -> str:
    return hashlib.sha256(paper_id.encode()).hexdigest()[:24] + suffix
