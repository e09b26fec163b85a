"""Find the files that correctors read, on disk or under gs://."""

import os
import posixpath
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from more_itertools import map_reduce

from transforms.core.errors import UserError
from transforms.correct.documents.format_detection import (
    PDF,
    UNSUPPORTED_OCR_FORMATS,
    UnsupportedFormatError,
    detect_format,
)
from transforms.system import storage
from transforms.system.globs import expand_glob
from transforms.system.temporary_directories import LockedTemporaryDirectory
from transforms.system.text_files import has_gzip_suffix, is_stream, open_bytes

JSON_SUFFIXES = (".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv")
PLAIN_SUFFIXES = (".txt", ".text")
TEXT_SUFFIXES = (*PLAIN_SUFFIXES, *JSON_SUFFIXES)
MARKUP_SUFFIXES = (".hocr", ".html", ".htm", ".xhtml", ".xml", ".alto", ".page")
IMAGE_SUFFIXES = (
    *(".png", ".tif", ".tiff", ".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".j2k", ".jpx", ".jpf"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".webp", ".avif", ".bmp", ".gif", ".pdf"),
)
LAYOUT_SUFFIXES = (*MARKUP_SUFFIXES, ".pdf")
_CHECKSUM_SUFFIXES = (".md5", ".sha1", ".sha256", ".sha512")
_MAX_REPORTED_SUFFIXES = 10
_RUN_OCR_ADVICE = "Run OCR first, as with `tesseract page.png page hocr`, and pass the output file"

Locations = storage.Location | Iterable[storage.Location]


@dataclass(frozen=True, slots=True)
class InputFile:
    """An input file. `name` is its path relative to the input directory, or else its base name."""

    location: str
    name: str
    size: int
    modified_ns: int = 0
    is_in_directory: bool = False


def expand_uris(uris: Locations) -> list[str]:
    """Return `uris` as a list, with glob patterns such as `*.txt` expanded."""
    patterns = [uris] if isinstance(uris, str | os.PathLike) else uris
    expanded = []
    for uri in [os.fspath(pattern) for pattern in patterns]:
        matches = [] if Path(uri).exists() else expand_glob(uri)
        expanded += sorted(matches) or [uri]
    return expanded


def get_suffix(uri: str) -> str:
    """Return the lowercase suffix of `uri`, ignoring a trailing `.gz`."""
    return split_suffix(uri)[1]


def split_suffix(uri: str) -> tuple[str, str]:
    """Split `uri` into its stem and lowercase suffix, ignoring a trailing `.gz`."""
    stem, suffix = posixpath.splitext(uri[:-3] if has_gzip_suffix(uri) else uri)
    return stem, suffix.lower()


def list_visible_files(directory: storage.Location) -> dict[str, storage.FileInfo]:
    """Return the files under `directory` by relative path, excluding hidden paths."""
    root = storage.join_uri(storage.to_absolute_uri(directory), "")
    files = {file.location.removeprefix(root): file for file in storage.list_files(root)}
    return {name: file for name, file in files.items() if "/." not in f"/{name}"}


def find_files(uri: str, suffixes: tuple[str, ...], error_hint: str = "") -> list[InputFile]:
    """Return the file at `uri`, or the files under it that have one of `suffixes`.

    If `suffixes` includes those of the layout formats (hOCR, ALTO and others), such files are also
    detected by content. `error_hint` is appended to the error message if a directory has no
    matching file.
    """
    if is_stream(uri):
        return [InputFile(uri, PurePosixPath(uri).name, 0)]
    accepts_layouts = set(LAYOUT_SUFFIXES) <= set(suffixes)
    if file := storage.stat_file(uri):
        if accepts_layouts and _is_image(uri):
            raise UserError(f"{uri} is an image. {_RUN_OCR_ADVICE}")
        name = PurePosixPath(uri).name
        return [InputFile(storage.to_absolute_uri(uri), name, file.size, file.modified_ns)]
    listing = list_visible_files(uri)
    if not listing and not Path(uri).is_dir():
        raise UserError(f"{uri} does not exist")
    selected, others = _partition_files(listing, suffixes, accepts_layouts)
    if not selected:
        if accepts_layouts and any(map(_is_image, listing)):
            raise UserError(f"{uri} contains images but no OCR files. {_RUN_OCR_ADVICE}")
        raise UserError(f"{uri} holds no {', '.join(suffixes)} file{error_hint}")
    if others:
        kinds = Counter(get_suffix(name) or "with no suffix" for name in others).most_common()
        print(
            f"{uri}: skipping {len(others):,} file(s) of other kinds, such as {others[0]}: "
            + ", ".join(f"{count:,} {kind}" for kind, count in kinds[:_MAX_REPORTED_SUFFIXES]),
            file=sys.stderr,
        )
    files = ((name, listing[name]) for name in selected)
    return [InputFile(f.location, name, f.size, f.modified_ns, True) for name, f in files]


def _partition_files(
    listing: Mapping[str, storage.FileInfo], suffixes: tuple[str, ...], accepts_layouts: bool
) -> tuple[list[str], list[str]]:
    """Return the names of the supported and unsupported files, omitting page images."""
    split = {name: split_suffix(name) for name in listing}
    markup = map_reduce(
        (name for name, (_, suffix) in split.items() if suffix in MARKUP_SUFFIXES),
        lambda name: split[name][0],
    )

    def is_scan(stem: str, suffix: str) -> bool:
        # A PDF beside METS or ABBYY's XML may hold the only text that can be read.
        siblings = markup.get(stem, []) if suffix in IMAGE_SUFFIXES else []
        return any(
            suffix != ".pdf" or _is_layout_file(listing[sibling].location) for sibling in siblings
        )

    selected, others = [], []
    for name, (stem, suffix) in split.items():
        if is_scan(stem, suffix):
            continue
        if suffix in suffixes or (accepts_layouts and _is_ocr_file(listing[name].location)):
            selected.append(name)
        else:
            others.append(name)
    return selected, others


def _is_image(uri: str) -> bool:
    return get_suffix(uri) in IMAGE_SUFFIXES and get_suffix(uri) != ".pdf"


def is_metadata_file(uri: str) -> bool:
    try:
        _detect_file_format(uri)
    except UnsupportedFormatError as error:
        return not error.may_hold_ocr
    return False


def _is_layout_file(uri: str) -> bool:
    with suppress(UserError):
        return _detect_file_format(uri) not in (None, PDF)
    return False


def _is_ocr_file(uri: str) -> bool:
    """Return whether the file at `uri` is in an OCR format, supported or not.

    This detects files with other suffixes, such as the Internet Archive's `book_abbyy.gz`.
    """
    if get_suffix(uri) in (*IMAGE_SUFFIXES, *TABLE_SUFFIXES, *_CHECKSUM_SUFFIXES):
        return False
    try:
        return _detect_file_format(uri) not in (None, PDF)
    except UnsupportedFormatError as error:
        return error.kind in UNSUPPORTED_OCR_FORMATS
    except UserError, PermissionError:
        return False


def _detect_file_format(uri: str) -> str | None:
    with open_bytes(uri) as stream:
        return detect_format(stream.peek(1), uri)


@contextmanager
def create_temporary_directory() -> Iterator[Path]:
    """Yield a temporary directory, which the next run deletes if this process is killed."""
    temporary_directory = LockedTemporaryDirectory()
    try:
        yield temporary_directory.path
    finally:
        temporary_directory.remove_directory()
