"""Training batches, each of which depends only on the seed and the step."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from random import Random
from typing import NamedTuple

import numpy as np

from transforms.core.errors import UserError
from transforms.core.lines import LineImage
from transforms.core.seeds import derive_seed
from transforms.correct.methods.reader.alphabet import Alphabet
from transforms.correct.methods.reader.symbols import (
    Symbol,
    is_notation,
    is_simple_symbol,
    parse_symbols,
)
from transforms.correct.methods.reader.training.augmentation import LineGeometry, augment_segment
from transforms.correct.methods.reader.training.fonts import Fonts
from transforms.correct.methods.reader.training.phrases import STYLES, PhraseSampler
from transforms.correct.methods.reader.training.segments import LineSegment, crop_segment
from transforms.correct.methods.reader.training.typesetter import Typesetter

# Line widths in multiples of the height. Long segments preserve accuracy on whole lines.
_LENGTHS = (8, 8, 8, 12, 12, 12, 16, 16, 32)
_TOTAL_BATCH_LENGTH = 256
_NOTATION_WEIGHT = 3
_SAMPLE_WORD_COUNT = 200_000
# A symbol gets an output if it has this relative frequency in the dataset or in synthetic text.
_MIN_SYMBOL_FREQUENCY = 1e-5
_MIN_SYMBOL_COUNT = 5
_MAX_SAMPLING_ATTEMPTS = 1000


class Batch(NamedTuple):
    """Normalized line images, their concatenated target labels, and the label count of each."""

    lines: np.ndarray
    outputs: np.ndarray
    lengths: np.ndarray


class BatchDataset:
    """A map-style dataset of training batches of line segment images.

    A fraction `synthetic_fraction` of the segments is typeset in `fonts`. The rest are cropped from
    `lines`.
    """

    def __init__(
        self,
        lines: Sequence[LineImage],
        base_alphabet: Alphabet,
        height: int,
        fonts: Fonts | None,
        synthetic_fraction: float,
        seed: int,
    ) -> None:
        self._lines, self._height, self._seed = lines, height, seed
        self._fonts, self._synthetic_fraction = fonts, synthetic_fraction
        self._phrases = PhraseSampler([line.truth for line in lines])
        counts: Counter[Symbol] = Counter()
        weights = []
        for line in lines:
            counts.update(symbols := parse_symbols(line.truth))
            weights.append(_NOTATION_WEIGHT if any(map(is_notation, symbols)) else 1)
        self._weights = np.cumsum(weights).tolist()
        common = _select_frequent_symbols(counts) | (
            _select_frequent_symbols(self._count_phrase_symbols()) if fonts else set()
        )
        self.alphabet = Alphabet(
            [*base_alphabet.symbols, *sorted(common - base_alphabet.outputs.keys())]
        )

    def __getitem__(self, step: int) -> Batch:
        rng = Random(derive_seed("batch", self._seed, step))
        length = rng.choice(_LENGTHS)
        size = (self._height, length * self._height)
        lines, outputs = [], []
        for _ in range(_TOTAL_BATCH_LENGTH // length):
            frame = LineGeometry.sample_geometry(rng)
            segment = self._sample_segment(frame.compute_max_ems(*size), rng)
            lines.append(augment_segment(segment, frame, *size, rng))
            outputs.append([self.alphabet.outputs[symbol] for symbol in segment.symbols])
        return Batch(np.stack(lines), np.concatenate(outputs), np.array([*map(len, outputs)]))

    def _sample_segment(self, max_ems: float, rng: Random) -> LineSegment:
        fonts = self._fonts if rng.random() < self._synthetic_fraction else None
        for _ in range(_MAX_SAMPLING_ATTEMPTS):
            if fonts:
                words = self._phrases.sample_words(rng)
                segment = Typesetter(fonts, rng).typeset_words(words, max_ems, self.alphabet)
            else:
                (line,) = rng.choices(self._lines, cum_weights=self._weights)
                segment = crop_segment(line, max_ems, self.alphabet, rng)
            if segment:
                return segment
        raise UserError("too few words in the dataset's lines fit the model's alphabet")

    def _count_phrase_symbols(self) -> Counter[Symbol]:
        rng, counts = Random(0), Counter[Symbol]()
        for _ in range(_SAMPLE_WORD_COUNT // 10):
            counts.update(parse_symbols(" ".join(islice(self._phrases.sample_words(rng), 10))))
        return Counter({s: count for s, count in counts.items() if s.character not in STYLES})


def _select_frequent_symbols(counts: Counter[Symbol]) -> set[Symbol]:
    min_count = max(_MIN_SYMBOL_FREQUENCY * counts.total(), _MIN_SYMBOL_COUNT)
    return {
        symbol
        for symbol, count in counts.items()
        if count >= min_count and is_simple_symbol(symbol)
    }
