"""Format and parse the column layout of the OCR dataset that was published at TPDL 2023."""

import re
from collections.abc import Iterable

from transforms.core.edits import Edit, find_edits
from transforms.core.records import Kind, Pair
from transforms.dataset.views import MASKS, ViewSpan, split_ocr, split_truth
from transforms.system.rows import Row

OCR_GAP, TRUTH_GAP = "^", "@"
TYPE_LETTERS = {Kind.WORD: "W", Kind.MATH: "I", Kind.CITATION: "C", Kind.REFERENCE: "R"}

COLUMNS = tuple(
    f"{aligned}sentences {side}{types}"
    for types in ("", " types")
    for aligned in ("", "aligned ")
    for side in ("source", "target")
)
TEXT_COLUMNS, ALIGNED_COLUMNS = COLUMNS[:2], COLUMNS[2:4]
_KINDS = {letter: kind for kind, letter in TYPE_LETTERS.items()}
_TAGGED_RUN = re.compile(r"([ICR])(?:\s*\1)*")


def format_tpdl_cells(pair: Pair, view: str, *, join_hyphens: bool) -> tuple[str, ...]:
    """Return the `COLUMNS` cells of `pair`: `source` is OCR text, `target` is ground truth."""
    ocr, ocr_types = _build_text_and_type_codes(split_ocr(pair, view, join_hyphens=join_hyphens))
    truth, truth_types = _build_text_and_type_codes(split_truth(pair, view))
    edits = find_edits(truth, ocr)
    return (
        *(ocr, truth, *_align_texts(ocr, truth, edits)),
        *(ocr_types, truth_types, *_align_texts(ocr_types, truth_types, edits)),
    )


def _build_text_and_type_codes(spans: Iterable[ViewSpan]) -> tuple[str, str]:
    texts, types = [], []
    for text, element in spans:
        letter = TYPE_LETTERS[element.kind] if element else " "
        texts.append(text)
        types.append((letter.lower() if element and element.hyphenated else letter) * len(text))
    return "".join(texts), "".join(types)


def _align_texts(ocr: str, truth: str, edits: list[Edit]) -> tuple[str, str]:
    return (
        _insert_gaps(ocr, [edit.ocr_offset for edit in edits if not edit.ocr], OCR_GAP),
        _insert_gaps(truth, [edit.truth_offset for edit in edits if not edit.truth], TRUTH_GAP),
    )


def _insert_gaps(text: str, gap_offsets: list[int], gap_character: str) -> str:
    bounds = zip([0, *gap_offsets], [*gap_offsets, len(text)], strict=True)
    return gap_character.join([text[start:end] for start, end in bounds])


def is_tpdl_row(row: Row) -> bool:
    return row.get_value("ocr") is None and any(
        map(row.get_value, (*TEXT_COLUMNS, *ALIGNED_COLUMNS))
    )


def parse_tpdl_texts(row: Row) -> dict[str, tuple[str, str]]:
    """Return the (OCR, ground truth) texts of `row`, keyed by ground truth format (view).

    The `masked` and `words` views are included only if `row` has the `types` columns.
    """
    if row.get_value(TEXT_COLUMNS[0]) is None:
        ocr, truth = (
            row.get_text(name).replace(gap, "")
            for name, gap in zip(ALIGNED_COLUMNS, (OCR_GAP, TRUTH_GAP), strict=True)
        )
        return {"latex": (ocr, truth)}
    ocr, truth = map(row.get_text, TEXT_COLUMNS)
    if any(row.get_value(f"{name} types") is None for name in TEXT_COLUMNS):
        return {"latex": (ocr, truth)}
    ocr, truth = ocr.strip(), truth.strip()
    ocr_types, truth_types = (_read_types(row, name) for name in TEXT_COLUMNS)
    return {
        "latex": (ocr, truth),
        "masked": (ocr, _mask_text(truth, truth_types)),
        "words": (_extract_plain_words(ocr, ocr_types), _extract_plain_words(truth, truth_types)),
    }


def _read_types(row: Row, column: str) -> str:
    text, types = row.get_text(column), row.get_text(f"{column} types")
    if len(text) == len(types):
        return types[len(text) - len(text.lstrip()) :].upper()
    if len(text.strip()) == len(types.strip()):
        return types.strip().upper()
    raise row.make_error(
        f"`{column} types` has {len(types)} letters for {len(text)} characters. "
        "Without the `types` columns the sentences can still be read"
    )


def _mask_text(text: str, types: str) -> str:
    for run in reversed(list(_TAGGED_RUN.finditer(types))):
        text = text[: run.start()] + MASKS[_KINDS[run[1]]] + text[run.end() :]
    return text


def _extract_plain_words(text: str, types: str) -> str:
    words = re.finditer(r"\S+", text)
    return " ".join(word[0] for word in words if not _TAGGED_RUN.search(types, *word.span()))
