"""PTransforms that write and read a dataset. All their side effects are idempotent."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

import apache_beam as beam
from apache_beam.coders import BooleanCoder
from apache_beam.transforms.userstate import ReadModifyWriteStateSpec

from transforms.core.records import Outcome, Pair
from transforms.core.settings import Settings
from transforms.dataset.chunks import Chunk, list_chunks
from transforms.dataset.description import record_versions
from transforms.dataset.ledger.commit_log import get_shared_commit_log
from transforms.dataset.planning.planner import plan_shards
from transforms.dataset.reader import list_shards
from transforms.dataset.shards.files import read_outcome_shard
from transforms.dataset.shards.slices import Slice, list_pending_papers
from transforms.dataset.shards.writer import ShardStore
from transforms.ingest.archives import Input, batch_inputs, list_inputs
from transforms.ingest.members import Index, Submission
from transforms.process.prerequisites import get_tool_versions
from transforms.process.result import BuiltPaper
from transforms.system.beam import StorageFlatMapFn, StorageFn
from transforms.system.storage import Location

# An emitted input that is still unplanned after this timeout is emitted again.
_RESEND_SECONDS = 600


@dataclass(eq=False)
class ListInputs(beam.PTransform):
    """Emit batches of the input files that are not yet assigned to shards of the dataset `output`.

    Each input element, regardless of its value, triggers one listing. The parameter `most` is the
    maximum number of batches that have been emitted but not yet assigned.
    """

    patterns: Sequence[str | Input]
    output: str | None = None
    watching: bool = field(default=False, kw_only=True)
    most: int | None = field(default=None, kw_only=True)

    def expand(self, ticks: beam.PCollection) -> beam.PCollection:
        listing = _ListFn(self.patterns, self.output, self.watching, self.most)
        return ticks | "List" >> beam.ParDo(listing)


@dataclass(eq=False)
class PlanShards(beam.PTransform):
    """Assign the papers of each `Index` to shards of the dataset `output`, and emit shard names."""

    output: str
    settings: Settings

    def expand(self, indexes: beam.PCollection) -> beam.PCollection:
        return indexes | "Plan" >> beam.ParDo(_PlanFn(self.output, self.settings))


@dataclass(eq=False)
class ResumeShards(beam.PTransform):
    """For each input element, emit the names of unpublished shards, oldest first.

    The parameter `most` is the maximum number of shard names.
    """

    output: str
    most: int | None = field(default=None, kw_only=True)

    def expand(self, ticks: beam.PCollection) -> beam.PCollection:
        return ticks | "Resume" >> beam.ParDo(_ResumeFn(self.output, self.most))


@dataclass(eq=False)
class ListUnbuiltPapers(beam.PTransform):
    """Map each shard name to the `Submission` of each paper in that shard that is not yet built.

    Shard names are deduplicated within a job. The shuffle is keyed by shard name, so one worker
    processes a whole shard and can publish it before the job ends.
    """

    output: str

    def expand(self, shards: beam.PCollection) -> beam.PCollection:
        keyed = shards | "Key" >> beam.Map(lambda s: (s, True)).with_output_types(tuple[str, bool])
        return keyed | "Once" >> beam.ParDo(_DeduplicateFn()) | ListSlices(self.output)


@dataclass(eq=False)
class ListSlices(beam.PTransform):
    """Map each shard `Slice` to the `Submission` of each paper in it that is not yet built."""

    output: str

    def expand(self, slices: beam.PCollection) -> beam.PCollection:
        return slices | "List" >> beam.ParDo(_SliceFn(self.output))


@dataclass(eq=False)
class WriteShards(beam.PTransform):
    """Save each `BuiltPaper` immediately, and publish a shard when all its papers are saved."""

    output: str
    settings: Settings

    def expand(self, papers: beam.PCollection) -> beam.PCollection:
        return papers | "Write" >> beam.ParDo(_WriteFn(self.output, self.settings))


@dataclass(eq=False)
class ReadPairs(beam.PTransform):
    """Read each `Pair` of a local or cloud dataset, as published at pipeline construction time.

    `boxes=False` is faster, and omits the elements' bounding boxes and OCR confidence.
    """

    location: Location
    boxes: bool = field(default=True, kw_only=True)

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        chunks = begin | "ListChunks" >> beam.Create(list_chunks(self.location))
        decode = StorageFlatMapFn(partial(Chunk.read_pairs, boxes=self.boxes))
        return chunks | "Decode" >> beam.ParDo(decode).with_output_types(Pair)


@dataclass(eq=False)
class ReadOutcomes(beam.PTransform):
    """Read the `Outcome` of every submission in a dataset."""

    location: Location

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        files = begin | "ListShards" >> beam.Create(list_shards(self.location, "papers"))
        decode = StorageFlatMapFn(read_outcome_shard)
        return files | "Decode" >> beam.ParDo(decode).with_output_types(Outcome)


@dataclass(eq=False)
class _ListFn(StorageFn):
    patterns: Sequence[str | Input]
    output: str | None
    watching: bool
    max_batches: int | None

    def setup(self) -> None:
        self._sent_times: dict[Input, float] = {}

    def process(self, _tick: object) -> Iterator[tuple[Input, ...]]:
        inputs = list_inputs(self.patterns, output=self.output, watching=self.watching)
        if self.output:
            inputs = get_shared_commit_log(self.output).filter_unplanned_inputs(inputs)
        inputs = [
            item for batch in islice(batch_inputs(inputs), self.max_batches) for item in batch
        ]
        if self.watching:
            now = time.monotonic()
            self._sent_times = {
                item: sent_time
                for item, sent_time in self._sent_times.items()
                if now - sent_time < _RESEND_SECONDS
            }
            inputs = [item for item in inputs if item not in self._sent_times]
            self._sent_times |= dict.fromkeys(inputs, now)
        yield from batch_inputs(inputs)


@dataclass(eq=False)
class _PlanFn(StorageFn):
    output: str
    settings: Settings

    def process(self, index: Index) -> Iterator[str]:
        yield from plan_shards(get_shared_commit_log(self.output), index, self.settings.limits)


@dataclass(eq=False)
class _ResumeFn(StorageFn):
    output: str
    max_shards: int | None

    def process(self, _tick: object) -> Iterator[str]:
        yield from ShardStore(self.output).list_unpublished_shards(
            get_shared_commit_log(self.output)
        )[: self.max_shards]


class _DeduplicateFn(beam.DoFn):
    # Runner state is rolled back together with lost output, whereas a marker file would not be.
    SEEN = beam.DoFn.StateParam(ReadModifyWriteStateSpec("seen", BooleanCoder()))

    def process(self, keyed: tuple[str, bool], seen: Any = SEEN) -> Iterator[Slice]:
        if not seen.read():
            seen.write(True)
            yield Slice(keyed[0])


@dataclass(eq=False)
class _SliceFn(StorageFn):
    output: str

    def setup(self) -> None:
        self._shards = ShardStore(self.output)

    def process(self, shard_slice: Slice) -> Iterator[Submission]:
        yield from list_pending_papers(self._shards, shard_slice)


@dataclass(eq=False)
class _WriteFn(StorageFn):
    output: str
    settings: Settings

    def setup(self) -> None:
        self._shards = ShardStore(self.output)
        self._versions_recorded = False

    def process(self, paper: BuiltPaper) -> None:
        if paper.is_settled:
            return
        if not self._versions_recorded:
            # Record the versions on a worker, because the launching host may not have TeX.
            record_versions(self.output, get_tool_versions(self.settings))
            self._versions_recorded = True
        self._shards.save_paper(paper)
