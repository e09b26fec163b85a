import pytest
from hypothesis import given
from hypothesis import strategies as st

from transforms.core.characters import split_characters
from transforms.core.edits import compute_edit_distance
from transforms.report.alignment import align_characters
from transforms.report.differences import find_differences, split_segments

texts = st.lists(st.sampled_from([*"aαb7 ₂}", "_{", "^{"]), max_size=40).map("".join)


@pytest.mark.parametrize(
    ("truth", "ocr", "expected"),
    [
        ("x = α", "x=a", [("α", "a")]),
        ("α = ℵ + 1", "a=N+1", [("α", "a"), ("ℵ", "N")]),
        ("t^{α}", "ta", [("^{α}", "a")]),
        ("of α", "of Ia", [("α", "a")]),
        ("of α is", "ofa is", [("α", "a")]),
        ("α ∈ A", "a A", [("α", "a")]),
        ("βα", "a", [("α", "a")]),
        ("αβ", "a", [("α", "a")]),
        ("ℵ_{c}", "N", [("ℵ", "N")]),
        ("Nₑ_{c}", "Ne", [("ₑ", "e")]),
        ("a b", "a-b", [(" ", "-")]),
    ],
)
def test_replacement_aligns_most_similar_characters(truth, ocr, expected):
    edits = align_characters(split_characters(truth), split_characters(ocr))
    assert [edit[:2] for edit in edits if edit.truth and edit.ocr] == expected


@given(texts, texts)
def test_edit_script_is_minimal(truth_text, ocr_text):
    truth, ocr = split_characters(truth_text), split_characters(ocr_text)
    edits = align_characters(truth, ocr)
    assert len(edits) == compute_edit_distance(truth, ocr)
    characters = list(truth)
    for old, new, truth_index, ocr_index in reversed(edits):
        assert "".join(ocr[ocr_index : ocr_index + bool(new)]) == new
        characters[truth_index : truth_index + bool(old)] = [new] * bool(new)
    assert characters == list(ocr)


@given(texts, texts)
def test_segments_cover_text_and_mark_differences(truth, ocr):
    is_different = list(split_characters(truth)) != list(split_characters(ocr))
    for text, differences in zip((truth, ocr), find_differences(truth, ocr), strict=True):
        segments = split_segments(text, differences, [(1, 3)])
        assert "".join(segment[0] for segment in segments) == text
        assert "".join(segment[0] for segment in segments if segment[2] == 0) == text[1:3]
        assert any(segment[1] for segment in segments) == is_different
