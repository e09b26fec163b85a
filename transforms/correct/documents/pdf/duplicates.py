"""Find duplicate words on a PDF page, such as those of a second text layer."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from pypdfium2 import raw

from transforms.system.c_functions import get_address

# In a row sorted by x, a word is compared with this many successors.
_COMPARED_NEIGHBORS = 4
# Fractions of the smaller width, and of the smaller height.
_MIN_OVERLAP, _MAX_VERTICAL_OFFSET = 0.5, 0.4
_MAX_HEIGHT_RATIO = 2.5
_MIN_IDENTICAL_PAIRS = 5


def find_duplicate_words(
    layer: Any, texts: Sequence[str], boxes: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Return a boolean array that is true for each duplicate word.

    `offsets` are the words' character indexes in the text layer `layer`. Among duplicates, visible
    text is kept in preference to invisible text, then the text that is drawn last. Overlapping
    words with different `texts`, such as a letter and its accent, are duplicates only if the page
    has two text layers.
    """
    is_duplicate = np.zeros(len(texts), bool)
    if not (pairs := _find_overlaps(boxes)):
        return is_duplicate
    priorities = _get_word_priorities(layer, offsets)
    lower_priority = {
        pair: min(pair, key=lambda index: (priorities[index], -index)) for pair in pairs
    }
    identical = [pair for pair in pairs if texts[pair[0]] == texts[pair[1]]]
    is_duplicate[[lower_priority[pair] for pair in identical if len(texts[pair[0]]) > 1]] = True
    is_mostly_overlapped = 2 * len({index for pair in pairs for index in pair}) > len(texts)
    if is_mostly_overlapped or len(identical) >= _MIN_IDENTICAL_PAIRS:
        # Words drift apart in two fonts, so a text object is dropped as a whole.
        word_counts = Counter(priorities)
        overlapped = {lower_priority[a, b] for a, b in pairs if priorities[a] != priorities[b]}
        dropped = {
            priority
            for priority, count in Counter(priorities[index] for index in overlapped).items()
            if 2 * count >= word_counts[priority] and (is_mostly_overlapped or not priority[0])
        }
        is_duplicate |= [priority in dropped for priority in priorities]
    return is_duplicate


def _find_overlaps(boxes: np.ndarray) -> set[tuple[int, int]]:
    """Return the index pairs of words of similar height that are at the same position."""
    left, top, right, bottom = boxes.T
    widths, heights, centers = right - left, bottom - top, (top + bottom) / 2
    pairs: set[tuple[int, int]] = set()
    # Two staggered grids put any two words less than half a row apart in one row.
    for row_offset in (0, 0.5):
        order = np.lexsort((left, np.floor(centers / max(np.median(heights), 1) + row_offset)))
        steps = range(1, _COMPARED_NEIGHBORS + 1)
        a = np.concatenate([order[:-step] for step in steps])
        b = np.concatenate([order[step:] for step in steps])
        overlap = np.minimum(right[a], right[b]) - np.maximum(left[a], left[b])
        min_height = np.minimum(heights[a], heights[b])
        is_match = (
            (overlap > _MIN_OVERLAP * np.minimum(widths[a], widths[b]))
            & (abs(centers[a] - centers[b]) < _MAX_VERTICAL_OFFSET * min_height)
            & (np.maximum(heights[a], heights[b]) < _MAX_HEIGHT_RATIO * min_height)
        )
        pairs.update(zip(a[is_match].tolist(), b[is_match].tolist(), strict=True))
    return pairs


def _get_word_priorities(layer: Any, offsets: np.ndarray) -> list[tuple[bool, int]]:
    """Return (is visible, drawing order of its text object) for the word at each of `offsets`."""
    objects = layer.page.get_objects([raw.FPDF_PAGEOBJ_TEXT])
    indexes = {get_address(text_object.raw): index for index, text_object in enumerate(objects)}
    return [
        (
            raw.FPDFTextObj_GetTextRenderMode(text_object) != raw.FPDF_TEXTRENDERMODE_INVISIBLE,
            indexes.get(get_address(text_object), -1),
        )
        for text_object in (
            raw.FPDFText_GetTextObject(layer.raw, offset) for offset in offsets.tolist()
        )
    ]
