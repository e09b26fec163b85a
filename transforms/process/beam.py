"""The PTransform that turns submissions into pairs."""

import itertools
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.utils.windowed_value import WindowedValue

from transforms.core.records import Outcome, Status
from transforms.core.settings import Settings
from transforms.ingest.members import Submission
from transforms.process.builder import check_prerequisites_once, get_shared_builder
from transforms.process.result import BuiltPaper
from transforms.system.beam import FutureFn
from transforms.system.priority_lock import PriorityLock

METRICS_NAMESPACE = "ocrpairs"
# Threads are admitted in the order that they started their shards, so shards finish in order.
_admission_lock = PriorityLock()
_priorities = itertools.count()


@dataclass(eq=False)
class BuildPapers(beam.PTransform):
    """Build the OCR and ground truth pairs of each `Submission`, emitting a `BuiltPaper`.

    A failed paper is also emitted, with the reason in its outcome. Each Beam worker uses a pool of
    `workers` processes, by default one per core. `shuffle=False` skips the reshuffle, for input
    that is already distributed across the Beam workers.
    """

    settings: Settings
    workers: int | None = None
    shuffle: bool = field(default=True, kw_only=True)
    gives_lost: bool = field(default=False, kw_only=True)

    def with_lost(self) -> BuildPapers:
        """Return a copy that also outputs the `Outcome` of each selected paper without pairs."""
        return replace(self, gives_lost=True)

    def expand(self, submissions: beam.PCollection) -> Any:
        if self.shuffle:
            submissions |= beam.Reshuffle()
        build = beam.ParDo(_BuildFn(self.settings, self.workers)).with_output_types(BuiltPaper)
        papers = submissions | "Build" >> build
        if not self.gives_lost:
            return papers
        # Avoid a tagged output, which the Dask runner would merge into the main output.
        return papers, papers | "Lost" >> beam.FlatMap(_emit_failed_outcome)


@dataclass(eq=False)
class _BuildFn(FutureFn):
    settings: Settings
    workers: int | None

    def setup(self) -> None:
        check_prerequisites_once(self.settings)

    def start_bundle(self) -> None:
        super().start_bundle()
        self._builder = get_shared_builder(self.settings, self.workers)
        self._shard, self._priority = "", next(_priorities)

    def process(
        self,
        submission: Submission,
        timestamp: Any = beam.DoFn.TimestampParam,
        window: Any = beam.DoFn.WindowParam,
    ) -> Iterator[WindowedValue]:
        if submission.is_resolved:
            outcome = submission.make_resolved_outcome()
            _increment_counters({"papers_started": 1})
            _record_metrics(outcome)
            paper = BuiltPaper(outcome, shard=submission.shard, is_settled=True)
            yield WindowedValue(paper, timestamp, [window])
            return
        if submission.shard != self._shard or not submission.shard:
            self._shard, self._priority = submission.shard, next(_priorities)
        # Blocks while the pool is at capacity, which applies backpressure to the runner.
        with _admission_lock.hold_lock(self._priority):
            self.add_future(
                self._builder.submit_paper(submission, self.settings), timestamp, window
            )
        _increment_counters({"papers_started": 1})
        yield from self.emit_completed_results()

    def get_result(self, future: Future[BuiltPaper]) -> BuiltPaper:
        paper = future.result()
        _record_metrics(paper.outcome)
        return paper


def _emit_failed_outcome(paper: BuiltPaper) -> Iterator[Outcome]:
    if not paper.outcome.pairs and paper.outcome.status is not Status.NOT_SELECTED:
        yield paper.outcome


def _record_metrics(outcome: Outcome) -> None:
    _increment_counters({"papers": 1, "pages_read": outcome.pages_read, "pairs": outcome.pairs})
    _increment_counters({outcome.status.value: 1}, "status_")
    _increment_counters({outcome.reason: 1} if outcome.reason else {}, "reason_")
    _increment_counters(outcome.drops, "dropped_")
    for stage, seconds in outcome.seconds.items():
        Metrics.distribution(METRICS_NAMESPACE, f"{stage}_ms").update(round(1000 * seconds))


def _increment_counters(counts: Mapping[str, int], prefix: str = "") -> None:
    for name, count in counts.items():
        Metrics.counter(METRICS_NAMESPACE, prefix + name).inc(count)
