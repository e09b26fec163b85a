"""Read the PAIRS and TEXT command-line inputs: datasets, JSON Lines, CSV, text and layouts."""

import hashlib
import os
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from transforms.core.errors import UserError
from transforms.core.records import Pair
from transforms.correct.documents.discovery import (
    JSON_SUFFIXES,
    LAYOUT_SUFFIXES,
    TABLE_SUFFIXES,
    TEXT_SUFFIXES,
    Locations,
    expand_uris,
    find_files,
    get_suffix,
)
from transforms.correct.documents.layout.sections import Section
from transforms.correct.documents.reader import read_document
from transforms.correct.documents.skipped_files import SkippedFile, report_skipped_files
from transforms.dataset import tpdl_columns
from transforms.dataset.reader import DESCRIPTION_FILE, read_pairs
from transforms.dataset.splits import split_of
from transforms.dataset.views import view_ocr, view_truth
from transforms.system import storage
from transforms.system.rows import Row, make_row, read_table_rows
from transforms.system.text_files import encode_text

AS_GIVEN = "as given"
CORRECTED_FIELD = "corrected"
DOCUMENT_FIELDS = ("document", "paper_id")

Pairs = storage.Location | Iterable[storage.Location | Mapping[str, object] | Pair]

_OCR_FILE_ADVICE = ". For OCR files, use `train --text`, or run `evaluate` with --truth"
_PAIR_COLUMN_SETS = (("ocr", "truth"), tpdl_columns.TEXT_COLUMNS, tpdl_columns.ALIGNED_COLUMNS)


@dataclass(frozen=True, slots=True)
class TextPair:
    """OCR text and ground truth in Unicode NFC, and the input's `corrected` text, if any."""

    ocr: str
    truth: str
    document: str
    corrected: str | None = None


def read_text_pairs(pairs: Pairs, view: str = "plain") -> Iterator[TextPair]:
    """Yield a `TextPair` for each of `pairs`, with its ground truth in the format `view`.

    A row that has only one ground truth format is yielded regardless of `view`.
    """
    for views in read_views(pairs, (view,)):
        if pair := select_view(views, view):
            yield pair


def select_view(views: dict[str, TextPair], view: str) -> TextPair | None:
    """Return `views[view]`, or the first value of `views` if the key `view` is absent.

    Return None if `views[view]` has an empty ground truth. For example, a sentence that is only a
    formula is empty in the `words` view.
    """
    if view in views:
        return views[view] if views[view].truth else None
    return next(iter(views.values()))


def read_views(
    pairs: Pairs, views: Sequence[str], corrected_field: str | None = None
) -> Iterator[dict[str, TextPair]]:
    """Yield, for each of `pairs`, a dict from ground truth format (view) to `TextPair`.

    A row that has only one format is stored under the key `AS_GIVEN`.
    """
    sources = [pairs] if isinstance(pairs, str | os.PathLike) else pairs
    for number, item in enumerate(sources, 1):
        if isinstance(item, Pair):
            yield _build_dataset_views(item, views)
        elif isinstance(item, Mapping):
            yield _build_row_views(make_row(item, "the given rows", number), corrected_field)
        elif isinstance(item, str | os.PathLike):
            for uri in expand_uris(item):
                yield from _read_stored_views(uri, views, corrected_field)
        else:
            raise UserError(
                f"pairs must be paths or dicts with `ocr` and `truth`, got {repr(item)[:40]}"
            )


def _read_stored_views(
    uri: str, views: Sequence[str], corrected_field: str | None
) -> Iterator[dict[str, TextPair]]:
    if _is_dataset(uri):
        if corrected_field:
            raise UserError(f"{uri} is a dataset, which has no `{corrected_field}` field")
        pair_views = (_build_dataset_views(pair, views) for pair in read_pairs(uri, boxes=False))
    else:
        files = find_files(uri, JSON_SUFFIXES + TABLE_SUFFIXES, _OCR_FILE_ADVICE)
        pair_views = (
            _build_row_views(row, corrected_field)
            for f in files
            for row in _read_pair_rows(f.location)
        )
    first = next(pair_views, None)
    if first is None:
        raise UserError(f"{uri} contains no pairs")
    yield first
    yield from pair_views


