"""Run `build` and `correct` on a Flink cluster with faults, and compare them with local runs.

    python benchmarks/flink.py JOB_SERVER_JAR FLINK_HOME WORK PAPERS... [--runs local batch]

It needs root, to create network namespaces. Every run reads from and writes to an emulated bucket.

local      builds PAPERS with the local runner, as the reference for records and throughput.
batch      builds them on Flink.
faults     does so while a Python worker, a task manager and the job manager are killed and a link
           is cut for a minute. Flink has no restart strategy, so the launcher must resubmit.
streaming  builds them with --watch and the same faults, under the Compose file's restart
           settings. Most are a backlog, and the rest arrive one per minute for --minutes.
correct    corrects generated text while a task manager is killed.

WORK keeps the logs and each build's record digests, so runs can be repeated separately.
"""

import argparse
import hashlib
import io
import json
import shlex
import shutil
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import fastavro
import psutil
import yaml
from flink_cluster import (
    BUCKET,
    FLINK_MASTER,
    SLOT_COUNT,
    Cluster,
    isolate_network,
    start_process,
)

from beam_pipeline.flink import REST_ERRORS, FlinkJob
from beam_pipeline.progress import count_papers
from transforms.correct.methods.lexicon.job import save_lexicon
from transforms.correct.methods.lexicon.rules import LexiconEntry
from transforms.dataset.ledger.commit_log import CommitLog
from transforms.dataset.shards.writer import ShardStore
from transforms.ingest.archives import list_inputs
from transforms.system import storage

RUNS = ("local", "batch", "faults", "streaming", "correct")
COMPOSE_FILE = Path(__file__).parents[1] / "containers/flink/compose.yaml"
INPUT = f"{BUCKET}/papers"
FAULTS = (
    Cluster.kill_python_worker,
    Cluster.kill_task_manager,
    Cluster.cut_link,
    Cluster.kill_job_manager,
)
TIMEOUT_SECONDS = 4 * 3600
TEXT_FILE_COUNT = 64


