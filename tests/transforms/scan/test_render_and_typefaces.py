import subprocess
from dataclasses import replace

import numpy as np
import pypdfium2
import pytest

from transforms.compile.typefaces import SPACINGS, choose_typeface, make_typeface
from transforms.core.errors import PaperError
from transforms.core.profiles import load_profile
from transforms.scan.render import RENDERERS, render_page

PROSE = r"The first {\sc Small Caps} of {\it different} ``nebulae'' -- (Hubble 1929; Oort 1932)."


def compile_tex(directory, source):
    (directory / "a.tex").write_text(source)
    command = ["pdflatex", "-interaction=batchmode", "a.tex"]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    return directory / "a.pdf"


@pytest.mark.parametrize("renderer", RENDERERS)
def test_render_page_preserves_coordinates(tmp_path, renderer):
    pdf = compile_tex(
        tmp_path,
        r"\documentclass{article}\pdfpagewidth=4in\pdfpageheight=3in\begin{document}"
        r"\shipout\hbox{x}\shipout\hbox{\vrule width1in height.5in}\end{document}",
    )
    page = render_page(pdf, 2, 100, renderer)
    rows, columns = np.nonzero(page < 128)
    assert page.shape == (300, 400)
    assert page.flags.writeable
    edges = [columns.min(), rows.min(), columns.max(), rows.max()]
    assert edges == pytest.approx([100, 100, 200, 150], abs=1)
    with pytest.raises(PaperError):
        render_page(pdf, 3, 100, renderer)


@pytest.mark.parametrize("renderer", RENDERERS)
def test_corrupt_pdf_raises_paper_error(tmp_path, renderer):
    (tmp_path / "a.pdf").write_bytes(b"%PDF-1.4 and no more")
    with pytest.raises(PaperError, match="unreadable_pdf"):
        render_page(tmp_path / "a.pdf", 1, 100, renderer)


@pytest.mark.parametrize("start", [r"\documentclass", r"\documentstyle"])
@pytest.mark.parametrize(
    ("typeface", "spacing", "font"),
    [("century", "tight", "Schola"), ("times", "loose", "Termes"), ("bookman", "normal", "Bonum")],
)
def test_period_typeface_changes_font_and_preserves_text(tmp_path, start, typeface, spacing, font):
    def extract_words(preamble):
        source = rf"{start}{{article}}\begin{{document}}{preamble} {PROSE}\end{{document}}"
        pdf = compile_tex(tmp_path, source).read_bytes()
        return pypdfium2.PdfDocument(pdf)[0].get_textpage().get_text_range().split()

    assert extract_words("") == extract_words(make_typeface(typeface, spacing).preamble)
    assert font in subprocess.check_output(["pdffonts", tmp_path / "a.pdf"], text=True)


def test_choose_typeface_respects_period_fraction():
    profile = replace(load_profile("archive"), period_type=0.5)
    chosen = [choose_typeface(profile, 0, str(paper)) for paper in range(400)]
    assert 170 < chosen.count(None) < 230
    assert len(set(chosen) - {None}) == len(profile.typefaces) * len(SPACINGS)
    assert choose_typeface(load_profile("clean"), 0, "1") is None
