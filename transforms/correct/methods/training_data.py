"""The inputs of a training run, loaded as text pairs, plain texts or line images."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import cast

from transforms.core.lines import LineImage
from transforms.correct.documents.discovery import Locations, expand_uris
from transforms.correct.documents.inputs import (
    Pairs,
    TextPair,
    exclude_test_split,
    read_text_pairs,
    read_texts,
)
from transforms.dataset.reader import read_lines


@dataclass(frozen=True)
class TrainingData:
    pairs: Pairs | None
    text: Locations | None
    hold_out: bool

    def read_pairs(self, view: str) -> Iterable[TextPair]:
        """Return the pairs in ground truth format `view`, without the test split if `hold_out`."""
        pairs = () if self.pairs is None else read_text_pairs(self.pairs, view)
        return exclude_test_split(pairs) if self.hold_out else pairs

    def read_texts(self) -> Iterable[str]:
        return read_texts(self.text or ())

    def read_lines(self) -> Iterable[LineImage]:
        """Return the line images of all splits. `pairs` must name datasets."""
        return chain.from_iterable(map(read_lines, expand_uris(cast(Locations, self.pairs))))
