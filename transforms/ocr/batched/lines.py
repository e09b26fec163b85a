"""Line cropping and normalization for the network, following Tesseract."""

from collections.abc import Sequence
from statistics import median

import cv2
import numpy as np

from transforms.scan.bands import WHITE, Band

FOREGROUND_THRESHOLD = WHITE // 2
PADDING = 4
# Foreground within this many pixels of a line's box belongs to that line.
_BOX_TOLERANCE_PIXELS = 2
# Fractions of the median ascent, the distance from a line's baseline to its top.
_NOISE_MARGIN_X, _NOISE_MARGIN_Y = 1.0, 0.3
_DESCENT = 0.28
_MIN_ASCENDER_HEIGHT = 0.75
# The baseline is below the last row with this fraction of the darkest row's foreground.
_MIN_BODY_DENSITY = 0.4
# Below this scale, Tesseract uses area averaging instead of interpolation.
_AREA_SCALE = 0.7


def compute_crop_boxes(image: np.ndarray, lines: Sequence[Band]) -> list[Band]:
    """Return the crop box of each of `lines`, which must be non-empty and within `image`.

    Like Tesseract, this reserves space for ascenders and descenders in a line that has none, and
    includes nearby speckle noise, which causes a tenth of its errors on a degraded page.
    """
    ascents = [_measure_ascent(line.crop_image(image)) for line in lines]
    median_ascent = median(ascents)
    noise = cv2.threshold(image, FOREGROUND_THRESHOLD, WHITE, cv2.THRESH_BINARY_INV)[1]
    for line in lines:
        line.add_margins(_BOX_TOLERANCE_PIXELS, _BOX_TOLERANCE_PIXELS, image).crop_image(noise)[
            :
        ] = 0
    frames = []
    for line, ascent, x_limits in zip(
        lines, ascents, _compute_horizontal_limits(lines), strict=True
    ):
        left, top, right, bottom = line
        baseline = top + ascent
        if ascent < _MIN_ASCENDER_HEIGHT * median_ascent:
            top = round(baseline - median_ascent)
        bottom = max(bottom, round(baseline + _DESCENT * min(baseline - top, median_ascent)))
        search_box = line.add_margins(
            round(_NOISE_MARGIN_X * median_ascent), round(_NOISE_MARGIN_Y * median_ascent), image
        )
        search_box = search_box._replace(
            left=max(search_box.left, x_limits[0]), right=min(search_box.right, x_limits[1])
        )
        x, y, width, height = cv2.boundingRect(search_box.crop_image(noise))
        if width:
            left, right = min(left, search_box.left + x), max(right, search_box.left + x + width)
            top, bottom = min(top, search_box.top + y), max(bottom, search_box.top + y + height)
        frames.append(Band(left, top, right, bottom).add_margins(PADDING, PADDING, image))
    return frames


def normalize_line_image(pixels: np.ndarray, height: int) -> np.ndarray:
    """Scale a grayscale line to `height` rows, and normalize black to -1 and white to 1."""
    scale = height / len(pixels)
    size = (max(round(pixels.shape[1] * scale), height // 2), height)
    method = cv2.INTER_AREA if scale < _AREA_SCALE else cv2.INTER_LINEAR
    scaled = cv2.resize(pixels, size, interpolation=method)
    black, white = _estimate_black_and_white_levels(scaled[height // 2])
    levels = (np.arange(WHITE + 1) - black) / max((white - black) / 2, 1) - 1
    return cv2.LUT(scaled, levels.clip(-1, 1).astype(np.float32))


def _compute_horizontal_limits(lines: Sequence[Band]) -> list[list[int]]:
    """Return the x range to which each box in `lines` can expand without overlapping another."""
    lefts, tops, rights, bottoms = np.array(lines).T
    middles = (tops + bottoms)[:, None] / 2
    is_same_row, clearance = (tops < middles) & (middles < bottoms), PADDING + _BOX_TOLERANCE_PIXELS
    starts = np.where(is_same_row & (rights <= lefts[:, None]), rights + clearance, 0).max(axis=1)
    unbounded = np.iinfo(int).max
    stops = np.where(is_same_row & (lefts >= rights[:, None]), lefts - clearance, unbounded).min(
        axis=1
    )
    return np.column_stack([np.minimum(starts, lefts), np.maximum(stops, rights)]).tolist()


def _measure_ascent(pixels: np.ndarray) -> int:
    row_sums = cv2.reduce(~pixels, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()
    return int(np.flatnonzero(row_sums >= _MIN_BODY_DENSITY * row_sums.max())[-1]) + 1


def _estimate_black_and_white_levels(row: np.ndarray) -> tuple[int, int]:
    """Return the 25th percentile of `row`'s local minima and the 75th of its local maxima."""
    slope_changes = np.diff(np.sign(np.diff(row.astype(np.int16))))
    minima, maxima = np.sort(row[1:-1][slope_changes > 0]), np.sort(row[1:-1][slope_changes < 0])
    black = int(minima[len(minima) // 4]) if len(minima) else 0
    return black, int(maxima[3 * len(maxima) // 4]) if len(maxima) else WHITE
