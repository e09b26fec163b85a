"""CTC decoding of a line into words: best path, with beam search over uncertain spans."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from math import log
from typing import NamedTuple

import numpy as np

from transforms.ocr.batched.search import UNKNOWN_WORD_FACTOR, find_best_path
from transforms.ocr.batched.steps import STEP_COST, LineSteps
from transforms.ocr.model.characters import SPACE
from transforms.ocr.model.traineddata import TesseractModel

# No alternative can outscore a dictionary word whose steps all exceed this probability.
_MIN_KNOWN_WORD_PROBABILITY = 0.7
# Tesseract subtracts this from a confidence of 100 per unit of cost of a word's worst step.
_CONFIDENCE_PER_COST = 35
_WORD_CACHE_SIZE = 1 << 15


class DecodedWord(NamedTuple):
    """A word, with the time steps at which its first and last characters begin."""

    text: str
    first_step: int
    last_step: int
    confidence: float


class Decoder:
    """A CTC decoder with a dictionary.

    A code sequence is a word stored as a string whose code points are network output indexes.
    """

    def __init__(self, model: TesseractModel) -> None:
        self._model = model
        self._blank = model.network.blank
        self._texts = [model.characters[label].text for label in model.labels]
        self._is_known_word = lru_cache(_WORD_CACHE_SIZE)(self._is_dictionary_word)

    def decode_line(self, probabilities: np.ndarray) -> list[DecodedWord]:
        line = LineSteps(probabilities, self._blank)
        path, path_probabilities = line.best.copy(), line.path_probabilities.copy()
        for start, stop, min_probability in line.find_uncertain_spans():
            if min_probability > _MIN_KNOWN_WORD_PROBABILITY and self._has_only_known_words(
                path[start:stop]
            ):
                continue
            steps = line.list_steps(start, stop)
            lengths = [step.length for step in steps]
            outputs, step_probabilities = zip(*find_best_path(steps, self._model), strict=True)
            path[start:stop] = np.array(outputs).repeat(lengths)
            path_probabilities[start:stop] = np.array(step_probabilities).repeat(lengths)
        return list(self._extract_words(path, path_probabilities))

    def _extract_words(
        self, path: np.ndarray, path_probabilities: np.ndarray
    ) -> Iterator[DecodedWord]:
        is_new = path != self._blank
        is_new[1:] &= path[1:] != path[:-1]
        begins = np.flatnonzero(is_new)
        code_sequences = "".join(map(chr, path[begins].tolist())).split(chr(SPACE))
        steps, likelihoods = begins.tolist(), path_probabilities.tolist()
        first = 0
        for code_sequence in code_sequences:
            after = first + len(code_sequence)
            if code_sequence:
                # The adjacent spaces count toward the word's confidence.
                start = steps[first - 1] if first else 0
                stop = steps[after] + 1 if after < len(steps) else None
                cost = STEP_COST - log(min(likelihoods[start:stop]))
                cost *= 1 if self._is_known_word(code_sequence) else UNKNOWN_WORD_FACTOR
                confidence = max(100 - _CONFIDENCE_PER_COST * cost, 0.0)
                text = code_sequence.translate(self._texts)
                yield DecodedWord(text, steps[first], steps[after - 1], confidence)
            first = after + 1

    def _has_only_known_words(self, path: np.ndarray) -> bool:
        decoded = "".join(
            chr(output) for output, _ in groupby(path.tolist()) if output != self._blank
        )
        return all(
            self._is_known_word(code_sequence)
            for code_sequence in decoded.split(chr(SPACE))
            if code_sequence
        )

    def _is_dictionary_word(self, code_sequence: str) -> bool:
        return self._model.dictionary.contains_word(
            self._model.labels[ord(output)] for output in code_sequence
        )
