"""Integration tests of the commit log, planner and shard store, with a stub paper builder."""

import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.builds import (
    gzip_bytes,
    make_bulk_tar,
    make_paper_source,
    make_tar_bytes,
    read_outcomes_by_id,
    read_pairs_by_key,
    read_statuses,
    snapshot_files,
    write_file_tree,
)
from tests.stub_builds import (
    ALL_OK,
    WORDS,
    assert_build_finished,
    build_stub_paper,
    plan_inputs,
    run_stub_build,
)
from transforms.core.errors import UserError
from transforms.core.settings import Settings
from transforms.dataset.description import open_dataset
from transforms.dataset.ledger.commit_log import CommitLog
from transforms.dataset.planning import planner
from transforms.dataset.shards.writer import ShardStore
from transforms.ingest.members import compute_digest
from transforms.ingest.metadata import Selection
from transforms.system import storage


def test_shard_sizes_double_up_to_limit(input_directory, output, monkeypatch):
    monkeypatch.setattr(planner, "SHARD_PAPERS", 6)
    run_stub_build(
        output, write_file_tree(input_directory, {"a.tar": make_bulk_tar(*["red"] * 20)})
    )
    run_stub_build(
        output, write_file_tree(input_directory, {"b.tar": make_bulk_tar(*["red"] * 7, first=21)})
    )
    commit_log = CommitLog(output)
    commit_log.load_new_plans()
    assert list(commit_log.shard_sizes.values()) == [1, 2, 4, 6, 6, 1, 6, 1]
    assert_build_finished(output)


def test_first_shard_contains_short_paper(input_directory, output):
    sizes = {"a-thesis.gz": 900_000, "b-withdrawn.gz": 30, "c-letter.gz": 9000, "d.gz": 50_000}
    built_papers = run_stub_build(
        output,
        write_file_tree(input_directory, {name: bytes(size) for name, size in sizes.items()}),
    )
    assert built_papers == ["c-letter", "a-thesis", "b-withdrawn", "d"]


def test_rerun_skips_input_reads_and_preserves_output(input_directory, output, monkeypatch):
    run_stub_build(output, write_file_tree(input_directory, {"a.tar": make_bulk_tar(*WORDS)}))
    before, read_uris = snapshot_files(output), []
    for name in ("read_bytes", "open_input_stream"):
        original = getattr(storage, name)
        monkeypatch.setattr(
            storage,
            name,
            lambda path, *arguments, f=original: read_uris.append(path) or f(path, *arguments),
        )
    assert run_stub_build(output, input_directory) == []
    assert snapshot_files(output) == before
    assert read_uris and not [uri for uri in read_uris if uri.startswith(input_directory)]


def test_duplicates_are_skipped_and_name_collisions_renamed(input_directory, output):
    files = {
        "a.tar": make_bulk_tar("red"),
        "b/0705.0001.gz": gzip_bytes(make_paper_source("red")),
        "c/0705.0001v2": make_paper_source("new"),
    }
    suffixed_id = f"0705.0001~{compute_digest(make_paper_source('new'))[:8]}"
    assert sorted(run_stub_build(output, write_file_tree(input_directory, files))) == [
        "0705.0001",
        suffixed_id,
    ]
    shutil.move(input_directory, f"{input_directory}-moved")
    assert run_stub_build(output, f"{input_directory}-moved") == []
    assert read_statuses(output) == {"0705.0001": "ok", suffixed_id: "ok"}


@pytest.mark.parametrize("finish_first", [True, False])
@pytest.mark.parametrize("length", [100, 1024, 1024 + 520, 3000])
def test_truncated_bulk_tar_is_fully_replaced(input_directory, output, length, finish_first):
    write_file_tree(
        input_directory, {"a.tar": b"half" if length == 100 else make_bulk_tar(*WORDS)[:length]}
    )
    (run_stub_build if finish_first else plan_inputs)(output, input_directory)
    assert ("a" in read_statuses(output)) == finish_first
    run_stub_build(output, write_file_tree(input_directory, {"a.tar": make_bulk_tar(*WORDS)}))
    assert read_statuses(output) == ALL_OK
    assert_build_finished(output)


def test_replacement_waits_for_original_shard(input_directory, output):
    write_file_tree(input_directory, {"a.gz": b"whole", "b.gz": b"half", "c.gz": b"slow"})
    shards = ShardStore(output)
    first, truncated_paper, pending_paper = (
        submission
        for shard in plan_inputs(output, input_directory)
        for submission in shards.list_unbuilt_papers_or_publish(shard)
    )
    shards.save_paper(build_stub_paper(first))
    shards.save_paper(build_stub_paper(truncated_paper))
    (shard,) = plan_inputs(output, write_file_tree(input_directory, {"b.gz": b"now whole"}))
    shards.save_paper(build_stub_paper(*shards.list_unbuilt_papers_or_publish(shard)))
    assert read_statuses(output) == {"a": "ok"}
    shards.save_paper(build_stub_paper(pending_paper))
    assert read_statuses(output) == dict.fromkeys("abc", "ok")
    assert_build_finished(output)


