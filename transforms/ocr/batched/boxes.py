"""Word bounding boxes, computed from the x positions at which characters were recognized."""

import numpy as np

from transforms.ocr.batched.lines import FOREGROUND_THRESHOLD
from transforms.scan.bands import Band


def compute_word_boxes(image: np.ndarray, line: Band, spans: np.ndarray) -> np.ndarray:
    """Return N x 4 word boxes.

    `spans` holds the N x 2 pixel columns of each word's first and last characters.
    """
    # Speckle noise next to the line may have been recognized as a character.
    left, right = min(line.left, int(spans[0, 0])), max(line.right, int(spans[-1, 1]) + 1)
    pixels = image[line.top : line.bottom, left:right]
    height, width = pixels.shape
    ends, starts = _find_spaces(pixels.min(axis=0) < FOREGROUND_THRESHOLD, spans - left)
    lefts = np.append(0, starts).clip(max=width - 1)
    rights = np.maximum(np.append(ends, width), lefts + 1)
    is_foreground = np.minimum.reduceat(pixels, lefts, axis=1) < FOREGROUND_THRESHOLD
    tops, bottoms = is_foreground.argmax(axis=0), height - is_foreground[::-1].argmax(axis=0)
    return np.column_stack([lefts + left, tops + line.top, rights + left, bottoms + line.top])


def _find_spaces(is_foreground: np.ndarray, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the left and right x coordinates of the widest gap between each two adjacent words.

    If there is no gap, both are the midpoint between the words.
    """
    lasts, firsts = spans[:-1, 1], spans[1:, 0]
    middles = (lasts + firsts) // 2
    edges = np.flatnonzero(np.diff(np.concatenate([[True], is_foreground, [True]])))
    if not edges.size:
        return middles, middles
    lefts, rights = edges[::2], edges[1::2]
    overlaps = np.minimum(rights, firsts[:, None]) - np.maximum(lefts, lasts[:, None])
    widest, is_gap = overlaps.argmax(axis=1), overlaps.max(axis=1) > 0
    # A spurious word lies entirely within one gap, and must still have a positive width.
    ends = np.where(is_gap, np.maximum(lefts[widest], lasts), middles)
    return ends, np.where(is_gap, np.minimum(rights[widest], firsts), middles)
