"""End-to-end tests of `ocrpairs build`, with real TeX and Tesseract."""

import json
import os
import signal
import sys
from contextlib import suppress

import psutil
import pytest

from beam_pipeline.cli import main
from beam_pipeline.progress import count_papers
from tests.buckets import emulate_gcs
from tests.builds import (
    FAST_BUILD_OPTIONS,
    gzip_bytes,
    has_exited,
    make_bulk_tar,
    make_paper_source,
    make_tar_bytes,
    make_tmpdir_environment,
    read_outcomes_by_id,
    read_pairs_by_key,
    read_statuses,
    run_build_command,
    snapshot_files,
    start_build_command,
    wait_until,
    write_file_tree,
)
from transforms.dataset.ledger.commit_log import CommitLog
from transforms.system import storage

WORDS = ["red", "blue", "faint", "old", "young", "dim", "hot", "cool"]
CC_BY = "http://creativecommons.org/licenses/by/4.0/"


def read_truth_words(output):
    return {key[0]: pair["truth"].split()[1] for key, pair in read_pairs_by_key(output).items()}


def count_built_papers(output):
    return count_papers(CommitLog(str(output)))[0]


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    return write_file_tree(tmp_path_factory.mktemp("in"), {"bulk.tar": make_bulk_tar(*WORDS)})


@pytest.fixture(scope="module")
def reference_dataset(input_directory, tmp_path_factory):
    output = tmp_path_factory.mktemp("undisturbed")
    result = run_build_command(input_directory, "--output", output)
    assert "8 pairs from 8 pages" in result.stdout
    assert read_truth_words(output) == {f"0705.000{n}": word for n, word in enumerate(WORDS, 1)}
    return output


def test_outcomes_and_description_record_provenance(input_directory, reference_dataset):
    outcome = read_outcomes_by_id(reference_dataset)["0705.0002"]
    assert outcome["source"] == f"{input_directory}/bulk.tar#0705/0705.0002.gz"
    assert (outcome["year"], outcome["pairs"], len(outcome["digest"])) == (2007, 1, 64)
    description = json.loads((reference_dataset / "dataset.json").read_text())
    assert description["settings"]["ocr"]["dpi"] == 150
    assert description["versions"]["tex"].startswith("pdfTeX")


def test_rerun_writes_nothing_and_skips_beam_import(input_directory, reference_dataset):
    before = snapshot_files(reference_dataset)
    result = run_build_command(
        input_directory,
        "--output",
        reference_dataset,
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
    )
    assert "transforms.dataset.ledger.commit_log" in result.stderr
    assert "apache_beam" not in result.stderr
    assert snapshot_files(reference_dataset) == before
    stderr = run_build_command(
        input_directory, "--output", reference_dataset, "--seed", 5, expected_status=2
    ).stderr
    assert "seed was 0 and is now 5" in stderr


def test_invalid_papers_do_not_affect_valid_papers(tmp_path):
    secret, marker = tmp_path / "secret.tex", tmp_path / "marker"
    secret.write_text("The password is swordfish.")
    files = {
        "loops.tex": make_paper_source(extra=r"\def\again{\again}\again"),
        "reads.tex": make_paper_source(extra=rf"\input{{{secret}}}"),
        "runs.tex": make_paper_source(extra=rf"\immediate\write18{{touch {marker}}}"),
        "escapes.tar.gz": gzip_bytes(
            make_tar_bytes({"main.tex": make_paper_source(), f"{'../' * 12}{marker}": b""})
        ),
        "truncated.tar.gz": gzip_bytes(
            make_tar_bytes({"main.tex": make_paper_source(extra=os.urandom(2000).hex())})
        )[:900],
        "good.tex": make_paper_source("red"),
        "cut.tar": make_bulk_tar("blue", "faint")[: 1024 + 530],
    }
    output, temp_directory = tmp_path / "out", tmp_path / "scratch"
    arguments = [
        write_file_tree(tmp_path / "in", files),
        "--output",
        output,
        "--limit-compile-seconds",
        8,
    ]
    summary = run_build_command(*arguments, env=make_tmpdir_environment(temp_directory)).stdout

    outcomes_by_id = read_outcomes_by_id(output)
    failed_stages = {
        name: outcome["stage"]
        for name, outcome in outcomes_by_id.items()
        if outcome["status"] == "failed"
    }
    assert failed_stages.keys() - {"reads"} == {"loops", "escapes", "truncated", "cut", "0705.0002"}
    assert "time" in outcomes_by_id["loops"]["reason"]
    assert all(outcomes_by_id[name]["reason"] in summary for name in ("cut", "0705.0002"))
    assert (
        read_truth_words(output)["good"],
        read_truth_words(output)["0705.0001"],
        len(outcomes_by_id),
    ) == ("red", "blue", 9)
    assert "swordfish" not in str([outcomes_by_id, read_pairs_by_key(output)])
    assert not marker.exists()
    assert list(temp_directory.iterdir()) == []


