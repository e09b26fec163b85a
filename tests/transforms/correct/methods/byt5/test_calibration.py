import math

import pytest

from transforms.correct.methods.byt5.alignment import Segment
from transforms.correct.methods.byt5.calibration import (
    ChangeOutcome,
    measure_change_outcomes,
    select_margin,
)
from transforms.correct.methods.byt5.inference import ChangeProposal
from transforms.correct.text.spans import Change


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ([], 0),
        ([(0.5, 1), (3, 2)], 0),
        ([(0.5, 1), (1, -1), (2, 1), (3, 9)], 1),
        ([(0.5, 5), (1, -1), (3, 9)], 0),
        ([(-1, -1), (1, 1)], 0),
        ([(1, 1), (7, -1)], 7),
    ],
)
def test_selected_margin_maximizes_net_gain(outcomes, expected):
    assert select_margin(map(ChangeOutcome._make, outcomes)) == expected


def test_outcomes_are_per_change_and_exclude_masks():
    proposals = [
        ChangeProposal(Change(0, 3, "the", 1), 5),
        ChangeProposal(Change(4, 9, "Ⓜ", 1), math.inf),
        ChangeProposal(Change(10, 14, "team", 1), 2),
    ]
    outcomes = measure_change_outcomes(Segment("tbe a + b term", "the Ⓜ term"), proposals)
    assert list(outcomes) == [(5, 1), (2, -1)]
