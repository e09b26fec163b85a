"""Registration of a page's word boxes with its image.

A PDF's text layer is often offset from its image, and many engines report boxes in the coordinates
of a deskewed page.
"""

from collections.abc import Sequence

import cv2
import numpy as np

# The page is downscaled to this median box height in pixels. Shifts are in downscaled pixels.
_BOX_HEIGHT = 8
_X_SHIFTS, _Y_SHIFTS = np.arange(-24, 25), np.arange(-12, 13)
_ANGLES = np.radians(np.linspace(-2, 2, 21))
_MIN_BOX_COUNT, _MAX_BOX_COUNT = 20, 200
# Boxes are moved only if the foreground that they cover grows by more than this factor.
_MIN_GAIN = 1.03


def register_boxes(boxes_by_line: Sequence[np.ndarray], image: np.ndarray) -> Sequence[np.ndarray]:
    """Align `boxes_by_line`, one N x 4 array of word boxes per line, with `image`.

    The rotation and translation are chosen to maximize the foreground inside the boxes.
    """
    boxes = np.vstack([np.empty((0, 4)), *boxes_by_line])
    if len(boxes) < _MIN_BOX_COUNT:
        return boxes_by_line
    scale = min(_BOX_HEIGHT / max(np.median(boxes[:, 3] - boxes[:, 1]), 1), 1)
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    # The black-hat transform keeps only locally dark pixels, so borders and pictures do not count.
    kernel = np.ones((2 * _BOX_HEIGHT + 1,) * 2, np.uint8)
    sums = cv2.integral(cv2.morphologyEx(small, cv2.MORPH_BLACKHAT, kernel))
    center = boxes.reshape(-1, 2).mean(axis=0)
    sample = boxes[:: -(-len(boxes) // _MAX_BOX_COUNT)]
    scores = np.array(
        [
            _sum_foreground(sums, _rotate_box_centers(sample, angle, center) * scale)
            for angle in _ANGLES
        ]
    )
    if scores.max() <= _MIN_GAIN * scores[tuple(np.array(scores.shape) // 2)]:
        return boxes_by_line
    angle, y_index, x_index = np.unravel_index(scores.argmax(), scores.shape)
    shift = np.tile([_X_SHIFTS[x_index], _Y_SHIFTS[y_index]], 2) / scale
    return [
        _rotate_box_centers(line_boxes, _ANGLES[angle], center) + shift
        for line_boxes in boxes_by_line
    ]


def _rotate_box_centers(boxes: np.ndarray, angle: float, center: np.ndarray) -> np.ndarray:
    """Rotate the box centers about `center` by a small `angle` in radians, preserving sizes."""
    x, y = ((boxes[:, :2] + boxes[:, 2:]) / 2 - center).T
    return boxes + angle * np.column_stack([-y, x, -y, x])


def _sum_foreground(integral_image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Return the foreground sum in `boxes` for each (y, x) shift, using `integral_image`."""
    padded = np.pad(integral_image, ((_Y_SHIFTS[-1],) * 2, (_X_SHIFTS[-1],) * 2), "edge")
    shifted = np.lib.stride_tricks.sliding_window_view(padded, (len(_Y_SHIFTS), len(_X_SHIFTS)))
    left, top, right, bottom = (
        boxes.round().astype(int).clip(0, np.tile(integral_image.shape[::-1], 2) - 1).T
    )
    inside = (
        shifted[bottom, right] - shifted[top, right] - shifted[bottom, left] + shifted[top, left]
    )
    return inside.sum(axis=0)
