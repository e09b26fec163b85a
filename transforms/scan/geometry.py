"""Skew and warp transforms for images and bounding boxes."""

from dataclasses import dataclass
from math import radians

import cv2
import numpy as np

from transforms.scan.bands import WHITE, Band

KNOT_COUNT = 17


@dataclass(frozen=True)
class Distortion:
    """A horizontal shear about `center_y`, followed by a vertical offset for each column.

    `y_offsets` is interpolated linearly between `knots`. The two shears approximate a small
    rotation. Each interval between knots is one affine map, which is much faster than a per-pixel
    remap.
    """

    shear: float
    center_y: float
    knots: tuple[int, ...]
    y_offsets: tuple[float, ...]

    def transform_boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Return axis-aligned bounds of the transformed N x 4 (left, top, right, bottom) boxes."""
        corners = np.asarray(boxes, float).reshape(-1, 4)
        ys = corners[:, [1, 1, 3, 3]]
        xs = corners[:, [0, 2, 0, 2]] + self.shear * (ys - self.center_y)
        ys = ys + np.interp(xs, self.knots, self.y_offsets)
        return np.column_stack([xs.min(axis=1), ys.min(axis=1), xs.max(axis=1), ys.max(axis=1)])

    def warp_image(self, image: np.ndarray, foreground: Band) -> np.ndarray:
        """Return a warped copy of `image`, which must be white outside `foreground`."""
        warped = np.full_like(image, WHITE)
        bounds = self.compute_bounds(foreground)
        for index in range(len(self.knots) - 1):
            start, end = self.knots[index : index + 2]
            strip = Band(max(start, bounds.left), bounds.top, min(end, bounds.right), bounds.bottom)
            if strip.left >= strip.right:
                continue
            slope = (self.y_offsets[index + 1] - self.y_offsets[index]) / (end - start)
            source_y = np.array(
                [-slope, 1, strip.top - self.y_offsets[index] - slope * (strip.left - start)]
            )
            source_x = (
                np.array([1, 0, strip.left + self.shear * self.center_y]) - self.shear * source_y
            )
            strip.crop_image(warped)[:] = cv2.warpAffine(
                image,
                np.array([source_x, source_y]),
                (strip.right - strip.left, strip.bottom - strip.top),
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderValue=(WHITE,),
            )
        return warped

    def compute_bounds(self, foreground: Band) -> Band:
        """Return a rectangle that contains `foreground` after the transform."""
        left, _, right, _ = self.transform_boxes(np.array(foreground))[0]
        top, bottom = foreground.top + min(self.y_offsets), foreground.bottom + max(self.y_offsets)
        return Band(*(int(edge) for edge in (*np.floor([left, top]), *np.ceil([right, bottom]))))


def sample_distortion(
    shape: tuple[int, ...], foreground: Band, skew: float, warp: float, rng: np.random.Generator
) -> Distortion | None:
    """Sample a distortion of up to `skew` degrees and `warp` pixels.

    Return None if both are 0, or if the distortion would move `foreground` off the page.
    """
    if not (skew or warp):
        return None
    height, width = shape
    knots = np.unique(np.linspace(0, width, KNOT_COUNT).astype(int))
    angle = radians(skew) * rng.uniform(-1, 1)
    wave = np.sin(2 * np.pi * (rng.uniform(0.5, 1.5) * knots / width + rng.random()))
    y_offsets = angle * (knots - width / 2) + warp * rng.random() * wave
    distortion = Distortion(-angle, height / 2, tuple(knots.tolist()), tuple(y_offsets.tolist()))
    left, top, right, bottom = distortion.compute_bounds(foreground)
    return distortion if min(left, top, width - right, height - bottom) >= 0 else None
