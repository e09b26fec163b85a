"""Cropping and deskewing of a page's lines for recognition."""

from collections.abc import Sequence
from statistics import mode

import cv2
import numpy as np
from more_itertools import map_reduce

from transforms.correct.documents.page import Line, Page
from transforms.correct.methods.reader.registration import register_boxes
from transforms.ocr.batched.lines import normalize_line_image
from transforms.scan.bands import WHITE, Band

# Fractions of the line's word height.
_SEARCH_MARGIN_Y, _SEARCH_MARGIN_X, _MARGIN = 0.5, 1.0, 0.1
# A PDF's boxes are often too narrow. Connected components within this gap belong to the line.
_GAP, _MAX_EXPANSION_COUNT = 0.18, 3
_MIN_CONTRAST = 32
_MAX_SLOPE = 0.06
_MIN_SLOPE_WORDS = 4
_MAX_SLOPE_WORDS = 200
# The x-height band consists of the rows with this fraction of the darkest row's foreground.
_MIN_BODY_DENSITY = 0.4
# A multiple of the x-height, reserved in a line without descenders.
_DESCENT = 0.3
_MIN_ROW_COUNT = 6
# Width divided by height. A wider box is a rule or an invalid box.
_MAX_ASPECT_RATIO = 300


def prepare_page_lines(page: Page, image: np.ndarray, height: int) -> dict[int, np.ndarray]:
    """Return normalized line images by line index, omitting lines with no box or foreground."""
    scale = np.tile(np.divide(image.shape[::-1], page.size or image.shape[::-1]), 2)
    prepared = {}
    for quarter_turns, indexes in _group_lines_by_rotation(page).items():
        upright = np.ascontiguousarray(np.rot90(image, -quarter_turns))
        lines = [
            _rotate_boxes(_get_line_boxes(page.lines[index]) * scale, image.shape, quarter_turns)
            for index in indexes
        ]
        for index, registered in zip(indexes, register_boxes(lines, upright), strict=True):
            boxes = registered.clip(0, upright.shape[::-1] * 2).round().astype(int)
            boxes = boxes[(boxes[:, :2] < boxes[:, 2:]).all(axis=1)]
            pixels = _crop_line(upright, boxes) if len(boxes) else None
            if (
                pixels is not None
                and _MIN_ROW_COUNT <= len(pixels) > pixels.shape[1] / _MAX_ASPECT_RATIO
            ):
                prepared[index] = normalize_line_image(pixels, height)
    return dict(sorted(prepared.items()))


def _group_lines_by_rotation(page: Page) -> dict[int, list[int]]:
    """Group the line indices of `page` by rotation, in multiples of 90 degrees.

    A one-word line with no declared angle is assigned the page's default rotation.
    """
    rotations = {
        index: line.quarter_turns
        for index, line in enumerate(page.lines)
        if len(line.words) > 1 or line.angle
    }
    is_declared = any(line.angle for line in page.lines)
    default = 0 if is_declared else mode(rotations.values() or [0])
    return map_reduce(range(len(page.lines)), lambda index: rotations.get(index, default))


def _rotate_boxes(boxes: np.ndarray, shape: tuple[int, ...], quarter_turns: int) -> np.ndarray:
    """Return `boxes` transformed by the clockwise rotation of an image of `shape`."""
    for turn in range(quarter_turns):
        left, top, right, bottom = boxes.T
        boxes = np.column_stack([shape[turn % 2] - bottom, left, shape[turn % 2] - top, right])
    return boxes


def _get_line_boxes(line: Line) -> np.ndarray:
    boxes: Sequence = [word.box for word in line.words]
    if not all(boxes):
        boxes = [line.box] if line.box else []
    return np.array(boxes, float).reshape(-1, 4)


