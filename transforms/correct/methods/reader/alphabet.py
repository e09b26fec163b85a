"""The mapping between network outputs and symbols."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from transforms.correct.methods.reader.symbols import Symbol, parse_symbols
from transforms.ocr.model.traineddata import TesseractModel

BLANK = Symbol("")


class BestPath(NamedTuple):
    """The best-path symbols of a line, and the time step at which each begins."""

    symbols: list[Symbol]
    steps: list[int]


class Alphabet:
    def __init__(self, symbols: Iterable[Symbol]) -> None:
        self.symbols = list(symbols)
        self.outputs = {symbol: output for output, symbol in enumerate(self.symbols)}
        self.blank = self.outputs[BLANK]

    @classmethod
    def from_model(cls, model: TesseractModel) -> Alphabet:
        texts = [model.characters[label].text for label in model.labels]
        symbols = [_parse_single_symbol(text) for text in texts]
        symbols[model.network.blank] = BLANK
        return cls(symbols)

    def can_encode(self, symbols: Sequence[Symbol]) -> bool:
        return all(symbol in self.outputs for symbol in symbols)

    def decode_best_path(self, probabilities: np.ndarray) -> BestPath:
        best = probabilities.argmax(axis=1)
        steps = np.flatnonzero((best != self.blank) & (np.diff(best, prepend=-1) != 0))
        return BestPath([self.symbols[output] for output in best[steps].tolist()], steps.tolist())


def _parse_single_symbol(text: str) -> Symbol:
    symbols = parse_symbols(text)
    return symbols[0] if len(symbols) == 1 else Symbol(text)
