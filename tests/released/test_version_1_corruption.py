"""Tests of corruption detection in version 1 shards.

They have no checksums until a build computes them, so detection uses record counts and file names.
"""

import shutil

import pytest

from tests import builds
from tests.released.test_version_1 import PAPERS, release_directory, rewrite_plan_input_paths  # noqa: F401
from tests.stub_builds import run_stub_build
from transforms import read_outcomes, read_pairs
from transforms.core.avro import SYNC_MARKER
from transforms.core.errors import UserError

SHARD = "000000-001.avro"


@pytest.fixture
def dataset(release_directory):  # noqa: F811
    rewrite_plan_input_paths(release_directory, "finished")
    return release_directory / "finished"


def read_all_records(dataset):
    return [*read_outcomes(dataset), *read_pairs(dataset)]


def drop_last_block(file):
    file.write_bytes(b"".join(file.read_bytes()[:-1].rpartition(SYNC_MARKER)[:2]))


@pytest.mark.parametrize("kind", ["pairs", "papers"])
@pytest.mark.parametrize("corrupt_file", [drop_last_block, lambda file: file.unlink()])
def test_missing_or_truncated_shard_is_reported_and_rebuilt(dataset, kind, corrupt_file):
    corrupt_file(dataset / kind / SHARD)
    with pytest.raises(UserError, match=f"{kind}/{SHARD} is (missing|corrupt)"):
        read_all_records(dataset)
    assert len(run_stub_build(str(dataset))) == 2
    assert {pair.paper_id for pair in read_pairs(dataset)} == PAPERS


def test_unexpected_shard_copy_is_reported(dataset):
    shutil.copy(dataset / "pairs" / SHARD, dataset / "pairs/000000-001 (copy).avro")
    with pytest.raises(UserError, match="copy"):
        read_pairs(dataset)


def test_build_adds_checksums_without_modifying_shards(dataset):
    before = [builds.snapshot_files(dataset / kind) for kind in ("pairs", "papers")]
    assert run_stub_build(str(dataset)) == []
    assert [builds.snapshot_files(dataset / kind) for kind in ("pairs", "papers")] == before
    file = dataset / "pairs" / SHARD
    file.write_bytes(file.read_bytes().replace(b"One sentence", b"Ome sentence"))
    with pytest.raises(UserError, match="does not match its checksum"):
        read_all_records(dataset)


def test_changed_paper_is_removed_from_version_1_shard(dataset):
    before = [pair for pair in read_pairs(dataset) if pair.paper_id != "sample-plain"]
    papers = builds.write_file_tree(
        dataset.parent / "papers", {"sample-plain/walk.tex": builds.make_paper_source()}
    )
    assert run_stub_build(str(dataset), papers) == ["sample-plain"]
    assert run_stub_build(str(dataset), papers, verify=True) == []
    assert [pair for pair in read_pairs(dataset) if pair.paper_id != "sample-plain"] == before
    assert len(builds.read_pairs_by_key(dataset)) == sum(
        outcome.pairs for outcome in read_outcomes(dataset)
    )


def test_build_resumes_partially_published_shard(dataset):
    (dataset / "papers" / SHARD).unlink()
    (dataset / "ledger/parts/000000-001").mkdir()
    assert len(run_stub_build(str(dataset))) == 2
    assert len([*read_pairs(dataset)]) == sum(outcome.pairs for outcome in read_outcomes(dataset))
