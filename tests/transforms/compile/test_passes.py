import pytest

from tests.small_papers import prepare_test_paper
from transforms.compile import engine
from transforms.compile.typefaces import Typeface, make_typeface
from transforms.core.errors import PaperError
from transforms.core.settings import Limits, Settings
from transforms.system import subprocesses

BIB = "@article{h, author={Edwin Hubble}, title={Nebulae}, journal={PNAS}, year=1929}"
BBL = r"\begin{thebibliography}{1}\bibitem[Hubble(1929)]{h} Hubble.\end{thebibliography}"
NATBIB = r"\usepackage[round]{natbib}"


def test_paper_without_references_compiles_in_one_pass(compile_paper, article):
    assert compile_paper(article("Text.")).result.passes == 1


def test_two_passes_resolve_references_and_bibtex(compile_paper, article):
    body = r"\section{A}\label{a}\citet{h} in \ref{a}.\bibliographystyle{gone}\bibliography{refs}"
    compiled = compile_paper({"main.tex": article(body, NATBIB + r"\nofiles"), "refs.bib": BIB})
    assert "Hubble (1929) in 1." in compiled.text
    assert compiled.result.passes == 2
    assert compiled.result.repairs == ("bibtex", "stand_in:gone.bst")


def test_macro_generated_citations_resolve(compile_paper, article):
    body = r"See \paper{h}.\bibliographystyle{plain}\bibliography{../elsewhere/refs}"
    files = {"main.tex": article(body, r"\def\paper#1{\cite{#1}}"), "other.bib": BIB}
    assert "See [1]." in compile_paper(files).text


def test_bbl_with_different_name_is_used(compile_paper, article):
    files = {"main.tex": article(r"\citet{h}.\bibliography{refs}", NATBIB), "old.bbl": BBL}
    compiled = compile_paper(files)
    assert "Hubble (1929)." in compiled.text
    assert compiled.result.repairs == ("renamed_bbl:old.bbl",)


def test_numeric_bibliography_works_with_author_year_natbib(compile_paper, article):
    body = r"See \citep{h}." + BBL.replace("[Hubble(1929)]", "")
    assert "See (1)." in compile_paper(article(body, NATBIB)).text


@pytest.mark.parametrize(
    "name",
    [
        "{{hash=1f}{%\n family={Hubble},\n familyi={H\\bibinitperiod},\n given={Edwin}}}%",
        "{{hash=1f}{Hubble}{H\\bibinitperiod}{Edwin}{E\\bibinitperiod}{}{}{}{}}%",
        "{{}{%\n {Hubble}{H.}%\n {Edwin}{E.}%\n {}{}{}{}}}%",
    ],
)
def test_biblatex_bbl_versions_are_converted(name, compile_paper, article):
    bbl = rf"\entry{{h}}{{article}}{{}}\name{{author}}{{1}}{{}}{{{name}" + "\n}"
    bbl += r"\field{title}{Nebulae}\field{year}{1929}\endentry"
    preamble = r"\usepackage[style=authoryear,backend=biber]{biblatex}\addbibresource{refs.bib}"
    files = {"main.tex": article(r"\textcite{h}.\printbibliography", preamble), "main.bbl": bbl}
    compiled = compile_paper(files)
    assert compiled.errors == []
    assert "Hubble (1929)." in compiled.text


def test_undefined_citation_warns_without_extra_pass(compile_paper, article):
    result = compile_paper(article(r"See \cite{gone}.\bibliography{gone}")).result
    assert "Citation `gone' on page 1 undefined" in result.log
    assert result.passes == 2


def test_table_of_contents_does_not_duplicate_marks(compile_paper, article):
    compiled = compile_paper(article(r"\tableofcontents\section{\OPA{7}Stars}"))
    assert compiled.text.count("Stars") == 2
    assert compiled.result.log.count("<:7:>") == 1


def test_output_is_deterministic_and_uses_outline_fonts(compile_paper, article):
    paper = article(r"\today, \the\time, \pdfuniformdeviate999", r"\usepackage[T1]{fontenc}")
    first, second = (compile_paper(paper, name=name).result.pdf.read_bytes() for name in "ab")
    assert first == second
    assert b"/Type1" in first
    assert b"/Type3" not in first


def test_empty_output_raises_no_pages(compile_paper, article):
    with pytest.raises(PaperError, match="no_pages"):
        compile_paper(article(r"\iffalse Text.\fi"))


def test_typeface_is_applied(compile_paper, article):
    typeface = make_typeface("times", "loose")
    result = compile_paper(article("Text."), typeface=typeface).result
    assert result.typeface == typeface.name
    assert b"CMR10" not in result.pdf.read_bytes()


@pytest.mark.parametrize("preamble", [r"\errmessage{No such face}", r"\def\a{\a\a}\a"])
def test_failing_typeface_is_dropped(preamble, compile_paper, article):
    compiled = compile_paper(article("Text."), typeface=Typeface("bad", preamble))
    assert (compiled.result.typeface, compiled.errors, compiled.text) == ("", [], "Text. 1")


def test_marked_heading_compiles_in_installed_journal_class(compile_paper):
    source = r"""\documentclass[twocolumn,linenumbers]{aastex631}\begin{document}\title{T}
        \begin{abstract}Short.\end{abstract}\section{\OPA{1}Stars\OPB{2}}Text.\end{document}"""
    compiled = compile_paper(source)
    assert (compiled.errors, compiled.result.repairs) == ([], ())
    assert "STARS Text." in compiled.text


def test_main_file_candidates_use_one_timeout(tmp_path, article, monkeypatch):
    timeouts = []

    def run_program(command, *, timeout_seconds, **options):
        timeouts.append(timeout_seconds)
        return subprocesses.run_program(command, timeout_seconds=timeout_seconds, **options)

    monkeypatch.setattr(engine, "run_program", run_program)
    looping_source = article(r"Some words of prose stand here.\def\a{\a}\a")
    settings = Settings(limits=Limits(compile_seconds=1))
    assert (
        prepare_test_paper(
            tmp_path, {"a.tex": looping_source, "b.tex": looping_source}, settings
        ).outcome.reason
        == "timeout"
    )
    assert len(timeouts) == 2
    assert timeouts[1] <= 0 < timeouts[0]