def _crop_line(image: np.ndarray, boxes: np.ndarray) -> np.ndarray | None:
    """Crop and deskew a line, fitting the crop to the foreground because `boxes` are imprecise."""
    size = float(np.percentile(boxes[:, 3] - boxes[:, 1], 80))
    x_centers = (boxes[:, 0] + boxes[:, 2]) / 2
    slope = _measure_slope(x_centers, boxes)
    margin_x, margin_y = round(_SEARCH_MARGIN_X * size), round(_SEARCH_MARGIN_Y * size)
    left, right = boxes[:, 0].min() - margin_x, boxes[:, 2].max() + margin_x
    levels = boxes[:, 1::2] - (slope * (x_centers - left))[:, None]
    # Limit the effect of a single box that includes noise or an adjacent line.
    top = max(levels[:, 0].min(), np.median(levels[:, 0]) - size)
    bottom = min(levels[:, 1].max(), np.median(levels[:, 1]) + size)
    matrix = np.array([[1, 0, left], [slope, 1, round(top) - margin_y]], float)
    pixels = cv2.warpAffine(
        image,
        matrix,
        (right - left, round(bottom - top) + 2 * margin_y),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return _crop_line_to_foreground(
        pixels, Band(margin_x, margin_y, right - left - margin_x, len(pixels) - margin_y), size
    )


def _measure_slope(x_centers: np.ndarray, boxes: np.ndarray) -> float:
    """Estimate a line's slope as the median slope between the edges of distant word `boxes`."""
    if len(boxes) < _MIN_SLOPE_WORDS:
        return 0
    step = 1 + len(boxes) // _MAX_SLOPE_WORDS
    x_centers, boxes = x_centers[::step], boxes[::step]
    runs = x_centers[:, None] - x_centers
    is_far = runs > np.ptp(x_centers) / 3
    slopes = [(edges[:, None] - edges)[is_far] / runs[is_far] for edges in boxes[:, 1::2].T]
    return float(np.median(slopes).clip(-_MAX_SLOPE, _MAX_SLOPE)) if is_far.any() else 0


def _crop_line_to_foreground(
    pixels: np.ndarray, line_box: Band, word_height: float
) -> np.ndarray | None:
    """Crop `pixels` to the line at `line_box`, erasing the foreground of adjacent lines."""
    if not line_box.crop_image(pixels).size or np.ptp(line_box.crop_image(pixels)) < _MIN_CONTRAST:
        return None
    foreground = (
        pixels <= cv2.threshold(line_box.crop_image(pixels), 0, WHITE, cv2.THRESH_OTSU)[0]
    ).view(np.uint8)
    rows = line_box.crop_image(foreground).sum(axis=1, dtype=np.int32)
    body = line_box.top + np.flatnonzero(rows >= _MIN_BODY_DENSITY * rows.max())
    first, baseline = int(body[0]), int(body[-1]) + 1
    _, labels, stats, centroids = cv2.connectedComponentsWithStats(foreground, ltype=cv2.CV_32S)
    (lefts, tops), (rights, bottoms) = stats[1:, :2].T, (stats[1:, :2] + stats[1:, 2:4]).T
    is_clipped = (tops == 0) | (bottoms == len(pixels))
    is_inside = (line_box.top <= centroids[1:, 1]) & (centroids[1:, 1] < line_box.bottom)
    is_same_row = ((tops < baseline) & (bottoms > first)) | (is_inside & ~is_clipped)
    left, right = line_box.left, line_box.right
    for _ in range(_MAX_EXPANSION_COUNT):
        is_in_line = (
            is_same_row
            & (rights > left - _GAP * word_height)
            & (lefts < right + _GAP * word_height)
        )
        if not is_in_line.any():
            return None
        left, right = min(left, lefts[is_in_line].min()), max(right, rights[is_in_line].max())
    top = np.where(is_clipped, np.maximum(tops, line_box.top), tops)[is_in_line].min()
    bottom = np.where(is_clipped, np.minimum(bottoms, line_box.bottom), bottoms)[is_in_line].max()
    bottom = max(bottom, baseline + round(_DESCENT * (baseline - first)))
    margin = round(_MARGIN * (bottom - top))
    frame = Band(lefts[is_in_line].min(), top, rights[is_in_line].max(), bottom)
    frame = frame.add_margins(margin, margin, pixels)
    is_outside_line = np.append(False, ~is_in_line)[frame.crop_image(labels)]
    framed = frame.crop_image(pixels)
    background = np.percentile(framed[::4, ::8], 75)
    framed[cv2.dilate(is_outside_line.view(np.uint8), np.ones((3, 3), np.uint8)) > 0] = background
    return framed
