"""Calibrate the margin by which the network must prefer a change to the unchanged text."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from transforms.core.edits import compute_edit_distance
from transforms.correct.changes.corrector import ANY_MASK
from transforms.correct.methods.byt5.alignment import Segment
from transforms.correct.methods.byt5.inference import ChangeProposal, propose_changes
from transforms.correct.text.spans import apply_changes

# The cost of one introduced character error, relative to the gain of one corrected error.
FALSE_CORRECTION_COST = 4


class ChangeOutcome(NamedTuple):
    """A change's margin and edit distance reduction, which is negative for a false correction."""

    margin: float
    errors_removed: int


def calibrate_margin(network: Any, validation_pairs: Sequence[Segment], view: str) -> float:
    """Return the minimum log-likelihood ratio at which a change by `network` is accepted.

    It is tuned on `validation_pairs` and on their error-free ground truth texts.
    """
    error_free = [
        Segment(truth, truth) for _, truth in validation_pairs if not ANY_MASK.search(truth)
    ]
    pairs = [*validation_pairs, *error_free]
    proposals = propose_changes(network, (pair.source for pair in pairs), view)
    return select_margin(
        outcome
        for pair in pairs
        for outcome in measure_change_outcomes(pair, proposals[pair.source])
    )


def measure_change_outcomes(
    pair: Segment, proposals: Sequence[ChangeProposal]
) -> Iterator[ChangeOutcome]:
    """Yield the margin and the edit distance reduction of each of `proposals` for `pair`.

    Changes that insert a mask token are applied first and not scored, because `pair.target`
    contains mask tokens.
    """
    masks = [change for change, _ in proposals if ANY_MASK.search(change.replacement)]
    errors_before = compute_edit_distance(pair.target, apply_changes(pair.source, masks))
    for change, margin in proposals:
        if change not in masks:
            corrected = apply_changes(pair.source, sorted([*masks, change]))
            yield ChangeOutcome(
                margin, errors_before - compute_edit_distance(pair.target, corrected)
            )


def select_margin(outcomes: Iterable[ChangeOutcome]) -> float:
    """Return the lowest non-negative margin threshold that maximizes the net error reduction.

    False corrections in `outcomes` are weighted by `FALSE_CORRECTION_COST`.
    """
    threshold = 0.0
    rejected_gain = min_rejected_gain = 0
    for margin, errors_removed in sorted(outcome for outcome in outcomes if outcome.margin > 0):
        rejected_gain += errors_removed * (FALSE_CORRECTION_COST if errors_removed < 0 else 1)
        if rejected_gain < min_rejected_gain:
            threshold, min_rejected_gain = margin, rejected_gain
    return threshold
