"""Tests that the ground truth of a line image covers exactly the glyphs in the image."""

from dataclasses import replace

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from tests.small_papers import CLEAN_SETTINGS, make_article, prepare_test_paper
from transforms.core.profiles import load_profile
from transforms.correct.methods.reader.training.segments import decode_image
from transforms.ocr.engines import read_words
from transforms.process.paper import recognize_page

IMAGES = replace(CLEAN_SETTINGS, images=True)
PROSE = "The bright stars of the young cluster move slowly past the quiet grey nebula. " * 4


def build_line_images(directory, body, settings=IMAGES):
    prepared = prepare_test_paper(directory, make_article(body, r"\parindent=0pt"), settings)
    return [line for task in prepared.tasks for line in recognize_page(task, settings).lines]


def recognize_text(pixels):
    words = read_words(np.pad(pixels, 30, constant_values=255), CLEAN_SETTINGS.ocr, None)
    return " ".join(word.text for word in words)


def test_line_truth_matches_printed_notation_and_hyphens(tmp_path):
    body = r"""The H$\alpha$ wind of 85 km\,s$^{-1}$ removes $10^{19} M_\odot$.\footnote{So.}

        It is quite \hspace{9.5cm} extra\-ordinary, as $x = a +\linebreak b_0$ holds.
        \begin{thebibliography}{9}
        \bibitem{k} Oort, J. 1927, \emph{Bull. Astr.} \textbf{3}, 275.
        \end{thebibliography}"""
    regions = {line.truth: line.region for line in build_line_images(tmp_path, body)}
    assert {
        "The Hα wind of 85 km s⁻¹ removes 10¹⁹M_{⊙}.¹",
        "It is quite extra-",
        "ordinary, as x = a+",
        "b₀ holds.",
    } <= regions.keys()
    assert [region for truth, region in regions.items() if "Oort" in truth] == ["bibliography"]


@pytest.mark.parametrize(
    "line",
    [
        r"Half is $\frac{a+b}{2}$ of the stars.",
        r"The stars are here. See \ref{missing} for more.",
        r"\vspace{-9pt}The stars are printed over the line above.",
    ],
)
def test_line_with_unverified_glyph_is_excluded(tmp_path, line):
    body = f"The first line is sound.\n\nThe line above is long enough to touch it.\n\n{line}"
    truths = [line_image.truth for line_image in build_line_images(tmp_path, body)]
    assert "The first line is sound." in truths
    assert not [truth for truth in truths if "stars" in truth]


def test_skewed_line_image_excludes_adjacent_lines(tmp_path):
    profile = tmp_path / "skewed.toml"
    profile.write_text("version = 1\n[[process]]\nskew = 3\nblur = 0.5")
    lines = build_line_images(tmp_path, PROSE, replace(IMAGES, scan=load_profile(profile)))
    assert " ".join(line.truth for line in lines).replace("- ", "") == PROSE.strip()
    for line in lines:
        scanned, rendered = (255 - decode_image(png) for png in (line.image, line.rendered))
        assert scanned.sum() == pytest.approx(rendered.sum(), rel=0.02)
    assert len(decode_image(lines[0].image)) > len(decode_image(lines[0].rendered))


def test_split_points_align_image_with_truth(tmp_path):
    line = build_line_images(tmp_path, PROSE)[0]
    offset, column = line.cuts[8:10]
    pixels = decode_image(line.image)
    assert line.rendered is None
    assert Levenshtein.distance(recognize_text(pixels[:, :column]), line.truth[:offset]) == 0
    assert Levenshtein.distance(recognize_text(pixels[:, column:]), line.truth[offset + 1 :]) == 0
