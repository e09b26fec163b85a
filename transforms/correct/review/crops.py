"""Crop the region around each change from its page image."""

import base64
import io
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from PIL import Image
from tqdm import tqdm

from transforms.core.errors import UserError
from transforms.correct.changes.log import LogEntry
from transforms.correct.documents.image_decoding import check_aspect_ratio, open_image
from transforms.correct.documents.images import ImageFinder

MAX_SCANS = 300
MAX_CROPS = 4000

_PDF_DPI = 200
_CROP_HEIGHT = 56
# Margins around a word's box, in multiples of the line height.
_HORIZONTAL_MARGIN, _VERTICAL_MARGIN = 4, 0.35
# Sets a minimum line height, so that the crop of a small glyph still shows the whole line.
_MAX_LINES_PER_PAGE = 100


class Crop(NamedTuple):
    """A cropped WebP image of a change.

    `frame` is the change's (left, top, width, height) as percentages of the image size.
    """

    data_uri: str
    frame: list[float]


def crop_changes(
    entries: Mapping[int, LogEntry], entry_indexes: Iterable[int], image_directory: str | None
) -> dict[int, list[Crop]]:
    """Return the cropped images of `entries` by entry index, one for each line of the change.

    Entries are processed in the order of `entry_indexes`, up to a limit of `MAX_CROPS` entries and
    `MAX_SCANS` page images.
    """
    scans: dict[tuple[str, int], list[int]] = {}
    image_finder, remaining_count = ImageFinder(image_directory), MAX_CROPS
    for index in dict.fromkeys(entry_indexes):
        entry = entries[index]
        if remaining_count and entry.box and (image := _find_entry_image(entry, image_finder)):
            scan = image, entry.image_page or entry.page
            if scan in scans or len(scans) < MAX_SCANS:
                scans.setdefault(scan, []).append(index)
                remaining_count -= 1
    crops: dict[int, list[Crop]] = {}
    errors = []
    for (image, page), indexes in tqdm(scans.items(), "cropping", disable=None, delay=2):
        try:
            boxes = [box for index in indexes if (box := entries[index].box)]
            size = entries[indexes[0]].page_size
            page_image = open_image(
                image, page, _PDF_DPI, size, boxes, image_finder.list_page_frames
            )
            crops |= {index: _crop_lines(page_image, image, entries[index]) for index in indexes}
        except UserError as error:
            errors.append(error)
    if errors:
        print(
            f"{len(errors):,} scan(s) could not be cropped. First error: {errors[0]}",
            file=sys.stderr,
        )
    return crops


def _find_entry_image(entry: LogEntry, image_finder: ImageFinder) -> str | None:
    if entry.image and not image_finder.directory:
        return entry.image
    return image_finder.find_image(entry.file, entry.image or entry.image_name, entry.page)


def _crop_lines(page_image: Image.Image, scan: str, entry: LogEntry) -> list[Crop]:
    width, height = entry.page_size or page_image.size
    check_aspect_ratio(page_image, (width, height), scan, f"page {entry.page} of {entry.file}")
    scales = (page_image.width / width, page_image.height / height) * 2
    return [
        _crop_box(page_image, [edge * scale for edge, scale in zip(box, scales, strict=True)])
        for box in (entry.box or (), *entry.continuation_boxes)
    ]


def _crop_box(page_image: Image.Image, box: Sequence[float]) -> Crop:
    left, top, right, bottom = box
    line_height = max(bottom - top, page_image.height / _MAX_LINES_PER_PAGE, 1)
    center_y, half_height = (top + bottom) / 2, (0.5 + _VERTICAL_MARGIN) * line_height
    x, y = (
        max(round(left - _HORIZONTAL_MARGIN * line_height), 0),
        max(round(center_y - half_height), 0),
    )
    bottom_right = (
        min(round(right + _HORIZONTAL_MARGIN * line_height), page_image.width),
        min(round(center_y + half_height), page_image.height),
    )
    cropped = page_image.crop((x, y, max(bottom_right[0], x + 1), max(bottom_right[1], y + 1)))
    frame_pixels = left - x, top - y, right - left, bottom - top
    frame = [
        round(100 * length / crop_length, 1)
        for length, crop_length in zip(frame_pixels, cropped.size * 2, strict=True)
    ]
    cropped.thumbnail(
        (
            cropped.width,
            max(
                _CROP_HEIGHT,
                _CROP_HEIGHT * line_height * _MAX_LINES_PER_PAGE / 3 // page_image.height,
            ),
        )
    )
    buffer = io.BytesIO()
    cropped.save(buffer, "WEBP", quality=60, method=2)
    return Crop("data:image/webp;base64," + base64.b64encode(buffer.getvalue()).decode(), frame)
