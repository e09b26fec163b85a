"""The result of building one submission."""

from collections.abc import Iterator
from dataclasses import dataclass

from transforms.core.decoding import decode_pairs
from transforms.core.records import Outcome, Pair


@dataclass(frozen=True, slots=True)
class BuiltPaper:
    """A paper's outcome, and its pairs and line images as Avro files (empty if there are none).

    `is_settled` is true if the outcome was determined without processing the paper. Such an outcome
    is already stored in the commit log, so it need not be saved again.
    """

    outcome: Outcome
    avro: bytes = b""
    shard: str = ""
    is_settled: bool = False
    lines: bytes = b""

    def pairs(self) -> Iterator[Pair]:
        return decode_pairs(self.avro) if self.avro else iter(())
