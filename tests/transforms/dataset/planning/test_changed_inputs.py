"""Tests that a dataset converges to a fresh build's result after inputs or metadata change."""

import itertools
import json
import os
import random
import shutil
from contextlib import suppress
from pathlib import Path

import fastavro
import pytest

from tests.builds import (
    gzip_bytes,
    make_bulk_tar,
    make_paper_source,
    read_outcomes_by_id,
    read_pairs_by_key,
    read_statuses,
    snapshot_files,
    write_file_tree,
)
from tests.stub_builds import ALL_OK, WORDS, assert_build_finished, run_stub_build
from transforms.core.errors import UserError
from transforms.core.settings import Limits, Settings
from transforms.dataset.description import open_dataset
from transforms.dataset.ledger.commit_log import CommitLog
from transforms.dataset.planning import planner
from transforms.dataset.planning.planner import plan_shards
from transforms.dataset.reader import read_outcomes, read_pairs
from transforms.ingest.archives import list_inputs
from transforms.ingest.members import compute_digest, index_inputs
from transforms.ingest.metadata import Selection
from transforms.system import storage

_modification_times = itertools.count(1000)


def update_inputs(directory, files):
    """Write `files` with unique modification times, regardless of the clock's resolution."""
    write_file_tree(directory, files)
    for name in files:
        os.utime(Path(directory, name), (next(_modification_times),) * 2)
    return str(directory)


def read_versions(output):
    return {key[0]: pair["truth"] for key, pair in read_pairs_by_key(output).items()}


def write_astronomy_selection(tmp_path, *categories):
    rows = [{"id": f"0705.000{n}", "categories": value} for n, value in enumerate(categories, 1)]
    update_inputs(tmp_path, {"snapshot.json": "\n".join(map(json.dumps, rows)).encode()})
    return Selection(str(tmp_path / "snapshot.json"), ("astro-ph",))


def test_changed_paper_replaces_and_quarantines_old_pairs(input_directory, output, caplog):
    run_stub_build(
        output, update_inputs(input_directory, {"a.gz": b"one", "b.gz": b"two", "c.gz": b"three"})
    )
    before = read_versions(output)
    assert run_stub_build(
        output, update_inputs(input_directory, {"b.gz": b"new", "c.gz": b"three"})
    ) == ["b"]
    assert read_versions(output) == before | {"b": compute_digest(b"new")}
    assert_build_finished(output)
    (quarantined,) = Path(output, "ledger/set-aside").iterdir()
    with quarantined.open("rb") as stream:
        assert {pair["truth"] for pair in fastavro.reader(stream)} == {before["b"]}
    assert f"{input_directory}/b.gz" in caplog.text and str(quarantined) in caplog.text


def test_moved_then_changed_paper_is_not_duplicated(input_directory, output):
    run_stub_build(output, update_inputs(input_directory, {"a.gz": b"one"}))
    moved = shutil.move(input_directory, f"{input_directory}-moved")
    run_stub_build(output, moved)
    run_stub_build(output, update_inputs(moved, {"a.gz": b"new"}))
    assert read_versions(output) == {"a": compute_digest(b"new")}


def test_restored_paper_is_rebuilt(input_directory, output, tmp_path):
    run_stub_build(output, update_inputs(input_directory, {"a.gz": b"one"}))
    backup = shutil.copy2(f"{input_directory}/a.gz", tmp_path)
    run_stub_build(output, update_inputs(input_directory, {"a.gz": b"new"}))
    shutil.copy2(backup, input_directory)
    assert [run_stub_build(output, input_directory), run_stub_build(output, input_directory)] == [
        ["a"],
        [],
    ]
    assert read_versions(output) == {"a": compute_digest(b"one")}


def test_input_removal_preserves_built_paper(input_directory, output):
    run_stub_build(output, update_inputs(input_directory, {"a.tar": make_bulk_tar(*WORDS)}))
    run_stub_build(output, update_inputs(input_directory, {"a.tar": make_bulk_tar("red", first=6)}))
    assert read_statuses(output) == ALL_OK | {"0705.0006": "ok"}


