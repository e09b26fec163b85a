import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.layout_files import StubCorrector
from transforms.core.edits import align_segments
from transforms.correct.changes.change import expand_changes_to_whole_words, make_change_key
from transforms.correct.changes.corrector import correct_texts, select_changes
from transforms.correct.text.spans import Change, WordConfidence, apply_changes


class DehyphenatingCorrector:
    def find_changes(self, texts):
        return [
            [Change(*match.span(), "", 0.7) for match in re.finditer(r"-\s+", text)]
            for text in texts
        ]


@pytest.mark.parametrize(
    ("text", "corrected"),
    [
        ("a neigh-\nbour came\nby", "a neighbour\ncame\nby"),
        ("a neigh-\r\n  bour, too", "a neighbour,\r\n  too"),
        ("a neigh-\nbour.\n\nNext one", "a neighbour.\n\nNext one"),
        ("a neigh- bour came", "a neighbour came"),
        ("then ad-\n\fjourned.\nThe next", "then adjourned.\n\fThe next"),
        ("then ad-\n\fjourned.", "then adjourned.\n\f"),
        ("an in-\ncompre-\nhensible word", "an incomprehensible\nword"),
    ],
)
def test_join_across_lines_preserves_line_breaks(text, corrected):
    assert correct_texts(DehyphenatingCorrector(), [text]) == [corrected]


@pytest.mark.parametrize(
    ("old", "new"), [(" |\n\n", " "), ("|\n\n", ""), (" |", ""), (". |\n\nRadial", ". Radial")]
)
def test_noise_removal_preserves_paragraph_break(old, new):
    text = "known distances. |\n\nRadial velocities"
    assert correct_texts(StubCorrector((old, new)), [text]) == [
        "known distances.\n\nRadial velocities"
    ]


def test_join_across_paragraphs_is_rejected():
    assert correct_texts(StubCorrector(("\n\n", "")), ["let in\n\nto be"]) == ["let in\n\nto be"]


@pytest.mark.parametrize(
    ("text", "replacements", "words"),
    [
        ("a nelgh-\nbour, too", [("l", "i"), ("-\n", "")], [("nelgh- bour", "neighbour")]),
        (
            "a neigh-\nbour tbe",
            [("-\n", ""), ("tb", "th")],
            [("neigh- bour", "neighbour"), ("tbe", "the")],
        ),
        ("(th e end)", [("h e", "he")], [("th e", "the")]),
        ("so , then", [(" ,", ",")], [(" ,", ",")]),
        ("ofthe sun", [("f", "f ")], [("ofthe", "of the")]),
    ],
)
def test_edits_expand_to_whole_word_changes(text, replacements, words):
    [changes] = select_changes(StubCorrector(*replacements), [text])
    assert [
        make_change_key(text[change.start : change.end], change.replacement) for change in changes
    ] == words


@given(st.text("ab, -\n\f", max_size=30), st.data())
def test_whole_word_changes_preserve_letters_and_form_feeds(text, data):
    offsets = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=8)))
    raw_changes = [
        Change(start, end, data.draw(st.text("ab, ", max_size=3)), 1)
        for start, end in zip(offsets[::2], offsets[1::2], strict=False)
    ]
    changes = expand_changes_to_whole_words(text, raw_changes)
    ends = [offset for change in changes for offset in change[:2]]
    assert ends == sorted(ends)
    corrected = apply_changes(text, changes)
    assert corrected.count("\f") == text.count("\f")
    if "\f" not in text and text.count("\n") < 2:
        assert corrected.split() == apply_changes(text, raw_changes).split()


def test_word_inserted_between_form_feeds_adds_no_page():
    changes = expand_changes_to_whole_words("\f\f", [Change(0, 1, "a", 1)])
    assert apply_changes("\f\f", changes).count("\f") == 2


def test_confidences_are_passed_only_to_confidence_corrector():
    class ConfidenceStub(DehyphenatingCorrector):
        def find_changes_given(self, texts, confidences):
            return [[Change(*word[:2], "?", 1) for word in words] for words in confidences]

    confidences = [[WordConfidence(0, 1, 0.1)]]
    assert select_changes(ConfidenceStub(), ["a b"], 0, confidences) == [[Change(0, 1, "?", 1)]]
    assert select_changes(DehyphenatingCorrector(), ["a b"], 0, confidences) == [[]]


def test_changes_below_min_confidence_are_dropped():
    assert correct_texts(DehyphenatingCorrector(), ["a- b"], min_confidence=0.8) == ["a- b"]


@given(st.text("a -\n", max_size=30))
def test_chosen_changes_never_overlap(text):
    [changes] = select_changes(DehyphenatingCorrector(), [text])
    offsets = [offset for change in changes for offset in change[:2]]
    assert offsets == sorted(offsets)


@given(st.text("ab ", max_size=30), st.text("ab ", max_size=30))
def test_aligned_segments_concatenate_to_both_texts(first_text, second_text):
    sides = zip(*align_segments(first_text, second_text), strict=True)
    assert [" ".join(side) for side in sides] == [first_text, second_text]
