"""Column-by-column OCR of a page with known line boxes, which avoids layout analysis."""

from collections.abc import Callable, Sequence

import numpy as np

from transforms.ocr.words import OcrWord

# This margin preserves the speckle noise between and next to a column's lines.
_MARGIN_INCHES = 0.1


def split_columns(lines: np.ndarray) -> list[np.ndarray]:
    """Split `lines`, an N x 4 array of line boxes in rendering order, into text columns.

    A new column starts at each line that is not below the previous line.
    """
    middles = (lines[:, 1] + lines[:, 3]) / 2
    heights = lines[:, 3] - lines[:, 1]
    is_below = np.diff(middles) > 0.25 * np.minimum(heights[:-1], heights[1:])
    return np.split(lines, np.flatnonzero(~is_below) + 1)


def recognize_columns(
    recognize_image: Callable[[np.ndarray], list[OcrWord]],
    image: np.ndarray,
    columns: Sequence[np.ndarray],
    dpi: int,
) -> list[OcrWord]:
    if len(columns) == 1:
        return recognize_image(image)
    margin = round(_MARGIN_INCHES * dpi)
    words: list[OcrWord] = []
    for column in columns:
        isolated = np.full_like(image, 255)
        for line in column:
            isolated[_get_padded_slices(line, margin)] = image[_get_padded_slices(line, margin)]
        for line in np.vstack([other for other in columns if other is not column]):
            isolated[_get_padded_slices(line, 3)] = 255
        for line in column:
            isolated[_get_padded_slices(line, 0)] = image[_get_padded_slices(line, 0)]
        first_line = words[-1].line + 1 if words else 0
        words += [word._replace(line=first_line + word.line) for word in recognize_image(isolated)]
    return words


def _get_padded_slices(box: np.ndarray, margin: int) -> tuple[slice, slice]:
    left, top, right, bottom = box.tolist()
    return (
        slice(max(0, top - margin), bottom + margin + 1),
        slice(max(0, left - margin), right + margin + 1),
    )
