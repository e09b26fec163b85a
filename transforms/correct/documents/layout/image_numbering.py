"""Map each page of a layout file to a page of its image file."""

from collections import Counter
from typing import NamedTuple


class ImageReference(NamedTuple):
    """A one-based page of an image file. `is_shared` is true if an earlier page uses the file."""

    name: str
    page: int
    is_shared: bool


class ImageNumbering:
    """Stateful mapping from the pages of one layout file, in order, to image pages."""

    def __init__(self) -> None:
        self._use_counts: Counter[str] = Counter()
        self._declared: set[tuple[str, int | None]] = set()
        self._page_count = 0

    def add_page(self, image_name: str, declared_page_number: int | None) -> ImageReference:
        """Register the next layout page, and return the page of `image_name` that it refers to.

        `declared_page_number` is the one-based page number declared in the layout file. It is used
        unless it is None, a duplicate, or equal to the page's position in the layout file. In those
        cases, the nth reference to `image_name` maps to page n of that image.
        """
        self._page_count += 1
        self._use_counts[image_name] += 1
        ordinal = self._use_counts[image_name]
        if (
            declared_page_number
            and image_name
            and (image_name, declared_page_number) in self._declared
        ):
            return ImageReference(image_name, ordinal, is_shared=False)
        self._declared.add((image_name, declared_page_number))
        if declared_page_number and declared_page_number != self._page_count:
            return ImageReference(image_name, declared_page_number, ordinal > 1)
        return ImageReference(image_name, ordinal, ordinal > 1)
