"""Extraction of line images, with their ground truth, from a rendered page and its scan."""

from collections.abc import Iterator
from itertools import accumulate

import cv2
import numpy as np

from transforms.align.tasks import PageTask
from transforms.core.lines import LineImage
from transforms.scan.bands import WHITE, Band
from transforms.scan.simulate import Scan
from transforms.truth.lines import PrintedLine

# Fractions of the font size. A crop includes this space even without ascenders or descenders.
_ASCENT, _DESCENT = 0.78, 0.28


def crop_line_images(task: PageTask, rendered_page: np.ndarray, scan: Scan) -> Iterator[LineImage]:
    for line in task.lines:
        font_boxes = _compute_font_boxes(line)
        frame, clean = _crop_boxes(rendered_page, line.boxes, font_boxes)
        box, image = frame, clean
        if scan.image is not rendered_page:
            box, image = _crop_boxes(
                scan.image, scan.transform_boxes(line.boxes), scan.transform_boxes(font_boxes)
            )
        spaces = accumulate((len(word) + 1 for word in line.words[:-1]), initial=-1)
        split_points = zip(
            spaces, (round(left) - frame.left for left in line.boxes[:, 0]), strict=True
        )
        yield LineImage(
            task.paper_id,
            task.page,
            line.number,
            task.variant,
            line.region,
            " ".join(line.words),
            image,
            list(box),
            None if image is clean else clean,
            round(line.baseline) - frame.top,
            round(line.type_size, 2),
            [number for split_point in list(split_points)[1:] for number in split_point],
            scan.profile,
        )


def _compute_font_boxes(line: PrintedLine) -> np.ndarray:
    font_boxes = line.boxes.copy()
    font_boxes[:, 1::2] = line.baseline + line.type_size * np.array([-_ASCENT, _DESCENT])
    return font_boxes


def _crop_boxes(
    page_image: np.ndarray, boxes: np.ndarray, font_boxes: np.ndarray
) -> tuple[Band, bytes]:
    """Return the crop rectangle and a PNG of the pixels in `boxes` on a white background.

    The rectangle also covers `font_boxes`.
    """
    corners = np.vstack([boxes, font_boxes]).round().astype(int).clip(0, page_image.shape[::-1] * 2)
    frame = Band(*corners[:, :2].min(axis=0).tolist(), *corners[:, 2:].max(axis=0).tolist())
    pixels = np.full_like(frame.crop_image(page_image), WHITE)
    for corner in corners[: len(boxes)]:
        Band(*(corner - frame[:2] * 2)).crop_image(pixels)[:] = Band(*corner).crop_image(page_image)
    return frame, cv2.imencode(".png", pixels)[1].tobytes()
