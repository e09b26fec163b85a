"""Tests of builds that read from and write to buckets."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.buckets import EMULATORS
from tests.builds import (
    make_bulk_tar,
    read_outcomes_by_id,
    read_statuses,
    run_build_command,
    write_file_tree,
)
from transforms.core.records import Outcome, Status
from transforms.core.settings import Settings
from transforms.dataset.description import open_dataset
from transforms.dataset.ledger.commit_log import CommitLog
from transforms.dataset.planning.planner import plan_shards
from transforms.dataset.shards.writer import ShardStore
from transforms.ingest.archives import list_inputs
from transforms.ingest.members import index_inputs
from transforms.ingest.metadata import Selection
from transforms.process.result import BuiltPaper
from transforms.system import storage

BILLING_OPTIONS = {"s3": ["--requester-pays"], "gs": ["--billing-project", "mine"]}


@pytest.mark.parametrize("scheme", EMULATORS)
def test_requester_pays_bucket_requires_opt_in_and_uses_range_reads(scheme, tmp_path):
    with EMULATORS[scheme]("arxiv") as emulator:
        write_file_tree(f"{scheme}://arxiv/src", {"one.tar": make_bulk_tar("red", "blue")})
        emulator.requester_pays.add("arxiv")
        arguments = [f"{scheme}://arxiv/src/*.tar", "--output", tmp_path]
        assert BILLING_OPTIONS[scheme][0] in run_build_command(*arguments, expected_status=2).stderr
        emulator.requests.clear()
        run_build_command(*arguments, *BILLING_OPTIONS[scheme])
        downloads = [
            byte_range
            for method, path, byte_range in emulator.requests
            if "alt=media" in path or (method, path) == ("GET", "/arxiv/src/one.tar?")
        ]
        assert len(downloads) >= 3 and all(downloads)
        assert (
            BILLING_OPTIONS[scheme][0] in run_build_command(*arguments, expected_status=2).stderr
        )  # The billing option is not stored in the dataset.
    assert read_statuses(tmp_path) == {"0705.0001": "ok", "0705.0002": "ok"}


@pytest.mark.parametrize("scheme", EMULATORS)
def test_concurrent_runs_record_one_outcome_per_paper(scheme, tmp_path, monkeypatch):
    """Run three builds with overlapping inputs, which race to write the first commit log entry."""
    runs, output = range(3), f"{scheme}://bucket/out"
    write_file_tree(
        tmp_path,
        {f"{run}.tar": make_bulk_tar("red", "red", "red", first=1 + 2 * run) for run in runs},
    )
    barrier, first_plans = threading.Barrier(len(runs)), []

    def create_file_without_existence_check(uri, content):
        """Skip the existence check, so that only the store's precondition prevents an overwrite."""
        if is_first_plan := "plans/000000." in uri:
            barrier.wait()
        stream = io.BytesIO(content) if isinstance(content, bytes) else content
        was_created = storage._import_backend(uri).create_object(uri, stream)
        first_plans.extend([was_created] * is_first_plan)
        return was_created

    def run_build(run):
        commit_log, shards = CommitLog(output), ShardStore(output)
        index = index_inputs(list_inputs([str(tmp_path / f"{run}.tar")]))
        plan_shards(commit_log, index, Settings().limits)
        barrier.wait()
        for shard in shards.list_unpublished_shards(commit_log):
            for submission in shards.list_unbuilt_papers_or_publish(shard):
                shards.save_paper(
                    BuiltPaper(Outcome(submission.paper_id, Status.PDF_ONLY), shard=shard)
                )

    with EMULATORS[scheme]("bucket"), ThreadPoolExecutor(len(runs)) as threads:
        open_dataset(output, Settings(), Selection())
        monkeypatch.setattr(storage, "create_file", create_file_without_existence_check)
        list(threads.map(run_build, runs))
        assert sorted(read_outcomes_by_id(output)) == [
            f"0705.{number:04d}" for number in range(1, 8)
        ]
        assert ShardStore(output).list_unpublished_shards(CommitLog(output)) == []
    assert sorted(first_plans) == [False, False, True]