def test_resume_accepts_moved_inputs(input_directory, output):
    plan_inputs(output, write_file_tree(input_directory, {"a.tar": make_bulk_tar(*WORDS)}))
    shutil.move(input_directory, f"{input_directory}-moved")
    assert len(run_stub_build(output, f"{input_directory}-moved")) == 5
    assert read_statuses(output) == ALL_OK


def test_unavailable_input_is_retried_automatically(input_directory, output):
    plan_inputs(output, write_file_tree(input_directory, {"a.gz": b"paper"}))
    shutil.move(input_directory, f"{input_directory}-unmounted")
    run_stub_build(output)
    assert read_statuses(output) == {"a": "input_changed"}
    shutil.move(f"{input_directory}-unmounted", input_directory)
    assert run_stub_build(output) == ["a"]
    assert read_statuses(output) == {"a": "ok"}


def test_failures_are_retried_only_on_request(input_directory, output):
    run_stub_build(
        output,
        write_file_tree(input_directory, {"a.tar": make_bulk_tar(*WORDS)}),
        failing_ids=["0705.0002", "0705.0005"],
    )
    assert run_stub_build(output, input_directory) == []
    assert run_stub_build(output, input_directory, retry=True, failing_ids=["0705.0005"]) == [
        "0705.0002",
        "0705.0005",
    ]
    assert read_statuses(output) == ALL_OK | {"0705.0005": "broken"}
    assert run_stub_build(output, input_directory, retry=True) == ["0705.0005"]
    assert_build_finished(output)


def test_resume_after_kill_publishes_papers_exactly_once(tmp_path, monkeypatch):
    class SimulatedKill(BaseException):
        pass

    input_directory = write_file_tree(tmp_path / "in", {"a.tar": make_bulk_tar(*WORDS)})
    remaining_write_count = 0

    def inject_kills(write_function):
        def inject_kill_before_call(*arguments):
            nonlocal remaining_write_count
            # A concurrent reader sees no partial file or duplicate.
            read_outcomes_by_id(output), read_pairs_by_key(output)
            if (remaining_write_count := remaining_write_count - 1) == 0:
                raise SimulatedKill
            return write_function(*arguments)

        return inject_kill_before_call

    for name in ("create_file", "update_file", "delete_directory"):
        monkeypatch.setattr(storage, name, inject_kills(getattr(storage, name)))
    for kill_write_number in itertools.count(1):
        output, remaining_write_count = str(tmp_path / str(kill_write_number)), 0
        open_dataset(output, Settings(), Selection())
        remaining_write_count = kill_write_number
        with suppress(SimulatedKill):
            run_stub_build(output, input_directory, failing_ids=["0705.0001", "0705.0003"])
            run_stub_build(output, input_directory, retry=True)
            break
        run_stub_build(output, input_directory, retry=True)
        assert read_statuses(output) == ALL_OK
        assert_build_finished(output)
    assert kill_write_number > 20


@pytest.mark.parametrize("attempt", range(5))
def test_concurrent_runs_produce_consistent_dataset(input_directory, output, attempt):
    write_file_tree(
        input_directory, {f"{n}.tar": make_bulk_tar(*WORDS, first=3 * n + 1) for n in range(4)}
    )
    run_stub_build(output, f"{input_directory}/0.tar", failing_ids=["0705.0002", "0705.0003"])
    with ThreadPoolExecutor(4) as threads:
        list(
            threads.map(
                lambda n: run_stub_build(
                    output, f"{input_directory}/{n}.tar", input_directory, retry=True
                ),
                range(4),
            )
        )
    assert set(read_statuses(output).values()) == {"ok"}
    assert len(read_outcomes_by_id(output)) == 20
    ShardStore(output).delete_stale_files()
    assert_build_finished(output)


def test_paper_id_is_never_used_as_path(input_directory, output, tmp_path):
    run_stub_build(
        output,
        write_file_tree(
            input_directory,
            {"a.tar": make_tar_bytes({"../../x.tar.gz": b"1", "/" + "y" * 300 + ".gz": b"2"})},
        ),
    )
    assert read_statuses(output) == {"x": "ok", "y" * 300: "ok"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]


def test_missing_or_unsupported_commit_log_is_rejected(input_directory, output):
    run_stub_build(output, write_file_tree(input_directory, {"a.gz": b"paper"}))
    file = f"{output}/ledger/plans/000000.json"
    storage.update_file(
        file, lambda old: old.replace(b'"format_version": 2', b'"format_version": 99')
    )
    with pytest.raises(UserError, match="has format version 99"):
        run_stub_build(output, input_directory)
    storage.delete_file(file)
    with pytest.raises(UserError, match="is not in any plan"):
        ShardStore(output).list_unpublished_shards(CommitLog(output))
