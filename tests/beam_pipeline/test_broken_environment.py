"""Tests that run commands in a mount namespace with a truncated system file or a small disk."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.builds import (
    gzip_bytes,
    make_paper_source,
    make_tar_bytes,
    make_tmpdir_environment,
    read_avro_records,
    read_statuses,
    run_build_command,
    write_file_tree,
)
from transforms.ocr.tessdata import find_tessdata

UNSHARE = ["unshare", "--mount", "--map-root-user"]
MEGABYTE = 1 << 20

pytestmark = pytest.mark.skipif(
    subprocess.run([*UNSHARE, "true"], capture_output=True).returncode != 0,
    reason="this machine does not permit mount namespaces",
)


def make_mount_prefix(*arguments):
    command = shlex.join(["mount", *map(str, arguments)])
    return [*UNSHARE, "sh", "-c", f'{command} && exec "$@"', "sh"]


def make_truncation_prefix(file, tmp_path):
    file = Path(file).resolve()
    truncated_file = tmp_path / f"half-of-{file.name}"
    truncated_file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    shutil.copymode(file, truncated_file)
    return make_mount_prefix("--bind", truncated_file, file)


def find_tex_file(name):
    return subprocess.check_output(["kpsewhich", "-engine=pdftex", name], text=True).strip()


@pytest.mark.parametrize(
    ("find_file", "message"),
    [
        (lambda: find_tex_file("pdflatex.fmt"), "pdfTeX cannot start"),
        (lambda: find_tex_file("pdftex.fmt"), "pdfTeX cannot start"),
        (lambda: shutil.which("bibtex"), "BibTeX"),
        (lambda: find_tessdata("eng") / "eng.traineddata", "eng"),
    ],
    ids=["pdflatex.fmt", "pdftex.fmt", "bibtex", "eng.traineddata"],
)
def test_doctor_detects_truncated_file(tmp_path, find_file, message):
    command = [
        *make_truncation_prefix(find_file(), tmp_path),
        sys.executable,
        "-m",
        "beam_pipeline",
        "doctor",
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert message in result.stderr
    assert "can build datasets" not in result.stdout


@pytest.mark.parametrize("name", ["pdflatex.fmt", "cmr10.pfb"])
def test_broken_tex_records_no_outcome_and_rerun_succeeds(tmp_path, name):
    papers = write_file_tree(
        tmp_path / "in",
        {"0705.0001.tex": make_paper_source(), "0705.0002.tex": make_paper_source("red")},
    )
    output_directory = tmp_path / "out"
    run_build_command(
        papers,
        "--output",
        output_directory,
        command_prefix=make_truncation_prefix(find_tex_file(name), tmp_path),
        expected_status=1,
    )
    assert read_avro_records(output_directory, "papers") == []
    run_build_command(papers, "--output", output_directory)
    assert read_statuses(output_directory) == {"0705.0001": "ok", "0705.0002": "ok"}


def test_broken_bibtex_aborts_build_without_outcomes(tmp_path):
    files = {
        "a/main.tex": make_paper_source(extra=r"See \cite{k}. \bibliography{main}"),
        "a/main.bib": b"@misc{k}",
    }
    papers, output = write_file_tree(tmp_path / "in", files), tmp_path / "out"
    command_prefix = make_truncation_prefix(shutil.which("bibtex"), tmp_path)
    result = run_build_command(
        papers, "--output", output, command_prefix=command_prefix, expected_status=1
    )
    assert "BibTeX cannot start" in result.stderr
    assert read_avro_records(output, "papers") == []


def test_oversized_paper_does_not_affect_other_papers(tmp_path):
    infinite_loop = rf"\immediate\openout9=x \def\a{{\immediate\write9{{{'x' * 900}}}\a}}\a"
    files = {
        "0705.0001.gz": gzip_bytes(
            make_tar_bytes({"main.tex": make_paper_source(), "zeros": bytes(100 * MEGABYTE)})
        ),
        "0705.0002.tex": make_paper_source(extra=infinite_loop),
        "0705.0003.tex": make_paper_source(),
    }
    papers, temp_directory = write_file_tree(tmp_path / "in", files), tmp_path / "scratch"
    command_prefix = make_mount_prefix("-t", "tmpfs", "-o", "size=80m", "tmpfs", temp_directory)
    run_build_command(
        papers,
        "--output",
        tmp_path / "out",
        command_prefix=command_prefix,
        env=make_tmpdir_environment(temp_directory),
    )
    assert read_statuses(tmp_path / "out") == {
        "0705.0001": "too_large_for_disk",
        "0705.0002": "too_much_output",
        "0705.0003": "ok",
    }


def test_full_disk_error_names_directory(tmp_path):
    files = {
        "0705.0001.gz": gzip_bytes(
            make_tar_bytes({"main.tex": make_paper_source(), "zeros": bytes(8 * MEGABYTE)})
        )
    }
    papers, temp_directory = write_file_tree(tmp_path / "in", files), tmp_path / "scratch"
    command_prefix = make_mount_prefix("-t", "tmpfs", "-o", "size=2m", "tmpfs", temp_directory)
    result = run_build_command(
        papers,
        "--output",
        tmp_path / "out",
        command_prefix=command_prefix,
        env=make_tmpdir_environment(temp_directory),
        expected_status=1,
    )
    assert f"the disk at {temp_directory}," in result.stderr
    assert read_avro_records(tmp_path / "out", "papers") == []
