"""Process work units idempotently, recording each in a staging directory next to the output.

    KEY.done      the totals of a batch as one JSON line, followed by its change log
    KEY-N.done    the same for part N of a large file
    KEY-N.output  the corrected output of part N, kept until the parts are concatenated
    KEY.written   the size and modification time of each target, once all are written

A later run with the same output skips the completed units and then deletes the directory.
"""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.metadata import version
from itertools import count

from more_itertools import consume

from transforms.core.errors import MachineError
from transforms.correct.batch.correcting import (
    CorrectionOptions,
    ProgressCallback,
    correct_parts,
    correct_whole_files,
    read_task_parts,
)
from transforms.correct.batch.plan import Task
from transforms.correct.batch.totals import Totals
from transforms.correct.batch.units import WorkUnit, plan_units
from transforms.correct.changes.corrector import Corrector
from transforms.correct.methods.loading import load_corrector, read_method
from transforms.correct.models.store import get_model_version
from transforms.system import storage
from transforms.system.text_files import open_output

STAGED_NAME = re.compile(r"[0-9a-f]{24}(-\d+)?\.\w+|totals\.json")
_TOTALS_FILE = "totals.json"


class MissingRecordError(MachineError):
    """A staged file was deleted while this run needed it."""


@dataclass(frozen=True)
class CorrectionJob:
    """Settings of a correction run. URIs must be absolute and accessible to all workers."""

    model: str
    staging: str
    options: CorrectionOptions
    log: str | None = None

    def plan_work_units(self, tasks: Sequence[Task], worker_count: int = 1) -> list[WorkUnit]:
        cost = read_method(self.model).relative_cost
        return plan_units(tasks, self._serialize_settings(), worker_count, cost)

    def _serialize_settings(self) -> str:
        """Serialize every setting that affects a file's corrected output and record."""
        options = replace(self.options, keep=frozenset()), sorted(self.options.keep)
        return repr((version("ocrpairs"), get_model_version(self.model), options, bool(self.log)))

    def get_staged_uri(self, unit: WorkUnit, suffix: str, part_index: int | None = None) -> str:
        return storage.join_uri(
            self.staging, unit.key + ("" if part_index is None else f"-{part_index}") + "." + suffix
        )


def get_shared_corrector(model_uri: str) -> Corrector:
    """Return the corrector for `model_uri`, cached per process until the model changes."""
    return _load_cached_corrector(model_uri, get_model_version(model_uri))


@lru_cache(maxsize=2)
def _load_cached_corrector(model_uri: str, version: object) -> Corrector:
    return load_corrector(model_uri)


def correct_unit(
    unit: WorkUnit, job: CorrectionJob, on_progress: ProgressCallback = int
) -> WorkUnit:
    if _is_unit_complete(unit, job):
        return unit
    if not unit.is_large:
        _correct_batch(unit, job, on_progress)
    else:
        _correct_stripe(unit, job, on_progress)
        if unit.stripe_count == 1:
            join_parts(unit, job)
    return unit


def _correct_batch(unit: WorkUnit, job: CorrectionJob, on_progress: ProgressCallback) -> None:
    log = io.BytesIO()
    corrector = get_shared_corrector(job.model)
    totals = correct_whole_files(corrector, unit.tasks, job.options, job.log and log, on_progress)
    storage.write_bytes(job.get_staged_uri(unit, "done"), totals.to_json_line() + log.getvalue())
    _write_completion_marker(unit, job)


def _correct_stripe(unit: WorkUnit, job: CorrectionJob, on_progress: ProgressCallback) -> None:
    corrector, skipped_totals = get_shared_corrector(job.model), Totals()
    for part_index, part in enumerate(
        read_task_parts(corrector, unit.tasks[0], job.options, skipped_totals)
    ):
        output, record = (job.get_staged_uri(unit, kind, part_index) for kind in ("output", "done"))
        if part_index % unit.stripe_count != unit.stripe or all(
            map(storage.is_file, (output, record))
        ):
            continue
        log, totals = io.BytesIO(), Totals()
        [corrected] = correct_parts(corrector, [part], job.options, job.log and log, totals)
        storage.write_bytes(output, corrected)
        storage.write_bytes(record, totals.to_json_line() + log.getvalue())
        on_progress(totals.characters)
    if skipped_totals.skipped:
        storage.write_bytes(job.get_staged_uri(unit, "done", 0), skipped_totals.to_json_line())


def join_parts(unit: WorkUnit, job: CorrectionJob) -> WorkUnit:
    if unit.is_large and not _is_unit_complete(unit, job):
        are_skipped = [bool(totals.skipped) for totals, _ in _read_unit_records(unit, job)]
        if not any(are_skipped):
            outputs = [
                job.get_staged_uri(unit, "output", part_index)
                for part_index in range(len(are_skipped))
            ]
            with open_output(unit.tasks[0].target) as file:
                for output in outputs:
                    file.write(_read_staged_file(output))
            _write_completion_marker(unit, job)
            for output in outputs:
                storage.delete_file(output)
    return unit


def _write_completion_marker(unit: WorkUnit, job: CorrectionJob) -> None:
    storage.write_bytes(job.get_staged_uri(unit, "written"), _fingerprint_targets(unit))


def _is_unit_complete(unit: WorkUnit, job: CorrectionJob) -> bool:
    """Return whether all staged results of `unit` exist and its output files are unmodified."""
    with suppress(MissingRecordError):
        if _read_staged_file(job.get_staged_uri(unit, "written")) == _fingerprint_targets(unit):
            consume(_read_unit_records(unit, job))
            return True
    return False


def _fingerprint_targets(unit: WorkUnit) -> bytes:
    files = (storage.stat_file(task.target) for task in unit.tasks)
    return repr([file and (file.size, file.modified_ns) for file in files]).encode()


def finalize_job(units: Iterable[WorkUnit], job: CorrectionJob) -> None:
    """Concatenate the logs of `units` and write their summed totals to the staging directory.

    The totals are stored in a file because Beam runner counters are unreliable.
    """
    totals = Totals()
    with open_output(job.log) if job.log else nullcontext(io.BytesIO()) as log:
        for _, unit in sorted({unit.index: unit for unit in units}.items()):
            for part_totals, lines in _read_unit_records(unit, job):
                totals.add_counts(part_totals)
                log.write(lines)
    storage.write_bytes(storage.join_uri(job.staging, _TOTALS_FILE), totals.to_json_line())


def read_totals(job: CorrectionJob) -> Totals:
    return _read_record(storage.join_uri(job.staging, _TOTALS_FILE))[0]


def _read_unit_records(unit: WorkUnit, job: CorrectionJob) -> Iterator[tuple[Totals, bytes]]:
    for part in count() if unit.is_large else [None]:
        totals, log = _read_record(job.get_staged_uri(unit, "done", part))
        yield totals, log
        if totals.files or totals.skipped:  # Only a file's last part increments `files`.
            return


def _read_record(uri: str) -> tuple[Totals, bytes]:
    totals, _, log = _read_staged_file(uri).partition(b"\n")
    return Totals.from_json_line(totals), log


def _read_staged_file(uri: str) -> bytes:
    try:
        return storage.read_bytes(uri)
    except FileNotFoundError as error:
        raise MissingRecordError(f"{uri} was deleted during the run: run it again") from error
