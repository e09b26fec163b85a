"""Decode one page of an image file or a PDF as 8-bit grayscale."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence
from pypdfium2 import PdfDocument, PdfiumError

from transforms.core.errors import UserError
from transforms.core.records import POINTS_PER_INCH
from transforms.correct.documents.discovery import get_suffix
from transforms.system import storage

# An A0 sheet at 600 dpi has 560 million pixels.
MAX_PIXELS = 600_000_000

_WHITE = 255
_ASPECT_RATIO_TOLERANCE = 0.03
# The bits of NewSubfileType that mark a reduced-resolution copy and a transparency mask.
_AUXILIARY_FRAME_BITS = 0b101
_MAX_THUMBNAIL_SCALE = 1 / 3


def open_image(
    uri: str,
    page_number: int,
    dpi: int,
    page_size: Sequence[float] | None = None,
    boxes: Sequence[Sequence[float]] = (),
    list_frames: Callable[[str], Sequence[int]] | None = None,
) -> Image.Image:
    """Return the one-based page `page_number` of the image or PDF at `uri`, in grayscale.

    `page_number` is ignored for a single-page file. `dpi` is the resolution for rendering a PDF.
    OCR engines differ in whether they apply the EXIF orientation, so it is applied only if the
    rotated image matches the OCR `page_size` and word `boxes` at least as well as the unrotated
    image. `list_frames` is a cached replacement for `list_page_frames`.
    """
    with _translate_decoding_errors(uri):
        if get_suffix(uri) == ".pdf":
            return _render_pdf_page(uri, page_number, dpi)
        with storage.open_input_stream(uri) as file, Image.open(file) as image:
            if image.format == "TIFF" and image.n_frames > 1:  # type: ignore[attr-defined]
                frames = (list_frames or list_page_frames)(uri)
                image.seek(frames[page_number - 1 if len(frames) > 1 else 0])
            stored = _convert_to_grayscale(image)
            if image.getexif().get(ExifTags.Base.Orientation, 1) == 1:
                return stored
            displayed = _convert_to_grayscale(ImageOps.exif_transpose(image))
            return max(
                displayed,
                stored,
                key=lambda candidate: _score_layout_match(candidate, page_size, boxes),
            )


def list_page_frames(uri: str) -> Sequence[int]:
    """Return the frame indexes of the pages of a PDF or TIFF, omitting thumbnails and masks."""
    with _translate_decoding_errors(uri), storage.open_input_stream(uri) as file:
        if get_suffix(uri) == ".pdf":
            with closing(PdfDocument(file)) as document:
                return range(len(document))
        with Image.open(file) as image:
            sizes = {
                index: frame.size
                for index, frame in enumerate(ImageSequence.Iterator(image))
                if not frame.getexif().get(ExifTags.Base.NewSubfileType, 0) & _AUXILIARY_FRAME_BITS
            }
    return [
        index
        for index, size in sizes.items()
        if not any(_is_thumbnail(size, sizes.get(index + step, size)) for step in (-1, 1))
    ] or [0]


def check_aspect_ratio(
    image: Image.Image, page_size: Sequence[float], scan_name: str, page_name: str
) -> None:
    """Raise `UserError` if the aspect ratio of `image` differs from that of `page_size`.

    `scan_name` and `page_name` are used in the error message.
    """
    width, height = page_size
    if not _has_same_aspect_ratio(image.size, page_size):
        raise UserError(
            f"{scan_name} is {image.width} by {image.height}, "
            f"and {page_name} is {width:g} by {height:g}: "
            "it is another page's scan, or has been cropped or rotated"
        )


def _has_same_aspect_ratio(first_size: Sequence[float], second_size: Sequence[float]) -> bool:
    """Return whether two (width, height) sizes have about the same aspect ratio."""
    return math.isclose(
        first_size[0] * second_size[1],
        first_size[1] * second_size[0],
        rel_tol=_ASPECT_RATIO_TOLERANCE,
    )


def _is_thumbnail(size: Sequence[int], page_size: Sequence[int]) -> bool:
    return size[0] <= _MAX_THUMBNAIL_SCALE * page_size[0] and _has_same_aspect_ratio(
        size, page_size
    )


@contextmanager
def _translate_decoding_errors(uri: str) -> Iterator[None]:
    """Convert decoding errors to `UserError`, and raise Pillow's pixel limit to `MAX_PIXELS`."""
    previous_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
    try:
        yield
    except Image.DecompressionBombError as error:
        raise UserError(f"the scan {uri} has over {MAX_PIXELS:,} pixels: downscale it") from error
    except IndexError as error:
        raise UserError(f"the scan {uri} has fewer pages than its layout file") from error
    except (OSError, ValueError, EOFError, SyntaxError, TypeError, PdfiumError) as error:
        raise UserError(f"the scan {uri} cannot be read: {error}") from error
    finally:
        Image.MAX_IMAGE_PIXELS = previous_limit


def _render_pdf_page(uri: str, page_number: int, dpi: int) -> Image.Image:
    with storage.open_input_stream(uri) as file, closing(PdfDocument(file)) as document:
        pdf_page = document[page_number - 1 if len(document) > 1 else 0]
        max_scale = math.sqrt(MAX_PIXELS / math.prod(pdf_page.get_size()))
        return (
            pdf_page.render(min(dpi / POINTS_PER_INCH, max_scale), grayscale=True).to_pil().copy()
        )


def _convert_to_grayscale(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if image.mode.startswith(("I", "F")):
        # Pillow would clip these. A 16-bit file may use fewer bits, so scale by the maximum.
        pixels = np.asarray(image)
        scale = np.float32(_WHITE / (pixels.max() or 1))
        return Image.fromarray((pixels * scale).clip(0, _WHITE).astype(np.uint8))
    if image.has_transparency_data:
        rgba, background = image.convert("RGBA"), Image.new("L", image.size, _WHITE)
        background.paste(rgba.convert("L"), mask=rgba)
        return background
    return image.getchannel("L") if image.mode == "LAB" else image.convert("L")


def _score_layout_match(
    image: Image.Image, page_size: Sequence[float] | None, boxes: Sequence[Sequence[float]]
) -> tuple[bool, float]:
    """Score how well `image` matches an OCR page layout. Higher tuples are better matches.

    Return whether `image` has the aspect ratio of `page_size`, and the sum of the inverted pixel
    values inside the word `boxes`.
    """
    pixels, page_size = np.asarray(image), page_size or image.size
    scaled = np.reshape(boxes, (-1, 4)) * np.tile(np.divide(image.size, page_size), 2)
    darkness = sum(
        int((_WHITE - pixels[top:bottom, left:right]).sum())
        for left, top, right, bottom in scaled.clip(0).astype(int)
    )
    return _has_same_aspect_ratio(image.size, page_size), darkness
