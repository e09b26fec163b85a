"""Tests that a long commit log is loaded from its index, without reading any shard file."""

from collections import Counter
from pathlib import Path

import pytest

from tests.buckets import EMULATORS
from tests.builds import make_bulk_tar, read_statuses, write_file_tree
from tests.stub_builds import assert_build_finished, build_stub_paper, plan_inputs, run_stub_build
from transforms.dataset.ledger import commit_log as commit_log_module
from transforms.dataset.ledger import plan_index
from transforms.dataset.ledger.commit_log import CommitLog, get_shared_commit_log
from transforms.dataset.planning import planner
from transforms.dataset.planning.replanning import replan_failures
from transforms.dataset.shards.repair import repair_dataset
from transforms.dataset.shards.writer import ShardStore
from transforms.ingest.archives import list_inputs
from transforms.system import storage

PAPER_COUNT = 21


@pytest.fixture
def planned_shards(input_directory, output, monkeypatch):
    """Create 11 plans, of which the first 8 are indexed, and return their shard names."""
    monkeypatch.setattr(planner, "PLAN_SUBMISSIONS", 2)
    for module in (commit_log_module, plan_index):
        monkeypatch.setattr(module, "INDEXED_PLANS", 4)
    return plan_inputs(
        output, write_file_tree(input_directory, {"a.tar": make_bulk_tar(*["red"] * PAPER_COUNT)})
    )


@pytest.fixture
def read_counts(monkeypatch):
    """Count storage reads by parent directory name."""
    counts = Counter()

    def count_calls(function):
        def record_read(uri, *arguments):
            result = function(uri, *arguments)
            counts[Path(uri).parent.name] += 1
            return result

        return record_read

    for name in ("read_bytes", "open_input_stream"):
        monkeypatch.setattr(storage, name, count_calls(getattr(storage, name)))
    return counts


def test_resume_reads_only_index_and_recent_plans(planned_shards, output, read_counts):
    shards = ShardStore(output)
    for paper in [
        item for shard in planned_shards for item in shards.list_unbuilt_papers_or_publish(shard)
    ][:12]:
        shards.save_paper(build_stub_paper(paper))
    read_counts.clear()
    shards.delete_stale_files()
    repair_dataset(output)
    replan_failures(get_shared_commit_log(output), retry_all=False)
    assert shards.list_unpublished_shards(get_shared_commit_log(output)) == planned_shards[-5:]
    assert read_counts == {"index-v2": 2, "plans": 3}


def test_name_lookup_reads_only_matching_plans(planned_shards, output, read_counts):
    commit_log = CommitLog(output)
    commit_log.load_new_plans()
    read_counts.clear()
    assert commit_log.find_papers("0705.0099") == []
    assert [paper.shard for paper in commit_log.find_papers("0705.0003")] == ["000001-000"]
    assert read_counts == {"index-v2": 2, "plans": 1}


@pytest.mark.parametrize("pattern", ["*", "*endian*"])
@pytest.mark.parametrize(
    "corrupt_file", [Path.unlink, lambda file: file.write_bytes(b"\x1f\x8b\x08 no")]
)
def test_missing_or_corrupt_index_is_rebuilt(
    planned_shards, input_directory, output, pattern, corrupt_file
):
    originals = {file: file.read_bytes() for file in Path(output, "ledger/index-v2").iterdir()}
    for file in Path(output, "ledger/index-v2").glob(pattern):
        corrupt_file(file)
    assert (
        len(
            run_stub_build(
                output,
                write_file_tree(
                    input_directory, {"b.tar": make_bulk_tar("red", "red", first=PAPER_COUNT)}
                ),
            )
        )
        == PAPER_COUNT + 1
    )
    assert list(read_statuses(output).values()) == ["ok"] * (PAPER_COUNT + 1)
    assert_build_finished(output)
    assert {file: file.read_bytes() for file in originals} == originals


def test_index_tracks_invalidated_inputs(planned_shards, input_directory, output):
    states = []
    for content in (b"one", b"other", b"the third", b"and a fourth", b"and then a fifth"):
        run_stub_build(output, write_file_tree(input_directory, {"b.gz": content}))
        states += list_inputs([f"{input_directory}/b.gz"])
    assert CommitLog(output).load_new_plans() == 16
    assert CommitLog(output).filter_unplanned_inputs(states) == states[:-1]


def test_interrupted_tar_planning_resumes(planned_shards, input_directory, output):
    for number in (9, 10):
        storage.delete_file(f"{output}/ledger/plans/{number:06d}.json")
    assert plan_inputs(output, input_directory) == planned_shards
    assert len(run_stub_build(output, input_directory)) == len(read_statuses(output)) == PAPER_COUNT


@pytest.mark.parametrize("scheme", EMULATORS)
def test_bucket_rerun_fetches_no_shard_and_replaces_changed_paper(input_directory, scheme):
    with EMULATORS[scheme]("datasets") as emulator:
        output = f"{scheme}://datasets/out"
        run_stub_build(
            output, write_file_tree(input_directory, {"a.tar": make_bulk_tar("red", "blue")})
        )
        emulator.requests.clear()
        assert run_stub_build(output, input_directory) == []
        assert emulator.requests and not [item for item in emulator.requests if ".avro" in item[1]]
        storage.delete_file(f"{output}/papers/000000-000.avro")
        papers = run_stub_build(
            output,
            write_file_tree(input_directory, {"a.tar": make_bulk_tar("red", "green", "old")}),
        )
        assert sorted(papers) == ["0705.0001", "0705.0002", "0705.0003"]
        assert_build_finished(output)
