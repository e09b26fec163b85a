"""NumPy helpers shared by the decoder's modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def expand_ranges(starts: Array, lengths: Array) -> tuple[Array, Array]:
    """Return (range index, value) arrays that enumerate each `range(start, start + length)`."""
    range_indices = np.repeat(np.arange(len(starts)), lengths)
    shifts = starts - (np.cumsum(lengths) - lengths)
    return range_indices, np.arange(len(range_indices)) + shifts[range_indices]


def sum_by_key(keys: Array, values: Array) -> tuple[Array, Array]:
    """Return the sorted distinct keys and the sum of `values` for each key."""
    distinct, inverse = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(inverse, values, len(distinct))


def look_up_values(keys: Array, values: Array, queries: Array) -> Array:
    """Return the value of each of `queries` in the sorted `keys`, or 0 if it is absent."""
    if not len(keys):
        return np.zeros(queries.shape)
    indices = np.minimum(np.searchsorted(keys, queries), len(keys) - 1)
    return np.where(keys[indices] == queries, values[indices], 0)


def pack_pairs(first_indices: Array, second_indices: Array) -> Array:
    """Pack each pair of 32-bit indices into one sortable 64-bit key."""
    return first_indices.astype(np.int64) << 32 | second_indices


def unpack_pairs(keys: Array) -> tuple[Array, Array]:
    return keys >> 32, keys & 0xFFFFFFFF


def to_code_points(strings: list[str], width: int) -> Array:
    """Return a matrix of code points, one row per string, truncated or zero-padded to `width`."""
    return np.array(strings, dtype=f"<U{width}").view(np.uint32).reshape(len(strings), width)


def build_symbol_table(alphabet: str, first_id: int, default_id: int) -> Array:
    """Return a table that maps the letters of `alphabet` to consecutive IDs from `first_id`.

    Other code points map to `default_id`. Index the table with `take(code_points, mode="clip")`.
    """
    table = np.full(max(map(ord, alphabet + "z")) + 2, default_id, np.int64)
    table[[ord(letter) for letter in alphabet]] = np.arange(first_id, first_id + len(alphabet))
    return table
