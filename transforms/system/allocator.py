"""Tune glibc's allocator for work on page images."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def raise_malloc_thresholds() -> None:
    """Raise glibc's mmap and trim thresholds, so that freed image buffers are reused."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)
