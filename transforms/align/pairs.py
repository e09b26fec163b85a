"""Assembly of recognized segments into sentence pairs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from transforms.core.lines import LineImage
from transforms.core.records import Box, Element, Kind, Pair, Region
from transforms.ocr.words import OcrWord
from transforms.truth.glyphs import Glyph
from transforms.truth.sentences import Sentence


class RecognizedSegment(NamedTuple):
    sentence: int
    element: int
    ocr: str
    space_before: bool
    box: Box
    ocr_boxes: tuple[Box, ...]
    confidence: float


@dataclass(frozen=True)
class PageOcr:
    page: int
    variant: int
    profile: str
    segments: tuple[RecognizedSegment, ...]
    words: tuple[OcrWord, ...]
    seconds: Mapping[str, float]
    lines: tuple[LineImage, ...] = ()


class PendingPair(NamedTuple):
    """A pair without OCR text, stored as plain tuples for fast transfer between processes."""

    number: int
    page: int
    region: Region
    truth: str
    fragment: bool
    elements: tuple[tuple[Kind, str, str, str, bool], ...]


def build_pending_pair(
    sentence_index: int, sentence: Sentence, glyphs: Sequence[Glyph]
) -> PendingPair:
    page = glyphs[sentence.elements[0].glyphs[0]].page
    elements = tuple(
        (e.kind, e.truth, e.printed, e.source, e.space_before and index > 0)
        for index, e in enumerate(sentence.elements)
    )
    return PendingPair(
        sentence_index, page, sentence.region, sentence.truth, sentence.fragment, elements
    )


def assemble_pairs(
    paper_id: str, pending_pairs: Sequence[PendingPair], page_results: Iterable[PageOcr]
) -> Iterator[Pair]:
    """Yield the pairs of a paper, ordered by sentence index and then by scan variant."""
    segments: dict[tuple[int, int, int], list[RecognizedSegment]] = defaultdict(list)
    profiles: dict[int, dict[int, str]] = defaultdict(dict)
    for result in sorted(page_results, key=lambda result: (result.page, result.variant)):
        profiles[result.page][result.variant] = result.profile
        for segment in result.segments:
            segments[result.variant, segment.sentence, segment.element].append(segment)
    for pending in pending_pairs:
        for variant, profile in profiles[pending.page].items():
            element_segments = [
                segments[variant, pending.number, index] for index in range(len(pending.elements))
            ]
            elements = tuple(map(_build_element, pending.elements, element_segments, strict=True))
            ocr = _join_ocr_text(segment for element in element_segments for segment in element)
            yield Pair(
                paper_id,
                pending.number,
                variant,
                pending.page,
                pending.region,
                pending.truth,
                ocr,
                elements,
                pending.fragment,
                profile,
            )


def _join_ocr_text(segments: Iterable[RecognizedSegment]) -> str:
    return "".join(
        " " * segment.space_before + segment.ocr for segment in segments if segment.ocr
    ).lstrip()


def _build_element(
    pending_element: tuple[Kind, str, str, str, bool], segments: list[RecognizedSegment]
) -> Element:
    kind, truth, printed, source, space_before = pending_element
    return Element(
        kind,
        truth,
        printed,
        source,
        _join_ocr_text(segments),
        space_before,
        hyphenated=len(segments) > 1 and _is_element_hyphenated(kind, segments),
        boxes=tuple(segment.box for segment in segments),
        ocr_boxes=tuple(box for segment in segments for box in segment.ocr_boxes),
        confidence=min(segment.confidence for segment in segments),
    )


def _is_element_hyphenated(kind: Kind, segments: list[RecognizedSegment]) -> bool:
    return kind is Kind.WORD or (kind is not Kind.MATH and segments[0].ocr.endswith("-"))
