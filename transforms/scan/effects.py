"""Image degradations that simulate the printing press, the paper and the scanner.

Each step operates on uint8 ink coverage: 0 is blank paper and 255 is solid black. `scale` is the
number of pixels that correspond to one pixel at 300 dpi.
"""

import cv2
import numpy as np

from transforms.core.profiles import Process
from transforms.scan.textures import (
    DEVIATION,
    NEUTRAL,
    compute_quantile_levels,
    sample_grain,
    sample_smooth_noise,
)

INK_SPREAD_SIGMA = 0.9
EDGE_SHARPNESS = 2.5
# Above MAX_PRESSURE, the background would darken.
MIN_PRESSURE, MAX_PRESSURE = -0.9, 0.6
LETTER_PIXELS = 18
LETTERS_PER_PATCH = 14
DROPOUT_PIXELS = 2.0
SPECKLE_RADIUS = 1.2
NOISE_GRAIN = 0.7
BLACK_THRESHOLD = 100


def degrade_patch(
    patch: np.ndarray,
    process: Process,
    row_severity: np.ndarray,
    scale: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return `patch` with the effects of `process` applied.

    `row_severity` holds a severity multiplier for each pixel row.
    """
    foreground = cv2.bitwise_not(patch)
    if process.dropout:
        foreground = _apply_dropout(foreground, process.dropout * row_severity, scale, rng)
    if process.spread or process.impression:
        foreground = _apply_pressure(foreground, process, row_severity, scale, rng)
    if process.bleed_through:
        foreground = _add_bleed_through(foreground, process.bleed_through, scale, rng)
    if process.specks:
        _add_speckle_noise(foreground, process.specks * row_severity, scale, rng)
    return cv2.bitwise_not(_simulate_scanner(foreground, process, scale, rng))


def _apply_dropout(
    foreground: np.ndarray, fractions: np.ndarray, scale: float, rng: np.random.Generator
) -> np.ndarray:
    """Erase about `fractions[row]` of the foreground, to simulate worn type and rough paper."""
    return foreground * (
        sample_grain(foreground.shape, DROPOUT_PIXELS * scale, rng)
        >= compute_quantile_levels(fractions)[:, None]
    )


def _apply_pressure(
    foreground: np.ndarray,
    process: Process,
    row_severity: np.ndarray,
    scale: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Thicken or thin the strokes in `foreground` to simulate uneven printing pressure.

    The image is blurred, then thresholded at a level that varies across the page.
    """
    height, width = foreground.shape
    letters = (int(height / (LETTER_PIXELS * scale)) + 1, int(width / (LETTER_PIXELS * scale)) + 1)
    patches = sample_smooth_noise(letters, LETTERS_PER_PATCH, rng)
    # A heavy-tailed distribution occasionally makes one letter very bold or very faint.
    variation = 0.6 * patches + 0.6 * rng.standard_t(4, letters)
    variation *= np.sqrt(row_severity[np.linspace(0, height - 1, letters[0]).astype(int), None])
    pressure = np.clip(process.spread + process.impression * variation, MIN_PRESSURE, MAX_PRESSURE)
    shift = cv2.resize((NEUTRAL * (1 + pressure)).astype(np.uint8), (width, height))
    blurred = cv2.GaussianBlur(foreground, (0, 0), INK_SPREAD_SIGMA * scale)
    offset = NEUTRAL - 2 * NEUTRAL * EDGE_SHARPNESS
    return cv2.addWeighted(blurred, EDGE_SHARPNESS, shift, EDGE_SHARPNESS, offset)


def _add_bleed_through(
    foreground: np.ndarray, strength: float, scale: float, rng: np.random.Generator
) -> np.ndarray:
    """Add a blurred mirror image of `foreground` to simulate text on the page's reverse side."""
    height, width = foreground.shape
    small = cv2.resize(
        foreground, (width // 3 + 1, height // 3 + 1), interpolation=cv2.INTER_NEAREST
    )
    reverse_side = np.roll(cv2.flip(small, 1), round(rng.uniform(-8, 8) * scale), axis=0)
    reverse_side = cv2.resize(cv2.GaussianBlur(reverse_side, (0, 0), 0.7 * scale), (width, height))
    return cv2.addWeighted(foreground, 1, reverse_side, strength, 0)


def _add_speckle_noise(
    foreground: np.ndarray,
    speckles_per_square_inch: np.ndarray,
    scale: float,
    rng: np.random.Generator,
) -> None:
    height, width = foreground.shape
    rows = np.repeat(
        np.arange(height), rng.poisson(speckles_per_square_inch * width / (300 * scale) ** 2)
    )
    speckle_count = len(rows)
    centers = np.column_stack([rng.integers(width, size=speckle_count), rows]).tolist()
    radii = (
        SPECKLE_RADIUS
        * scale
        * rng.lognormal(0, 0.4, (speckle_count, 1))
        * rng.uniform(0.7, 1.4, (speckle_count, 2))
    )
    for center, axes in zip(centers, radii.round().astype(int).tolist(), strict=True):
        cv2.ellipse(foreground, center, axes, rng.uniform(0, 180), 0, 360, (255,), cv2.FILLED)


def _simulate_scanner(
    foreground: np.ndarray, process: Process, scale: float, rng: np.random.Generator
) -> np.ndarray:
    """Apply blur, downsampling, noise and binarization, then resize back to keep boxes valid."""
    height, width = foreground.shape
    if process.blur:
        foreground = cv2.GaussianBlur(foreground, (0, 0), process.blur * scale)
    if process.resolution < 1:
        coarse = (
            max(round(width * process.resolution), 1),
            max(round(height * process.resolution), 1),
        )
        foreground = cv2.resize(foreground, coarse)
    if process.noise:
        gain = process.noise * 255 / DEVIATION
        noise = sample_grain(foreground.shape, NOISE_GRAIN * scale, rng)
        foreground = cv2.addWeighted(foreground, 1, noise, gain, -gain * NEUTRAL)
    if process.binarize:
        _, foreground = cv2.threshold(foreground, BLACK_THRESHOLD, 255, cv2.THRESH_BINARY)
    if process.resolution < 1:
        method = cv2.INTER_NEAREST_EXACT if process.binarize else cv2.INTER_LINEAR
        foreground = cv2.resize(foreground, (width, height), interpolation=method)
    return foreground
