"""An OCR engine that runs the `tesseract` executable via pytesseract, without optimizations."""

import numpy as np
import pytesseract
from PIL import Image

from transforms.core.errors import MachineError, PaperError
from transforms.core.settings import OcrSettings
from transforms.ocr.tessdata import find_tessdata
from transforms.ocr.words import Lines, OcrWord

WORD_LEVEL = "5"


class PytesseractEngine:
    def __init__(self, ocr: OcrSettings) -> None:
        # A missing model is an environment error, and must not be recorded as a paper failure.
        find_tessdata(ocr.language)
        self._language = ocr.language
        self._options = f"--oem 1 --psm {ocr.page_segmentation} --dpi {ocr.dpi}"

    def recognize_words(self, image: np.ndarray, lines: Lines | None = None) -> list[OcrWord]:
        pil_image = Image.fromarray(image)
        pil_image.format = "PPM"  # or pytesseract compresses it as PNG
        try:
            return _parse_table(pytesseract.image_to_data(pil_image, self._language, self._options))
        except pytesseract.TesseractNotFoundError as error:
            raise MachineError("tesseract is not installed; run `ocrpairs doctor`") from error
        except pytesseract.TesseractError as error:
            raise PaperError("ocr", "tesseract_failed", error.message) from error


def _parse_table(table: str) -> list[OcrWord]:
    words = []
    lines: dict[tuple[str, ...], int] = {}
    for row in table.split("\n"):
        cells = row.split("\t", 11)
        if cells[0] == WORD_LEVEL and (text := cells[11].strip()):
            left, top, width, height = map(int, cells[6:10])
            line = lines.setdefault(tuple(cells[2:5]), len(lines))
            box = (left, top, left + width, top + height)
            words.append(OcrWord(text, box, float(cells[10]), line))
    return words
