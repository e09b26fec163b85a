import jiwer
import pytest
from hypothesis import given
from hypothesis import strategies as st

from transforms.core.edits import Edit, EditCounts, find_edits, join_line_ends

texts = st.text("ab -é", max_size=30)


def test_edits_record_characters_and_offsets():
    assert find_edits("star map", "slar maps") == [Edit("t", "l", 1, 1), Edit("", "s", 8, 8)]


@given(texts, texts)
def test_edits_transform_truth_into_ocr(truth, ocr):
    text = truth
    for edit in reversed(find_edits(truth, ocr)):
        text = text[: edit.truth_offset] + edit.ocr + text[edit.truth_offset + len(edit.truth) :]
    assert text == ocr


@pytest.mark.parametrize(
    ("truth", "ocr", "joined", "count"),
    [
        ("the atmosphere", "the atmo- sphere", "the atmosphere", 1),
        ("the atmosphere", "the atrno-\nsphere", "the atrnosphere", 1),
        ("a non-thermal jet", "a non- thermal jet", "a non-thermal jet", 1),
        ("pre- and post-shock", "pre- and post-shock", "pre- and post-shock", 0),
        ("pre- and postshock gas", "pre- and post- shock gas", "pre- and postshock gas", 1),
        ("a - b", "a - b", "a - b", 0),
    ],
)
def test_dehyphenation_follows_ground_truth(truth, ocr, joined, count):
    assert join_line_ends(truth, ocr) == (joined, count)


@given(texts, texts)
def test_dehyphenation_removes_only_hyphens_and_spaces(truth, ocr):
    joined, count = join_line_ends(truth, ocr)
    assert joined.replace("-", "").replace(" ", "") == ocr.replace("-", "").replace(" ", "")
    assert (count == 0) == (joined == ocr)
    assert join_line_ends(truth, truth) == (truth, 0)


def test_merged_counts_separate_hyphens_and_spacing():
    counts, other = EditCounts(), EditCounts()
    counts.add_pair("the atmosphere is", "tne atmo- sphereis")
    other.add_pair("cold gas", "cod g as.")
    counts.merge_counts(other)
    assert counts.hyphens == 1
    assert counts.count_edits_by_operation() == {"replacement": 1, "deletion": 2, "insertion": 2}
    assert counts.count_edits_by_operation(separate_spacing=True) == {
        "replacement": 1,
        "deletion": 1,
        "insertion": 1,
        "spacing": 2,
    }
    assert counts.cer == jiwer.cer(
        ["the atmosphere is", "cold gas"], ["tne atmosphereis", "cod g as."]
    )
