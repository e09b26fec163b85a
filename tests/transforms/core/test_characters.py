import pytest
from hypothesis import given
from hypothesis import strategies as st

from transforms.core.characters import get_character_offsets, split_characters
from transforms.core.edits import count_character_errors


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("R^{1/4}", ["R", "¹", "^{/}", "⁴"]),
        ("e^{x_{α}}y", ["e", "ˣ", "^{_{α}}", "y"]),
        ("x_{{b}}", ["x", "_{{}", "_{b}", "_{}}"]),
        ("x_{b c}", ["x", "_{b}", " ", "_{c}"]),
        *((text, list(text)) for text in ("{a, b}", "a_b^c", "x_{b", "x^{}", "}{")),
    ],
)
def test_split_removes_only_script_markup(text, expected):
    assert list(split_characters(text)) == expected


@pytest.mark.parametrize(
    ("ocr", "edit_count"), [("M_{⊙}", 0), ("M⊙", 1), ("M^{⊙}", 1), ("M", 1), ("M_{o}", 1)]
)
def test_script_counts_as_one_position_sensitive_character(ocr, edit_count):
    assert count_character_errors("M_{⊙}", ocr) == (edit_count, 2)


@given(st.text("α_^{} ", max_size=30))
def test_offsets_match_split_characters(text):
    *offsets, end = get_character_offsets(text)
    assert end == len(text)
    assert offsets == sorted(set(offsets))
    assert text.count("α") == sum(text[offset] == "α" for offset in offsets)
    for offset, character in zip(offsets, split_characters(text), strict=True):
        assert text[offset] in character
