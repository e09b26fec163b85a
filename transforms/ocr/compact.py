"""OCR of a page with its blank pixel rows removed, and word boxes mapped back to the page."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate

import numpy as np

from transforms.ocr.words import OcrWord
from transforms.scan.bands import find_bands

# Twice this margin remains of each gap, which is enough for Tesseract to separate blocks.
MARGIN_INCHES = 0.13


def recognize_compacted_page(
    recognize_image: Callable[[np.ndarray], list[OcrWord]], image: np.ndarray, dpi: int
) -> list[OcrWord]:
    bands = find_bands(image, round(MARGIN_INCHES * dpi))
    if not bands:
        return []
    # All bands share one left edge, so that columns stay aligned.
    left, right = min(band.left for band in bands), max(band.right for band in bands)
    strips = [image[band.top : band.bottom, left:right] for band in bands]
    starts = [0, *accumulate(len(strip) for strip in strips[:-1])]

    def restore_coordinates(word: OcrWord) -> OcrWord:
        x0, y0, x1, y1 = word.box
        index = bisect_right(starts, (y0 + y1) // 2) - 1
        band = bands[index]
        shift = band.top - starts[index]
        top, bottom = max(y0 + shift, band.top), min(y1 + shift, band.bottom)
        return word._replace(box=(x0 + left, top, x1 + left, bottom))

    return [restore_coordinates(word) for word in recognize_image(np.vstack(strips))]
