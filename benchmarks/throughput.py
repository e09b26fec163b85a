"""Compare the throughput of `ocrpairs build` with that of a tuned conventional pipeline.

The baseline compiles each paper twice, renders it with pdf2image and recognizes every page with
pytesseract, in one process per core. It creates no ground truth or pairs. Papers that the
baseline cannot compile are excluded from both sides.

    python benchmarks/throughput.py PAPERS... [--rounds 3] [--scan clean] [--build-only DIR]
"""

import argparse
import os
import resource
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import pdf2image
import psutil
import pytesseract

from transforms.core.errors import PaperError
from transforms.core.settings import MEGABYTE, Limits
from transforms.dataset.reader import read_outcomes
from transforms.ingest.main_file import rank_main_files
from transforms.ingest.unpack import unpack_submission
from transforms.system.pool import count_cores
from transforms.system.subprocesses import run_program

BUILD_TIMEOUT_SECONDS = 86_400
COMPILE_TIMEOUT_SECONDS = 120
MEMORY_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class ResourceUsage:
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int

    def format_summary(self, page_count: int) -> str:
        utilization = self.cpu_seconds / self.wall_seconds / count_cores()
        return (
            f"{self.wall_seconds:.1f} s, {page_count / self.wall_seconds:.2f} pages/s, "
            f"{self.cpu_seconds:.1f} s CPU, {utilization:.0%} utilization, "
            f"peak {self.peak_bytes // MEGABYTE} MB"
        )


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_usage(job: Callable[[], object]) -> ResourceUsage:
    """Run `job` and return the wall time, and the CPU time and memory of its child processes.

    Memory is the peak sum of their proportional set sizes.
    """
    finished, peak_bytes = threading.Event(), 0

    def poll_memory() -> None:
        nonlocal peak_bytes
        while not finished.wait(MEMORY_POLL_SECONDS):
            with suppress(psutil.Error):
                children = psutil.Process().children(recursive=True)
                total_bytes = sum(child.memory_full_info().pss for child in children)
                peak_bytes = max(peak_bytes, total_bytes)

    poller = threading.Thread(target=poll_memory, daemon=True)
    poller.start()
    start_time, initial_cpu_seconds = time.monotonic(), get_child_cpu_seconds()
    job()
    wall_seconds = time.monotonic() - start_time
    finished.set()
    poller.join()
    return ResourceUsage(wall_seconds, get_child_cpu_seconds() - initial_cpu_seconds, peak_bytes)


def compile_unmodified_paper(archive: Path, temp_directory: Path) -> Path | None:
    """Compile `archive` unmodified. Return the PDF's path, or None if compilation fails."""
    directory = Path(tempfile.mkdtemp(dir=temp_directory))
    try:
        unpack_submission(archive.read_bytes(), directory, Limits())
        main_file = rank_main_files(directory)[0]
    except PaperError:
        return None
    stem = Path(main_file.path).stem
    program = "tex" if main_file.format == "plain" else "latex"
    options = ["-interaction=batchmode", "-no-shell-escape", "-halt-on-error"]
    arguments = [*options, f"./{main_file.path}"]
    dvi_route = [
        *[[program, *arguments]] * 2,
        ["dvips", "-q", "-R2", "-o", f"{stem}.ps", f"./{stem}.dvi"],
        ["ps2pdf", f"./{stem}.ps"],
    ]
    pdf_route = [[f"pdf{program}", *arguments]] * 2
    has_eps = any(path.suffix in (".eps", ".ps") for path in directory.rglob("*"))
    for route in (dvi_route, pdf_route) if has_eps else (pdf_route, dvi_route):
        if all(
            run_program(
                command, directory=directory, timeout_seconds=COMPILE_TIMEOUT_SECONDS
            ).returncode
            == 0
            for command in route
        ):
            return directory / f"{stem}.pdf"
    return None


