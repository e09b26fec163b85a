"""Conversion of pairs to export rows, and the export filters."""

from collections.abc import Iterator, Mapping
from typing import Any

from transforms.core.edits import compute_error_rate, count_character_errors
from transforms.core.identifiers import parse_year
from transforms.core.licenses import has_license
from transforms.core.lines import LineImage
from transforms.core.records import Box, Pair
from transforms.dataset import tpdl_columns
from transforms.dataset.views import dehyphenate_ocr, split_truth, view_ocr, view_truth
from transforms.export.options import ExportOptions, Filters

Row = tuple[Any, ...]
# Maps column names to Arrow and Hugging Face type names. A list contains its item type, and a
# dictionary describes a struct.
Columns = Mapping[str, Any]

_LEADING_COLUMNS = {
    "id": "string",
    "paper_id": "string",
    "index": "int32",
    "variant": "int32",
    "page": "int32",
    "region": "string",
    "fragment": "bool",
    "profile": "string",
    "license": "string",
    "cer": "float64",
}
_ELEMENT = {
    "kind": "string",
    "truth": "string",
    "ocr": "string",
    "confidence": "float64",
    "boxes": [dict.fromkeys(Box._fields, "int32")],
}
_EXTRA_COLUMNS = {"year": "int32", "elements": [_ELEMENT]}


def get_columns(options: ExportOptions) -> Columns:
    texts = tpdl_columns.COLUMNS if options.published_columns else ("ocr", "truth")
    extras = {name: type for name, type in _EXTRA_COLUMNS.items() if name in options.extras}
    return _LEADING_COLUMNS | dict.fromkeys(texts, "string") | extras


def make_row(pair: Pair, options: ExportOptions) -> Row | str:
    """Return the row in `get_columns` order, or the name of the filter that excludes `pair`."""
    view, filters = options.view, options.filters
    if reason := _find_failed_filter(pair, filters):
        return reason
    truth = view_truth(pair, view)
    if view == "words" and not truth:
        return "no plain word"
    if not _is_within_bounds(len(truth), filters.min_length, filters.max_length):
        return "length"
    # LaTeX and masks differ from the OCR by design, so compute the CER on the plain text.
    printed = truth if view in ("plain", "words") else view_truth(pair, "plain")
    joined = view_ocr(pair, view, join_hyphens=True)
    cer = compute_error_rate(*count_character_errors(printed, joined))
    if not _is_within_bounds(cer, filters.min_cer, filters.max_cer):
        return "CER"
    if options.published_columns:
        texts = tpdl_columns.format_tpdl_cells(pair, view, join_hyphens=options.join_hyphens)
    else:
        texts = (joined if options.join_hyphens else view_ocr(pair, view), truth)
    return (
        f"{pair.paper_id}:{pair.index}:{pair.variant}",
        pair.paper_id,
        pair.index,
        pair.variant,
        pair.page,
        pair.region.value,
        pair.fragment,
        pair.profile,
        pair.license,
        round(cer, 6),
        *texts,
        *(_build_extra_cells(pair, options) if options.extras else ()),
    )


def _build_extra_cells(pair: Pair, options: ExportOptions) -> Iterator[Any]:
    if "year" in options.extras:
        yield parse_year(pair.paper_id)
    if "elements" in options.extras:
        yield [
            {
                "kind": element.kind.value,
                "truth": truth,
                "ocr": dehyphenate_ocr(element) if options.join_hyphens else element.ocr,
                "confidence": round(element.confidence, 2),
                "boxes": [box._asdict() for box in element.boxes],
            }
            for truth, element in split_truth(pair, options.view)
            if element
        ]


def _find_failed_filter(pair: Pair, filters: Filters) -> str | None:
    is_excluded_fragment = filters.no_fragments and pair.fragment
    return _find_failed_metadata_filter(pair, filters) or (
        "fragment" if is_excluded_fragment else None
    )


def find_failed_line_filter(line: LineImage, filters: Filters) -> str | None:
    is_valid_length = _is_within_bounds(len(line.truth), filters.min_length, filters.max_length)
    return _find_failed_metadata_filter(line, filters) or (None if is_valid_length else "length")


def _find_failed_metadata_filter(record: Pair | LineImage, filters: Filters) -> str | None:
    if filters.regions and record.region not in filters.regions:
        return "region"
    if filters.licenses and not has_license(record.license, filters.licenses):
        return "licence"
    return None


def _is_within_bounds(value: float, minimum: float | None, maximum: float | None) -> bool:
    return (minimum is None or value >= minimum) and (maximum is None or value <= maximum)
