"""Lookup of the scanned image that corresponds to a page of a layout file."""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from transforms.core.errors import UserError
from transforms.correct.documents.discovery import (
    IMAGE_SUFFIXES,
    get_suffix,
    list_visible_files,
    split_suffix,
)
from transforms.correct.documents.page import Page
from transforms.system import storage

_MULTIPAGE_SUFFIXES = (".tif", ".tiff", ".pdf")
_CACHE_SIZE = 8


class Scan(NamedTuple):
    """A page of an image file. `page` is one-based and excludes thumbnails."""

    location: str
    page: int


def check_image_directory(image_directory: str | None) -> str | None:
    if image_directory and not storage.is_directory(image_directory):
        raise UserError(f"--images must be an existing directory, got {image_directory}")
    return image_directory and storage.to_absolute_uri(image_directory)


class ImageFinder:
    """Locator for scans next to their layout files or under `directory`.

    It caches directory listings and the page counts of image files, so create one for each run.
    """

    def __init__(self, directory: str | None = None, finder_id: str | None = None) -> None:
        self.directory = directory
        self._finder_id = finder_id or uuid.uuid4().hex
        self._index_images_by_stem = lru_cache(_CACHE_SIZE)(_index_images_by_stem)
        self.list_page_frames = lru_cache(_CACHE_SIZE)(_list_page_frames)

    def __repr__(self) -> str:
        """Return a repr without the instance ID, so that the settings hash is equal across runs."""
        return f"ImageFinder({self.directory!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_finder, (self.directory, self._finder_id)

    def find_scan(self, uri: str, page: Page) -> Scan | None:
        """Return the scan of `page` of the layout file at `uri`, or None if none matches."""
        if not (path := self.find_image(uri, page.image, page.number)):
            return None
        number, is_shared = page.image_page, page.shares_image
        if page.image and _get_stem(path) != _get_stem(page.image):
            number, is_shared = page.number, page.number > 1
        if number == 1 or path == uri:
            return Scan(path, number)
        page_count = self._count_pages(path) if get_suffix(path) in _MULTIPAGE_SUFFIXES else 1
        if page_count == 1 and not is_shared:
            return Scan(path, 1)
        return None if page_count and number > page_count else Scan(path, number)

    def find_image(self, uri: str, declared_name: str, page_number: int = 1) -> str | None:
        """Return the path of the image for the layout file at `uri`, or None.

        Try `declared_name`, then images with its stem, then images with the layout file's stem.
        """
        if get_suffix(uri) == ".pdf":
            return uri
        directory, _, layout_name = uri.rpartition("/")
        declared_name = declared_name.replace("\\", "/")
        if get_suffix(declared_name) in IMAGE_SUFFIXES:
            is_absolute = declared_name.startswith("/") and not storage.is_remote_uri(uri)
            path = declared_name if is_absolute else storage.join_uri(directory, declared_name)
            with suppress(OSError):  # The name may be too long or the path inaccessible.
                if storage.is_file(path):
                    return path
        for name in filter(None, (declared_name, layout_name)):
            stem = _get_stem(name)
            for search_directory, is_recursive in ((directory, False), (self.directory, True)):
                candidates = (
                    self._index_images_by_stem(search_directory, is_recursive).get(stem, [])
                    if search_directory
                    else []
                )
                if name is layout_name and page_number > 1:
                    candidates = [
                        candidate
                        for candidate in candidates
                        if get_suffix(candidate) in _MULTIPAGE_SUFFIXES
                    ]
                if best := _select_closest_image(candidates, name, uri):
                    return best
        return None

    def _count_pages(self, path: str) -> int | None:
        """Return the page count, or None for a corrupt file, which is reported when opened."""
        with suppress(UserError):
            return len(self.list_page_frames(path))
        return None


@lru_cache(maxsize=1)
def _unpickle_finder(directory: str | None, finder_id: str) -> ImageFinder:
    """Return a cached `ImageFinder`, so that unpickled copies share their directory listings."""
    return ImageFinder(directory, finder_id)


def _list_page_frames(path: str) -> Sequence[int]:
    """Call `list_page_frames` with a lazy import, since most runs need no image library."""
    from transforms.correct.documents.image_decoding import list_page_frames

    return list_page_frames(path)


def get_image_name(page: Page) -> str:
    """Return `page.image`, or "" if that single-page image is also declared by an earlier page."""
    return (
        ""
        if page.shares_image and get_suffix(page.image) not in _MULTIPAGE_SUFFIXES
        else page.image
    )


def _get_stem(name: str) -> str:
    return split_suffix(storage.get_basename(name.replace("\\", "/")))[0].lower()


def _select_closest_image(candidates: list[str], name: str, layout_uri: str) -> str | None:
    """Return the candidate that shares the most directory names with `name` and `layout_uri`.

    Several books may each have a `0001.png`. Return None if different directories tie.
    """

    def score_similarity(candidate: str) -> int:
        directories = set(PurePosixPath(candidate).parent.parts)
        return sum(
            len(directories & {*PurePosixPath(path).parent.parts}) for path in (name, layout_uri)
        )

    max_score = max(map(score_similarity, candidates), default=0)
    best = [image_path for image_path in candidates if score_similarity(image_path) == max_score]
    if len({image_path.rpartition("/")[0] for image_path in best}) != 1:
        return None
    expected_suffix = get_suffix(name)
    return min(
        best, key=lambda c: (get_suffix(c) != expected_suffix, IMAGE_SUFFIXES.index(get_suffix(c)))
    )


def _index_images_by_stem(directory: str, is_recursive: bool) -> dict[str, list[str]]:
    files = (
        list_visible_files(directory).values()
        if is_recursive
        else storage.list_directory(directory)[0]
    )
    paths_by_stem: dict[str, list[str]] = {}
    for file in files:
        if get_suffix(file.location) in IMAGE_SUFFIXES:
            paths_by_stem.setdefault(PurePosixPath(file.location).stem.lower(), []).append(
                file.location
            )
    return paths_by_stem
