"""Simulation of uneven text spacing: wider letter spacing and narrower word spacing.

Only blank pixel columns are added or removed. Line ends stay fixed, as in justified text.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from transforms.scan.bands import WHITE, Band, find_bands

FOREGROUND_THRESHOLD = 224
# Pixels at 300 dpi.
MAX_LINE_HEIGHT = 70
MIN_GUTTER_WIDTH = 38
# Fractions of the line height.
WORD_GAP = 0.24
MAX_PUNCTUATION_WIDTH = 0.2
OPENED_GAP_RANGE = (0.22, 0.45)
CLOSED_GAP_RANGE = (0.04, 0.16)
# The probability of perturbing each kind of gap, relative to a gap between words. Compositors put a
# thin space before punctuation, so that gap has the highest weight.
LETTER_WEIGHT, PUNCTUATION_WEIGHT = 0.25, 4.0


@dataclass(frozen=True, eq=False)
class RespacedLine:
    """A text line, with the left and right x coordinates of its glyphs before and after a shift."""

    area: Band
    old_edges: np.ndarray
    new_edges: np.ndarray


def respace_lines(
    image: np.ndarray, fractions: np.ndarray, scale: float, rng: np.random.Generator
) -> tuple[RespacedLine, ...]:
    """Randomly shift the glyphs of each text line in `image` horizontally, in place.

    `fractions` holds, for each pixel row, the approximate fraction of word spaces to narrow.
    """
    lines = []
    for area in _find_lines(image, scale):
        pixels = area.crop_image(image)
        foreground = pixels.min(axis=0) < FOREGROUND_THRESHOLD
        old_edges = np.flatnonzero(np.diff(foreground, prepend=False, append=False))
        new_edges = _sample_edges(old_edges, len(pixels), fractions[area.top], rng)
        if new_edges is not None:
            _shift_segments(pixels, old_edges, new_edges)
            lines.append(RespacedLine(area, old_edges + area.left, new_edges + area.left))
    return tuple(lines)


def shift_boxes(boxes: np.ndarray, lines: Sequence[RespacedLine]) -> np.ndarray:
    moved = np.array(boxes, float).reshape(-1, 4)
    xs, ys = ((moved[:, :2] + moved[:, 2:]) / 2).T
    for line in lines:
        left, top, right, bottom = line.area
        inside = (top <= ys) & (ys < bottom) & (left <= xs) & (xs < right)
        edges = moved[inside, ::2]
        moved[inside, ::2] = edges + np.interp(
            edges, line.old_edges, line.new_edges - line.old_edges
        )
    return moved


def _find_lines(image: np.ndarray, scale: float) -> Iterator[Band]:
    """Yield the text lines of `image`, split at blank pixel rows and between text columns."""
    for band in find_bands(image, round(2 * scale)):
        for column in _find_columns(image, band, MIN_GUTTER_WIDTH * scale):
            for line in find_bands(column.crop_image(image), round(2 * scale)):
                if line.bottom - line.top <= MAX_LINE_HEIGHT * scale:
                    yield Band(*np.add(line, column[:2] * 2).tolist())


def _find_columns(image: np.ndarray, band: Band, min_gutter_width: float) -> list[Band]:
    foreground = band.left + np.flatnonzero(band.crop_image(image).min(axis=0) < WHITE)
    runs = np.split(foreground, np.flatnonzero(np.diff(foreground) > min_gutter_width) + 1)
    return [Band(int(run[0]), band.top, int(run[-1]) + 1, band.bottom) for run in runs]


def _sample_edges(
    edges: np.ndarray, height: int, fraction: float, rng: np.random.Generator
) -> np.ndarray | None:
    """Return perturbed `edges` (glyphs' left and right x coordinates), or None for no change."""
    lengths = np.diff(edges)
    gaps, next_widths = lengths[1::2], lengths[2::2]
    between_words = gaps > WORD_GAP * height
    if not between_words.any():
        return None
    before_punctuation = (next_widths < MAX_PUNCTUATION_WIDTH * height) & np.append(
        between_words[1:], True
    )
    weights = np.where(
        between_words, 1, np.where(before_punctuation, PUNCTUATION_WEIGHT, LETTER_WEIGHT)
    )
    is_perturbed = rng.random(len(gaps)) < fraction * weights
    elastic = between_words & ~is_perturbed
    if not is_perturbed.any() or not elastic.any():
        return None
    widths = np.where(
        between_words,
        rng.uniform(*CLOSED_GAP_RANGE, len(gaps)),
        rng.uniform(*OPENED_GAP_RANGE, len(gaps)),
    )
    change = np.where(is_perturbed, widths * height - gaps, 0)
    change[elastic] -= change.sum() / elastic.sum()
    shifts = np.append(0, np.cumsum(change).round().astype(int))
    if (gaps + np.diff(shifts)).min() < 1:
        return None
    return edges + np.repeat(shifts, 2)


def _shift_segments(pixels: np.ndarray, old_edges: np.ndarray, new_edges: np.ndarray) -> None:
    """Move the glyphs in `pixels` from the x coordinates `old_edges` to `new_edges`, in place.

    Each glyph moves with half of the blank space on either side, to preserve its antialiasing.
    """
    shifts = (new_edges - old_edges)[::2]
    changed = np.flatnonzero(np.diff(shifts))
    boundaries = [
        0,
        *((old_edges[2 * changed + 1] + old_edges[2 * changed + 2]) // 2),
        pixels.shape[1],
    ]
    original = pixels.copy()
    pixels[:] = WHITE
    for (start, end), shift in zip(pairwise(boundaries), [0, *shifts[changed + 1]], strict=True):
        start, end = max(start, -shift), min(end, pixels.shape[1] - shift)
        target = pixels[:, start + shift : end + shift]
        np.minimum(target, original[:, start:end], out=target)
