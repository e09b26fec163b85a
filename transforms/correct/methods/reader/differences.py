"""Differences between the network's hypothesis and a line's input text, with CTC scores."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from math import inf, log
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from transforms.correct.methods.reader.alphabet import Alphabet
from transforms.correct.methods.reader.symbols import Symbol, normalize_style

# The number of context symbols scored on each side of a difference.
_CONTEXT = 2
# A probability floor, so that no single step can exclude an output.
_MIN_PROBABILITY = 1e-9


class SymbolDifference(NamedTuple):
    """A proposed replacement of the input symbols `[start:stop]` by `symbols`.

    `log_likelihood_ratio` compares the hypothesis with the input text. `mean_log_likelihood` is the
    hypothesis's log likelihood per replacement symbol.
    """

    start: int
    stop: int
    symbols: list[Symbol]
    log_likelihood_ratio: float
    mean_log_likelihood: float


class DifferenceScorer:
    """A difference scorer. Symbols that differ only in style have their probabilities summed."""

    def __init__(self, alphabet: Alphabet) -> None:
        self._alphabet = alphabet
        self._classes: dict[Symbol, list[int]] = {}
        for output, symbol in enumerate(alphabet.symbols):
            self._classes.setdefault(normalize_style(symbol), []).append(output)

    def is_known_symbol(self, symbol: Symbol) -> bool:
        return normalize_style(symbol) in self._classes

    def find_differences(
        self, input_symbols: Sequence[Symbol], probabilities: np.ndarray
    ) -> Iterator[SymbolDifference]:
        """Yield the differences in order, omitting those with an unknown input symbol."""
        new, steps = self._alphabet.decode_best_path(probabilities)
        before, after = [*map(normalize_style, input_symbols)], [*map(normalize_style, new)]
        edits = Levenshtein.opcodes(before, after).as_list()
        for is_same, run in groupby(edits, lambda edit: edit[0] == "equal"):
            blocks = list(run)
            (_, start, _, first, _), (_, _, stop, _, last) = blocks[0], blocks[-1]
            if is_same or not all(map(self.is_known_symbol, before[start:stop])):
                continue
            left, right = max(first - _CONTEXT, 0), min(last + _CONTEXT, len(new))
            end = steps[right] if right < len(new) else None
            window = probabilities[steps[left] if left else 0 : end]
            hypothesis_score = self.compute_log_likelihood(after[left:right], window)
            input_score = self.compute_log_likelihood(
                after[left:first] + before[start:stop] + after[last:right], window
            )
            yield SymbolDifference(
                start,
                stop,
                new[first:last],
                hypothesis_score - input_score,
                hypothesis_score / max(last - first, 1),
            )

    def compute_log_likelihood(self, symbols: Sequence[Symbol], probabilities: np.ndarray) -> float:
        """Return the CTC log likelihood of `symbols`, summed over all alignments."""
        emitted = np.empty((len(probabilities), 2 * len(symbols) + 1))
        emitted[:, ::2] = probabilities[:, self._alphabet.blank, None]
        for index, symbol in enumerate(symbols):
            emitted[:, 2 * index + 1] = probabilities[:, self._classes[symbol]].sum(axis=1)
        # A path may skip the blank between two symbols unless they are equal.
        may_skip = np.zeros(emitted.shape[1])
        may_skip[3::2] = [a != b for a, b in pairwise(symbols)]
        paths, total = np.zeros(emitted.shape[1] + 2), 0.0
        paths[2] = 1
        for step in np.maximum(emitted, _MIN_PROBABILITY):
            reached = (paths[2:] + paths[1:-1] + paths[:-2] * may_skip) * step
            paths[2:] = reached / (normalizer := reached.sum())
            total += log(normalizer)
        return total + log(final_probability) if (final_probability := paths[-2:].sum()) else -inf
