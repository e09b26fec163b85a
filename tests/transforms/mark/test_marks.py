import shutil
from importlib.resources import files

import pytest

from tests.small_papers import (
    CLEAN_SETTINGS,
    get_draft_truths,
    get_drop_reasons,
    make_article,
    prepare_test_paper,
)
from transforms.compile.typeset import typeset_paper
from transforms.ingest.main_file import rank_main_files
from transforms.mark.marks import load_prelude
from transforms.truth.pdf_glyphs import read_pdf_glyphs

SAMPLES = files("beam_pipeline") / "samples"
BIBLIOGRAPHY = r"\begin{thebibliography}{9}\bibitem[Hubble(1929)]{k} A book.\end{thebibliography}"
SPACING_SENSITIVE_SOURCE = make_article(
    r"""\section{Off the \emph{shelf}} An \emph{uneven staff} of {\it half\/} size \cite{k},
    \etal say, as \etal, and \code{that} does\footnote{A note.}
    that $f$-modes \textit{differ}, characteristically. """
    * 12
    + r"\begin{thebibliography}{9}\bibitem{k} A book.\end{thebibliography}",
    r"\usepackage[super]{cite}\usepackage{xspace}\newcommand{\etal}{et al.\xspace}"
    r"\newcommand{\code}[1]{\texttt{#1}\xspace}",
    "twocolumn",
)


def assert_same_page(sources, temporary_directory):
    prepared = prepare_test_paper(
        temporary_directory / "marked", {p.name: p.read_bytes() for p in sources.iterdir()}
    )
    shutil.copytree(sources, temporary_directory / "bare")
    main = rank_main_files(temporary_directory / "bare")[0]
    bare = typeset_paper(
        temporary_directory / "bare", main, prelude=load_prelude(), settings=CLEAN_SETTINGS
    )
    with_marks, without = read_pdf_glyphs(prepared.pdf).glyphs, read_pdf_glyphs(bare.pdf).glyphs
    assert len(prepared.pending_pairs) > 10
    assert [(g.text, g.page, g.line) for g in with_marks] == [
        (g.text, g.page, g.line) for g in without
    ]
    assert max(abs(a.left - b.left) for a, b in zip(with_marks, without, strict=True)) < 0.1


@pytest.mark.parametrize("name", ["sample-latex2e", "sample-latex209", "sample-plain"])
def test_marks_preserve_sample_text_and_line_breaks(name, tmp_path):
    assert_same_page(SAMPLES / name, tmp_path)


def test_marks_preserve_italic_corrections_and_citation_spacing(tmp_path):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/main.tex").write_text(SPACING_SENSITIVE_SOURCE)
    assert_same_page(tmp_path / "source", tmp_path)


def test_marks_do_not_collide_with_paper_macros(tmp_path):
    names = r"\newcommand{\sized}{Big}\newcommand{\wide}{wide}"
    probe = r"\ifx\tikzmark\undefined\else Not \fi\sized{} and \wide{} words stay."
    assert get_draft_truths(prepare_test_paper(tmp_path, make_article(probe, names))) == [
        "Big and wide words stay."
    ]


@pytest.mark.parametrize(
    ("package", "call", "printed"),
    [
        ("{natbib}", r"\citep[see][]{k}", "(see Hubble, 1929)"),
        ("[round]{natbib}", r"\citet{k}", "Hubble (1929)"),
        ("[numbers,sort&compress]{natbib}\\usepackage{hyperref}", r"\cite{k}", "[1]"),
    ],
)
def test_citation_packages_render_expected_labels(package, call, printed, tmp_path):
    source = make_article(
        f"Galaxies recede {call} from us." + BIBLIOGRAPHY, "\\usepackage" + package
    )
    assert (
        get_draft_truths(prepare_test_paper(tmp_path, source))[0]
        == f"Galaxies recede {printed} from us."
    )


def test_failing_mark_is_omitted_only_from_its_passage(tmp_path):
    preamble = r"\def\keyed#1{\setbox0\hbox{\count2=#1}}"
    body = "The first stays whole.\n\n\\keyed{1 is not really prose}\n\nThe last stays whole."
    prepared = prepare_test_paper(tmp_path, make_article(body, preamble))
    assert get_draft_truths(prepared) == ["The first stays whole.", "The last stays whole."]
    assert "marks_left_out" in prepared.outcome.repairs
    assert get_drop_reasons(prepared) == []


@pytest.mark.parametrize("source", [r"Some words. \bye", make_article("Some words.")])
def test_prelude_produces_no_errors_or_output(source, tmp_path):
    prepared = prepare_test_paper(tmp_path, source)
    assert "".join(glyph.text for glyph in read_pdf_glyphs(prepared.pdf).glyphs) == "Somewords.1"
    assert ".tex:" not in prepared.pdf.with_suffix(".log").read_text()
