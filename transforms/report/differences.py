"""Character spans of edits and elements, for highlighting in the HTML pages."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from rapidfuzz.distance import Postfix, Prefix

from transforms.core.characters import get_character_offsets, split_characters
from transforms.core.edits import Edit
from transforms.report.alignment import align_characters

CONTEXT_CHARACTERS = 50

Span = tuple[int, int]
# A substring, whether it differs from the other text, and the index of its element, if any.
Segment = tuple[str, bool, int | None]


def locate_edit(truth: str, ocr: str, edit: Edit) -> tuple[Span, Span]:
    """Return the spans in `truth` and `ocr` of an edit from `align_characters`."""
    return (
        _locate_character(truth, edit.truth_offset, edit.truth),
        _locate_character(ocr, edit.ocr_offset, edit.ocr),
    )


def _locate_character(text: str, index: int, character: str) -> Span:
    start = get_character_offsets(text)[index]
    return start, start + bool(character)


def locate_elements(text: str, element_texts: Iterable[str]) -> list[Span]:
    """Return the span in `text` of each of `element_texts`, which it contains in that order."""
    spans, end = [], 0
    for element_text in element_texts:
        if stripped := element_text.strip():
            start = text.index(stripped, end)
        else:  # An element that was not recognized lies after the preceding space.
            start = end + text.startswith(" ", end)
        end = start + len(stripped)
        spans.append((start, end))
    return spans


def find_differences(truth: str, ocr: str) -> tuple[list[Span], list[Span]]:
    """Return the spans of the edits in `truth` and in `ocr`."""
    edits = align_characters(split_characters(truth), split_characters(ocr))
    spans = [locate_edit(truth, ocr, edit) for edit in edits]
    return [span for span, _ in spans], [span for _, span in spans]


def split_segments(
    text: str, differences: Iterable[Span], element_spans: Sequence[Span]
) -> list[Segment]:
    """Split `text` at the boundaries of `differences` and `element_spans`.

    A zero-length difference becomes an empty segment, unless it is adjacent to another difference.
    """
    element_indexes = {
        offset: index for index, span in enumerate(element_spans) for offset in range(*span)
    }
    gaps: set[int] = set()
    differing: set[int] = set()
    for start, end in differences:
        (differing if start < end else gaps).add(start)
    characters: list[Segment] = []
    for offset in range(len(text) + 1):
        if offset in gaps and differing.isdisjoint((offset - 1, offset)):
            characters.append(("", True, element_indexes.get(offset)))
        if offset < len(text):
            characters.append((text[offset], offset in differing, element_indexes.get(offset)))
    return [
        ("".join(character[0] for character in group), differs, element_index)
        for (differs, element_index), group in groupby(
            characters, key=lambda character: character[1:]
        )
    ]


def extract_edit_context(
    truth: str, ocr: str, truth_span: Span, ocr_span: Span, context_length: int = CONTEXT_CHARACTERS
) -> list[list[str]]:
    """Return [left context, edit, right context] for `truth` and for `ocr`."""
    truth_part, ocr_part = truth[slice(*truth_span)], ocr[slice(*ocr_span)]
    # A script recognized at the baseline has equal text on both sides. Keep it highlighted.
    prefix_length = Prefix.similarity(truth_part, ocr_part) if truth_part != ocr_part else 0
    suffix_length = (
        Postfix.similarity(truth_part[prefix_length:], ocr_part[prefix_length:])
        if truth_part != ocr_part
        else 0
    )
    return [
        _slice_context(text, start + prefix_length, end - suffix_length, context_length)
        for text, (start, end) in ((truth, truth_span), (ocr, ocr_span))
    ]


def _slice_context(text: str, start_offset: int, end_offset: int, context_length: int) -> list[str]:
    left, right = max(start_offset - context_length, 0), end_offset + context_length
    before, after = text[left:start_offset], text[end_offset:right]
    return [
        "…" * (left > 0) + before,
        text[start_offset:end_offset],
        after + "…" * (right < len(text)),
    ]
