"""Tests of learning a corpus's language and OCR confusions without ground truth."""

import random

import pytest

from transforms.correct.changes.corrector import correct_texts
from transforms.correct.methods.channel.corrector import ChannelCorrector
from transforms.correct.methods.channel.counts import count_texts
from transforms.correct.methods.channel.train import fit_model_to_corpus
from transforms.correct.text.languages import estimate_language_fractions

ENGLISH = [
    "Many young birds were seen every year, and they stay only while the weather is warm.",
    "It was very early when we went away, yet they would always follow your way by day.",
    "Any study of the country will show why the family has never lived upon the heavy clay.",
]
DUTCH = [
    "De minister heeft het voorstel op de vergadering met de leden besproken.",
    "Het schip is niet op tijd in de haven aangekomen, omdat het weer slecht was.",
    "Wij zijn met deze regeling tevreden en zullen daarom voor het besluit stemmen.",
]


def add_ocr_errors(sentences, confusions):
    rng = random.Random(0)
    return [
        "".join(
            rng.choice(confusions[c]) if c in confusions and rng.random() < 0.15 else c for c in s
        )
        for s in sentences * 100
    ]


def correct_text(model, text):
    return correct_texts(ChannelCorrector(model), [text])[0]


def test_fitting_discovers_confusions_absent_from_pairs(pair_statistics, model):
    fitted = fit_model_to_corpus(
        pair_statistics, add_ocr_errors(ENGLISH, {"y": ["}'", "3-"], "w": ["wT"]})
    )
    ocr = "In that 3-ear man}' of the birds wTere ver3- tame, and 3-fold more than before."
    assert correct_text(fitted, ocr) == (
        "In that year many of the birds were very tame, and 3-fold more than before."
    )
    assert "3-ear" in correct_text(model, ocr)


def test_fitting_preserves_historical_spellings(pair_statistics):
    texts = add_ocr_errors(ENGLISH, {"y": ["ie"], "v": ["u"]})
    assert (
        correct_texts(ChannelCorrector(fit_model_to_corpus(pair_statistics, texts)), texts) == texts
    )


def test_dutch_corpus_uses_dutch_vocabulary(pair_statistics):
    fitted = fit_model_to_corpus(pair_statistics, add_ocr_errors(DUTCH, {"e": ["c"]}))
    assert correct_text(
        fitted, "Hij heeft op de markt met de burgemcester over het werk gesproken."
    ) == ("Hij heeft op de markt met de burgemeester over het werk gesproken.")


@pytest.mark.parametrize(
    ("texts", "languages"),
    [(DUTCH * 9, {"nl"}), ((DUTCH + ENGLISH) * 9, {"nl", "en"}), (["de 12"], {"en"}), ([], {"en"})],
)
def test_find_languages_detects_corpus_languages(texts, languages):
    counts = count_texts(texts)
    assert set(estimate_language_fractions(counts.forms, counts.counts)) == languages