def exclude_test_split(pairs: Iterable[TextPair]) -> Iterator[TextPair]:
    """Yield the `pairs` that are not in the test split.

    Warn if the test split is empty, because the trained model could then not be evaluated.
    """
    has_test = False
    for pair in pairs:
        if split_of(pair.document) == "test":
            has_test = True
        else:
            yield pair
    if not has_test:
        print("No document falls in the test split, so none is held out", file=sys.stderr)


def read_texts(
    paths: Locations, field: str = "ocr", row_filter: Callable[[Row], bool] | None = None
) -> Iterator[str]:
    """Yield the text of each row, page or text file block. `row_filter` selects the rows.

    Unreadable files in a directory are reported and skipped, unless all of its files are
    unreadable.
    """
    skipped = {}
    for uri in expand_uris(paths):
        files = find_files(uri, TEXT_SUFFIXES + TABLE_SUFFIXES + LAYOUT_SUFFIXES)
        for file in files:
            texts = map(_normalize_unicode, _read_file_texts(file.location, field, row_filter))
            try:
                first = list(islice(texts, 1))
            except UserError as error:
                skipped[file.location] = SkippedFile.from_error(error)
                if file is files[-1] and all(other.location in skipped for other in files):
                    raise
            else:
                yield from chain(first, texts)
    report_skipped_files(skipped)


def _read_file_texts(
    uri: str, field: str, row_filter: Callable[[Row], bool] | None
) -> Iterator[str]:
    for part in _read_rows_or_sections(uri, [(field,)]):
        if isinstance(part, Row):
            if row_filter is None or row_filter(part):
                yield part.get_text(field)
        elif row_filter:
            raise UserError(f"{uri} has no rows, and so no fields to select")
        elif isinstance(part, str):
            yield part
        else:
            yield from (page.text for page in part.read_pages())


def _is_dataset(uri: str) -> bool:
    if storage.is_file(storage.join_uri(uri, DESCRIPTION_FILE)):
        return True
    shards = storage.list_files(storage.join_uri(uri, "pairs"))
    return any(shard.location.endswith(".avro") for shard in shards)


def _read_rows_or_sections(
    uri: str, column_sets: Sequence[Sequence[str]]
) -> Iterator[Row | Section | str]:
    if get_suffix(uri) in TABLE_SUFFIXES:
        yield from read_table_rows(uri, column_sets)
    else:
        yield from read_document(uri)


def _read_pair_rows(uri: str) -> Iterator[Row]:
    for part in _read_rows_or_sections(uri, _PAIR_COLUMN_SETS):
        if not isinstance(part, Row):
            raise UserError(
                f"{uri} is not a dataset directory, JSON Lines, or a .csv or .tsv file "
                f"with `ocr` and `truth`{_OCR_FILE_ADVICE}"
            )
        yield part


def _build_dataset_views(pair: Pair, views: Sequence[str]) -> dict[str, TextPair]:
    return {
        view: TextPair(
            _normalize_unicode(view_ocr(pair, view)),
            _normalize_unicode(view_truth(pair, view)),
            pair.paper_id,
        )
        for view in views
    }


def _build_row_views(row: Row, corrected_field: str | None) -> dict[str, TextPair]:
    names = (
        str(row.get_value(name)).strip()
        for name in DOCUMENT_FIELDS
        if row.get_value(name) is not None
    )
    corrected = None
    if corrected_field or row.get_value(CORRECTED_FIELD) is not None:
        corrected = _normalize_unicode(row.get_text(corrected_field or CORRECTED_FIELD))
    if not tpdl_columns.is_tpdl_row(row):
        texts = {AS_GIVEN: (row.get_text("ocr"), row.get_text("truth"))}
    elif corrected is None:
        texts = tpdl_columns.parse_tpdl_texts(row)
    else:
        texts = {AS_GIVEN: tpdl_columns.parse_tpdl_texts(row)["latex"]}
    document = next(filter(None, names), "") or compute_document_id(next(iter(texts.values()))[1])
    return {
        view: TextPair(_normalize_unicode(ocr), _normalize_unicode(truth), document, corrected)
        for view, (ocr, truth) in texts.items()
    }


def compute_document_id(truth: str) -> str:
    """Return a document ID that is a hash of the ground truth text `truth`.

    The train/test split is derived from this ID, so it is independent of paths and OCR errors.
    """
    words = " ".join(_normalize_unicode(truth).split())
    return "#" + hashlib.blake2b(encode_text(words), digest_size=10).hexdigest()


def _normalize_unicode(text: str) -> str:
    return unicodedata.normalize("NFC", text)
