"""Measure how the time and memory of commands grow with the size of a dataset.

    python benchmarks/scale.py build [--counts 2500 25000] [--separate-files]
    python benchmarks/scale.py read DATASET WORK [--pairs 1500000] [--runs report jsonl]

`build` builds withdrawn papers, which need no TeX or OCR, and then reruns the finished build.
`read` runs `report` and `export` on copies of DATASET's pairs. The copies take about 0.8 kB per
pair, and remain in WORK for later runs. Memory is the peak sum of the resident set sizes of the
command and its worker processes, so shared pages are counted more than once.
"""

import argparse
import gzip
import io
import math
import resource
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import fastavro
import psutil
from fastavro.write import Writer

from transforms.core.avro import PAIR_SCHEMA, encode_outcomes, encode_pairs
from transforms.dataset.reader import DESCRIPTION_FILE, read_outcomes, read_pairs

MAX_SOURCE_PAIRS = 30_000
ID_PLACEHOLDER = "copy######-"
WITHDRAWN_PAPER = gzip.compress(b"%auto-ignore")
READ_COMMANDS = {
    "report": "report --html {output}/report.html",
    "jsonl": "export --output {output}",
    "csv": "export --output {output} --format csv",
    "parquet": "export --output {output} --format parquet --view masked --split",
    "published": "export --output {output} --format csv --published-columns",
}


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_command(label: str, arguments: list[str]) -> None:
    """Run `ocrpairs` with `arguments`, and print its wall time, CPU time and peak memory."""
    start_time, initial_cpu_seconds, peak_bytes = time.monotonic(), get_child_cpu_seconds(), 0
    process = psutil.Popen(
        [sys.executable, "-m", "beam_pipeline", *arguments], stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            process_tree = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(node.memory_info().rss for node in process_tree))
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"ocrpairs {' '.join(arguments)} exited with status {process.returncode}")
    print(
        f"{label}: {time.monotonic() - start_time:.1f} s, "
        f"{get_child_cpu_seconds() - initial_cpu_seconds:.1f} s CPU, "
        f"peak {peak_bytes / 1e6:.0f} MB",
        flush=True,
    )


def write_withdrawn_papers(directory: Path, paper_count: int, *, separate_files: bool) -> None:
    directory.mkdir()
    names = [f"1501.{number:05d}.gz" for number in range(1, paper_count + 1)]
    if separate_files:
        for name in names:
            (directory / name).write_bytes(WITHDRAWN_PAPER)
        return
    with tarfile.open(directory / "bulk.tar", "w") as tar:
        for name in names:
            member = tarfile.TarInfo(f"1501/{name}")
            member.size = len(WITHDRAWN_PAPER)
            tar.addfile(member, io.BytesIO(WITHDRAWN_PAPER))


def measure_builds(paper_counts: list[int], *, separate_files: bool) -> None:
    for count in paper_counts:
        with tempfile.TemporaryDirectory() as temp_directory:
            input_directory = Path(temp_directory, "input")
            write_withdrawn_papers(input_directory, count, separate_files=separate_files)
            arguments = ["build", str(input_directory), "--output", f"{temp_directory}/output"]
            for label in ("first run", "rerun"):
                measure_command(f"{count:,} submissions, {label}", arguments)


def replicate_dataset(source: Path, target: Path, pair_count: int) -> None:
    """Copy `source`'s pairs under new paper identifiers until `target` has `pair_count` or more.

    Each copy is one shard. Identifiers are replaced in the encoded Avro blocks, which is much
    faster than encoding the records again.
    """
    pairs = list(islice(read_pairs(source), min(pair_count, MAX_SOURCE_PAIRS)))
    counts = Counter(pair.paper_id for pair in pairs)
    outcomes = [
        outcome
        for outcome in read_outcomes(source)
        if outcome.paper_id in counts or not outcome.pairs
    ]
    encoded = encode_pairs(replace(pair, paper_id=ID_PLACEHOLDER + pair.paper_id) for pair in pairs)
    reader: Any = fastavro.block_reader(io.BytesIO(encoded))
    blocks = [(block, block.bytes_.getvalue()) for block in reader]
    for name in ("pairs", "papers"):
        (target / name).mkdir(parents=True, exist_ok=True)
    for copy_index in range(math.ceil(pair_count / len(pairs))):
        prefix = f"copy{copy_index:06}-"
        with (target / f"pairs/{copy_index:06}.avro").open("wb") as stream:
            writer = Writer(stream, PAIR_SCHEMA, codec="deflate", compression_level=1)
            for block, data in blocks:
                block.bytes_ = io.BytesIO(data.replace(ID_PLACEHOLDER.encode(), prefix.encode()))
                writer.write_block(block)
        renamed = [
            replace(outcome, paper_id=prefix + outcome.paper_id, pairs=counts[outcome.paper_id])
            for outcome in outcomes
        ]
        (target / f"papers/{copy_index:06}.avro").write_bytes(encode_outcomes(renamed))
    shutil.copy(source / DESCRIPTION_FILE, target)


def measure_reads(source: Path, work_directory: Path, pair_count: int, runs: list[str]) -> None:
    dataset = work_directory / f"large-{pair_count}"
    if not (dataset / DESCRIPTION_FILE).exists():
        replicate_dataset(source, dataset, pair_count)
    print(f"{sum(outcome.pairs for outcome in read_outcomes(dataset)):,} pairs")
    for name in runs:
        with tempfile.TemporaryDirectory(dir=work_directory) as output:
            command, *options = (word.format(output=output) for word in READ_COMMANDS[name].split())
            measure_command(name, [command, str(dataset), *options])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    subparsers = parser.add_subparsers(dest="benchmark", required=True)
    build_parser, read_parser = map(subparsers.add_parser, ("build", "read"))
    build_parser.add_argument("--counts", type=int, nargs="+", default=[2500, 25_000])
    build_parser.add_argument(
        "--separate-files", action="store_true", help="write one file per paper instead of a tar"
    )
    read_parser.add_argument("dataset", type=Path)
    read_parser.add_argument("work", type=Path)
    read_parser.add_argument("--pairs", type=int, default=1_500_000)
    read_parser.add_argument(
        "--runs", nargs="+", choices=READ_COMMANDS, default=["report", "jsonl"]
    )
    arguments = parser.parse_args()
    if arguments.benchmark == "build":
        measure_builds(arguments.counts, separate_files=arguments.separate_files)
    else:
        measure_reads(arguments.dataset, arguments.work, arguments.pairs, arguments.runs)


if __name__ == "__main__":
    main()
