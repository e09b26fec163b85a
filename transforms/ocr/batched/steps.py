"""A line's output probabilities by time step, pruned to those that can affect decoding."""

from collections.abc import Iterator
from math import exp
from typing import NamedTuple

import numpy as np

from transforms.ocr.model.characters import SPACE

STEP_COST = 0.085
# Tesseract's minimum probability for a step of a dictionary word. Lower outputs are pruned.
MIN_PROBABILITY = exp(STEP_COST - 25 / 7)
CONFIDENT_PROBABILITY = 1 - MIN_PROBABILITY
# Above this probability, the second-best output adds under a third of a confidence point.
_SINGLE_OUTPUT_PROBABILITY = 0.996


class Step(NamedTuple):
    """`length` consecutive CTC time steps that have the same candidate outputs.

    `choices` maps each candidate's output index to its probability.
    """

    choices: dict[int, float]
    length: int


class LineSteps:
    """The two most probable outputs at each time step of a line.

    Tesseract considers only these and the CTC blank. `best` holds the most probable output indexes.
    `path_probabilities` holds their probabilities, plus that of the second-best output at time
    steps where both decode to the same text.
    """

    def __init__(self, probabilities: np.ndarray, blank_index: int) -> None:
        self._blank, self._blank_probability = blank_index, probabilities[:, blank_index]
        self.best = probabilities.argmax(axis=1)
        self._best_probability = probabilities[np.arange(len(self.best)), self.best]
        uncertain = np.flatnonzero(self._best_probability < _SINGLE_OUTPUT_PROBABILITY)
        others, rows = probabilities[uncertain], np.arange(len(uncertain))
        others[rows, self.best[uncertain]] = 0
        self._second, self._second_probability = (
            self.best.copy(),
            np.zeros_like(self._best_probability),
        )
        self._second[uncertain] = others.argmax(axis=1)
        self._second_probability[uncertain] = others[rows, self._second[uncertain]]
        at_boundary, has_confident_neighbor = self._find_boundaries()
        self.path_probabilities = self._best_probability + self._second_probability * at_boundary
        self._is_confident = (
            self._best_probability > CONFIDENT_PROBABILITY
        ) | has_confident_neighbor & (self.path_probabilities > CONFIDENT_PROBABILITY)

    def find_uncertain_spans(self) -> Iterator[tuple[int, int, float]]:
        """Yield (start, stop, minimum probability) for each low-confidence span of time steps.

        Spans are delimited by space characters that were recognized with high confidence.
        """
        spaces = np.flatnonzero(
            (self.best == SPACE) & (self._best_probability > CONFIDENT_PROBABILITY)
        )
        starts, stops = np.append(0, spaces + 1), np.append(spaces, len(self.best))
        min_probabilities = np.minimum.reduceat(np.append(self.path_probabilities, 1), starts)
        is_uncertain = min_probabilities < CONFIDENT_PROBABILITY
        return zip(
            *(values[is_uncertain].tolist() for values in (starts, stops, min_probabilities)),
            strict=True,
        )

    def list_steps(self, start_index: int, stop_index: int) -> list[Step]:
        columns = (
            *(self._is_confident, self.path_probabilities, self.best, self._best_probability),
            *(self._second, self._second_probability, self._blank_probability),
        )
        steps: list[Step] = []
        run = None
        for (
            is_confident,
            probability,
            best,
            best_probability,
            second,
            second_probability,
            blank_probability,
        ) in zip(*(column[start_index:stop_index].tolist() for column in columns), strict=True):
            if is_confident and best == run:
                steps[-1] = Step(steps[-1].choices, steps[-1].length + 1)
            elif is_confident or second_probability < MIN_PROBABILITY:
                steps.append(Step({best: probability}, 1))
            elif blank_probability < MIN_PROBABILITY:
                steps.append(Step({best: best_probability, second: second_probability}, 1))
            else:
                likely = {
                    best: best_probability,
                    second: second_probability,
                    self._blank: blank_probability,
                }
                steps.append(Step(likely, 1))
            run = best if is_confident else None
        return steps

    def _find_boundaries(self) -> tuple[np.ndarray, np.ndarray]:
        """Return two Boolean masks that identify character boundaries among the time steps.

        The first is true where the best and second-best outputs decode to the same text. The second
        is true where an adjacent time step outputs the same character with high probability.
        """
        best, second, blank, best_probability = (
            self.best,
            self._second,
            self._blank,
            self._best_probability,
        )
        outputs = np.concatenate([[blank], best, [blank]])
        probabilities = np.concatenate([[0], best_probability, [0]])
        before, after = outputs[:-2], outputs[2:]
        is_blank = best == blank
        character = np.where(is_blank, second, best)
        neighbor_probability = np.maximum(
            probabilities[:-2] * (before == character), probabilities[2:] * (after == character)
        )
        # A character requires its most probable step, and a double letter its separating blank.
        is_redundant = (before != after) & (is_blank | (neighbor_probability > best_probability))
        is_equivalent = (second == before) | (second == after) | (second == blank)
        return is_redundant & is_equivalent, neighbor_probability > CONFIDENT_PROBABILITY
