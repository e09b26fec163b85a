"""Alignment of Tesseract's words with ground truth segments.

Box overlap selects the line, and closely matching words become anchors. Characters are aligned
between anchors, because Tesseract merges and splits words and reports some oversized boxes.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from transforms.align.segments import Segment, compute_line_boxes
from transforms.ocr.words import OcrWord
from transforms.truth.glyphs import Rectangle

_MIN_OVERLAP_FRACTION = 0.6
# A misrecognized word is an anchor if its edge offsets are within these fractions of the ground
# truth width and of its own height, and its normalized edit distance is below _MAX_ERROR_RATE.
_WIDTH_TOLERANCE, _HEIGHT_TOLERANCE, _MAX_ERROR_RATE = 0.2, 0.5, 0.4


class SegmentOcr(NamedTuple):
    """The OCR text of one segment. `words` holds the indices of the OCR words that contain it."""

    text: str
    space_before: bool
    words: tuple[int, ...]


def align_words(segments: Sequence[Segment], words: Sequence[OcrWord]) -> list[SegmentOcr]:
    """Return the OCR result for each segment, with empty text if nothing was recognized."""
    results = [SegmentOcr("", True, ())] * len(segments)
    if not segments or not words:
        return results
    lines: dict[int, list[int]] = defaultdict(list)
    for index, segment in enumerate(segments):
        lines[segment.line].append(index)
    for line, line_words in _assign_words_to_lines(segments, words).items():
        chunks = _group_unspaced_segments(
            sorted(lines[line], key=lambda index: segments[index].box[0]), segments
        )
        for segment_indices, word_indices in _split_line_at_anchors(
            chunks, line_words, segments, words
        ):
            for index, result in _distribute_text(segment_indices, word_indices, segments, words):
                results[index] = result
    return results


def _assign_words_to_lines(
    segments: Sequence[Segment], words: Sequence[OcrWord]
) -> dict[int, list[int]]:
    word_boxes = np.array([word.box for word in words], np.float32)
    numbers, line_boxes = compute_line_boxes(segments)
    # Pad each line horizontally to include speckle noise next to its first or last word.
    padding = (line_boxes[:, 3] - line_boxes[:, 1])[:, None] * np.array([-1, 0, 1, 0])
    overlap = _compute_overlap_areas(word_boxes, line_boxes + padding)
    max_overlap = overlap.max(1)
    is_confident = max_overlap > _MIN_OVERLAP_FRACTION * np.prod(
        word_boxes[:, 2:] - word_boxes[:, :2], axis=1
    )
    touched = overlap > 0.5 * max_overlap[:, None]
    by_line: dict[int, list[int]] = defaultdict(list)
    for _, group in groupby(range(len(words)), lambda index: words[index].line):
        members = np.array(list(group))
        confident = members[is_confident[members]]
        votes = overlap[confident if confident.size else members].sum(0)
        # Among the lines that a word overlaps, select the one that its OCR line overlaps most.
        overlapping = members[max_overlap[members] > 0]
        chosen = ((votes + 1) * touched[overlapping]).argmax(1)
        for index, line in zip(overlapping.tolist(), chosen.tolist(), strict=True):
            by_line[numbers[line]].append(index)
    return {
        line: _remove_overlapping_words(line_words, words) for line, line_words in by_line.items()
    }


def _compute_overlap_areas(boxes: np.ndarray, other_boxes: np.ndarray) -> np.ndarray:
    left, top, right, bottom = boxes.T[:, :, None]
    widths = np.minimum(right, other_boxes[:, 2]) - np.maximum(left, other_boxes[:, 0])
    heights = np.minimum(bottom, other_boxes[:, 3]) - np.maximum(top, other_boxes[:, 1])
    return widths.clip(min=0) * heights.clip(min=0)


def _remove_overlapping_words(word_indices: list[int], words: Sequence[OcrWord]) -> list[int]:
    """Return `word_indices` from left to right, without words from overlapping OCR lines.

    Tesseract may split a line, or recognize noise and descenders as a second line. Where lines
    overlap, the one with the greatest confidence-weighted text length takes precedence.
    """
    groups = [list(group) for _, group in groupby(word_indices, lambda index: words[index].line)]
    if len(groups) == 1:
        return word_indices
    selected: list[tuple[float, int]] = []
    occupied: list[tuple[float, float]] = []
    for group in sorted(
        groups, key=lambda group: -sum(_compute_word_weight(words[i]) for i in group)
    ):
        middles = [((words[i].box[0] + words[i].box[2]) / 2, i) for i in group]
        selected += [(x, i) for x, i in middles if not any(a <= x <= b for a, b in occupied)]
        occupied += [(words[index].box[0], words[index].box[2]) for index in group]
    return [index for _, index in sorted(selected)]


def _compute_word_weight(word: OcrWord) -> float:
    return len(word.text) * (word.confidence + 1)


def _group_unspaced_segments(indices: list[int], segments: Sequence[Segment]) -> list[list[int]]:
    """Group the segments that no space separates. Each group is expected to be one OCR word."""
    chunks: list[list[int]] = []
    for index in indices:
        if segments[index].space_before or not chunks:
            chunks.append([])
        chunks[-1].append(index)
    return chunks


def _split_line_at_anchors(
    segment_groups: list[list[int]],
    line_word_indices: list[int],
    segments: Sequence[Segment],
    words: Sequence[OcrWord],
) -> Iterator[tuple[list[int], list[int]]]:
    """Split a line at its anchors, the OCR words that closely match the ground truth.

    Yield (segment indices, word indices) for each resulting span.
    """
    spans: list[tuple[list[int], list[int]]] = []
    pending: list[int] = []
    next_word = 0
    for chunk in segment_groups:
        left, right = segments[chunk[0]].box[0], segments[chunk[-1]].box[2]
        text = "".join(segments[index].text for index in chunk)
        later = range(next_word, len(line_word_indices))
        anchor = next(
            (k for k in later if _is_anchor(words[line_word_indices[k]], text, left, right)), None
        )
        if anchor is None:
            pending += chunk
            continue
        spans += [
            (pending, line_word_indices[next_word:anchor]),
            (chunk, [line_word_indices[anchor]]),
        ]
        pending, next_word = [], anchor + 1
    spans.append((pending, line_word_indices[next_word:]))
    yield from _attach_unmatched_words([span for span in spans if any(span)], segments, words)


def _is_anchor(word: OcrWord, text: str, left: float, right: float) -> bool:
    start, top, end, bottom = word.box
    overlap = min(right, end) - max(left, start)
    if overlap <= 0:
        return False
    if word.text == text:
        return overlap > 0.5 * (right - left)
    tolerance = min(_WIDTH_TOLERANCE * (right - left), _HEIGHT_TOLERANCE * (bottom - top))
    fits = abs(start - left) + abs(end - right) < tolerance
    return fits and Levenshtein.normalized_distance(word.text, text) < _MAX_ERROR_RATE


def _attach_unmatched_words(
    spans: list[tuple[list[int], list[int]]], segments: Sequence[Segment], words: Sequence[OcrWord]
) -> Iterator[tuple[list[int], list[int]]]:
    """Merge each span that has no ground truth segments into the nearer adjacent span."""
    for index, (segment_indices, unmatched) in enumerate(spans):
        if segment_indices:
            continue
        before = spans[index - 1] if index else None
        after = spans[index + 1] if index + 1 < len(spans) else None
        box: Rectangle = words[unmatched[0]].box
        if before and (
            not after
            or box[0] - segments[before[0][-1]].box[2] <= segments[after[0][0]].box[0] - box[2]
        ):
            before[1].extend(unmatched)
        elif after:
            after[1][:0] = unmatched
    return (span for span in spans if all(span))


def _distribute_text(
    segment_indices: list[int],
    word_indices: list[int],
    segments: Sequence[Segment],
    words: Sequence[OcrWord],
) -> Iterator[tuple[int, SegmentOcr]]:
    ocr_text = " ".join(words[index].text for index in word_indices)
    if len(segment_indices) == 1:
        yield segment_indices[0], SegmentOcr(ocr_text, True, tuple(word_indices))
        return
    truth, segment_by_offset = "", []
    for index in segment_indices:
        space = " " * (segments[index].space_before and bool(truth))
        truth += space + segments[index].text
        segment_by_offset += [None] * len(space) + [index] * len(segments[index].text)
    word_by_offset = [index for index in word_indices for _ in words[index].text + " "]
    characters = _assign_characters(truth, segment_by_offset, ocr_text, segment_indices[0])
    for index, group in groupby(range(len(ocr_text)), characters.__getitem__):
        nonspace_offsets = [offset for offset in group if ocr_text[offset] != " "]
        if nonspace_offsets:
            start, stop = nonspace_offsets[0], nonspace_offsets[-1] + 1
            source_words = tuple(dict.fromkeys(word_by_offset[start:stop]))
            yield (
                index,
                SegmentOcr(
                    ocr_text[start:stop], start == 0 or ocr_text[start - 1] == " ", source_words
                ),
            )


def _assign_characters(
    truth: str, segment_by_offset: list[int | None], ocr_text: str, first_segment_index: int
) -> list[int]:
    """Return the segment index of each character of `ocr_text`.

    An inserted character takes the index of the preceding character or, at the start of a word,
    that of the word's first aligned character.
    """
    matched: list[int | None] = [None] * len(ocr_text)
    for block in Levenshtein.opcodes(truth, ocr_text):
        if block.tag in ("equal", "replace"):
            matched[block.dest_start : block.dest_end] = segment_by_offset[
                block.src_start : block.src_end
            ]
    result: list[int] = []
    for offset, segment_index in enumerate(matched):
        if segment_index is None and (offset == 0 or ocr_text[offset - 1] == " "):
            word_end = (ocr_text + " ").index(" ", offset)
            segment_index = next((o for o in matched[offset:word_end] if o is not None), None)
        result.append(
            segment_index
            if segment_index is not None
            else result[-1]
            if result
            else first_segment_index
        )
    return result
