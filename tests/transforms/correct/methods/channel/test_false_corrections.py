"""Tests that correct but unusual text is left unchanged, with and without corpus fitting."""

import pytest

from transforms.correct.changes.corrector import correct_texts
from transforms.correct.methods.channel.corrector import ChannelCorrector
from transforms.correct.methods.channel.train import fit_model_to_corpus

CORRECT_TEXTS = {
    "arc": (
        "The seeing was 3 arc seconds on the first night.\n"
        "The arc spectrum of iron was used for comparison.\n"
    ),
    "roman-numerals": (
        "See the preface, p. lv, for the rest.\nSee the preface, p. xl, for the rest.\n"
    ),
    "species-names": (
        "The shells of Mya arenaria, Arca noae and Lima hians lay on the shore.\n"
        "The weeds Sida acuta, Vicia faba and Rosa canina grow near it.\n"
    ),
    "suspended-hyphen": (
        "Both the pre-\n"
        "and post-war figures are given.\n"
        "The same is true of the first-\n"
        "and second-class fares.\n"
    ),
    "minute-mark": "The nebula lies 15' north of the star, and is 2' wide by 40\" long.\n",
    "real-words": "An old yew tree stood in the modem age of arid land, and the ape sat in it.\n",
    "old-spelling": "He was tortur'd vpon the iourney, and his seruant shewed it vnto them.\n",
    "quoted-languages": "Ik heb het op de tafel gelegd met een brief. Die Sonne ist rot.\n",
    "labels": "Le Page and De Camp set relation1 against O2 and H1 in 1S50.\n",
    "table": "a 1 0 1 1\nb 0 1 2 1\nthe sum is 1\n",
    "signs": "It runs from -0.8 to 0.8 and -6 to -12, with .45 left, as the -ing forms do.\n",
    "quotes": "It is a 'soft' rule, in 'Advances in the study of nets', and a 'hard' one.\n",
    "british": "The analysers summarise the colour of each generalisation.\n",
    "lone-letters": "Take A B C D E, or x i, or s t in the sum.\n",
    "possessive": "The neurons' firing in the nucleus laminaris rose at 4V, 18o or 3 km./sec.\n",
    "latin": "Foliis ovatis acutis subtus glabris, caule erecto ramoso, floribus albis.\n",
}
CORRECTIONS = {
    "chemical-prefix": (
        "The oil was dissolved in o-\n"
        "xylene, and then in tert-\n"
        "butanol with a trace of p-\n"
        "cresol and of cis-\n"
        "stilbene at room temperature.\n",
        "The oil was dissolved in o-xylene,\n"
        "and then in tert-butanol\n"
        "with a trace of p-cresol\n"
        "and of cis-stilbene\n"
        "at room temperature.\n",
    ),
    "form-feed-in-word": (
        "The meeting was then ad-\n\fjourned.\nThe next was held in May.\n",
        "The meeting was then adjourned.\n\fThe next was held in May.\n",
    ),
    "soft-hyphen-syllable": (
        "The report of the sec\xadre\xadtary was read.\n",
        "The report of the secretary was read.\n",
    ),
    "speckle-before-paragraph": (
        "These are the only known distances. |\n"
        "\n"
        "Radial velocities are now available for many more.\n",
        "These are the only known distances.\n"
        "\n"
        "Radial velocities are now available for many more.\n",
    ),
}
CASES = {name: (text, text) for name, text in CORRECT_TEXTS.items()} | CORRECTIONS


@pytest.fixture(scope="module")
def fitted_corrector(pair_statistics):
    return ChannelCorrector(
        fit_model_to_corpus(pair_statistics, [ocr for ocr, _ in CASES.values()])
    )


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("fixture_name", ["corrector", "fitted_corrector"])
def test_corrector_makes_no_false_corrections(request, fixture_name, name):
    ocr, expected = CASES[name]
    assert correct_texts(request.getfixturevalue(fixture_name), [ocr]) == [expected]
