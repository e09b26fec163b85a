"""The steps of a build without Beam, with a stub for paper processing."""

import itertools
import random
from dataclasses import replace
from pathlib import Path

from tests.builds import read_outcomes_by_id, read_pairs_by_key
from tests.synthetic_pairs import make_element, make_pair
from transforms.core.avro import encode_pairs
from transforms.core.errors import PaperError
from transforms.core.records import Outcome, Status
from transforms.core.settings import Limits
from transforms.dataset.ledger.commit_log import CommitLog
from transforms.dataset.planning.planner import plan_shards
from transforms.dataset.planning.replanning import replan_exclusions, replan_failures
from transforms.dataset.reader import read_pairs
from transforms.dataset.shards.repair import repair_dataset
from transforms.dataset.shards.writer import ShardStore
from transforms.ingest.archives import list_inputs
from transforms.ingest.members import Index, compute_digest, index_inputs, read_submission
from transforms.ingest.metadata import Selection, make_selector
from transforms.process.result import BuiltPaper
from transforms.system import storage

WORDS = ["red", "blue", "faint", "old", "young"]
ALL_OK = {f"0705.000{n}": "ok" for n in range(1, 6)}
SELECT_ALL = Selection()


def build_stub_paper(submission, failing_ids=()):
    """Return a stub result whose ground truth is the submission's digest.

    The pair count is random, to simulate a retry that produces a different result.
    """
    try:
        archive_bytes = read_submission(submission, Limits())
        if submission.paper_id in failing_ids or archive_bytes.startswith(b"half"):
            raise PaperError("compile", "broken")
    except PaperError as error:
        return BuiltPaper(submission.make_failed_outcome(error), shard=submission.shard)
    count = random.randint(1, 3)
    rows = [
        make_pair(
            make_element(compute_digest(archive_bytes)), paper_id=submission.paper_id, index=n
        )
        for n in range(count)
    ]
    outcome = Outcome(
        submission.paper_id, Status.OK, digest=compute_digest(archive_bytes), pairs=count
    )
    if submission.input.is_folder:
        outcome = replace(outcome, main_file=min(Path(submission.source).iterdir()).name)
    return BuiltPaper(submission.annotate_outcome(outcome), encode_pairs(rows), submission.shard)


def plan_inputs(output, *patterns, selection=SELECT_ALL, max_papers=None):
    commit_log = CommitLog(output)
    index = index_inputs(commit_log.filter_unplanned_inputs(list_inputs(patterns)))
    index = Index(index.inputs, tuple(map(make_selector(selection), index.submissions)))
    return plan_shards(commit_log, index, Limits(), max_papers)


def run_stub_build(
    output,
    *patterns,
    retry=False,
    failing_ids=(),
    verify=False,
    selection=SELECT_ALL,
    max_papers=None,
):
    """Run all build steps and return the IDs of the papers that were built."""
    shards = ShardStore(output)
    shards.delete_stale_files()
    repair_dataset(output, list_inputs(patterns), verify=verify)
    replan_failures(CommitLog(output), retry_all=retry)
    replan_exclusions(CommitLog(output), selection, Limits(), max_papers)
    plan_inputs(output, *patterns, selection=selection, max_papers=max_papers)
    unbuilt = [
        unbuilt_submission
        for shard in shards.list_unpublished_shards(CommitLog(output))
        for unbuilt_submission in shards.list_unbuilt_papers_or_publish(shard)
    ]
    for submission in unbuilt:
        shards.save_paper(build_stub_paper(submission, failing_ids))
    return [submission.paper_id for submission in unbuilt]


def assert_build_finished(output):
    counts = {
        name: outcome["pairs"]
        for name, outcome in read_outcomes_by_id(output).items()
        if outcome["pairs"]
    }
    assert counts == {
        name: len([*keys])
        for name, keys in itertools.groupby(sorted(read_pairs_by_key(output)), lambda key: key[0])
    }
    assert sum(1 for _ in read_pairs(output)) == sum(counts.values())
    assert ShardStore(output).list_unpublished_shards(CommitLog(output)) == []
    assert storage.list_files(f"{output}/ledger/parts") == []