@dataclass(frozen=True)
class Run:
    name: str
    arguments: argparse.Namespace

    @property
    def directory(self) -> Path:
        return self.arguments.work / self.name

    @property
    def output(self) -> str:
        return f"{BUCKET}/{self.name}"

    @contextmanager
    def start_cluster(self, settings: dict[str, object] | None = None) -> Iterator[Cluster]:
        def has_free_slots() -> bool:
            with suppress(*REST_ERRORS):
                return FlinkJob(f"http://{FLINK_MASTER}", "", SLOT_COUNT).has_free_slots()
            return False

        with Cluster(self.arguments.flink_home, self.directory) as cluster:
            cluster.start_nodes(settings or {})
            wait_until(lambda: cluster.is_listening() and has_free_slots(), timeout_seconds=300)
            yield cluster

    @contextmanager
    def start_command(self, *options: str, on_flink: bool = True) -> Iterator[psutil.Popen]:
        """Start `ocrpairs`, and on exit wait for it to succeed."""
        runner = [
            *("--runner=FlinkRunner", f"--flink_master={FLINK_MASTER}"),
            *(f"--flink_job_server_jar={self.arguments.jar}", f"--parallelism={SLOT_COUNT}"),
            *("--environment_type=EXTERNAL", "--environment_config=localhost:50000"),
        ]
        command = [sys.executable, "-m", "beam_pipeline", *options, *(runner if on_flink else [])]
        with start_process(command, self.directory / "launcher.log") as launcher:
            yield launcher
            if exit_code := launcher.wait(TIMEOUT_SECONDS):
                sys.exit(f"{self.name}: exit code {exit_code}; see {self.directory}/launcher.log")

    @contextmanager
    def start_build(self, *options: str) -> Iterator[psutil.Popen]:
        """Start a build, and on exit save its duration and record digests."""
        command = ["build", INPUT, "--output", self.output, *self.arguments.build_options, *options]
        start_time = time.monotonic()
        with self.start_command(*command, on_flink=self.name != "local") as launcher:
            yield launcher
        result = {"seconds": time.monotonic() - start_time, "records": hash_records(self.output)}
        (self.directory / "result.json").write_text(json.dumps(result))

    def inject_faults(self, cluster: Cluster, launcher: psutil.Popen, paper_count: int) -> None:
        """Inject each fault after the job has built another tenth of `paper_count` papers."""
        commit_log, min_count = CommitLog(self.output), 0
        for inject_fault in FAULTS:
            min_count += max(paper_count // 10, 1)
            wait_until(lambda count=min_count: count_papers(commit_log)[0] >= count, launcher)
            self.print_event(f"{inject_fault.__name__} at {count_papers(commit_log)[0]} papers")
            inject_fault(cluster)
            min_count = count_papers(commit_log)[0]

    def print_event(self, message: str) -> None:
        print(time.strftime("%H:%M:%S"), f"{self.name}: {message}", flush=True)


def wait_until(
    condition: Callable[..., object],
    launcher: psutil.Popen | None = None,
    timeout_seconds: float = TIMEOUT_SECONDS,
    poll_seconds: float = 2,
) -> None:
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        if launcher and launcher.poll() is not None:
            sys.exit("the launcher exited too early; see its log, or use more papers")
        if time.monotonic() > deadline:
            sys.exit(f"timeout after {timeout_seconds} s; see the logs")
        time.sleep(poll_seconds)


def upload_files(files: Sequence[Path], location: str) -> None:
    for file in files:
        storage.write_bytes(f"{location}/{file.name}", file.read_bytes())


def hash_records(output: str) -> list[str]:
    """Return the kind, paper ID and digest of each pair and outcome, without its timings."""
    digests = []
    for kind in ("papers", "pairs"):
        for file in storage.list_files(f"{output}/{kind}"):
            for record in fastavro.reader(io.BytesIO(storage.read_bytes(file.location))):
                assert isinstance(record, dict)
                content = json.dumps(record | {"seconds": None}, sort_keys=True, default=repr)
                digest = hashlib.sha256(content.encode()).hexdigest()[:16]
                digests.append(f"{kind} {record['paper_id']} {digest}")
    return digests


def run_batch_build(run: Run, papers: list[Path]) -> None:
    upload_files(papers, INPUT)
    if run.name == "local":
        with run.start_build():
            return
    with run.start_cluster() as cluster, run.start_build() as launcher:
        if run.name == "faults":
            run.inject_faults(cluster, launcher, len(papers))


def run_streaming_build(run: Run, papers: list[Path]) -> None:
    backlog_count = len(papers) - run.arguments.minutes
    storage.delete_directory(INPUT)
    upload_files(papers[:backlog_count], INPUT)
    service = yaml.safe_load(COMPOSE_FILE.read_text())["services"]["jobmanager"]
    settings = yaml.safe_load(service["environment"]["FLINK_PROPERTIES"])
    restart_settings = {
        key: value for key, value in settings.items() if key.startswith(("restart", "resource"))
    }
    with run.start_cluster(restart_settings) as cluster, run.start_build("--watch") as launcher:
        start_time = time.monotonic()
        run.inject_faults(cluster, launcher, backlog_count)
        for minute, paper in enumerate(papers[backlog_count:], 1):
            time.sleep(max(start_time + 60 * minute - time.monotonic(), 0))
            upload_files([paper], INPUT)
        commit_log, shards = CommitLog(run.output), ShardStore(run.output)
        inputs = list_inputs([INPUT])
        wait_until(
            lambda: (
                not (
                    commit_log.filter_unplanned_inputs(inputs)
                    or shards.list_unpublished_shards(commit_log)
                )
            ),
            launcher,
        )
        launcher.terminate()


def run_correction(run: Run) -> bool:
    """Return whether Flink's corrected files and change log equal the local runner's."""
    model = run.directory / "model"
    model.mkdir()
    save_lexicon([LexiconEntry("tbe", "the", 0.9, 1, 1, 50)], model)
    upload_files([*model.iterdir()], f"{BUCKET}/model")
    line = "tbe cat sat on line {} of file {}" + " and purred" * 200 + "\n"
    for index in range(TEXT_FILE_COUNT):
        text = "".join(line.format(number, index) for number in range(400))
        storage.write_bytes(f"{BUCKET}/text/{index}.txt", text.encode())

    def format_command(output: str) -> list[str]:
        targets = [f"--output={output}/files", f"--log={output}/log.jsonl"]
        return ["correct", f"{BUCKET}/text", f"--model={BUCKET}/model", *targets]

    def read_files(output: str) -> dict[str, bytes]:
        locations = [file.location for file in storage.list_files(output)]
        return {name.removeprefix(output): storage.read_bytes(name) for name in locations}

    def count_corrected_files() -> int:
        return len(storage.list_directory(f"{run.output}/files")[0])

    with run.start_command(*format_command(f"{BUCKET}/expected"), on_flink=False):
        pass
    with run.start_cluster() as cluster, run.start_command(*format_command(run.output)) as launcher:
        wait_until(count_corrected_files, launcher, poll_seconds=0.1)
        run.print_event(f"kill_task_manager at {count_corrected_files()} files")
        cluster.kill_task_manager()
    expected = read_files(f"{BUCKET}/expected")
    is_equal = read_files(run.output) == expected
    run.print_event(f"{len(expected)} files {'equal' if is_equal else 'DIFFER from'} local ones")
    return is_equal


def compare_builds(work: Path) -> bool:
    """Print each saved build beside the local one, and return whether their records are equal."""
    results = {
        path.parent.name: json.loads(path.read_text()) for path in work.glob("*/result.json")
    }
    if "local" not in results:
        print(f"No build was compared, because {work} has no local run")
        return not results
    expected, is_equal = Counter(results["local"]["records"]), True
    for name, result in sorted(results.items()):
        records = Counter(result["records"])
        missing, extra = expected - records, records - expected
        counts = Counter(record.split()[0] for record in result["records"])
        print(
            f"{name}: {counts['papers']:,} papers and {counts['pairs']:,} pairs in "
            f"{result['seconds']:.0f} s ({results['local']['seconds'] / result['seconds']:.0%} of "
            f"local throughput); {missing.total()} records missing, {extra.total()} extra",
            *[*missing, *extra][:10],
            sep="\n  ",
        )
        is_equal &= records == expected
    return is_equal


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("jar", "flink_home", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("papers", type=Path, nargs="+", help="directories of submissions")
    parser.add_argument("--runs", nargs="*", choices=RUNS, default=RUNS)
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--build-options", type=shlex.split, default="--scan clean --max-pages 2")
    arguments = parser.parse_args()
    papers = [path for directory in arguments.papers for path in sorted(directory.iterdir())]
    if "streaming" in arguments.runs and len(papers) <= arguments.minutes:
        parser.error(f"--minutes {arguments.minutes} needs more than {len(papers)} papers")

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the cluster is stopped.
    isolate_network()
    is_equal = True
    for name in dict.fromkeys(arguments.runs):
        run = Run(name, arguments)
        shutil.rmtree(run.directory, ignore_errors=True)
        run.directory.mkdir(parents=True)
        run.print_event("started")
        if name == "correct":
            is_equal = run_correction(run)
        elif name == "streaming":
            run_streaming_build(run, papers)
        else:
            run_batch_build(run, papers)
        log = (run.directory / "launcher.log").read_text()
        run.print_event(f"finished after {log.count('Resubmitting')} resubmissions")
    return 0 if compare_builds(arguments.work) and is_equal else 1


if __name__ == "__main__":
    sys.exit(main())
