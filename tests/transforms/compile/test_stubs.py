import re
from pathlib import Path

import pytest

from transforms.compile.stubs import DATA, OVERRIDES

PAPERS = sorted((Path(__file__).parent / "papers").glob("*.tex"))


@pytest.mark.parametrize("paper", PAPERS, ids=lambda path: path.stem)
def test_journal_paper_compiles_without_its_class(paper, compile_paper):
    source = paper.read_text()
    compiled = compile_paper(source)
    assert compiled.errors == []
    assert not re.search("(Citation|Reference) .* undefined", compiled.result.log)
    for phrase in re.findall("% expect: (.*)", source):
        assert phrase.lower() in compiled.text.lower()
    for phrase in [".ps", ".eps", ".pdf", *re.findall("% absent: (.*)", source)]:
        assert phrase not in compiled.text


def test_override_stubs_load_without_errors(compile_paper, article):
    names = [name for names in OVERRIDES.values() for name in names.split()]
    packages = "".join(rf"\usepackage[x]{{{name[:-4]}}}" for name in names if name.endswith(".sty"))
    compiled = compile_paper(article("Text.", packages))
    assert (compiled.errors, compiled.text) == ([], "Text. 1")


def test_all_data_files_are_referenced():
    package = [*DATA.iterdir(), *DATA.parent.glob("*.py")]
    mentions = "".join(path.read_text() for path in package)
    for path in DATA.iterdir():
        family = path.stem.removeprefix("ocrpairs-")
        assert re.search(rf'"{family}"|once\{{{family}\}}|{path.stem}\b', mentions), path.name


def test_unknown_macro_remains_error(compile_paper):
    compiled = compile_paper(r"\documentclass{nosuch}\begin{document}A \lost b.\end{document}")
    assert len(compiled.errors) == 1
    assert "Undefined control sequence" in compiled.errors[0]


def test_figures_become_empty_boxes_without_being_read(compile_paper, article):
    prose = " ".join(["Some words."] * 100)
    body = (
        prose
        + r""" A \includegraphics*[width=3cm,bb=0 0 1 1]{broken.png} \includegraphics{gone}
        \includegraphics[0,0][9,9]{gone.eps} \epsfig{file=gone.ps,height=1cm,clip=}
        \pdfximage width 1cm {gone.jpg}\pdfrefximage\pdflastximage \special{psfile=gone.ps}
        \begin{pspicture}(0,0)(1,1)\rput(0,0){label}\begin{small}\end{small}\end{pspicture}
        \begin{picture}(9,9)\Gluon(0,0)(1,1){2}{3}\end{picture} B"""
    )
    preamble = (
        r"\usepackage[dvips,draft]{graphicx}\usepackage{epsfig,pstricks,pst-tree,pdfpages,axodraw}"
    )
    compiled = compile_paper({"main.tex": article(body, preamble), "broken.png": b"\x89PNG junk"})
    assert (compiled.errors, compiled.text) == ([], f"{prose} A B 1")


def test_stacked_figures_keep_caption_on_page(compile_paper, article):
    panels = r"\includegraphics[width=\textwidth]{a}\par" * 6
    body = rf"\begin{{figure}}{panels}\caption{{Still here.}}\end{{figure}}"
    assert "Still here." in compile_paper(article(body, r"\usepackage{graphicx}")).text


def test_text_with_custom_margins_stays_on_page(compile_paper, article):
    preamble = r"\oddsidemargin=-2in \topmargin=-2in \textwidth=10in \textheight=13in"
    assert compile_paper(article(r"Left\hfill right\vfill low\newpage", preamble)).text.startswith(
        "Left right low"
    )


def test_line_numbers_watermarks_and_link_frames_are_suppressed(compile_paper, article):
    preamble = r"""\usepackage{lineno,draftwatermark,showkeys}\usepackage[dvips]{hyperref}
        \linenumbers\SetWatermarkText{DRAFT}\pagestyle{empty}"""
    compiled = compile_paper(article(r"\section{A}\label{key}See \autoref{key}.", preamble))
    assert compiled.text == "1 A See section 1."
    assert b"/Link" not in compiled.result.pdf.read_bytes()


def test_class_precedence_is_bundled_then_texmf_then_stub(compile_paper, tmp_path):
    class_template = r"\LoadClass{article}\def\origin{%s}"
    (tmp_path / "texmf/tex/latex").mkdir(parents=True)
    (tmp_path / "texmf/tex/latex/aa.cls").write_text(class_template % "texmf")
    paper = {"main.tex": r"\documentclass{aa}\begin{document}\origin\end{document}"}
    texmf = str(tmp_path / "texmf")
    assert compile_paper(paper, texmf=texmf).text == "texmf 1"
    bundled = paper | {"aa.cls": class_template % "bundled"}
    assert compile_paper(bundled, texmf=texmf, name="other").text == "bundled 1"


def test_included_pdf_pages_become_empty_box(compile_paper, article):
    body = "Some words here. " * 600 + r"\includepdf[pages=-]{gone.pdf} End."
    compiled = compile_paper(article(body, r"\usepackage{pdfpages}"))
    assert compiled.errors == []
    assert "End." in compiled.text


def test_figure_macros_can_be_input_repeatedly(compile_paper, article):
    compiled = compile_paper(article(r"A {\input epsf \epsfbox{a.ps}}" * 2))
    assert (compiled.errors, compiled.text) == ([], "A A 1")
