"""The OCR engine protocol and its result type."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

# For each line, in rendering order, its box or the N x 4 boxes of its words.
Lines = Sequence[np.ndarray] | np.ndarray


class OcrWord(NamedTuple):
    """A recognized word.

    `box` is (left, top, right, bottom), `confidence` is in [0, 100], and `line` is a line index
    that is unique within the page.
    """

    text: str
    box: tuple[int, int, int, int]
    confidence: float
    line: int


class OcrEngine(Protocol):
    def recognize_words(self, image: np.ndarray, lines: Lines | None = None) -> list[OcrWord]:
        """Return the words of a grayscale page in reading order, independent of earlier calls.

        `lines`, if given, must cover all glyphs, and the page must contain only text.
        """
