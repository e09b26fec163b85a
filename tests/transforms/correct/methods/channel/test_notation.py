import pytest

from transforms.correct.changes.corrector import correct_texts
from transforms.correct.documents.inputs import TextPair
from transforms.correct.methods.channel.corrector import ChannelCorrector
from transforms.correct.methods.channel.model import save_model
from transforms.correct.methods.channel.train import fit_model_to_corpus, learn_pair_statistics

# (Tesseract output, ground truth) templates. They contain only some of the tested errors.
PAPER = [
    (
        "The nebula expands at {} km s” in Ha emission.",
        "The nebula expands at {} km s⁻¹ in Hα emission.",
    ),
    ("The nebula was mapped at {} jum.", "The nebula was mapped at {} μm."),
    ("The photon density is {} x 10? there.", "The photon density is {} × 10² there."),
    ("The [N I] emission of nebula {} is faint.", "The [N II] emission of nebula {} is faint."),
    ("Smith, A. 1991, Ap}}, {}, 21", "Smith, A. 1991, ApJ, {}, 21"),
    ("Let x be the {} photon flux.", "Let x be the {} photon flux."),
]


@pytest.fixture(scope="module")
def corrector(tmp_path_factory):
    pairs = [
        TextPair(ocr.format(number), truth.format(number), f"paper-{number % 6}")
        for number in range(20, 50)
        for ocr, truth in PAPER
    ]
    directory = tmp_path_factory.mktemp("model")
    save_model(fit_model_to_corpus(learn_pair_statistics(pairs), []), directory)
    return ChannelCorrector.load(directory)


@pytest.mark.parametrize(
    ("ocr", "expected"),
    [
        ("It moves at 7 km s~! or more.", "It moves at 7 km s⁻¹ or more."),
        ("The nebula is bright in Ha and at 20 um.", "The nebula is bright in Hα and at 20 μm."),
        ("The [N 11] emission is strong.", "The [N II] emission is strong."),
        ("Jones, B. 1987, Ap}, 312, 5", "Jones, B. 1987, ApJ, 312, 5"),
        (
            "The [O 111] line at 5007 A is in emission.",
            "The [O III] line at 5007 Å is in emission.",
        ),
        ("The galaxy has H1 gas and Mg 11 lines.", "The galaxy has H I gas and Mg II lines."),
        ("The quasar is a y-ray source with Lya.", "The quasar is a γ-ray source with Lyα."),
        ("We take Ho = 50 km s7! here [12}.", "We take H₀ = 50 km s⁻¹ here [12]."),
        ("The ‘‘ ridge lines’’ are marked.", "The “ridge lines” are marked."),
        # In these pairs `10?` is always `10²`, but the OCR text does not determine the digit.
        ("The photon flux is 2.5 X 10? there.", "The photon flux is 2.5 × 10? there."),
    ],
)
def test_corrector_restores_notation(corrector, ocr, expected):
    assert correct_texts(corrector, [ocr]) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "The nebula has Hα at 10¹⁹ cm⁻³, 2 M_{⊙}, R^{1/4}, H₀ and 5′ by 3 × 10⁻⁶ km s⁻¹.",
        "Histone H1 binds there, as vitamin C 11 times did.",
        "The emission is given in Phys. Rev. C 11, 20 by A. ¥. Folk.",
        "The spectra of SN 1987A, of 2011A and of NGC 4038A were taken by Ha et al. in May.",
        "The galaxy was out of the reach of H1 and L1, so we reject H1.",
        "Oort, J. 1987 A new spectral atlas",
        "Galaxies, 132, 2432 Lo, K. Y., spectra, page 84431A, 2012",
        "Er kam 1920 um diese Zeit.",
        "Ha ha, said he, it is a 2 x 4 plank.",
        "The photon flux at z~1 is $2 x 10$, and x is 3.",
        'The photon flux is "isotropic"! It is Oort\'s”!',
        "The nebula is in the set {Ap} of them.",
    ],
)
def test_corrector_preserves_correct_notation(corrector, text):
    assert corrector.find_changes([text]) == [[]]


@pytest.mark.parametrize(
    ("subject", "expected"), [("galaxy", "We saw it in Hα."), ("harvest", "We saw it in Ha.")]
)
def test_astronomy_corpus_enables_rules_without_cues(subject, expected):
    corpus = [f"The {subject} was seen again in that year."] * 20
    corrector = ChannelCorrector(fit_model_to_corpus(learn_pair_statistics([]), corpus))
    assert correct_texts(corrector, ["We saw it in Ha."]) == [expected]