def render_pages(archive: Path, temp_directory: Path) -> list[str]:
    pdf = compile_unmodified_paper(archive, temp_directory)
    if pdf is None:
        return []
    pages = pdf2image.convert_from_path(pdf, 300, pdf.parent, grayscale=True, paths_only=True)
    return [str(page) for page in pages]


def recognize_page(image_path: str) -> str:
    os.environ["OMP_THREAD_LIMIT"] = "1"
    return pytesseract.image_to_data(image_path, config="--oem 1 --psm 3 --dpi 300")


def run_baseline(archives: list[Path], temp_directory: Path) -> list[str]:
    """Return the OCR output of every page."""
    # Forked workers are child processes, so their CPU time is included in the measurement.
    with ProcessPoolExecutor(count_cores(), get_context("fork")) as pool:
        papers = pool.map(partial(render_pages, temp_directory=temp_directory), archives)
        return list(pool.map(recognize_page, [page for paper in papers for page in paper]))


def run_build(inputs: list[Path], scan: str, output_directory: Path) -> None:
    command = [sys.executable, "-m", "beam_pipeline", "build", *map(str, inputs)]
    command += ["--scan", scan, "--output", str(output_directory)]
    result = run_program(command, directory=Path.cwd(), timeout_seconds=BUILD_TIMEOUT_SECONDS)
    if result.returncode:
        sys.exit(result.output.decode(errors="replace"))


def measure_build(inputs: list[Path], scan: str, output_directory: Path) -> ResourceUsage:
    """Run a build, and print its resource usage and the time spent in each stage."""
    usage = measure_usage(partial(run_build, inputs, scan, output_directory))
    outcomes = list(read_outcomes(str(output_directory)))
    page_count = sum(outcome.pages for outcome in outcomes)
    stage_seconds: Counter[str] = Counter()
    for outcome in outcomes:
        stage_seconds.update(outcome.seconds)
    stages = ", ".join(f"{name} {seconds:.1f}" for name, seconds in stage_seconds.most_common())
    non_ocr_fraction = 1 - stage_seconds["ocr"] / usage.cpu_seconds
    summary = usage.format_summary(page_count)
    print(f"ocrpairs: {len(outcomes)} papers, {page_count} pages, {summary}")
    print(f"  seconds per stage: {stages}")
    print(f"  CPU time outside OCR: {non_ocr_fraction:.1%}", flush=True)
    return usage


def measure_speedup(archives: list[Path], scan: str) -> float:
    """Run both pipelines once, and return the baseline's wall time divided by the build's."""
    with tempfile.TemporaryDirectory() as temp_directory:
        pages: list[str] = []
        baseline = measure_usage(lambda: pages.extend(run_baseline(archives, Path(temp_directory))))
        print(f"baseline: {len(pages)} pages, {baseline.format_summary(len(pages))}", flush=True)
        build = measure_build(archives, scan, Path(temp_directory, "dataset"))
    return baseline.wall_seconds / build.wall_seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("papers", nargs="+", type=Path, help="archives, or directories of them")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--scan", default="clean")
    parser.add_argument(
        "--build-only", type=Path, metavar="DIR", help="skip the baseline, and build into DIR"
    )
    arguments = parser.parse_args()
    if arguments.build_only:
        measure_build(arguments.papers, arguments.scan, arguments.build_only)
        return
    archives = [
        file
        for path in arguments.papers
        for file in (sorted(path.iterdir()) if path.is_dir() else [path])
    ]
    with tempfile.TemporaryDirectory() as directory, ProcessPoolExecutor(count_cores()) as pool:
        pdfs = list(
            pool.map(partial(compile_unmodified_paper, temp_directory=Path(directory)), archives)
        )
    compilable = [archive for archive, pdf in zip(archives, pdfs, strict=True) if pdf]
    print(f"{len(compilable)} of {len(archives)} papers compile unmodified")
    if not compilable:
        sys.exit(1)
    speedups = [measure_speedup(compilable, arguments.scan) for _ in range(arguments.rounds)]
    print(f"{statistics.median(speedups):.2f}x the baseline's throughput")


if __name__ == "__main__":
    main()
