"""Cropping of short, undegraded line images, which lets training oversample notation."""

from itertools import pairwise
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from transforms.core.lines import LineImage
from transforms.correct.methods.reader.alphabet import Alphabet
from transforms.correct.methods.reader.symbols import SPACE, Symbol, is_notation, parse_symbols

_NOTATION_PROBABILITY = 0.75


class LineSegment(NamedTuple):
    """A grayscale line segment. `baseline` is a row index, and `em` is the font size in pixels."""

    pixels: np.ndarray
    baseline: int
    em: float
    symbols: list[Symbol]


def decode_image(png: bytes) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE))


def crop_segment(
    line: LineImage, max_ems: float, alphabet: Alphabet, rng: Random
) -> LineSegment | None:
    """Crop at most `max_ems` of `line` around a random word, or return None if it is unusable."""
    pixels = decode_image(line.rendered or line.image)
    offsets = [-1, *line.cuts[::2], len(line.truth)]
    columns = [0, *line.cuts[1::2], pixels.shape[1]]
    words = [parse_symbols(line.truth[a + 1 : b]) for a, b in pairwise(offsets)]

    def is_valid_span(start_index: int, stop_index: int) -> bool:
        return (
            0 <= start_index < stop_index <= len(words)
            and columns[stop_index] - columns[start_index] <= max_ems * line.type_size
            and alphabet.can_encode(words[start_index] + words[stop_index - 1])
        )

    notation = [index for index, word in enumerate(words) if any(map(is_notation, word))]
    targets_notation = notation and rng.random() < _NOTATION_PROBABILITY
    first = rng.choice(notation) if targets_notation else rng.randrange(len(words))
    if not is_valid_span(first, stop := first + 1):
        return None
    while extensions := [
        span for span in ((first - 1, stop), (first, stop + 1)) if is_valid_span(*span)
    ]:
        first, stop = rng.choice(extensions)
    symbols = [symbol for word in words[first:stop] for symbol in (*word, SPACE)][:-1]
    return LineSegment(
        pixels[:, columns[first] : columns[stop]], line.baseline, line.type_size, symbols
    )
