"""The `.traineddata` container format, and a reader for its little-endian values."""

import struct
from enum import IntEnum
from itertools import pairwise
from typing import Any

import numpy as np

_ABSENT = -1


class ModelPart(IntEnum):
    """The indexes of the LSTM recognizer's components in the file's offset table."""

    CONFIG = 0
    NETWORK = 17
    PUNCTUATION_GRAPH = 18
    WORD_GRAPH = 19
    NUMBER_GRAPH = 20
    CHARACTERS = 21
    RECODER = 22


class CorruptModelError(ValueError):
    """The data is not a valid Tesseract model."""


class UnsupportedModelError(Exception):
    """The model may be valid for Tesseract, but this package does not support it."""


class Cursor:
    """A sequential reader of binary values. `name` identifies `data` in error messages."""

    def __init__(self, data: bytes, name: str) -> None:
        self._data = data
        self._name = name
        self.position = 0

    def read_values(self, layout: str) -> tuple[Any, ...]:
        """Read the values of the `struct` format `layout`."""
        layout = f"<{layout}"
        return struct.unpack_from(
            layout, self._data, self._advance_position(struct.calcsize(layout))
        )

    def read_array(self, dtype: str, count: int) -> np.ndarray:
        start = self._advance_position(count * np.dtype(dtype).itemsize)
        return np.frombuffer(self._data, dtype, count, start)

    def read_string(self) -> str:
        (length,) = self.read_values("I")
        return self.read_array("u1", length).tobytes().decode(errors="replace")

    def _advance_position(self, size: int) -> int:
        start = self.position
        if not 0 <= size <= len(self._data) - start:
            raise CorruptModelError(f"its {self._name} is truncated")
        self.position += size
        return start


def split_parts(data: bytes) -> dict[int, bytes]:
    """Return the components of a `.traineddata` file, keyed by index in the offset table."""
    cursor = Cursor(data, "offset table")
    (count,) = cursor.read_values("i")
    offsets = cursor.read_array("<i8", count).tolist()
    starts = {index: start for index, start in enumerate(offsets) if start != _ABSENT}
    edges = [*starts.values(), len(data)]
    if edges != sorted(edges) or edges[0] != cursor.position:
        raise CorruptModelError("its offset table is invalid")
    spans = zip(starts, pairwise(edges), strict=True)
    return {index: data[start:end] for index, (start, end) in spans}