def test_metadata_selects_papers_and_name_collisions_are_reported(tmp_path):
    rows = [
        {"id": "0705.0001", "categories": "astro-ph.GA", "license": CC_BY},
        {"id": "0705.0002", "categories": "hep-th", "license": CC_BY},
    ]
    files = {
        "a.tar": make_bulk_tar("red", "blue"),
        "b/0705.0001v2.gz": gzip_bytes(make_paper_source("faint")),
    }
    write_file_tree(tmp_path, {"snapshot.json": "\n".join(map(json.dumps, rows)).encode()})
    selection = ["--metadata", tmp_path / "snapshot.json", "--categories", "Astro-PH"]
    output = tmp_path / "out"
    summary = run_build_command(
        write_file_tree(tmp_path / "in", files), "--output", output, *selection
    ).stdout
    first, renamed, excluded = sorted(read_outcomes_by_id(output))
    assert read_truth_words(output) == {first: "red", renamed: "faint"}
    assert read_outcomes_by_id(output)[excluded]["status"] == "not_selected"
    assert {pair["license"] for pair in read_pairs_by_key(output).values()} == {CC_BY}
    assert f"{renamed}: {tmp_path}/in/b/0705.0001v2.gz" in summary


def test_retry_failed_rebuilds_paper_with_higher_limit(tmp_path):
    files = {"long.tex": make_paper_source(extra=r"\newpage A second page follows the first.")}
    arguments = [write_file_tree(tmp_path, files) + "/long.tex", "--output", tmp_path / "out"]
    run_build_command(*arguments, "--limit-pages", 1)
    assert read_outcomes_by_id(tmp_path / "out")["long"]["status"] == "failed"
    run_build_command(*arguments, "--retry-failed")
    assert read_statuses(tmp_path / "out") == {"long": "ok"}


def test_resume_after_signals_with_other_worker_counts_matches_reference(
    input_directory, reference_dataset, tmp_path
):
    output, temp_directory = tmp_path / "out", tmp_path / "scratch"
    interruptions = [(1, signal.SIGKILL, -9), (3, signal.SIGTERM, 130)]
    for workers, stop_signal, status in interruptions:
        before = count_built_papers(output)
        arguments = [input_directory, "--output", output, "--workers", workers]
        with start_build_command(
            *arguments, env=make_tmpdir_environment(temp_directory)
        ) as process:
            wait_until(lambda before=before: count_built_papers(output) > before, process)
            descendants = process.children(recursive=True)
            connections = []
            for member in [process, *descendants]:
                with suppress(psutil.NoSuchProcess):
                    connections += member.net_connections()
            process.send_signal(stop_signal)
            assert process.wait() == status
            wait_until(lambda descendants=descendants: all(map(has_exited, descendants)))
        assert connections == []
        assert list(temp_directory.iterdir()) == []
        assert read_pairs_by_key(output).items() <= read_pairs_by_key(reference_dataset).items()
    run_build_command(input_directory, "--output", output)
    assert read_pairs_by_key(output) == read_pairs_by_key(reference_dataset)
    assert read_statuses(output) == read_statuses(reference_dataset)


def test_concurrent_builds_into_one_directory_match_reference(
    input_directory, reference_dataset, tmp_path
):
    with start_build_command(
        input_directory, "--output", tmp_path, "--workers", 1
    ) as concurrent_build:
        run_build_command(input_directory, "--output", tmp_path, "--workers", 1)
        assert concurrent_build.wait() == 0
    assert read_pairs_by_key(tmp_path) == read_pairs_by_key(reference_dataset)
    assert read_statuses(tmp_path) == read_statuses(reference_dataset)


