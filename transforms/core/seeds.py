"""Deterministic random values that depend only on a key, not on process, order or retries."""

import hashlib
import json

# Irrational strides, whose multiples modulo 1 form independent low-discrepancy sequences.
STRIDES = (0.6180339887498949, 0.41421356237309515)


def derive_seed(*key: int | str) -> int:
    return int.from_bytes(hashlib.blake2b(json.dumps(key).encode(), digest_size=8).digest())


def draw_fraction(*key: int | str) -> float:
    """Return a uniform value in [0, 1), determined by `key`."""
    return (derive_seed(*key) >> 11) / (1 << 53)


def draw_low_discrepancy_fractions(index: int, *key: int | str) -> list[float]:
    """Return two uniform values in [0, 1), as element `index` of a low-discrepancy sequence.

    `key` determines the sequence's offset. Consecutive indexes cover the range evenly, so even a
    few pages sample all processes of a scan profile, and error rates converge quickly.
    """
    return [(draw_fraction(*key, axis) + index * stride) % 1 for axis, stride in enumerate(STRIDES)]
