"""Detect an OCR file and a transcription that do not cover the same pages.

The comparison ignores order, case, spacing and punctuation, in which the two may validly differ.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from rapidfuzz.fuzz import partial_ratio

# Lengths count letters and digits. Pages without boundaries are compared in segments.
_SEGMENT_LENGTH = 1000
# Less unmatched text than this can be a running head, a caption, or noise from a figure.
_MIN_UNMATCHED_LENGTH = 200
_MIN_PAGE_FRACTION = 0.25
_MAX_LENGTH_RATIO = 1.5
_NGRAM_LENGTH = 12
_MIN_SHARED_NGRAM_FRACTION = 0.2
# In percent. Unrelated prose scores under 50.
_MIN_SIMILARITY = 55


def describe_mismatch(ocr_pages: Sequence[str], truth_pages: Sequence[str]) -> str | None:
    """Describe how `ocr_pages` and `truth_pages` differ in coverage, or return None if equal."""
    ocr, truth = (list(map(_normalize_text, pages)) for pages in (ocr_pages, truth_pages))
    ocr_text, truth_text = "".join(ocr), "".join(truth)
    if not (ocr_text and truth_text):
        return None  # A blank page, or one that the engine failed on, is a valid result.
    if page_number := _find_unmatched_page(ocr, truth_text):
        return f"page {page_number} of {len(ocr)} of the OCR has text that the transcription lacks"
    if page_number := _find_unmatched_page(truth, ocr_text):
        return (
            f"page {page_number} of {len(truth)} of the transcription has text that the OCR lacks"
        )
    shorter, longer = sorted((len(ocr_text), len(truth_text)))
    if longer > max(_MAX_LENGTH_RATIO * shorter, shorter + _MIN_UNMATCHED_LENGTH):
        return (
            f"the OCR has {len(ocr_text):,} letters and digits, and the transcription "
            f"{len(truth_text):,}"
        )
    return None


def _find_unmatched_page(pages: Sequence[str], reference_text: str) -> int | None:
    """Return the one-based number of the first page with text not in `reference_text`, or None."""
    text = "".join(pages)
    ngram_counts, other_ngrams = (
        Counter(_iterate_ngrams(text)),
        set(_iterate_ngrams(reference_text)),
    )
    min_length: float = _MIN_UNMATCHED_LENGTH
    if sum(map(bool, pages)) > 1:
        min_length = min(min_length, _MIN_PAGE_FRACTION * len(text))
    for page_number, page in enumerate(pages, 1):
        if len(page) < min_length:
            continue
        for segment in _split_page(page):
            # An n-gram that recurs could match another page. This test is the fast path.
            unique = [ngram for ngram in _iterate_ngrams(segment) if ngram_counts[ngram] == 1]
            shared_count = sum(ngram in other_ngrams for ngram in unique)
            if shared_count > _MIN_SHARED_NGRAM_FRACTION * len(unique):
                continue
            if not partial_ratio(segment, reference_text, score_cutoff=_MIN_SIMILARITY):
                return page_number
    return None


def _normalize_text(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _split_page(page: str) -> list[str]:
    """Split the text `page` into near-equal segments of at least `_SEGMENT_LENGTH` characters.

    A shorter text is returned as a single segment.
    """
    count = max(len(page) // _SEGMENT_LENGTH, 1)
    return [page[len(page) * i // count : len(page) * (i + 1) // count] for i in range(count)]


def _iterate_ngrams(text: str) -> Iterator[str]:
    return (text[start : start + _NGRAM_LENGTH] for start in range(len(text) - _NGRAM_LENGTH + 1))
