"""The PTransform that indexes the submissions in input batches."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import apache_beam as beam

from transforms.ingest.archives import Input
from transforms.ingest.members import Index, index_inputs
from transforms.ingest.metadata import Selection, make_selector
from transforms.system.beam import StorageFn


@dataclass(eq=False)
class IndexInputs(beam.PTransform):
    """A PTransform that maps each input batch to an `Index` of its submissions.

    `selection` supplies the category and license filters.
    """

    selection: Selection = field(default_factory=Selection)

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        return batches | beam.Reshuffle() | "Index" >> beam.ParDo(_IndexFn(self.selection))


@dataclass(eq=False)
class _IndexFn(StorageFn):
    selection: Selection

    def process(self, inputs: tuple[Input, ...]) -> Iterator[Index]:
        index = index_inputs(inputs)
        selected = tuple(map(make_selector(self.selection), index.submissions))
        yield replace(index, submissions=selected)
