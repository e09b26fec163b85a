"""Detection of a page's foreground regions, so that simulation and OCR skip blank pixels."""

from typing import NamedTuple

import numpy as np

WHITE = 255


class Band(NamedTuple):
    """A pixel rectangle whose `right` and `bottom` are exclusive."""

    left: int
    top: int
    right: int
    bottom: int

    def crop_image(self, image: np.ndarray) -> np.ndarray:
        return image[self.top : self.bottom, self.left : self.right]

    def add_margins(self, x_margin: int, y_margin: int, image: np.ndarray) -> Band:
        """Return this rectangle expanded by the margins, in pixels, and clipped to `image`."""
        height, width = image.shape
        right, bottom = min(self.right + x_margin, width), min(self.bottom + y_margin, height)
        return Band(max(self.left - x_margin, 0), max(self.top - y_margin, 0), right, bottom)


def find_bands(image: np.ndarray, margin: int) -> list[Band]:
    """Return vertically stacked rectangles that cover the foreground plus `margin` pixels."""
    height, width = image.shape
    rows = np.flatnonzero(image.min(axis=1) < WHITE)
    if not rows.size:
        return []
    bands = []
    for run in np.split(rows, np.flatnonzero(np.diff(rows) > 2 * margin) + 1):
        top, bottom = max(int(run[0]) - margin, 0), min(int(run[-1]) + 1 + margin, height)
        columns = np.flatnonzero(image[top:bottom].min(axis=0) < WHITE)
        left, right = max(int(columns[0]) - margin, 0), min(int(columns[-1]) + 1 + margin, width)
        bands.append(Band(left, top, right, bottom))
    return bands
