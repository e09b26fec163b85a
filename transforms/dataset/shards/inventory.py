"""Comparison of a dataset's actual and expected files, mostly from directory listings."""

import re
from collections.abc import Iterator
from functools import cached_property

from transforms.core.errors import UserError
from transforms.dataset.ledger.commit_log import get_shared_commit_log
from transforms.dataset.ledger.commit_markers import KINDS, list_commit_markers
from transforms.dataset.shards.files import ShardFile, read_outcome_shard
from transforms.dataset.shards.publishing import get_shard_uri
from transforms.dataset.shards.writer import ShardStore
from transforms.system import storage
from transforms.system.storage import FileInfo

_SHARD_NAME = re.compile(r"\d{6,}-\d{3,}")


class Inventory:
    """A snapshot of a dataset's commit markers, shard files and plans.

    They are listed in reverse order of creation, because a build may be running concurrently.
    """

    def __init__(self, output_uri: str) -> None:
        self.output = output_uri
        self.markers = list_commit_markers(output_uri)
        self.files = {kind: self._list_files(kind) for kind in KINDS}
        self.commit_log = get_shared_commit_log(output_uri)
        self.has_commit_log = self.commit_log.load_new_plans() > 0

    def describe_file(self, kind: str, shard: str) -> ShardFile:
        file = self.files[kind][shard]
        if not _is_shard_name(shard):
            return ShardFile(file.location, file.size)
        marker = next(iter(self.markers.get(shard, ())), None)
        outcomes = self.files["papers"].get(shard) if kind != "papers" else None
        is_counted = kind == "papers" and shard not in self._shards_with_replacements
        return ShardFile(
            file.location,
            file.size,
            marker.content_hash if marker else None,
            marker.get_uri(self.output) if marker else None,
            outcomes.location if outcomes else None,
            self.commit_log.shard_sizes.get(shard, 0) if is_counted else 0,
        )

    def get_files(self, shard: str) -> dict[str, FileInfo | None]:
        return {kind: files.get(shard) for kind, files in self.files.items()}

    def reject_foreign_files(self) -> None:
        """Raise `UserError` if a file is not in any plan or is named like a copy of a shard."""
        for files in self.files.values():
            for name, file in files.items():
                if self.has_commit_log and name not in self.commit_log.shard_sizes:
                    problem = f"is not in any plan in {self.output}/ledger"
                elif (original := _parse_original_name(name)) in files:
                    problem = f"is named as a copy of {files[original].location}"
                else:
                    continue
                raise UserError(
                    f"{file.location} {problem}, so its records could be duplicates. "
                    "Move it out of the dataset, or restore the missing files in ledger/."
                )

    def find_missing_files(self, kind: str) -> Iterator[str]:
        """Yield the URIs of the missing files that are required to read the `kind` records.

        Without a commit log, a missing file is detected only if another file of its shard exists.
        """
        shards = {*self.markers, *self.files["papers"], *self.files["pairs"]}
        # Pairs and outcomes are complete without the line images.
        kinds = dict.fromkeys(["papers", "pairs", kind]) if self.has_commit_log else [kind]
        for shard in sorted(filter(_is_shard_name, shards)):
            for file_kind in kinds:
                if self.is_file_missing(file_kind, shard):
                    yield get_shard_uri(self.output, file_kind, shard)

    def is_file_missing(self, kind: str, shard: str) -> bool:
        if shard in self.files[kind]:
            return False
        if markers := self.markers.get(shard):
            return any(marker.get_fingerprint(kind) for marker in markers)
        if kind == "lines":
            return False
        if kind == "pairs":
            outcomes = self.files["papers"].get(shard)
            return bool(
                outcomes and any(outcome.pairs for outcome in read_outcome_shard(outcomes.location))
            )
        if shard not in self.files["pairs"] or not (self.has_commit_log or self.files["papers"]):
            return False
        return shard not in self._shards_in_progress and not ShardStore(
            self.output
        ).is_shard_published(shard)

    @cached_property
    def _shards_in_progress(self) -> set[str]:
        return set(ShardStore(self.output).list_in_progress_shards())

    @cached_property
    def _shards_with_replacements(self) -> set[str]:
        return self.commit_log.list_shards_with_replacements()

    def _list_files(self, kind: str) -> dict[str, FileInfo]:
        """Return the non-hidden Avro files of `kind`, keyed by relative path without the suffix."""
        directory = storage.join_uri(self.output, kind, "")
        files = {
            file.location.removeprefix(directory): file for file in storage.list_files(directory)
        }
        return {
            path.removesuffix(".avro"): file
            for path, file in files.items()
            if path.endswith(".avro") and "/." not in f"/{path}"
        }


def _is_shard_name(name: str) -> bool:
    return bool(_SHARD_NAME.fullmatch(storage.get_basename(name)))


def _parse_original_name(name: str) -> str:
    """Return the shard name in a copied file's `name`, such as `000000-001 (copy)`, or else ""."""
    directory, slash, last = name.rpartition("/")
    match = _SHARD_NAME.search(last)
    return directory + slash + match[0] if match and match[0] != last else ""