def test_stale_listing_creates_no_plan(input_directory, output):
    stale_index = index_inputs(list_inputs([update_inputs(input_directory, {"a.gz": b"half"})]))
    run_stub_build(output, update_inputs(input_directory, {"a.gz": b"whole"}))
    assert plan_shards(CommitLog(output), stale_index, Limits()) == []
    assert read_versions(output) == {"a": compute_digest(b"whole")}


@pytest.mark.parametrize(
    "initial_files",
    [
        {"p/main.tex": make_paper_source()},
        {"p/parts/intro.tex": b"Some words."},
        {"p/figure.pdf": b"half"},
        {"p/main.tex": make_paper_source(), "p/other.tex": b"half" + make_paper_source()},
    ],
)
def test_partially_copied_directory_becomes_one_paper(input_directory, output, initial_files):
    run_stub_build(output, f"{update_inputs(input_directory, initial_files)}/*")
    remaining_files = {
        "p/main.tex": make_paper_source(extra=r"\input{parts/intro}"),
        "p/a.sty": b"%",
        "p/a.bbl": b"%",
    }
    run_stub_build(output, f"{update_inputs(input_directory, remaining_files)}/*")
    assert read_statuses(output) == {"p": "ok"}
    assert_build_finished(output)


def test_partially_copied_collection_becomes_separate_papers(input_directory, output):
    run_stub_build(output, update_inputs(input_directory, {"a.tex": make_paper_source("red")}))
    assert read_statuses(output) == {"in": "ok"}
    run_stub_build(output, update_inputs(input_directory, {"b.tex": make_paper_source("blue")}))
    assert read_statuses(output) == {"a": "ok", "b": "ok"}


def test_collection_reclassification_preserves_all_papers(input_directory, output):
    run_stub_build(
        output,
        update_inputs(
            input_directory,
            {"main.tex": make_paper_source("red"), "b.tex": make_paper_source("blue")},
        ),
    )
    run_stub_build(output, update_inputs(input_directory, {"figure.png": b"png"}))
    assert read_statuses(output) == {"in": "ok", "b": "ok"}
    Path(input_directory, "figure.png").unlink()
    run_stub_build(output, update_inputs(input_directory, {"c.tex": make_paper_source("old")}))
    assert read_statuses(output) == dict.fromkeys(["main", "b", "c"], "ok")


def test_newer_snapshot_selects_excluded_papers(input_directory, output, tmp_path):
    update_inputs(
        input_directory,
        {"a.tar": make_bulk_tar(*WORDS), "b/0705.0003v2.gz": gzip_bytes(make_paper_source("new"))},
    )
    assert run_stub_build(
        output, input_directory, selection=write_astronomy_selection(tmp_path, "astro-ph", "cs")
    ) == ["0705.0001"]
    newer_selection = write_astronomy_selection(
        tmp_path, "astro-ph", "cs astro-ph", "astro-ph", "cs"
    )
    suffixed_id = f"0705.0003~{compute_digest(gzip_bytes(make_paper_source('new')))[:8]}"
    assert run_stub_build(output, input_directory, selection=newer_selection) == [
        "0705.0002",
        "0705.0003",
        suffixed_id,
    ]
    expected = ALL_OK | {
        suffixed_id: "ok",
        "0705.0004": "other_category",
        "0705.0005": "not_in_metadata",
    }
    assert read_statuses(output) == expected
    assert (
        run_stub_build(
            output,
            update_inputs(input_directory, {"a.tar": make_bulk_tar(*WORDS)}),
            selection=newer_selection,
        )
        == []
    )
    assert read_statuses(output) == expected
    run_stub_build(output, input_directory, selection=newer_selection)
    before = snapshot_files(output)
    run_stub_build(output, input_directory, selection=newer_selection)
    assert snapshot_files(output) == before


def test_simultaneous_tar_and_snapshot_update_builds_all_papers(input_directory, output, tmp_path):
    run_stub_build(
        output,
        update_inputs(input_directory, {"a.tar": make_bulk_tar(*WORDS)}),
        selection=write_astronomy_selection(tmp_path, "astro-ph"),
    )
    newer_selection = write_astronomy_selection(tmp_path, *["astro-ph"] * 5)
    run_stub_build(
        output,
        update_inputs(input_directory, {"a.tar": make_bulk_tar(*WORDS)}),
        selection=newer_selection,
    )
    assert read_statuses(output) == ALL_OK


