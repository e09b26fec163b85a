"""Alignment of one page's OCR words with its ground truth segments."""

from collections.abc import Sequence

import numpy as np

from transforms.align.pairs import RecognizedSegment
from transforms.align.segments import NO_SENTENCE, Segment
from transforms.align.words import align_words
from transforms.core.records import Box
from transforms.ocr.words import OcrWord
from transforms.scan.simulate import Scan


def transform_segments(segments: Sequence[Segment], scan: Scan) -> list[Segment]:
    """Return `segments` with their boxes transformed to the coordinates of `scan`."""
    boxes = (
        scan.transform_boxes(np.array([segment.box for segment in segments])).round().astype(int)
    )
    return [
        segment._replace(box=box) for segment, box in zip(segments, boxes.tolist(), strict=True)
    ]


def align_page(
    page_number: int, segments: Sequence[Segment], words: Sequence[OcrWord]
) -> tuple[RecognizedSegment, ...]:
    word_boxes = [Box(page_number, *word.box) for word in words]
    return tuple(
        RecognizedSegment(
            segment.sentence,
            segment.element,
            segment_ocr.text,
            segment_ocr.space_before,
            Box(page_number, *map(int, segment.box)),
            tuple(word_boxes[index] for index in segment_ocr.words),
            min((words[index].confidence for index in segment_ocr.words), default=0.0),
        )
        for segment, segment_ocr in zip(segments, align_words(segments, words), strict=True)
        if segment.sentence != NO_SENTENCE
    )
