"""Paper selection by category and license, using arXiv's metadata snapshot (JSON Lines)."""

import re
import threading
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from transforms.core.errors import UserError
from transforms.core.identifiers import ARCHIVES, parse_arxiv_id
from transforms.core.licenses import UNKNOWN, has_license, parse_license
from transforms.ingest.members import Submission
from transforms.system import storage
from transforms.system.rows import Row, read_json_rows
from transforms.system.text_files import open_text

NOT_IN_METADATA = "not_in_metadata"
_FORMAT_HINT = "Metadata is JSON Lines with `id`, `categories` and `license`."
_CREATIVE_COMMONS = ("by", "by-nc", "by-nc-nd", "by-nc-sa", "by-nd", "by-sa")
LICENSES = ("arxiv", *(f"cc-{kind}" for kind in _CREATIVE_COMMONS), "cc0", "public-domain", UNKNOWN)


@dataclass(frozen=True)
class Selection:
    """Category and license filters. An empty tuple matches every paper.

    With both filters empty, `metadata` only supplies licenses.
    """

    metadata: str | None = None
    categories: tuple[str, ...] = ()
    licenses: tuple[str, ...] = ()


class _PaperMetadata(NamedTuple):
    categories: tuple[str, ...]
    license: str | None


class _MetadataIndex:
    """A map from paper ID to categories and license that uses four bytes per paper.

    arXiv numbers papers sequentially, so each ID prefix maps to an array, indexed by paper number,
    of indices into the list of distinct metadata records.
    """

    def __init__(self, rows: Iterable[tuple[str, _PaperMetadata]]) -> None:
        self._by_series: dict[str, array[int]] = {}
        listing_indices: dict[_PaperMetadata | None, int] = {None: 0}
        for paper_id, listing in rows:
            series, number = _split_paper_id(paper_id)
            entries = self._by_series.setdefault(series, array("I"))
            entries.extend([0] * (number + 1 - len(entries)))
            entries[number] = listing_indices.setdefault(listing, len(listing_indices))
        self._listings = [*listing_indices]

    def get_paper_metadata(self, paper_id: str) -> _PaperMetadata | None:
        series, number = _split_paper_id(paper_id)
        entries = self._by_series.get(series, ())
        return self._listings[entries[number]] if number < len(entries) else None


def normalize_selection(selection: Selection) -> Selection:
    """Validate `selection` and return it in the canonical form that a dataset stores."""
    licenses = set()
    for name, version in map(parse_license, selection.licenses):
        if name not in LICENSES:
            raise UserError(f"--licenses must be one of {', '.join(LICENSES)}, got {name}")
        licenses.add(f"{name}-{version}" if version else name)
    categories = {name for words in selection.categories for name in words.lower().split()}
    if (licenses or categories) and not selection.metadata:
        raise UserError("--categories and --licenses require --metadata")
    metadata = storage.to_absolute_uri(selection.metadata) if selection.metadata else None
    return Selection(metadata, tuple(sorted(categories)), tuple(sorted(licenses)))


def make_selector(selection: Selection) -> Callable[[Submission], Submission]:
    """Return a function that sets a submission's license and, if filtered out, its `exclusion`."""
    if selection.metadata is None:
        return lambda submission: submission
    with _snapshot_lock:  # Load the snapshot once for all threads of a worker.
        snapshot = _load_metadata_index(selection.metadata, storage.stat_file(selection.metadata))

    def select_submission(submission: Submission) -> Submission:
        listing = snapshot.get_paper_metadata(submission.paper_id)
        if listing is None:
            filtered = selection.categories or selection.licenses
            return replace(submission, exclusion=NOT_IN_METADATA if filtered else "")
        exclusion = _get_exclusion_reason(listing, selection)
        return replace(submission, license=listing.license, exclusion=exclusion)

    return select_submission


def check_metadata(uri: str) -> None:
    """Validate the first row of the metadata file, to fail before the slow full load."""
    if not storage.is_file(uri):
        raise UserError(f"the metadata file {uri} does not exist")
    if next(_read_rows(uri), None) is None:
        raise UserError(f"the metadata file {uri} is empty")


def check_categories(selection: Selection) -> None:
    """Raise `UserError` if a category in `selection` is unknown.

    A known category is an arXiv archive, such as `astro-ph`, or occurs in the metadata snapshot.
    """
    unknown_categories = {name.lower() for name in selection.categories}.difference(ARCHIVES)
    if not (unknown_categories and selection.metadata):
        return
    seen: set[str] = set()
    for _, listing in _read_rows(selection.metadata):
        seen |= _expand_categories(listing)
        if unknown_categories <= seen:
            return
    name = min(unknown_categories - seen)
    close_matches = get_close_matches(name, sorted(seen.union(ARCHIVES)), n=1)
    hint = f"; did you mean {close_matches[0]}?" if close_matches else ""
    raise UserError(f"no paper in {selection.metadata} has the category {name}{hint}")


def _expand_categories(paper_metadata: _PaperMetadata) -> set[str]:
    """Return the paper's categories and their parents, such as `astro-ph` for `astro-ph.CO`."""
    return {
        *paper_metadata.categories,
        *(name.partition(".")[0] for name in paper_metadata.categories),
    }


def _get_exclusion_reason(paper_metadata: _PaperMetadata, selection: Selection) -> str:
    if selection.categories and _expand_categories(paper_metadata).isdisjoint(
        map(str.lower, selection.categories)
    ):
        return "other_category"
    if selection.licenses and not has_license(paper_metadata.license, selection.licenses):
        return "other_license"
    return ""


def _split_paper_id(paper_id: str) -> tuple[str, int]:
    """Split `paper_id` into a prefix and the integer value of its last three digits."""
    digits = paper_id[-3:]
    if len(digits) == 3 and digits.isascii() and digits.isdecimal():
        return paper_id[:-3], int(digits)
    return f"{paper_id}\0", 0


_snapshot_lock = threading.Lock()


@lru_cache(maxsize=1)
def _load_metadata_index(uri: str, _file_info: storage.FileInfo | None) -> _MetadataIndex:
    return _MetadataIndex(_read_rows(uri))


def _read_rows(uri: str) -> Iterator[tuple[str, _PaperMetadata]]:
    with open_text(uri) as lines:
        yield from map(_parse_metadata_row, read_json_rows(lines, uri))


def _parse_metadata_row(metadata_row: Row) -> tuple[str, _PaperMetadata]:
    row = metadata_row.fields
    paper_id, categories = row.get("id"), row.get("categories")
    if not isinstance(paper_id, str):
        raise metadata_row.make_error(f"the row has no string `id` field. {_FORMAT_HINT}")
    if "categories" not in row and "license" not in row:
        raise metadata_row.make_error(
            f"the row has neither `categories` nor `license`. {_FORMAT_HINT}"
        )
    listed = " ".join(map(str, categories)) if isinstance(categories, list) else categories or ""
    license_text = str(row.get("license") or "").strip() or None
    listing = _PaperMetadata(tuple(re.findall(r"[^\s,;]+", str(listed).lower())), license_text)
    return parse_arxiv_id(paper_id.strip()) or paper_id.strip(), listing