def test_watch_builds_new_inputs_and_rebuilds_partial_copies(tmp_path):
    input_directory, output = tmp_path / "in", tmp_path / "in" / "out"
    complete_archive = gzip_bytes(make_paper_source("blue"))
    longer = make_paper_source("red", extra="The red ones have left it.")
    write_file_tree(
        input_directory,
        {"first.tex": longer.partition(b"The red ones")[0], "second.gz": complete_archive[:40]},
    )
    with start_build_command(input_directory, "--output", output, "--watch") as process:
        wait_until(lambda: len(read_outcomes_by_id(output)) == 2, process)
        assert read_outcomes_by_id(output)["second"]["status"] == "failed"
        assert read_outcomes_by_id(output)["first"]["pairs"] == 1
        write_file_tree(input_directory, {"first.tex": longer, "second.gz": complete_archive})
        wait_until(
            lambda: sum(outcome["pairs"] for outcome in read_outcomes_by_id(output).values()) >= 3,
            process,
        )
        assert read_statuses(output) == {"first": "ok", "second": "ok"}
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
        assert "3 pairs from 2 pages" in process.stdout.read()
    before = read_pairs_by_key(output)
    write_file_tree(input_directory, {"third.tex": make_paper_source("faint")})
    with start_build_command(input_directory, "--output", output, "--watch") as process:
        wait_until(lambda: "third" in read_outcomes_by_id(output), process)
        process.terminate()
        assert process.wait() == 0
    assert read_truth_words(output) == {"first": "red", "second": "blue", "third": "faint"}
    assert before.items() < read_pairs_by_key(output).items()


def test_bucket_to_bucket_build_resumes_after_kill(reference_dataset):
    with emulate_gcs("sources", "datasets") as emulator:
        figure = {"0705/0705.0009.pdf": b"%PDF-1.4" + bytes(3 << 20)}
        papers = {
            f"0705/0705.000{n}.gz": gzip_bytes(make_paper_source(word))
            for n, word in enumerate(WORDS, 1)
        }
        write_file_tree("gs://sources", {"dump/bulk.tar": make_tar_bytes(figure | papers)})
        output = "gs://datasets/first"
        arguments = ["gs://sources/dump/*.tar", "--output", output, "--limit-archive-mb", 2]
        with start_build_command(*arguments, "--workers", 1) as process:
            wait_until(lambda: read_pairs_by_key(output), process)
        assert len(read_pairs_by_key(output)) < len(WORDS)
        emulator.faults += [("/upload/", 503), ("/download/", 503)]
        run_build_command(*arguments)

        assert read_pairs_by_key(output) == read_pairs_by_key(reference_dataset)
        assert read_statuses(output) == read_statuses(reference_dataset) | {
            "0705.0009": "archive_too_large"
        }
        assert storage.list_files(f"{output}/ledger/parts") == []
        reads = [
            span for _, path, span in emulator.requests if "bulk.tar" in path and "media" in path
        ]
        spans = [[*map(int, span.removeprefix("bytes=").split("-"))] for span in reads[1:]]
        assert 0 < sum(end - start for start, end in spans) < 300_000


def test_missing_tex_aborts_before_creating_output(input_directory, tmp_path):
    environment = os.environ | {"PATH": os.path.dirname(sys.executable)}  # noqa: PTH120
    assert (
        "pdflatex"
        in run_build_command(
            input_directory, "--output", tmp_path / "out", env=environment, expected_status=1
        ).stderr
    )
    assert not (tmp_path / "out").exists()


def test_unwritable_output_aborts_without_outcomes(input_directory, reference_dataset, tmp_path):
    write_file_tree(
        tmp_path,
        {"ledger/parts": b"", "dataset.json": (reference_dataset / "dataset.json").read_bytes()},
    )
    stderr = run_build_command(input_directory, "--output", tmp_path, expected_status=1).stderr
    assert stderr.startswith("ocrpairs build: ") and stderr.count("\n") == 1
    assert read_outcomes_by_id(tmp_path) == {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "specify at least one INPUT"),
        (["absent.tar"], "absent.tar matches no file"),
        (["--samples", "--max-page", "3"], "unknown option --max-page"),
        (["--samples", "--scan", "sepia"], "neither a file nor one of"),
        (["--samples", "--texmf", "absent"], "is not a directory"),
        (["--samples", "--categories", "cs"], "require --metadata"),
        (["--samples", "--metadata", "absent"], "does not exist"),
        (["--samples", "--metadata", "x", "--licenses", "gpl"], "got gpl"),
    ],
)
def test_invalid_arguments_are_reported_without_output(tmp_path, capsys, arguments, message):
    assert main(["build", "--output", str(tmp_path / "out"), *FAST_BUILD_OPTIONS, *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
