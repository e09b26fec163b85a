"""Tests of change acceptance, given simulated network outputs."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from transforms.core.notation import spell_formula
from transforms.correct.documents.page import Line, Word
from transforms.correct.methods.reader.alphabet import Alphabet
from transforms.correct.methods.reader.change_filter import ChangeFilter
from transforms.correct.methods.reader.differences import DifferenceScorer
from transforms.correct.methods.reader.input_line import InputLine
from transforms.correct.methods.reader.symbols import Symbol, format_symbols, parse_symbols
from transforms.correct.text.spans import apply_changes
from transforms.ocr.model.traineddata import read_model
from transforms.ocr.tessdata import find_model

MODEL = read_model(find_model("eng"))
ADDED = parse_symbols("αθ×−–⁻¹²ₑ_{f}_{⊙}ü")
ALPHABET = Alphabet([*Alphabet.from_model(MODEL).symbols, *ADDED])
SCORER = DifferenceScorer(ALPHABET)
LOW_UNCERTAINTY, MIN_UNCERTAINTY = 0.02, 1e-9


def create_probabilities(text, uncertainty):
    """Return CTC probabilities for `text`, with mass `uncertainty` spread over other outputs."""
    outputs = [
        output for s in parse_symbols(text) for output in (ALPHABET.outputs[s], ALPHABET.blank)
    ]
    probabilities = np.full(
        (len(outputs), len(ALPHABET.symbols)), uncertainty / len(ALPHABET.symbols)
    )
    probabilities[np.arange(len(outputs)), outputs] = 1 - uncertainty
    return probabilities


def find_changes(old, new, uncertainty=MIN_UNCERTAINTY, confidence=0.9):
    line = InputLine(Line([Word(text, None, confidence, None) for text in old.split()], None, None))
    differences = list(
        SCORER.find_differences(line.symbols, create_probabilities(new, uncertainty))
    )
    return list(
        line.create_changes(
            ChangeFilter(MODEL, SCORER.is_known_symbol).select_differences(line, differences)
        )
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("the Ha line at 85 km s~? is broad", "the Hα line at 85 km s⁻¹ is broad"),
        ("at a Teff of one Mo, or so", "at a T_{eff} of one M_{⊙}, or so"),
        ("a disc of 3 x 102 pc in size", "a disc of 3 × 10² pc in size"),
        ("the angle is small", "the angle θ is small"),
        ("the moiecular gas", "the molecular gas"),
        ("of all die stars that we see", "of all the stars that we see"),
        ("as Bérgi has shown", "as Bürgi has shown"),
        ("for a million years.” It is", "for a million years.² It is"),
        ("a mass of 10° suns", "a mass of 10² suns"),
    ],
)
def test_confident_hypothesis_replaces_input(old, new):
    assert apply_changes(old, find_changes(old, new)) == new


@pytest.mark.parametrize(
    ("old", "new", "uncertainty"),
    [
        ("the modern stars", "the modem stars", 0.3),
        ("a well-known 'fact' of 3-4", "a well–known ‘fact’ of 3−4", MIN_UNCERTAINTY),
        ("by Hubble and others", "by HUBBLE and others", MIN_UNCERTAINTY),
        ("by Erdős and all the others", "by Erdos and all the others", MIN_UNCERTAINTY),
        ("звёзды и Ha туманности", "3Be3Ibl u Hα TYMaHHOCTu", MIN_UNCERTAINTY),
        ("the Hα line is broad", "the Ha line is broad", LOW_UNCERTAINTY),
        ("the cell | and the next", "the cell and the next", MIN_UNCERTAINTY),
        ("it ends here.", "it ends here", MIN_UNCERTAINTY),
        ("NGC 6822 0.214 130 Irr", "| NGC 6822 | 0.214 130⁻| Irr", MIN_UNCERTAINTY),
        ("for T_{e_{f}} of the stars", "for Tₑ of the stars", MIN_UNCERTAINTY),
        ("nur für die Sonne", "nur fur die Sonne", LOW_UNCERTAINTY),
        ("dN/dz = 4 pi", "θ²×ₑ⁻¹ α _{⊙}f", MIN_UNCERTAINTY),
        ("the Ha line is broad", "the Hα line is broad", 0.9),
        ("the cosmic rays -- or so we think", "the cosmic rays − or so we think", MIN_UNCERTAINTY),
        ("one might then require", "ons one might then require", MIN_UNCERTAINTY),
        ("its length is 0.35-0.13x,", "its length is 0.35-0.1'", MIN_UNCERTAINTY),
        ("the showers from oxygen nuclei", "the showers from θ×αgen nuclei", MIN_UNCERTAINTY),
        ("THE SHOWERS FROM OXYGEN NUCLEI", "THE SHOWERS FROM OXYG4θ NUCLEI", MIN_UNCERTAINTY),
        ("of the ‘‘ disk component’’ of it", "of the ¹ₑ disk component¹² of it", MIN_UNCERTAINTY),
        ("this was accepted at once", "this was ace epted at once", MIN_UNCERTAINTY),
        ("a count of 656 events", "a count of 856 events", LOW_UNCERTAINTY),
        ("a count of 63 events", "a count of §3 events", LOW_UNCERTAINTY),
        ("less than 0.5°, so the image", "less than 0.5 , so the image", LOW_UNCERTAINTY),
    ],
)
def test_ambiguous_differences_are_rejected(old, new, uncertainty):
    assert find_changes(old, new, uncertainty) == []


def test_confidence_depends_on_both_engines():
    old, new = "the Ha line is broad", "the Hα line is broad"
    confidences = [
        find_changes(old, new, uncertainty, confidence)[0].confidence
        for uncertainty, confidence in [
            (LOW_UNCERTAINTY, 1),
            (LOW_UNCERTAINTY, 0.2),
            (MIN_UNCERTAINTY, 0.2),
        ]
    ]
    assert 0.5 < confidences[0] < confidences[1] < confidences[2] <= 1


@given(st.text("abc ", max_size=5), st.integers(0, 99))
def test_log_likelihood_matches_torch_ctc_loss(text, seed):
    logits = torch.randn(12, len(ALPHABET.symbols), generator=torch.manual_seed(seed)).double()
    outputs = torch.tensor(
        [[ALPHABET.outputs[Symbol(character)] for character in text]], dtype=torch.long
    )
    loss = torch.nn.functional.ctc_loss(
        logits.log_softmax(1)[:, None], outputs, [12], [len(text)], ALPHABET.blank, "sum"
    )
    actual = SCORER.compute_log_likelihood(parse_symbols(text), logits.softmax(1).numpy())
    assert actual == pytest.approx(-loss.item())


SCRIPTS = st.lists(
    st.sampled_from(["1", "9", "-", "/", "e", "f", r"\odot ", r"\beta "]), min_size=1
)


@given(SCRIPTS, SCRIPTS)
def test_symbols_round_trip_plain_view_notation(below, above):
    text = spell_formula(f"x_{{{''.join(below)}}}^{{{''.join(above)}}}")
    symbols = parse_symbols(text)
    assert [symbol.level for symbol in symbols] == [0, *[-1] * len(below), *[1] * len(above)]
    assert format_symbols(symbols) == text
