"""Data augmentation: random geometric distortion and scan degradation of line images."""

from dataclasses import replace
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from transforms.core.profiles import Process, load_profile
from transforms.correct.methods.reader.training.segments import LineSegment
from transforms.ocr.batched.lines import FOREGROUND_THRESHOLD, normalize_line_image
from transforms.scan.bands import WHITE
from transforms.scan.effects import degrade_patch
from transforms.scan.simulate import sample_process

_ARCHIVE_PROFILE = load_profile("archive")
# Pixels per em of a ten-point font at 300 dpi, the size for which the effects are calibrated.
_REFERENCE_EM = 42
# Lengths are in ems.
_ASCENT, _DESCENT = 0.69, 0.2
_MIN_MARGIN, _MEAN_EXTRA_MARGIN = 0.05, 0.09
_LEADING = (1.0, 1.35)
_SLOPE, _SLANT = 0.004, 0.02
_WIDTHS = (0.9, 1.18)
_MAX_STRETCH = 1.12
_SEVERITIES = (0.0, 1.1, 0.1)
_SPREADS = (-0.12, 0.55, 0.18)
_ADJACENT_LINE_PROBABILITY = 0.35


class LineGeometry(NamedTuple):
    """The margins above and below a line, in ems, and its horizontal scale factor."""

    above: float
    below: float
    x_scale: float

    @classmethod
    def sample_geometry(cls, rng: Random) -> LineGeometry:
        above, below = (_MIN_MARGIN + rng.expovariate(1 / _MEAN_EXTRA_MARGIN) for _ in "ab")
        return cls(above, below, rng.uniform(*_WIDTHS))

    def compute_max_ems(self, height: int, width: int) -> float:
        """Return the maximum text width, in ems, for an image of `height` x `width` pixels."""
        ems = (self.above + _ASCENT + _DESCENT + self.below) * width / height / self.x_scale
        return ems * _MAX_STRETCH


def augment_segment(
    segment: LineSegment, frame: LineGeometry, height: int, width: int, rng: Random
) -> np.ndarray:
    """Return an augmented line of exactly `height` x `width` pixels, for uniform batches."""
    pixels = _warp_segment_into_frame(segment, frame, rng)
    scale = rng.uniform(0.75, 1.15)
    noise = np.random.default_rng(rng.getrandbits(64))
    pixels = degrade_patch(pixels, _sample_scan_process(rng), np.ones(len(pixels)), scale, noise)
    line = normalize_line_image(pixels, height)
    if line.shape[1] * _MAX_STRETCH >= width:
        return cv2.resize(line, (width, height))
    padding = width - line.shape[1]
    before = rng.choice((0, padding))
    return cv2.copyMakeBorder(line, 0, 0, before, padding - before, cv2.BORDER_CONSTANT, value=(1,))


def _warp_segment_into_frame(segment: LineSegment, frame: LineGeometry, rng: Random) -> np.ndarray:
    """Scale `segment` into `frame`, with random skew and slant, and parts of adjacent lines."""
    left, top, width, height = cv2.boundingRect(
        (segment.pixels < FOREGROUND_THRESHOLD).view(np.uint8)
    )
    scale = _REFERENCE_EM / segment.em
    ascent = (
        max((segment.baseline - top) * scale, _ASCENT * _REFERENCE_EM) + frame.above * _REFERENCE_EM
    )
    descent = max((top + height - segment.baseline) * scale, _DESCENT * _REFERENCE_EM)
    rows = round(ascent + descent + frame.below * _REFERENCE_EM)
    side = _REFERENCE_EM * rng.uniform(0.06, 0.2)
    columns = round(width * scale * frame.x_scale + 2 * side)
    slope = np.clip(rng.gauss(0, _SLOPE), *np.array([-3, 3]) / columns)
    linear = np.array([[scale * frame.x_scale, rng.gauss(0, _SLANT)], [slope, scale]])
    shift = (columns / 2, ascent) - linear @ (left + width / 2, segment.baseline)

    def warp_with_offset(x_offset: float, y_offset: float) -> np.ndarray:
        matrix = np.column_stack([linear, shift + np.array([x_offset, y_offset])])
        return cv2.warpAffine(segment.pixels, matrix, (columns, rows), borderValue=(WHITE,))

    warped = warp_with_offset(0, 0)
    if rng.random() < _ADJACENT_LINE_PROBABILITY:
        leading = rng.uniform(*_LEADING) * _REFERENCE_EM * rng.choice((-1, 1))
        warped = np.minimum(warped, warp_with_offset(rng.uniform(-0.4, 0.4) * columns, leading))
    return warped


def _sample_scan_process(rng: Random) -> Process:
    """Sample scan degradation parameters from the `archive` profile.

    The severity is reduced, and strokes may become thinner as well as thicker.
    """
    profile = replace(_ARCHIVE_PROFILE, severity=rng.triangular(*_SEVERITIES))
    process = sample_process(
        profile, seed=rng.getrandbits(32), paper_id="", page_number=0, variant=0
    )
    return replace(
        process,
        spread=rng.triangular(*_SPREADS),
        resolution=min(rng.uniform(0.42, 1.5), 1),
    )
