"""An OCR engine that calls the Tesseract library in-process through tesserocr."""

import os
import threading
from functools import partial

import numpy as np
import tesserocr
from tesserocr import RIL

from transforms.core.errors import MachineError, PaperError
from transforms.core.settings import OcrSettings
from transforms.ocr.columns import recognize_columns, split_columns
from transforms.ocr.compact import recognize_compacted_page
from transforms.ocr.tessdata import find_tessdata
from transforms.ocr.words import Lines, OcrWord

# These passes detect features that typeset prose lacks, or that pairs do not use.
SKIPPED_PASSES = {
    "invert_threshold": "0",  # white on black
    "paragraph_text_based": "0",  # text-based paragraph detection
    "textord_all_prop": "1",  # fixed pitch
    "textord_tabfind_find_tables": "0",
    "textord_tabfind_vertical_text": "0",
}


class TesserocrEngine:
    def __init__(self, ocr: OcrSettings) -> None:
        self._dpi = ocr.dpi
        self._segmentation = ocr.page_segmentation
        self._lock = threading.Lock()
        directory = find_tessdata(ocr.language)
        try:
            self._api = tesserocr.PyTessBaseAPI(
                str(directory), ocr.language, oem=tesserocr.OEM.LSTM_ONLY
            )
        except RuntimeError as error:
            raise MachineError(
                f"Tesseract cannot load '{ocr.language}' from {directory}"
            ) from error
        self._api.SetVariable("debug_file", os.devnull)
        tesserocr.set_leptonica_log_level(tesserocr.LeptLogLevel.NONE)
        for name, value in SKIPPED_PASSES.items():
            self._api.SetVariable(name, value)

    def recognize_words(self, image: np.ndarray, lines: Lines | None = None) -> list[OcrWord]:
        recognize_compacted = partial(
            recognize_compacted_page, self._recognize_image, dpi=self._dpi
        )
        with self._lock:
            self._api.SetPageSegMode(self._segmentation)
            if lines is None or self._segmentation != tesserocr.PSM.AUTO:
                return recognize_compacted(image)
            self._api.SetPageSegMode(tesserocr.PSM.SINGLE_BLOCK)
            return recognize_columns(
                recognize_compacted, image, split_columns(_compute_line_boxes(lines)), self._dpi
            )

    def _recognize_image(self, image: np.ndarray) -> list[OcrWord]:
        height, width = image.shape
        self._api.SetImageBytes(image.tobytes(), width, height, 1, width)
        self._api.SetSourceResolution(self._dpi)
        if not self._api.Recognize():
            raise PaperError("ocr", "tesseract_failed", f"on a page of {width} x {height} pixels")
        return self._collect_words()

    def _collect_words(self) -> list[OcrWord]:
        # Tesseract's TSV writer returns the same words at three times the cost.
        words: list[OcrWord] = []
        cursor = self._api.GetIterator()
        if cursor is None:
            return words
        line, baseline = -1, None
        for word in tesserocr.iterate_level(cursor, RIL.WORD):
            if word.Empty(RIL.WORD):
                continue
            # Querying whether a word begins its line would iterate from the page start each time.
            previous, baseline = baseline, word.Baseline(RIL.TEXTLINE)
            line += baseline != previous
            # Rules and images are reported as blank words.
            if text := word.GetUTF8Text(RIL.WORD).strip():
                words.append(
                    OcrWord(text, word.BoundingBox(RIL.WORD), word.Confidence(RIL.WORD), line)
                )
        return words


def _compute_line_boxes(lines: Lines) -> np.ndarray:
    boxes = (np.reshape(line, (-1, 4)) for line in lines)
    return np.array([[*words[:, :2].min(axis=0), *words[:, 2:].max(axis=0)] for words in boxes])
