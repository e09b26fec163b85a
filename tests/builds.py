"""Test utilities that create small papers, run `ocrpairs build` and read its output."""

import gzip
import io
import os
import signal
import subprocess
import sys
import tarfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import fastavro
import psutil

from transforms.system import storage

COMMAND = [sys.executable, "-m", "beam_pipeline", "build"]
FAST_BUILD_OPTIONS = ["--scan", "clean", "--dpi", "150"]


def make_paper_source(word="bright", extra=""):
    """Return the LaTeX source of a one-sentence paper that contains `word`."""
    sentence = f"The {word} stars of the cluster move slowly."
    return (
        rf"\documentclass{{article}}\begin{{document}}{sentence} {extra}\end{{document}}".encode()
    )


def make_tar_bytes(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def gzip_bytes(content):
    return gzip.compress(content, mtime=0)


def make_bulk_tar(*words, first=1):
    return make_tar_bytes(
        {
            f"0705/0705.{number:04d}.gz": gzip_bytes(make_paper_source(word))
            for number, word in enumerate(words, first)
        }
    )


def write_file_tree(directory, files):
    for name, content in files.items():
        storage.write_bytes(storage.join_uri(directory, name), content)
    return str(directory)


def run_build_command(*arguments, expected_status=0, command_prefix=(), **options):
    command = [*map(str, command_prefix), *COMMAND, *FAST_BUILD_OPTIONS, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == expected_status, result.stderr
    return result


def start_build_command(*arguments, command_prefix=(), **options):
    return start_background_process(
        [*map(str, command_prefix), *COMMAND, *FAST_BUILD_OPTIONS, *map(str, arguments)], **options
    )


@contextmanager
def start_background_process(command, **options):
    """Run `command` in the background, and kill its process group on exit."""
    options |= {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with psutil.Popen(command, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition, process=None):
    """Poll `condition` and return its first truthy result. pytest-timeout bounds the wait."""
    while not (result := condition()):
        assert process is None or process.poll() is None, (
            "the process exited before the condition became true"
        )
        time.sleep(0.02)
    return result


def read_avro_records(output_directory, kind):
    """Return the records of every Avro file in the subdirectory `kind` of `output`."""
    files = [file.location for file in storage.list_files(storage.join_uri(output_directory, kind))]
    contents = [storage.read_bytes(file) for file in files if file.endswith(".avro")]
    return [record for content in contents for record in fastavro.reader(io.BytesIO(content))]


def read_outcomes_by_id(output_directory):
    outcome_records = read_avro_records(output_directory, "papers")
    by_id = {outcome["paper_id"]: outcome for outcome in outcome_records}
    assert len(by_id) == len(outcome_records), "a paper has two outcomes"
    return by_id


def read_statuses(output_directory):
    return {
        name: outcome["reason"] or outcome["status"]
        for name, outcome in read_outcomes_by_id(output_directory).items()
    }


def read_pairs_by_key(output_directory):
    pair_records = read_avro_records(output_directory, "pairs")
    by_key = {(pair["paper_id"], pair["index"], pair["variant"]): pair for pair in pair_records}
    assert len(by_key) == len(pair_records), "duplicate pair key"
    return by_key


def read_line_records(output_directory):
    line_records = read_avro_records(output_directory, "lines")
    assert line_records
    return sorted(line_records, key=lambda line: (line["paper_id"], line["index"], line["variant"]))


def snapshot_files(output_directory):
    """Return every file with its modification time, to check that a run wrote nothing."""
    return set(storage.list_files(output_directory))


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def make_tmpdir_environment(directory):
    Path(directory).mkdir(exist_ok=True)
    return {**os.environ, "TMPDIR": str(directory)}
