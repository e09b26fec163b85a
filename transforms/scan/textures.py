"""Tiled and low-resolution random fields, which avoid the cost of per-pixel sampling."""

from functools import cache
from statistics import NormalDist

import cv2
import numpy as np

TILE_SIZE = 509
NEUTRAL = 128
# The standard deviation, in gray levels.
DEVIATION = 32
_LEVEL_CDF = [NormalDist(NEUTRAL, DEVIATION).cdf(level) for level in range(NEUTRAL + 1)]


def sample_grain(
    shape: tuple[int, ...], correlation_length: float, rng: np.random.Generator
) -> np.ndarray:
    """Return uint8 Gaussian noise around NEUTRAL, correlated over `correlation_length` pixels."""
    height, width = shape
    tile = np.roll(
        _generate_tile(round(correlation_length, 1)),
        tuple(rng.integers(TILE_SIZE, size=2)),
        axis=(0, 1),
    )
    return cv2.copyMakeBorder(
        tile, 0, max(height - TILE_SIZE, 0), 0, max(width - TILE_SIZE, 0), cv2.BORDER_WRAP
    )[:height, :width]


def compute_quantile_levels(fractions: np.ndarray) -> np.ndarray:
    """Return the gray level of `sample_grain`'s noise at each quantile `min(fractions, 0.5)`."""
    return np.searchsorted(_LEVEL_CDF, np.minimum(fractions, 0.5)).astype(np.uint8)


def sample_smooth_noise(
    shape: tuple[int, ...], correlation_length: float, rng: np.random.Generator
) -> np.ndarray:
    """Return noise of about unit variance, correlated over `correlation_length` array elements."""
    height, width = shape
    coarse = rng.standard_normal(
        (int(height / correlation_length) + 2, int(width / correlation_length) + 2), np.float32
    )
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


@cache
def _generate_tile(correlation_length: float) -> np.ndarray:
    noise = np.random.default_rng(0).standard_normal((TILE_SIZE, TILE_SIZE), np.float32)
    blurred = cv2.GaussianBlur(noise, (0, 0), max(correlation_length, 0.1))
    return np.clip(NEUTRAL + DEVIATION * blurred / blurred.std(), 0, 255).astype(np.uint8)
