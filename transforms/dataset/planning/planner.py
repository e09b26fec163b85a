"""The planner, which commits new submissions to the commit log one plan at a time."""

from collections.abc import Sequence
from dataclasses import replace

from transforms.core.settings import Limits
from transforms.dataset.ledger.commit_log import CommitLog
from transforms.dataset.ledger.plans import Plan, format_shard_name
from transforms.dataset.planning.draft import PlanDraft
from transforms.ingest.archives import Input
from transforms.ingest.members import Index, Submission

SHARD_PAPERS = 128
PLAN_SUBMISSIONS = 1024  # Bounded because a worker reads a whole plan to list one shard's papers.
_SHORT_PAPER_BYTES = 8000  # A much smaller submission is often a withdrawal notice.


def plan_shards(
    commit_log: CommitLog, index: Index, limits: Limits, max_papers: int | None = None
) -> list[str]:
    """Assign the new submissions in `index` to shards, and return the shard names of its inputs.

    Assignment stops before the dataset's paper count would exceed `max_papers`.
    """
    start, is_full = 0, False
    while not is_full:
        plan_number = commit_log.load_new_plans()
        unplanned = dict.fromkeys(commit_log.filter_unplanned_inputs(index.inputs))
        if not unplanned:
            break
        draft, end = PlanDraft(commit_log, limits, max_papers), start + PLAN_SUBMISSIONS
        is_within_limit = all(
            draft.add_submission(paper)
            for paper in index.submissions[start:end]
            if paper.input in unplanned
        )
        covered_inputs = [*unplanned] if is_within_limit and end >= len(index.submissions) else []
        if append_draft(commit_log, plan_number, draft, covered_inputs):
            start, is_full = end, not is_within_limit
    return commit_log.find_shards(index.inputs)


def append_draft(
    commit_log: CommitLog, plan_number: int, draft: PlanDraft, covered_inputs: Sequence[Input] = ()
) -> bool:
    """Commit `draft` as number `plan_number`, the plan count when the draft was created.

    Return False if another plan has been committed since then.
    """
    if not (covered_inputs or draft.papers or draft.replaced or draft.duplicates):
        return True
    papers = draft.papers if plan_number else _prioritize_short_paper(draft.papers)
    assigned = _assign_shards(plan_number, papers, sum(commit_log.shard_sizes.values()))
    shards = [paper.shard for paper in assigned] or [format_shard_name(plan_number, 0)] * bool(
        draft.replaced
    )
    lists = assigned, draft.replaced, draft.duplicates
    return commit_log.append_plan(
        plan_number, Plan(tuple(covered_inputs), (*dict.fromkeys(shards),), *map(tuple, lists))
    )


def _prioritize_short_paper(papers: list[Submission]) -> list[Submission]:
    """Return `papers` with the smallest one of at least `_SHORT_PAPER_BYTES` moved to the front.

    This reduces the time until the first output is published.
    """
    candidates = (
        paper for paper in papers if paper.size >= _SHORT_PAPER_BYTES and not paper.is_resolved
    )
    first = min(candidates, key=lambda paper: paper.size, default=None)
    return sorted(papers, key=lambda paper: paper is not first)


def _assign_shards(
    plan_number: int, papers: Sequence[Submission], planned_count: int
) -> list[Submission]:
    """Return `papers` with their `shard` fields set.

    Shard sizes start at 1 and double up to `SHARD_PAPERS`, so the first output is published early.
    """
    shard_index, capacity = 0, min(planned_count + 1, SHARD_PAPERS)
    assigned = []
    for paper in papers:
        if not paper.is_resolved:
            if capacity == 0:
                shard_index, capacity = shard_index + 1, min(planned_count + 1, SHARD_PAPERS)
            planned_count, capacity = planned_count + 1, capacity - 1
        assigned.append(replace(paper, shard=format_shard_name(plan_number, shard_index)))
    return assigned
