"""The build's pipeline graphs, which differ only in how they discover and distribute work."""

import logging
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam.transforms.periodicsequence import PeriodicImpulse

from beam_pipeline.job import CLUSTER_POLL_SECONDS, Job
from beam_pipeline.runners import Launch
from transforms.core.records import Outcome
from transforms.dataset.beam import (
    ListInputs,
    ListSlices,
    ListUnbuiltPapers,
    PlanShards,
    ResumeShards,
    WriteShards,
)
from transforms.dataset.description import resolve_settings
from transforms.dataset.ledger.commit_log import get_shared_commit_log
from transforms.dataset.shards.slices import Slice, slice_shards
from transforms.dataset.shards.writer import ShardStore
from transforms.ingest.archives import batch_inputs, list_inputs
from transforms.ingest.beam import IndexInputs
from transforms.process.beam import BuildPapers
from transforms.system import storage

_LOG = logging.getLogger(__name__)


def build_dataset(ticks: beam.PCollection, job: Job) -> beam.PCollection:
    """Build unfinished shards and new inputs on each tick. Return the failed papers' outcomes."""
    settings = resolve_settings(job.output, job.settings, job.typed)
    return _poll_and_build(ticks, replace(job, settings=settings))


def _poll_and_build(
    ticks: beam.PCollection, job: Job, max_shards: int | None = None
) -> beam.PCollection:
    """Poll for work on each element of `ticks`, building at most `max_shards` concurrently."""
    shards = ticks | ResumeShards(job.output, most=max_shards)
    planned = _plan_inputs(
        ticks | ListInputs(job.inputs, job.output, watching=job.watch, most=max_shards), job
    )
    if not max_shards:
        shards = (shards, planned) | beam.Flatten()
    return _build_submissions(shards | ListUnbuiltPapers(job.output), job)


def _plan_inputs(inputs: beam.PCollection, job: Job) -> beam.PCollection:
    return inputs | IndexInputs(job.selection) | PlanShards(job.output, job.settings)


def _build_submissions(submissions: beam.PCollection, job: Job) -> beam.PCollection:
    papers, failed_outcomes = (
        submissions | BuildPapers(job.settings, job.workers, shuffle=False).with_lost()
    )
    _ = papers | WriteShards(job.output, job.settings)
    return failed_outcomes


def run_graph(job: Job, launch: Launch) -> None:
    if launch.runner == "dask":
        _run_in_two_steps(job, launch)
    elif job.watch and launch.can_stream:
        launch.run_pipeline(
            partial(build_streaming_graph, job=job, max_shards=launch.max_shards_in_flight)
        )
    else:
        launch.run_pipeline(partial(build_batch_graph, job=job))
    if (
        launch.waits_until_finish and not launch.is_local
    ):  # Failed workers may have left temporary files.
        storage.delete_abandoned_files(job.output)


def build_batch_graph(pipeline: beam.Pipeline, job: Job) -> None:
    """Plan all inputs, then build every unfinished shard, oldest first."""
    tick = pipeline | beam.Impulse()
    planned = _plan_inputs(tick | ListInputs(job.inputs, job.output, watching=job.watch), job)
    submissions = (
        (
            tick | "KeyTick" >> beam.Map(_to_constant_key),
            planned | "KeyPlans" >> beam.Map(_to_constant_key),
        )
        | beam.Flatten()
        | "AwaitPlans" >> beam.GroupByKey()
        | ResumeShards(job.output)
        | "ShareShards" >> beam.Reshuffle()
        | beam.Map(Slice)
        | ListSlices(job.output)
    )
    _ = _build_submissions(submissions, job) | "LogLostPapers" >> beam.Map(_log_failure)


def build_streaming_graph(pipeline: beam.Pipeline, job: Job, max_shards: int | None = None) -> None:
    ticks = pipeline | Tick(CLUSTER_POLL_SECONDS)
    _ = _poll_and_build(ticks, job, max_shards) | "LogLostPapers" >> beam.Map(_log_failure)


def _run_in_two_steps(job: Job, launch: Launch) -> None:
    """Plan and build in separate pipelines, because Dask's shuffle does not redistribute work."""
    ledger = get_shared_commit_log(job.output)
    inputs = ledger.filter_unplanned_inputs(
        list_inputs(job.inputs, output=job.output, watching=job.watch)
    )
    launch.run_work_units([*batch_inputs(inputs)], partial(_plan_inputs, job=job))
    sizes = {
        shard: ledger.shard_sizes[shard]
        for shard in ShardStore(job.output).list_unpublished_shards(ledger)
    }
    launch.run_work_units(
        slice_shards(sizes), lambda slices: _build_submissions(slices | ListSlices(job.output), job)
    )


def _to_constant_key(_element: object) -> tuple[int, int]:
    return 0, 0


def _log_failure(outcome: Outcome) -> None:
    _LOG.info("Paper %s was not built: %s", outcome.paper_id, outcome.reason or outcome.status)


class Tick(beam.PTransform):
    """Emits an element every `interval_seconds`, except while downstream steps are busy."""

    def __init__(self, interval_seconds: float) -> None:
        super().__init__()
        self._interval_seconds = interval_seconds

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        ticks = begin | PeriodicImpulse(time.time(), fire_interval=self._interval_seconds)
        return ticks | "SkipMissed" >> beam.ParDo(_SkipMissedFn())


class _SkipMissedFn(beam.DoFn):
    """Drops ticks that became due during the previous poll.

    PeriodicImpulse ends a bundle only after it catches up, which never happens if polls are slow.
    """

    def setup(self) -> None:
        self._last_poll_end_time = 0.0

    def process(self, tick: object, due_time: Any = beam.DoFn.TimestampParam) -> Iterator[object]:
        if float(due_time) >= self._last_poll_end_time:
            yield tick  # The steps that the runner has fused with this one run here.
            self._last_poll_end_time = time.time()
