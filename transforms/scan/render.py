"""Rendering of PDF pages to grayscale images."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pdf2image
import pypdfium2
from pdf2image.exceptions import PDFInfoNotInstalledError, PDFPageCountError
from PIL import Image

from transforms.core.errors import MachineError, PaperError
from transforms.core.records import POINTS_PER_INCH


def render_page(pdf: Path, page_number: int, dpi: int, renderer: str = "pdf2image") -> np.ndarray:
    """Render the crop box of `page_number` (1-based) as a writable array in which 255 is white.

    Annotations, such as link borders, are omitted, as they are when a PDF is printed.
    """
    return RENDERERS[renderer](pdf, page_number, dpi)


def check_page_size(
    page_number: int, size_points: tuple[float, float], dpi: int, max_pixels: int
) -> None:
    """Raise `PaperError` if a page of `size_points` exceeds `max_pixels` at `dpi`."""
    pixels = round(size_points[0] * size_points[1] * (dpi / POINTS_PER_INCH) ** 2)
    if pixels > max_pixels:
        detail = f"page {page_number} has {pixels:,} pixels; the limit is {max_pixels:,}"
        raise PaperError("render", "page_too_large", detail)


def _render_page_with_poppler(pdf: Path, page_number: int, dpi: int) -> np.ndarray:
    # Transferring raw pixels through a file is faster than through a pipe.
    with TemporaryDirectory(dir=pdf.parent) as directory:
        try:
            paths = pdf2image.convert_from_path(
                pdf,
                dpi,
                directory,
                first_page=page_number,
                last_page=page_number,
                grayscale=True,
                use_cropbox=True,
                hide_annotations=True,
                paths_only=True,
            )
        except PDFInfoNotInstalledError as error:
            raise MachineError("Poppler is not installed; run `ocrpairs doctor`") from error
        except PDFPageCountError as error:
            raise PaperError("render", "unreadable_pdf", str(error)) from error
        if not paths:
            raise PaperError(
                "render", "unreadable_pdf", f"Poppler did not render page {page_number}"
            )
        with Image.open(str(paths[0])) as image:
            return np.array(image)


def _render_page_with_pdfium(pdf: Path, page_number: int, dpi: int) -> np.ndarray:
    try:
        with closing(pypdfium2.PdfDocument(pdf)) as document:
            bitmap = document[page_number - 1].render(
                dpi / POINTS_PER_INCH, grayscale=True, draw_annots=False, may_draw_forms=False
            )
    except pypdfium2.PdfiumError as error:
        raise PaperError("render", "unreadable_pdf", str(error)) from error
    return bitmap.to_numpy()


RENDERERS = {"pdf2image": _render_page_with_poppler, "pdfium": _render_page_with_pdfium}
