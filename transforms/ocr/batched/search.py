"""CTC beam search over low-confidence time steps, with Tesseract's cost function.

A time step's cost is its negative log probability plus a constant. The cost of an out-of-vocabulary
word is multiplied by a penalty factor, which biases long words toward the dictionary.
"""

from collections.abc import Iterable
from math import log

from transforms.ocr.batched.steps import STEP_COST, Step
from transforms.ocr.model.characters import SPACE
from transforms.ocr.model.traineddata import TesseractModel
from transforms.ocr.model.word_graphs import Prefix

UNKNOWN_WORD_FACTOR = 2.25
_BEAM_WIDTH = 12
# A character's first and last steps may add the probability of the adjacent output, provided that
# the character has an unshared step in between. Hence three transition rules: a path must repeat
# its output, is unconstrained, or must change its output.
_MUST_REPEAT, _UNCONSTRAINED, _MUST_CHANGE = range(3)

# The dictionary prefix (None if out of vocabulary), the last output, and the transition rule.
_State = tuple[Prefix | None, int, int]
# The cost, the last step's output and probability, and the preceding path.
_Path = tuple[float, int, float, "_Path | None"]
# An output, the next transition rule, the probability, and the cost in a dictionary word.
_Transition = tuple[int, int, float, float]


def find_best_path(steps: Iterable[Step], model: TesseractModel) -> list[tuple[int, float]]:
    """Return the (output, probability) at each step of the minimum-cost path through `steps`.

    `steps` must be the CTC time steps between two recognized space characters.
    """
    start = model.dictionary.start
    origin: _Path = (0.0, SPACE, 1.0, None)
    paths: dict[_State, _Path] = {
        (start, SPACE, _UNCONSTRAINED): origin,
        (None, SPACE, _UNCONSTRAINED): origin,
    }
    for step in steps:
        paths = _extend_paths(paths, step, model)
        if len(paths) > _BEAM_WIDTH:
            ranked = sorted(paths, key=lambda state: paths[state][0])
            # Keep all out-of-vocabulary paths: they are few, and one always reaches the end.
            paths = {s: paths[s] for n, s in enumerate(ranked) if n < _BEAM_WIDTH or not s[0]}
    ends = (
        path
        for (prefix, _, rule), path in paths.items()
        if rule != _MUST_REPEAT and (prefix is None or prefix is start or prefix.complete)
    )
    _, output, probability, previous = min(ends, key=lambda path: path[0])
    reversed_path = []
    while previous:
        reversed_path.append((output, probability))
        _, output, probability, previous = previous
    return reversed_path[::-1]


def _extend_paths(
    paths: dict[_State, _Path], step: Step, model: TesseractModel
) -> dict[_State, _Path]:
    blank, dictionary = model.network.blank, model.dictionary
    advanced: dict[_State, _Path] = {}
    transitions: dict[tuple[int, int], list[_Transition]] = {}
    for (prefix, last_output, rule), path in paths.items():
        if (last_output, rule) not in transitions:
            transitions[last_output, rule] = _list_transitions(step, last_output, rule, blank)
        for output, next_rule, probability, cost in transitions[last_output, rule]:
            prefixes: tuple[Prefix | None, ...] = (prefix,)
            begins_character = output != last_output and output != blank
            if begins_character and output == SPACE:
                if prefix and not prefix.complete:
                    continue
                prefixes = (dictionary.start, None)
            elif begins_character and prefix:
                if not (extended := dictionary.extend_prefix(prefix, model.labels[output])):
                    continue
                prefixes = (extended,)
            for next_prefix in prefixes:
                total = path[0] + (cost if prefix or next_prefix else UNKNOWN_WORD_FACTOR * cost)
                state = (next_prefix, output, next_rule)
                if state not in advanced or total < advanced[state][0]:
                    advanced[state] = (total, output, probability, path)
    return advanced


def _list_transitions(
    step: Step, last_output: int, constraint: int, blank_index: int
) -> list[_Transition]:
    choices, length = step
    transitions = []
    for output, probability in choices.items():
        if constraint == (_MUST_CHANGE if output == last_output else _MUST_REPEAT):
            continue
        transitions.append(
            (output, _UNCONSTRAINED, probability, length * (STEP_COST - log(probability)))
        )
        if output == blank_index or (output == last_output and constraint != _UNCONSTRAINED):
            continue
        adjacent_probability = choices.get(blank_index, 0.0)
        if constraint == _UNCONSTRAINED and last_output not in (output, blank_index):
            adjacent_probability += choices.get(last_output, 0.0)
        if adjacent_probability:
            next_rule = _MUST_CHANGE if output == last_output else _MUST_REPEAT
            transitions.append(
                (
                    output,
                    next_rule,
                    probability + adjacent_probability,
                    STEP_COST - log(probability + adjacent_probability),
                )
            )
    return transitions
