"""Run an image-based corrector on a page and its scan."""

from collections import Counter
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from transforms.core.errors import UserError
from transforms.correct.changes.change import expand_changes_to_whole_words
from transforms.correct.documents.images import ImageFinder
from transforms.correct.documents.page import PIXEL, Page
from transforms.correct.text.spans import Change

if TYPE_CHECKING:
    import numpy as np

NO_SCAN = "page(s) with no usable scan"

_PDF_DPI = 300


class ScanError(UserError):
    """A page's scan is missing, is corrupt or has the wrong aspect ratio."""


@runtime_checkable
class PageCorrector(Protocol):
    def find_page_changes(
        self, page: Page, image: np.ndarray, unread: Counter[str]
    ) -> list[Change]:
        """Return changes to `page.text`. `image` is the whole page in grayscale, at any scale.

        Increment the counter `unread` for content that cannot be recognized. Its keys are
        descriptions of the cause, such as "line(s) with no ink".
        """


def select_page_changes(
    corrector: PageCorrector,
    page: Page,
    uri: str,
    image_finder: ImageFinder,
    unrecognized_counts: Counter[str],
    min_confidence: float = 0.0,
) -> list[Change]:
    """Return the whole-word changes to `page` whose confidence is at least `min_confidence`.

    `uri` is the page's layout file. Raise `ScanError` if the page's scan is unusable.
    """
    if not page.lines:
        return []
    try:
        image = _read_scan(page, uri, image_finder)
    except UserError as error:
        raise ScanError(*error.args) from error
    proposals = corrector.find_page_changes(page, image, unrecognized_counts)
    return [
        change
        for change in expand_changes_to_whole_words(page.text, proposals)
        if change.confidence >= min_confidence
    ]


def _read_scan(page: Page, uri: str, image_finder: ImageFinder) -> np.ndarray:
    import numpy as np

    from transforms.correct.documents.image_decoding import check_aspect_ratio, open_image

    name = f"page {page.number} of {uri}"
    if not page.size and page.unit != PIXEL:
        raise UserError(f"{name} has no size, so its boxes in {page.unit} cannot be scaled")
    if not (scan := image_finder.find_scan(uri, page)):
        image_description = f", declared as {page.image!r}," if page.image else ""
        if page.image_page > 1:
            image_description = (
                f", which is page {page.image_page} of {page.image or 'its image file'},"
            )
        raise UserError(
            f"the scan of {name}{image_description} is not found: put it next to the file "
            "with the same stem, or pass its directory as --images"
        )
    boxes = [box for line in page.lines for word in line.words if (box := word.box or line.box)]
    image = open_image(
        scan.location, scan.page, _PDF_DPI, page.size, boxes, image_finder.list_page_frames
    )
    check_aspect_ratio(image, page.size or image.size, scan.location, name)
    return np.asarray(image)
