"""Grouping of segment boxes by line, as regions for the OCR engine."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

import numpy as np

from transforms.align.segments import Segment


def group_boxes_by_line(segments: Sequence[Segment]) -> list[np.ndarray]:
    """Return an N x 4 array of segment boxes for each line, in content order."""
    line = attrgetter("line")
    groups = groupby(sorted(segments, key=line), line)
    return [np.array([segment.box for segment in group]) for _, group in groups]
