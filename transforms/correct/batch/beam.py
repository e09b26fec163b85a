"""PTransforms that correct texts, rows and whole files."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import apache_beam as beam
from apache_beam.utils.windowed_value import WindowedValue
from more_itertools import first

from transforms.correct.batch import staging
from transforms.correct.batch.plan import Task
from transforms.correct.batch.staging import CorrectionJob, get_shared_corrector
from transforms.correct.batch.units import WorkUnit
from transforms.correct.changes.corrector import correct_texts
from transforms.correct.documents.inputs import CORRECTED_FIELD
from transforms.correct.methods.loading import read_method
from transforms.system import storage
from transforms.system.beam import FutureFn, StorageFlatMapFn
from transforms.system.billing import bind_billing
from transforms.system.pool import Pool, abort_on_worker_error, get_shared_pool

# Assumed core count of a cluster, whose size is unknown. It limits the stripes per file, each of
# which rereads the whole file.
CLUSTER_CORES = 128


class CorrectRows(beam.PTransform):
    """PTransform that copies each input dict and adds a `corrected` field to it.

    All workers must be able to read `model`.
    """

    def __init__(
        self, model: storage.Location, field: str = "ocr", min_confidence: float = 0.0
    ) -> None:
        super().__init__()
        read_method(model)
        self._correct = StorageFlatMapFn(
            partial(_correct_rows, storage.to_absolute_uri(model), field, min_confidence)
        )

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        batches = rows | beam.BatchElements(min_batch_size=32, max_batch_size=256)
        return batches | "Correct" >> beam.ParDo(self._correct)


class CorrectTexts(CorrectRows):
    """PTransform that maps each string to its corrected text."""

    def __init__(self, model: storage.Location, min_confidence: float = 0.0) -> None:
        super().__init__(model, min_confidence=min_confidence)

    def expand(self, texts: beam.PCollection) -> beam.PCollection:
        rows = super().expand(texts | "AsRow" >> beam.Map(lambda text: {"ocr": text}))
        return rows | "AsText" >> beam.Map(lambda row: row[CORRECTED_FIELD])


@dataclass(eq=False)
class CorrectFiles(beam.PTransform):
    """PTransform that corrects each task's source file and writes its target and the change log.

    Each Beam worker starts `workers` subprocesses. A large file is split into parts that are
    distributed round-robin over up to `cores` processes.
    """

    tasks: Sequence[Task]
    job: CorrectionJob
    workers: int | None = None
    cores: int | None = None

    def expand(self, pipeline: Any) -> beam.PCollection:
        job = self.job
        join_parts, finalize_job = (
            bind_billing(staging.join_parts),
            bind_billing(staging.finalize_job),
        )
        return (
            pipeline
            | beam.Create(job.plan_work_units(self.tasks, self.cores or CLUSTER_CORES))
            | CorrectUnits(job, self.workers)
            | "KeyByFile" >> beam.Map(lambda unit: (unit.index, unit))
            | "AwaitFile" >> beam.GroupByKey()
            | "Join" >> beam.MapTuple(lambda _, units: (0, join_parts(first(units), job)))
            | "AwaitAll" >> beam.GroupByKey()
            | "Finish" >> beam.MapTuple(lambda _, units: finalize_job(units, job))
        )


@dataclass(eq=False)
class CorrectUnits(beam.PTransform):
    """PTransform that processes each `WorkUnit` and emits it when it is complete."""

    job: CorrectionJob
    workers: int | None = None

    def expand(self, units: beam.PCollection) -> beam.PCollection:
        correct = beam.ParDo(_CorrectUnitFn(self.job, self.workers)).with_output_types(WorkUnit)
        return units | "Correct" >> correct


def _correct_rows(
    model_uri: str, field: str, min_confidence: float, rows: Sequence[Mapping[str, Any]]
) -> list[dict[str, Any]]:
    texts = correct_texts(
        get_shared_corrector(model_uri), [row[field] for row in rows], min_confidence
    )
    return [{**row, CORRECTED_FIELD: text} for row, text in zip(rows, texts, strict=True)]


@dataclass(eq=False)
class _CorrectUnitFn(FutureFn):
    """DoFn that submits units to a process pool, so one Beam worker can use all of its cores."""

    job: CorrectionJob
    workers: int | None

    def process(
        self,
        unit: WorkUnit,
        timestamp: Any = beam.DoFn.TimestampParam,
        window: Any = beam.DoFn.WindowParam,
    ) -> Iterator[WindowedValue]:
        """Submit `unit` to the process pool, blocking while the pool is full.

        Blocking lets the runner reassign the remaining units to other workers.
        """
        pool = get_shared_pool(self.workers)
        semaphore = _get_pool_semaphore(pool)
        semaphore.acquire()
        try:
            future = pool.submit(bind_billing(staging.correct_unit), unit, self.job)
        except BaseException:
            semaphore.release()
            raise
        future.add_done_callback(lambda _: semaphore.release())
        self.add_future(future, timestamp, window)
        yield from self.emit_completed_results()

    def get_result(self, future: Future[WorkUnit]) -> WorkUnit:
        with abort_on_worker_error("correction"):
            return future.result()


@lru_cache(maxsize=1)
def _get_pool_semaphore(pool: Pool) -> threading.Semaphore:
    """Return the semaphore that limits submissions to `pool` across all runner threads.

    It has `pool.size + 1` permits, so that one unit is queued when a process becomes idle.
    """
    return threading.Semaphore(pool.size + 1)
