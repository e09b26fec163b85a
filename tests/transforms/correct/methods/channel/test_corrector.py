import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from transforms.correct.changes.corrector import correct_texts
from transforms.correct.methods.channel.corrector import split_passages
from transforms.correct.text.spans import WordConfidence


def correct_text(corrector, text):
    return correct_texts(corrector, [text])[0]


def test_corrector_reduces_held_out_edit_distance_tenfold(corrector, pair_factory):
    pairs = pair_factory(200, seed=2)
    ocr, truths = [pair.ocr for pair in pairs], [pair.truth for pair in pairs]
    before = sum(map(Levenshtein.distance, ocr, truths, strict=True))
    after = sum(map(Levenshtein.distance, correct_texts(corrector, ocr), truths, strict=True))
    assert after < before / 10
    assert correct_texts(corrector, truths) == truths


@pytest.mark.parametrize(
    ("ocr", "truth"),
    [
        ("Tbe governrnent was elected.", "The government was elected."),
        ("tbe spiral nebulae", "the spiral nebulae"),
        ("We now d i s c u s s the results.", "We now discuss the results."),
        ("It is one ofthe largest.", "It is one of the largest."),
        ("The outer atmo- sphere is thin.", "The outer atmosphere is thin."),
        ("It is a well- known nebula.", "It is a well-known nebula."),
        ("They were em. ployed there.", "They were employed there."),
        (
            "It is the ' selfish ' part of \" the self\".",
            "It is the 'selfish' part of \"the self\".",
        ),
        ("It was a sign ifcantly larger star.", "It was a significantly larger star."),
        ("They asked the govcrnrncnt for it.", "They asked the government for it."),
        ("It was sent to l\\Iassac/zusetts.", "It was sent to Massachusetts."),
        ("He came \\vith the others.", "He came with the others."),
        ("It was one oftbe largest.", "It was one of the largest."),
        ("We know that ■the star is Oort 's own.", "We know that the star is Oort's own."),
        ("It was f e l t , and then seen.", "It was felt, and then seen."),
        ("It is the central region .", "It is the central region."),
        ("The ﬁrst ﬂight was short.", "The first flight was short."),
        ("It was sent to \\Villiam in May.", "It was sent to William in May."),
        ("The outer atmo-\nsphere is thin.", "The outer atmosphere\nis thin."),
        ("  tbe  star\r\n\r\n\tand tbe comet\n", "  the  star\r\n\r\n\tand the comet\n"),
    ],
)
def test_corrector_fixes_ocr_errors(corrector, ocr, truth):
    assert correct_text(corrector, ocr) == truth


@pytest.mark.parametrize(
    "text",
    [
        "Zwicky and Oort observed NGC 4594 in the 1930s, at 3.5 GHz.",
        "We set $tbe + rnodel$ and use \\tbe here.",
        "See https://example.org/tbe/rnodel or write to tbe@example.org.",
        "Who is there ? It is the star ; it moves !",
        "It is a time-consuming search of pre- and post-war plates.",
        "The boys' and girls' books are 12\" by 8\" in size.",
        "| The star. |",
        "We use \\vec and \\varphi here.",
        "Under Code § 1858 he may have [an attorney] for those [questions] he asks [sic.",
        "- The star was seen on Fridays, and cost 4s. in all.",
        "Schro\u0308dinger wrote “it’s here”—and left.",
        "Звезда вращается. 星は回る。 तारा घूमता है।",
        "",
        " \n",
        "...",
    ],
)
def test_corrector_preserves_correct_text(corrector, text):
    assert corrector.find_changes([text]) == [[]]


def test_changes_are_independent_of_batching(corrector, pair_factory):
    texts = [pair.ocr for pair in pair_factory(30, seed=3)]
    batched = correct_texts(corrector, texts)
    assert batched != texts
    assert batched == [correct_text(corrector, text) for text in texts]


@pytest.mark.parametrize("scale", [1, 0.5])
def test_engine_confidence_is_weighted_by_rank(corrector, scale):
    text = "The distant galaxy will rotate around tbe central region." + " It is a star." * 5

    def compute_confidence(error_score, other_score):
        words = [
            WordConfidence(*word.span(), scale * (error_score if word[0] == "tbe" else other_score))
            for word in re.finditer(r"\S+", text)
        ]
        [[change]] = corrector.find_changes_given([text], [words])
        return change.confidence

    [[plain]] = corrector.find_changes([text])
    assert (
        compute_confidence(0.99, 0.9)
        < compute_confidence(0.9, 0.9)
        == plain.confidence
        < compute_confidence(0.3, 0.9)
    )
    assert compute_confidence(1 / scale, 0.9) == plain.confidence


def test_corrector_handles_text_longer_than_batch(corrector):
    line = "Tbe distant galaxy will rotate around the central region.\n"
    assert correct_text(corrector, line * 6000) == line.replace("Tbe", "The") * 6000


FRAGMENTS = [
    "tbe",
    "the",
    "atmo",
    "sphere",
    "ﬁ",
    "rn",
    "I",
    "1",
    "İ",
    *" \n-,.;‘“\\$\x00\u0301\ud800",
]


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3)).map("".join), max_size=3)
)
def test_changes_are_sorted_disjoint_and_nontrivial(corrector, texts):
    for text, changes in zip(texts, corrector.find_changes(texts), strict=True):
        previous_end = 0
        for start, end, replacement, confidence in changes:
            assert previous_end <= start <= end <= len(text)
            assert text[start:end] != replacement
            assert 0.5 <= confidence <= 1
            previous_end = end


@given(st.text("abcd -\n"), st.integers(1, 9))
def test_split_passages_partitions_text(text, length):
    passages = list(split_passages(text, length))
    assert "".join(passage for _, passage in passages) == text
    assert all(text.startswith(p, start) and len(p) <= 2 * length for start, p in passages)
