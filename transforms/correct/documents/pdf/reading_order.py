"""Group a PDF's words into columns and lines by their bounding boxes.

The stored order of a text layer often differs from the reading order, e.g. by interleaving columns.
Words are identified by their row index in `boxes`, whose columns are left, top, right and bottom.
"""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

# The page is a grid with rows one word high and this many columns per word height.
_STEPS = 6
_MAX_CELLS = 2000
_GUTTER_STEPS = 3
_COLUMN_ROWS, _COLUMN_WORDS = 6, 15


def compute_reading_order(boxes: np.ndarray, line_indexes: np.ndarray) -> list[list[int]]:
    """Return the word indexes of each line, in reading order.

    `line_indexes` has each word's zero-based line in the text layer. Vertical lines come last. A
    page that is not left-to-right keeps its original order.
    """

    def group_by_source_line(indexes: np.ndarray) -> list[list[int]]:
        splits = np.flatnonzero(np.diff(line_indexes[indexes])) + 1
        return [line.tolist() for line in np.split(indexes, splits) if len(line)]

    is_step = np.diff(line_indexes) == 0
    dx, dy = np.diff(boxes[:, 0])[is_step], abs(np.diff(boxes[:, 1])[is_step])
    if 2 * np.count_nonzero(dx > dy) <= len(dx):
        return group_by_source_line(np.arange(len(boxes)))
    stepping = line_indexes[1:][is_step]
    is_vertical = np.zeros(len(boxes), bool)
    is_vertical[stepping] = True
    is_vertical[stepping[abs(dx) >= dy]] = False
    horizontal = np.flatnonzero(~is_vertical[line_indexes])
    height = max(float(np.median(boxes[horizontal, 3] - boxes[horizontal, 1])), 1)
    blocks = _split_blocks(boxes / height, horizontal)
    lines = [line for block in blocks for line in _group_lines(boxes, block, height)]
    return lines + group_by_source_line(np.flatnonzero(is_vertical[line_indexes]))


def _split_blocks(boxes: np.ndarray, indexes: np.ndarray) -> Iterator[np.ndarray]:
    """Partition the word `indexes` into text blocks, and yield the blocks in reading order.

    The words are split recursively at the vertical gap between two text columns.
    """
    parts = _find_largest_columns(boxes[indexes]) if len(indexes) >= 2 * _COLUMN_WORDS else ()
    if not parts and len(indexes):
        yield indexes
    for part in parts:
        yield from _split_blocks(boxes, indexes[part])


def _find_largest_columns(boxes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Find the largest two-column region, and partition the words around its column gap.

    Return boolean arrays that select the words above, left of, right of and below the gap, or an
    empty tuple if there is no such region. The unit of `boxes` is the word height.
    """
    left, top, _, bottom = boxes.T
    rows = np.minimum((top + bottom) / 2 - top.min(), _MAX_CELLS).astype(int)
    starts, ends = np.minimum((boxes.T[::2] - left.min()) * _STEPS, _MAX_CELLS).astype(int)
    # A gutter can be moved left until it touches a word, so only those x positions are tested.
    gutter_xs, end_indexes = np.unique(ends + 1, return_inverse=True)
    shape = rows.max() + 3, len(gutter_xs) + 1

    def accumulate_counts(columns: np.ndarray) -> np.ndarray:
        """Return a 2D histogram of words by row and `columns`, summed cumulatively along x.

        The first and last rows are zero padding.
        """
        cells = np.bincount((rows + 1) * shape[1] + columns, minlength=shape[0] * shape[1])
        return cells.reshape(shape).cumsum(axis=1)

    left_counts = accumulate_counts(end_indexes)
    is_blank = accumulate_counts(gutter_xs.searchsorted(starts - _GUTTER_STEPS + 1)) == left_counts
    is_blank[0] = is_blank[-1] = False
    # For each x position, the row before each run and the run's last row.
    gutter_index, edges = np.divmod(np.flatnonzero(is_blank[1:].T != is_blank[:-1].T), shape[0] - 1)
    gutter_index, first, last = gutter_index[::2], edges[::2], edges[1::2]
    cumulative_counts = left_counts.cumsum(axis=0)
    left_sizes = cumulative_counts[last, gutter_index] - cumulative_counts[first, gutter_index]
    sizes = np.minimum(
        left_sizes, cumulative_counts[last, -1] - cumulative_counts[first, -1] - left_sizes
    )
    sizes[last - first < _COLUMN_ROWS] = 0
    if sizes.max() < _COLUMN_WORDS:
        return ()
    best = max(np.flatnonzero(sizes == sizes.max()), key=lambda run: (last[run], gutter_index[run]))
    above, below, is_left = (
        rows < first[best],
        rows >= last[best],
        ends < gutter_xs[gutter_index[best]],
    )
    return above, ~above & ~below & is_left, ~above & ~below & ~is_left, below


def _group_lines(boxes: np.ndarray, indexes: np.ndarray, height: float) -> list[list[int]]:
    """Group the words at `indexes` into lines, and return the word indexes of each line.

    Each word joins the line with the nearest moving average of y, which tolerates skew.
    """
    words = indexes[boxes[indexes, 0].argsort(kind="stable")]
    middles = (boxes[words, 1] + boxes[words, 3]) / 2
    # Two empty sentinel lines ensure that each word has a line above and below.
    lines: list[list[int]] = [[], []]
    line_ys, max_distance = [-np.inf, np.inf], height / 2
    for word, y in zip(words.tolist(), middles.tolist(), strict=True):
        line_index = bisect_left(line_ys, y)
        up, down = y - line_ys[line_index - 1], line_ys[line_index] - y
        if up > max_distance < down:
            lines.insert(line_index, [word])
            line_ys.insert(line_index, y)
        else:
            line_index -= up < down
            lines[line_index].append(word)
            line_ys[line_index] = (line_ys[line_index] + y) / 2
    return lines[1:-1]