def test_unknown_category_is_rejected_before_writing(tmp_path):
    snapshot_file = write_astronomy_selection(tmp_path, "astro-ph.GA", "cs.CL").metadata
    for name, hint in (("astroph", "astro-ph"), ("astro-ph.gs", "astro-ph.ga")):
        with pytest.raises(UserError, match=rf"category {name}; did you mean {hint}\?"):
            open_dataset(f"{tmp_path}/new", Settings(), Selection(snapshot_file, ("cs", name)))
    assert not (tmp_path / "new").exists()
    open_dataset(f"{tmp_path}/new", Settings(), Selection(snapshot_file, ("cs.cl", "hep-th")))


def test_selection_is_mutable_only_while_empty(input_directory, tmp_path):
    output, matching_selection = f"{tmp_path}/new", write_astronomy_selection(tmp_path, "astro-ph")
    empty_selection = Selection(matching_selection.metadata, ("hep-th",))
    for selection, papers in ((empty_selection, []), (matching_selection, ["0705.0001"])):
        open_dataset(output, Settings(), selection)
        assert (
            run_stub_build(
                output,
                write_file_tree(input_directory, {"a.tar": make_bulk_tar("red")}),
                selection=selection,
            )
            == papers
        )
    assert read_statuses(output) == {"0705.0001": "ok"}
    with pytest.raises(UserError, match="categories was"):
        open_dataset(output, Settings(), empty_selection)


def test_max_papers_limits_total_count_across_runs(input_directory, output):
    update_inputs(input_directory, {"a.tar": make_bulk_tar(*WORDS)})
    assert run_stub_build(output, input_directory, max_papers=2) == ["0705.0001", "0705.0002"]
    assert run_stub_build(output, input_directory, max_papers=2) == []
    assert run_stub_build(
        output,
        update_inputs(input_directory, {"a.tar": make_bulk_tar("new", *WORDS[1:])}),
        max_papers=2,
    ) == ["0705.0001"]
    assert run_stub_build(output, input_directory, max_papers=3) == ["0705.0003"]
    run_stub_build(output, input_directory)
    assert read_statuses(output) == ALL_OK


@pytest.mark.parametrize("seed", range(6))
def test_random_history_with_kills_converges_to_latest_inputs(
    input_directory, output, seed, monkeypatch
):
    class SimulatedKill(BaseException):
        pass

    def inject_kills(function):
        def inject_kill_before_call(*arguments):
            if rng.random() < kill_probability:
                raise SimulatedKill
            return function(*arguments)

        return inject_kill_before_call

    rng, kill_probability, latest_files = random.Random(seed), 0, {}
    monkeypatch.setattr(planner, "PLAN_SUBMISSIONS", 3)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    for name in ("create_file", "update_file", "delete_file", "delete_directory"):
        monkeypatch.setattr(storage, name, inject_kills(getattr(storage, name)))
    for _ in range(12):
        kill_probability, should_corrupt = 0, rng.random() < 0.3
        files = {f"{n}.gz": rng.choice([b"half", b"a", b"b"]) for n in rng.sample("uvwxyz", 3)}
        latest_files |= files
        update_inputs(input_directory, files)
        if should_corrupt and (published := sorted(Path(output).glob("pa*/*.avro"))):
            file = rng.choice(published)
            file.unlink() if rng.random() < 0.5 else file.write_bytes(b"damaged")
            run_stub_build(output, input_directory)
        kill_probability = 0.04
        with suppress(SimulatedKill):
            run_stub_build(output, input_directory, retry=rng.random() < 0.3)
        assert len([*read_outcomes(output)]) == len(read_outcomes_by_id(output))
        assert len([*read_pairs(output)]) == len(read_pairs_by_key(output))
    kill_probability = 0
    run_stub_build(output, input_directory)
    assert read_outcomes_by_id(output).keys() == {name[0] for name in latest_files}
    assert read_versions(output) == {
        n[0]: compute_digest(value) for n, value in latest_files.items() if value != b"half"
    }
    assert_build_finished(output)
