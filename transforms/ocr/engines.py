"""OCR engine selection. Each engine is cached for the lifetime of the process."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from transforms.core.errors import UserError
from transforms.core.settings import OcrSettings
from transforms.ocr.compatibility import find_incompatibility
from transforms.ocr.model.traineddata import read_model
from transforms.ocr.tessdata import find_model
from transforms.ocr.words import Lines, OcrEngine, OcrWord


def read_words(image: np.ndarray, ocr: OcrSettings, lines: Lines | None = None) -> list[OcrWord]:
    """Return the words of a grayscale page in reading order, with boxes in page pixels.

    Without `lines`, Tesseract runs its own layout analysis.
    """
    return load_engine(ocr).recognize_words(image, lines)


@cache
def load_engine(ocr: OcrSettings) -> OcrEngine:
    """Return the cached engine. A fork server can call this to preload it for its children."""
    if ocr.engine == "onnxruntime" and not find_incompatibility(ocr):
        from transforms.ocr.batched.engine import BatchedEngine

        tesserocr = replace(ocr, engine="tesserocr")
        return BatchedEngine(read_model(find_model(ocr.language)), partial(load_engine, tesserocr))
    if ocr.engine in ("onnxruntime", "tesserocr"):
        from transforms.ocr.tesserocr_engine import TesserocrEngine

        return TesserocrEngine(ocr)
    if ocr.engine == "pytesseract":
        from transforms.ocr.pytesseract_engine import PytesseractEngine

        return PytesseractEngine(ocr)
    raise UserError(f"--engine must be onnxruntime, tesserocr or pytesseract, got '{ocr.engine}'")
