"""Plan construction: deduplicate submissions, assign unique IDs and find superseded papers."""

import tempfile
from collections import defaultdict
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from transforms.core.errors import PaperError
from transforms.core.identifiers import add_digest_suffix, strip_digest_suffix
from transforms.core.records import Outcome, Status
from transforms.core.settings import Limits
from transforms.dataset.ledger.commit_log import CommitLog
from transforms.dataset.shards.writer import ShardStore
from transforms.ingest import archives
from transforms.ingest.archives import Input
from transforms.ingest.members import (
    Submission,
    compute_digest,
    make_input_changed_error,
    read_submission,
)
from transforms.ingest.metadata import NOT_IN_METADATA
from transforms.process.result import BuiltPaper

_SUBDOCUMENT_CLASSES = ("subfiles", "standalone")


class PlanDraft:
    """A plan under construction, not yet committed to the log.

    A submission's content is read only if its ID collides with another. A submission is rejected if
    it would increase the dataset's paper count beyond `max_papers`.
    """

    def __init__(
        self, commit_log: CommitLog, limits: Limits, max_papers: int | None = None
    ) -> None:
        self.papers: list[Submission] = []
        self.replaced: dict[Submission, None] = {}
        self.duplicates: list[Submission] = []
        self._commit_log = commit_log
        self._limits = limits
        self._capacity = (
            float("inf") if max_papers is None else max(max_papers - commit_log.planned_count, 0)
        )
        self._shards = ShardStore(commit_log.output)
        self._by_name: dict[str, list[Submission]] = defaultdict(list)
        self._digests: dict[Submission, str] = {}
        self._visited: set[object] = set()
        self._is_input_unchanged = cache(archives.is_input_unchanged)
        self._read_published_outcomes = lru_cache(maxsize=8)(self._shards.read_published_outcomes)

    def add_submission(self, submission: Submission) -> bool:
        """Add `submission` to the draft, or return False if the count would exceed `max_papers`."""
        replaced_count = len(self.replaced)
        matches = self._commit_log.find_papers(submission.paper_id)
        earlier_papers = [paper for paper in matches if paper not in self.replaced]
        if any(self._covers_submission(paper, submission) for paper in earlier_papers):
            return True
        self._withdraw_overlapping_papers(submission)
        for paper in earlier_papers:
            if self._is_paper_superseded(paper, submission):
                self._withdraw_paper(paper)
        drafted_papers = self._by_name[strip_digest_suffix(submission.paper_id)]
        same_name = [
            paper for paper in earlier_papers if paper not in self.replaced
        ] + drafted_papers
        for other in same_name:
            if submission.exclusion or self._get_digest(other) == self._get_digest(submission):
                self._add_duplicate(replace(submission, paper_id=other.paper_id))
                return True
        if not submission.is_resolved:
            if self._capacity < 1:
                self.replaced = dict.fromkeys([*self.replaced][:replaced_count])
                return False
            self._capacity -= 1
        if any(other.paper_id == submission.paper_id for other in same_name):
            paper_id = add_digest_suffix(submission.paper_id, self._get_digest(submission))
            submission = replace(submission, paper_id=paper_id)
        drafted_papers.append(submission)
        self.papers.append(submission)
        return True

    def retry_paper(self, paper: Submission) -> None:
        """Schedule the failed `paper` to be rebuilt from its input file or from a duplicate.

        Do nothing if all of those files have changed since they were planned.
        """
        copies = [paper, *self._commit_log.find_duplicates(paper.paper_id)]
        available = (
            copy for copy in copies if not copy.is_resolved and self._is_input_unchanged(copy.input)
        )
        if self._commit_log.is_current_paper(paper) and (submission := next(available, None)):
            self._withdraw_paper(paper)
            self.papers.append(submission)

    def _add_duplicate(self, duplicate: Submission) -> None:
        if duplicate not in self._commit_log.find_duplicates(duplicate.paper_id):
            self.duplicates.append(duplicate)

    def _covers_submission(self, paper: Submission, submission: Submission) -> bool:
        """Return whether `paper` was planned from the same or a newer version of `submission`."""
        if paper.source != submission.source or _has_selection_changed(paper, submission):
            return False
        if paper.input == submission.input:
            return (paper.offset, paper.failure) == (submission.offset, submission.failure)
        return self._is_input_unchanged(paper.input)

    def _is_paper_superseded(self, paper: Submission, submission: Submission) -> bool:
        """Return whether `submission` replaces the earlier `paper` with the same name."""
        if _has_selection_changed(paper, submission):
            return True
        if self._is_input_unchanged(paper.input):
            return False
        if paper.is_resolved or self._finalize_outcome(paper).status is Status.FAILED:
            return True
        sources = {
            copy.source for copy in [paper, *self._commit_log.find_duplicates(paper.paper_id)]
        }
        is_edit = submission.source in sources and not submission.exclusion
        return is_edit and self._get_digest(paper) != self._get_digest(submission)

    def _withdraw_overlapping_papers(self, submission: Submission) -> None:
        """Remove earlier papers that were planned from an incomplete copy of `submission.input`."""
        item = submission.input
        if submission.member and self._mark_source_visited(item):
            for paper in self._commit_log.find_papers_by_uri(item.location):
                if not self._is_input_unchanged(paper.input):
                    self._withdraw_paper(paper)
        for directory in filter(
            self._mark_source_visited, archives.iter_parent_directories(item.location)
        ):
            for paper in self._commit_log.find_papers_by_uri(directory):
                if not self._is_input_unchanged(paper.input) and archives.contains_multiple_papers(
                    directory
                ):
                    self._withdraw_paper(paper)
        nested_papers = (
            self._commit_log.find_papers_in_directory(item.location) if item.is_folder else []
        )
        if nested_papers and not submission.is_resolved:
            main_file = self._find_main_file(submission)
            for paper in nested_papers:
                if not self._is_independent_paper(paper, main_file):
                    self._withdraw_paper(paper)

    def _mark_source_visited(self, source: Input | str) -> bool:
        """Record `source` as visited, and return whether this is its first visit."""
        is_first = source not in self._visited
        self._visited.add(source)
        return is_first

    def _is_independent_paper(self, paper: Submission, main_file: str) -> bool:
        """Return whether `paper` is a standalone document, not a part of the document `main_file`.

        Both are in a directory that is now treated as a single submission.
        """
        if paper.is_resolved or not (outcome := self._finalize_outcome(paper)).pairs:
            return False
        file = f"{paper.source}/{outcome.main_file}" if paper.input.is_folder else paper.source
        if file.endswith(f"/{main_file}") or outcome.document_class in _SUBDOCUMENT_CLASSES:
            return False
        return bool(outcome.document_class) or not archives.is_tex_fragment(file)

    def _find_main_file(self, submission: Submission) -> str:
        from transforms.ingest.main_file import rank_main_files  # Rarely needed; slow to import.
        from transforms.ingest.unpack import unpack_submission

        with tempfile.TemporaryDirectory() as temporary_directory:
            directory = Path(temporary_directory, "paper")
            try:
                unpack_submission(
                    read_submission(submission, self._limits), directory, self._limits
                )
                return rank_main_files(directory)[0].path
            except PaperError:
                return ""

    def _withdraw_paper(self, paper: Submission) -> None:
        if paper not in self.replaced and not paper.is_resolved:
            self._finalize_outcome(paper)
            self._capacity += 1
        self.replaced[paper] = None

    def _finalize_outcome(self, paper: Submission) -> Outcome:
        """Return the outcome of `paper`, first saving an `input_changed` failure if it has none.

        A worker may be building the paper concurrently. The result that is saved first is used.
        """
        failure = paper.make_failed_outcome(make_input_changed_error(paper.input))
        if outcome := self._read_outcome(paper):
            return outcome
        self._shards.save_paper(BuiltPaper(failure, shard=paper.shard))
        return self._read_outcome(paper) or failure

    def _read_outcome(self, paper: Submission) -> Outcome | None:
        for _ in range(2):  # Retry: the shard may be published between the two reads.
            try:
                outcomes = self._read_published_outcomes(paper.shard)
            except FileNotFoundError:
                if saved := self._shards.read_saved_outcome(paper):
                    return saved
            else:
                return next(
                    (outcome for outcome in outcomes if outcome.paper_id == paper.paper_id), None
                )
        return None

    def _get_digest(self, paper: Submission) -> str:
        if paper not in self._digests:
            outcome = self._read_outcome(paper) if paper.shard else None
            self._digests[paper] = (outcome and outcome.digest) or self._compute_digest(paper)
        return self._digests[paper]

    def _compute_digest(self, paper: Submission) -> str:
        try:
            return compute_digest(read_submission(paper, self._limits))
        except PaperError:
            return compute_digest(repr((paper.input, paper.offset)).encode())


def _has_selection_changed(paper: Submission, submission: Submission) -> bool:
    """Return whether newer metadata changes the selection result of an excluded `paper`."""
    return bool(paper.exclusion) and submission.exclusion not in (paper.exclusion, NOT_IN_METADATA)
