from collections import Counter
from dataclasses import replace

import pytest

from tests.synthetic_pairs import (
    CC_BY,
    CC_BY_NC,
    make_all_kinds_pair,
    make_element,
    make_pair,
    make_random_pairs,
)
from transforms.core.licenses import has_license
from transforms.core.records import Kind
from transforms.dataset.splits import split_of
from transforms.dataset.views import View, split_ocr, split_truth, view_ocr, view_truth

FULL_OCR = "Tne a-rich atmo- sphere (Hubble l929) inTable 3."


@pytest.mark.parametrize(
    ("view", "truth", "ocr"),
    [
        ("latex", r"The $\alpha$-rich atmosphere (Hubble 1929) in Table 3.", FULL_OCR),
        ("plain", "The α-rich atmosphere (Hubble 1929) in Table 3.", FULL_OCR),
        ("masked", "The Ⓜ-rich atmosphere Ⓒ in Table Ⓡ.", FULL_OCR),
        ("words", "The atmosphere in Table", "Tne atmo- sphere inTable"),
    ],
)
def test_views_return_expected_texts(view, truth, ocr):
    assert view_truth(make_all_kinds_pair(), view) == truth
    assert view_ocr(make_all_kinds_pair(), view) == ocr
    assert view_ocr(make_all_kinds_pair(), view, join_hyphens=True) == ocr.replace("atmo- ", "atmo")


def test_words_view_separates_words_around_unspaced_formula():
    unspaced = make_pair(
        make_element("of"),
        make_element("$x$", "x", Kind.MATH, "x"),
        make_element("is"),
        ocr="ofxis",
    )
    assert view_ocr(unspaced, "words") == "of is"


@pytest.mark.parametrize(
    ("truths", "expected"),
    [
        (("3", r"$\frac14$"), "3 1/4"),
        (("3", r"$\,\textstyle{1\over4}$"), "3 1/4"),
        ((r"$\frac14$", "3"), "1/4 3"),
        (("(", r"$\frac14$", "th"), "(1/4th"),
        (("3", "$^2$"), "3²"),
        (("3", "$1/4$"), "31/4"),
    ],
)
def test_plain_view_separates_fraction_from_adjacent_digit(truths, expected):
    elements = [
        make_element(truth, "x", Kind.MATH if "$" in truth else Kind.WORD) for truth in truths
    ]
    joined = make_pair(*(replace(item, space_before=False) for item in elements))
    assert view_truth(joined, "plain") == expected
    assert "".join(span.text for span in split_truth(joined, "plain")) == expected
    assert view_truth(joined, "latex") == "".join(truths)


def test_join_hyphens_keeps_lexical_hyphen():
    hyphenated = make_pair(make_element("non-thermal", "non- thermal", hyphenated=True))
    assert view_ocr(hyphenated, "plain", join_hyphens=True) == "non-thermal"


@pytest.mark.parametrize("view", View)
def test_spans_concatenate_to_view_text(view):
    for sample in make_random_pairs(papers=2):
        assert "".join(span.text for span in split_truth(sample, view)) == view_truth(sample, view)
        assert "".join(span.text for span in split_ocr(sample, view)) == view_ocr(sample, view)


def test_split_follows_unnormalized_weights():
    ids = [f"0705.{number:04}" for number in range(4000)]
    counts = Counter(split_of(id, (80, 15, 5)) for id in ids)
    assert counts == pytest.approx({"train": 3200, "validation": 600, "test": 200}, rel=0.15)
    assert all(split_of(id, (90, 5, 5)) == split_of(id) for id in ids)
    assert "test" not in {split_of(id, (1, 1, 0)) for id in ids}


def test_paper_id_variants_get_same_split():
    thirds = (1, 1, 1)
    for n in range(30):
        for names in (
            (f"astro-ph/00010{n:02}", f"astro-ph00010{n:02}", f"astro-ph/00010{n:02}v2"),
            (f"1501.000{n:02}", f"1501.000{n:02}v3", f"1501.000{n:02}~5f3a09bc"),
            (f"thesis{n}", f"thesis{n}~5f3a09bc"),
        ):
            assert len({split_of(name, thirds) for name in names}) == 1


@pytest.mark.parametrize(
    ("stored_license", "requested", "matches"),
    [
        (CC_BY, "cc-by", True),
        (CC_BY, "CC BY 4.0", True),
        (CC_BY, "https://creativecommons.org/licenses/by/4.0", True),
        (CC_BY, "cc-by-3.0", False),
        (CC_BY_NC, "cc-by", False),
        (CC_BY_NC, "CC_BY-NC-SA", True),
        ("http://creativecommons.org/publicdomain/zero/1.0/", "CC0", True),
        ("http://creativecommons.org/licenses/publicdomain/", "public-domain", True),
        ("http://arxiv.org/licenses/nonexclusive-distrib/1.0/", "arxiv", True),
        (None, "cc-by", False),
        (None, "unknown", True),
    ],
)
def test_licenses_match_by_name_or_url(stored_license, requested, matches):
    assert has_license(stored_license, [requested]) == matches


def test_plain_view_preserves_superscript_digits():
    footnote_mark = replace(
        make_element("2", kind=Kind.REFERENCE, space_before=False), source=r"\footnote{Or so.}"
    )
    stored_pair = make_pair(
        make_element("$10^{19}$", "10!", Kind.MATH, "1019"),
        make_element("in"),
        make_element("1995"),
        footnote_mark,
    )
    assert view_truth(stored_pair, "plain") == "10¹⁹ in 1995²"
