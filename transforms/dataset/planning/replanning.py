"""Schedule papers to be built again: failed papers, and excluded papers with new metadata."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import astuple, replace
from itertools import islice

from transforms.core.records import Status
from transforms.core.settings import Limits
from transforms.dataset.ledger.commit_log import CommitLog
from transforms.dataset.ledger.commit_markers import list_commit_markers
from transforms.dataset.ledger.plans import Plan, read_plan
from transforms.dataset.planning.draft import PlanDraft
from transforms.dataset.planning.planner import SHARD_PAPERS, append_draft
from transforms.dataset.shards.writer import ShardStore
from transforms.ingest.members import UNAVAILABLE_REASONS, Submission
from transforms.ingest.metadata import Selection, make_selector
from transforms.system import storage
from transforms.system.threads import map_in_threads


def replan_failures(
    commit_log: CommitLog, *, retry_all: bool, reasons: Collection[str] = UNAVAILABLE_REASONS
) -> None:
    """Schedule rebuilds of the papers that failed with one of `reasons`, or all if `retry_all`."""
    shards = ShardStore(commit_log.output)
    if retry_all:
        names = {*shards.list_in_progress_shards(), *shards.list_published_shards()}
    else:
        markers = list_commit_markers(commit_log.output).items()
        names = {shard for shard, items in markers if any(item.unavailable_count for item in items)}
    commit_log.load_new_plans()

    def list_failures(shard: str) -> list[Submission]:
        failed = {
            outcome.paper_id
            for outcome in shards.read_outcomes(shard)
            if outcome.status is Status.FAILED and (retry_all or outcome.reason in reasons)
        }
        papers = shards.list_papers(shard) if failed else []
        return [paper for paper in papers if paper.paper_id in failed and not paper.is_resolved]

    failed = (item for items in map_in_threads(list_failures, sorted(names)) for item in items)
    _replan_papers(commit_log, failed, Limits(), PlanDraft.retry_paper)


def replan_exclusions(
    commit_log: CommitLog, selection: Selection, limits: Limits, max_papers: int | None = None
) -> None:
    """Reapply `selection` to excluded papers, if it or its metadata file has changed."""
    file = storage.join_uri(commit_log.output, "ledger", "selection.json")
    snapshot = storage.stat_file(selection.metadata) if selection.metadata else None
    state = json.dumps([astuple(selection), snapshot and astuple(snapshot)]).encode()
    with suppress(FileNotFoundError):
        if storage.read_bytes(file) == state:
            return
    commit_log.load_new_plans()
    # The snapshot is slow to read, so load it only if there are excluded papers.
    select = make_selector(selection if commit_log.list_plans_with_exclusions() else Selection())

    def reapply_selection(paper: Submission) -> Submission:
        return select(replace(paper, exclusion="", shard=""))

    def find_changed_papers(plans: Iterable[Plan]) -> Iterator[Submission]:
        excluded = (paper for plan in plans for paper in plan.papers if paper.exclusion)
        return (
            paper for paper in excluded if reapply_selection(paper).exclusion != paper.exclusion
        )

    def add_paper_and_duplicates(draft: PlanDraft, paper: Submission) -> None:
        if commit_log.is_current_paper(paper):
            for copy in [paper, *commit_log.find_duplicates(paper.paper_id)]:
                if not draft.add_submission(reapply_selection(copy)):
                    return

    plans = map_in_threads(
        lambda number: read_plan(commit_log.output, number), commit_log.list_plans_with_exclusions()
    )
    _replan_papers(
        commit_log, find_changed_papers(plans), limits, add_paper_and_duplicates, max_papers
    )
    is_at_limit = max_papers is not None and commit_log.planned_count >= max_papers
    if (snapshot or commit_log.list_plans_with_exclusions()) and not is_at_limit:
        storage.write_bytes(file, state)


def _replan_papers(
    commit_log: CommitLog,
    papers: Iterator[Submission],
    limits: Limits,
    add_paper: Callable[[PlanDraft, Submission], None],
    max_papers: int | None = None,
) -> None:
    while batch := [*islice(papers, SHARD_PAPERS)]:
        is_recorded = False
        while not is_recorded:
            number, draft = commit_log.load_new_plans(), PlanDraft(commit_log, limits, max_papers)
            for paper in batch:
                add_paper(draft, paper)
            is_recorded = append_draft(commit_log, number, draft)
