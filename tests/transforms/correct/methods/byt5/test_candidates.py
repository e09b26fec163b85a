import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from transforms.correct.changes.corrector import drop_mask_changes
from transforms.correct.methods.byt5.candidates import Hypothesis, extract_candidates
from transforms.correct.methods.byt5.pieces import count_bytes, split_text
from transforms.correct.text.spans import apply_changes


def create_hypothesis(output, uncertain_index=None):
    scores = [math.log(0.01) * (i == uncertain_index) for i in range(count_bytes(output) + 1)]
    return Hypothesis(output, scores)


def apply_output(source, output, uncertain_index=None):
    candidates = extract_candidates(source, create_hypothesis(output, uncertain_index))
    return apply_changes(source, drop_mask_changes(change for change, _ in candidates))


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("tbe atmo- sphere isthin", "the atmosphere is thin", "the atmosphere is thin"),
        ("Tbe sum a + b = c grows fasl", "The sum Ⓜ grows fast", "The sum a + b = c grows fast"),
        ("so x and yyy and z fall", "so Ⓜ and z fall", "so x and yyy and z fall"),
        ("as (Lee et al. l999) do sbow", "as Ⓒ do show", "as (Lee et al. l999) do show"),
        ("tbe mass M2 + 1 is", "the mass $M^{2} + 1$ is", "the mass $M^{2} + 1$ is"),
    ],
)
def test_changes_preserve_masked_text(source, output, expected):
    assert apply_output(source, output) == expected


def test_diverging_output_is_rejected_entirely_or_in_part():
    source = "tbe nebula is far beyond our own galaxy and its halo"
    assert apply_output(source, "the nebula is is is is is is is") == source
    output = "the nebula is far beyond our galaxy and its halo"
    assert apply_output(source, output) == source.replace("tbe", "the")


def test_change_with_low_confidence_is_rejected():
    assert apply_output("öb tbe suu", "öb the sun", uncertain_index=5) == "öb tbe sun"


def test_reverted_text_undoes_one_change_and_keeps_others():
    candidates = extract_candidates("tbe red suu", create_hypothesis("the red sun"))
    assert [candidate.reverted_text for candidate in candidates] == ["tbe red sun", "the red suu"]


@given(st.text("ab Ⓜ$", max_size=30), st.text("ab Ⓜ$", max_size=30))
def test_any_output_yields_ordered_changes_of_whole_words(text, output):
    for source, _ in split_text(text, 200):
        changes = [change for change, _ in extract_candidates(source, create_hypothesis(output))]
        offsets = [offset for change in changes for offset in change[:2]]
        assert offsets == sorted(offsets)
        assert all(f" {source} "[start] == f"{source} "[end] == " " for start, end, *_ in changes)
