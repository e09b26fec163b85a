"""Tests of `--dry-run`, `--max-papers`, `--verify`, `--version`, and a build from Python."""

import json
from dataclasses import replace
from importlib.metadata import version
from itertools import chain

import pytest

import beam_pipeline
from beam_pipeline import driver, progress
from beam_pipeline.cli import main
from tests.builds import (
    FAST_BUILD_OPTIONS,
    gzip_bytes,
    make_bulk_tar,
    make_paper_source,
    make_tar_bytes,
    read_pairs_by_key,
    read_statuses,
    run_build_command,
    snapshot_files,
    write_file_tree,
)
from tests.small_papers import CLEAN_SETTINGS
from tests.stub_builds import ALL_OK, WORDS
from transforms.core.errors import UserError
from transforms.core.settings import Limits, OcrSettings
from transforms.ingest.archives import Input


def run_dry_build(capsys, *arguments):
    assert main(["build", *map(str, arguments), "--dry-run"]) == 0
    return " ".join(capsys.readouterr().out.split())


def test_version_option_prints_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"ocrpairs {version('ocrpairs')}\n"


def test_dry_run_counts_selected_papers_and_writes_nothing(tmp_path, capsys):
    members = {f"0705/0705.{n:04d}.{'gz' if n % 10 else 'pdf'}": b"" for n in range(1, 1001)}
    rows = [{"id": f"0705.{n:04d}", "categories": "cs" if n > 500 else "gr-qc"} for n in range(901)]
    metadata = "\n".join(map(json.dumps, rows)).encode()
    write_file_tree(tmp_path, {"a.tar": make_tar_bytes(members), "snapshot.json": metadata})
    before, command = snapshot_files(tmp_path), [tmp_path / "a.tar", "--output", tmp_path / "out"]
    stdout = run_dry_build(
        capsys, *command, "--metadata", tmp_path / "snapshot.json", "--categories=gr-qc"
    )
    assert "not_in_metadata 100 other_category 400 pdf_only 50 selected 450 450 papers" in stdout
    assert "pdf_only 1 selected 11 11" in run_dry_build(
        capsys, tmp_path / "a.tar", "--max-papers", 12
    )

    def estimate_hours(*options):
        return float(run_dry_build(capsys, *command, *options).split("about ")[1].split()[0])

    assert 0 < estimate_hours("--max-pages", 2) < estimate_hours() < estimate_hours("--variants", 3)
    assert snapshot_files(tmp_path) == before and not (tmp_path / "out").exists()


def test_build_extends_max_papers_dataset_and_repairs_missing_shard(tmp_path, capsys, monkeypatch):
    input_directory, output = (
        write_file_tree(tmp_path / "in", {"a.tar": make_bulk_tar(*WORDS)}),
        tmp_path / "out",
    )
    run_build_command(input_directory, "--output", output, "--max-papers", 2)
    assert read_statuses(output) == {"0705.0001": "ok", "0705.0002": "ok"}
    assert "3 papers to build" in run_dry_build(
        capsys, input_directory, "--output", output, *FAST_BUILD_OPTIONS
    )

    (output / "pairs/000000-001.avro").unlink()
    for command in (["export", "--output", str(tmp_path / "rows")], ["report"]):
        assert main([*command, str(output)]) == 2
        assert "pairs/000000-001.avro is missing" in capsys.readouterr().err
    write_file_tree(input_directory, {"a.tar": make_bulk_tar("green", *WORDS[1:])})
    result = run_build_command(input_directory, "--output", output, "--verify")
    assert "will be built again" in result.stderr and "5 pairs from 5 pages" in result.stdout
    assert read_statuses(output) == ALL_OK
    assert [pair["truth"].split()[1] for _, pair in sorted(read_pairs_by_key(output).items())][
        :2
    ] == [
        "green",
        "blue",
    ]

    monkeypatch.setattr(progress, "_MAX_SUMMARIZED_SHARDS", 1)
    assert (
        progress.summarize_dataset(str(output), 2**63) == f"5 pairs from 5 submissions, in {output}"
    )


def test_local_rounds_are_bounded_and_partition_inputs():
    tars = [Input(f"{n}.tar", 500 << 20, 0) for n in range(20)]
    files = [Input(f"{n}.gz", 9, 0) for n in range(2500)]
    for inputs, sizes in (([], [0]), (tars, [1, 8, 8, 3]), (files, [1000, 1000, 500])):
        rounds = [*driver._split_into_rounds(inputs)]
        assert ([*map(len, rounds)], [*chain(*rounds)]) == (sizes, inputs)


def test_python_api_builds_dataset(tmp_path):
    write_file_tree(
        tmp_path,
        {"a.gz": gzip_bytes(make_paper_source("red")), "b.gz": gzip_bytes(b"%auto-ignore")},
    )
    settings, output = replace(CLEAN_SETTINGS, ocr=OcrSettings(dpi=150)), tmp_path / "out"
    assert beam_pipeline.build(tmp_path / "a.gz", output, settings, workers=1) == (1, 1)
    totals = beam_pipeline.build([tmp_path / "*.gz"], output, settings, workers=1)
    assert (totals.submissions, totals.pairs) == (2, 1)
    with pytest.raises(UserError, match="--variants must be at least 1"):
        beam_pipeline.build(tmp_path / "a.gz", output, replace(settings, variants=0))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        (
            {"settings": replace(CLEAN_SETTINGS, limits=Limits(archive_bytes=10))},
            "archive-mb must be at le",
        ),
        ({"workers": 0}, "--workers must be at least 1"),
        (
            {"settings": replace(CLEAN_SETTINGS, texmf="missing")},
            "--texmf missing is not a directory",
        ),
    ],
)
def test_python_api_rejects_invalid_option_values(keywords, message, tmp_path):
    with pytest.raises(UserError, match=message):
        beam_pipeline.build(tmp_path, tmp_path / "out", **keywords)
