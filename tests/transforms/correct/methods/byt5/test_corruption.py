import random

import pytest

from transforms.correct.methods.byt5.alignment import Segment
from transforms.correct.methods.byt5.corruption import learn_confusions


def sample_corruptions(ocr, truth, text):
    [table] = learn_confusions([Segment(ocr, truth)] * 50)
    rng = random.Random(0)
    return {table.corrupt_text(text, rng) for _ in range(200)}


@pytest.mark.parametrize(
    ("ocr", "truth", "text", "expected"),
    [
        ("tbe sun", "the sun", "a hat", {"a hat", "a bat"}),
        ("we tum", "we turn", "barn", {"barn", "bam"}),
        ("atmo- sphere", "atmosphere", "so most", {"so most", "so mo- st"}),
        ("ofus", "of us", "a b", {"a b", "ab"}),
        ("the sun", "the sun", "the sun", {"the sun"}),
        ("so a + b = c, as", "so Ⓜ, as", "if Ⓜ.", {"if a + b = c."}),
    ],
)
def test_corruption_uses_only_observed_confusions(ocr, truth, text, expected):
    assert sample_corruptions(ocr, truth, text) == expected


def test_error_rate_matches_training_pairs():
    [table] = learn_confusions([Segment("b" + "h" * 24, "h" * 25)] * 100)
    rng = random.Random(0)
    corrupted = "".join(table.corrupt_text("hhhhh", rng) for _ in range(4000))
    assert corrupted.count("b") / len(corrupted) == pytest.approx(0.04, rel=0.2)
