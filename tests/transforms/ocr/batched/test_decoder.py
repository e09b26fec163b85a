import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from transforms.ocr.batched.decoder import Decoder

BLANK = "·"


@pytest.fixture(scope="module")
def line_decoder(english):
    """Return a function that decodes a line into words, given one argument per CTC time step.

    Each argument is a character, or a dict that maps characters to probabilities.
    """
    outputs = {english.characters[label].text: n for n, label in enumerate(english.labels)}
    outputs[BLANK] = english.network.blank
    decoder = Decoder(english)

    def decode_steps(*steps):
        probabilities = np.zeros((len(steps), len(english.labels)), np.float32)
        for row, step in zip(probabilities, steps, strict=True):
            for character, probability in ({step: 1} if isinstance(step, str) else step).items():
                row[outputs[character]] = probability
        return decoder.decode_line(probabilities)

    return decode_steps


def join_words(words):
    return " ".join(word.text for word in words)


def test_confident_steps_decode_unchanged_with_max_confidence(line_decoder):
    known, unknown = line_decoder(*"·aal·l·  ·xqz·")
    assert known[:3] == ("all", 1, 5)
    assert unknown[:3] == ("xqz", 10, 12)
    assert (round(known.confidence), round(unknown.confidence)) == (97, 93)
    assert line_decoder(*"·· ·") == []


def test_uncertain_word_decodes_to_dictionary_word_with_lower_confidence(line_decoder):
    (word,) = line_decoder(*"n·e·", {"h": 0.8, "b": 0.2}, *"·u·l·a")
    assert word.text == "nebula"
    assert word.confidence == pytest.approx(100 + 35 * (np.log(0.2) - 0.085))


def test_dictionary_search_prunes_improbable_letter(line_decoder):
    assert join_words(line_decoder(*"n·e·", {"h": 0.98, "b": 0.02}, *"·u·l·a")) == "nehula"


def test_uncertain_space_splits_only_between_dictionary_words(line_decoder):
    assert (
        join_words(line_decoder(*"distant", {BLANK: 0.8, " ": 0.2}, *"nebula")) == "distant nebula"
    )
    assert join_words(line_decoder(*"gal", {BLANK: 0.4, " ": 0.6}, *"axies")) == "galaxies"


def test_decoder_emits_letter_spread_over_two_steps(line_decoder):
    faint = {BLANK: 0.55, "q": 0.45}
    assert join_words(line_decoder(*"xz·", faint, faint, *"·k")) == "xzqk"


@given(
    st.lists(
        st.dictionaries(st.sampled_from("the1, ·"), st.floats(0.01, 1), min_size=1),
        min_size=1,
        max_size=30,
    )
)
def test_arbitrary_probabilities_yield_ordered_words(line_decoder, steps):
    steps = [
        {key: probability / sum(step.values()) for key, probability in step.items()}
        for step in steps
    ]
    words = line_decoder(*steps)
    step_indexes = [
        step_index for word in words for step_index in (word.first_step, word.last_step)
    ]
    assert step_indexes == sorted(step_indexes)
    for word in words:
        assert word.text[0] in steps[word.first_step] and word.text[-1] in steps[word.last_step]
        assert 0 <= word.confidence <= 98
