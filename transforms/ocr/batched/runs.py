"""Segmentation of text lines into groups of adjacent words that are recognized together.

Lines are not deskewed. A line is split at wide spaces, and where skew would make its box too tall.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from transforms.scan.bands import Band

# Multiples of the line height, measured from ascender to descender.
_MAX_RUN_HEIGHT, _MAX_GAP, _MIN_SPACE_WIDTH = 1.25, 2.0, 0.15
# About a quarter of all words have both an ascender and a descender.
_FULL_HEIGHT_PERCENTILE = 85


def split_into_runs(lines: Sequence[np.ndarray]) -> Iterator[tuple[int, Band]]:
    """Split each line into groups of adjacent words; yield (line index, bounding box) per group.

    `lines` holds an N x 4 array of word boxes for each line.
    """
    if not lines:
        return
    heights = [words[:, 3] - words[:, 1] for words in lines]
    typical_height = np.percentile(np.concatenate(heights), _FULL_HEIGHT_PERCENTILE)
    for line_index, words in enumerate(lines):
        height = float(max(typical_height, heights[line_index].max()))
        (left, top, right, bottom), *others = sorted(words.tolist())
        for word in others:
            gap, upper, lower = word[0] - right, min(top, word[1]), max(bottom, word[3])
            is_too_tall = (
                lower - upper > _MAX_RUN_HEIGHT * height and gap > _MIN_SPACE_WIDTH * height
            )
            if is_too_tall or gap > _MAX_GAP * height:
                yield line_index, Band(left, top, right, bottom)
                left, top, right, bottom = word
            else:
                top, right, bottom = upper, max(right, word[2]), lower
        yield line_index, Band(left, top, right, bottom)
