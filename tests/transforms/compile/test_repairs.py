import pytest

from transforms.compile.typeset import MAX_REPAIRS
from transforms.core.errors import PaperError


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
def test_encodings_and_line_endings_compile(encoding, line_end, compile_paper, article):
    source = article("% a comment\nStraße \\ref{a}.\\typeout{é}\\section{A}\\label{a}")
    compiled = compile_paper({"main.tex": source.replace("\n", line_end).encode(encoding)})
    assert compiled.errors == []
    assert compiled.text.startswith("Straße 1.")


@pytest.mark.parametrize("name", ["my paper #1 (100%).tex", "0301001", "src/é$HOME.tex"])
def test_main_file_with_special_name_compiles(name, compile_paper, article):
    assert compile_paper({name: article("Text.")}).text == "Text. 1"


def test_paper_definitions_override_newer_latex_names(compile_paper, article):
    preamble = r"\newcommand{\textdegree}{deg}\newenvironment{quote}{<}{>}\newtheorem{table}{T}"
    compiled = compile_paper(article(r"5\textdegree.", preamble))
    assert (compiled.errors, compiled.text) == ([], "5deg. 1")


def test_terminal_prompts_receive_default_response(compile_paper, article):
    body = r"\errorstopmode\typein[\reply]{Draft?}\global\read16 to\other Got [\reply] \other.\lost"
    compiled = compile_paper(article(body))
    assert compiled.text == "Got [] b . 1"
    assert "terminal_answer" in compiled.result.repairs


def test_dvi_paper_without_end_document_compiles(compile_paper):
    source = r"\pdfoutput=0 \documentclass{article}\begin{document}Text."
    assert compile_paper(source).text == "Text. 1"


@pytest.mark.parametrize(
    ("command", "passes"),
    [(r"\input{gone}", 1), (r"\input gone ", 1), (r"\def\n{gone}\input\n\relax ", 2)],
)
def test_missing_input_produces_one_error(command, passes, compile_paper, article):
    compiled = compile_paper(article(f"Before {command}after."))
    assert compiled.text == "Before after. 1"
    assert [error.splitlines()[0] for error in compiled.errors] == [
        "! The file gone.tex is missing."
    ]
    assert compiled.result.passes == passes


def test_author_specific_input_paths_are_redirected(compile_paper, article):
    body = r"\input{../common/a} \input /home/author/b.tex \input{c}"
    files = {"src/main.tex": article(body), "common/a.tex": "A", "b.tex": "B", "src/c.tex": "C"}
    compiled = compile_paper(files)
    assert (compiled.errors, compiled.text) == ([], "A B C 1")


def test_missing_font_is_replaced_by_similar_font(compile_paper):
    compiled = compile_paper(r"\font\big=ambx14 at 14pt \big Some bold text. \bye")
    assert (compiled.errors, compiled.text) == ([], "Some bold text. 1")


def test_bitmap_font_is_replaced_by_outline_font(compile_paper):
    compiled = compile_paper(r"\font\f=cmfibs8 \f Text. \bye")
    assert "Text." in compiled.text
    assert b"/Type3" not in compiled.result.pdf.read_bytes()


def test_failing_bundled_class_is_replaced_by_stub(compile_paper):
    source = r"\documentclass{aa}\begin{document}\abstract{Text.}\end{document}"
    compiled = compile_paper({"main.tex": source, "aa.cls": r"\def\a{\a\a}\a"})
    assert (compiled.errors, compiled.text) == ([], "Abstract Text. 1")
    assert "replaced_class" in compiled.result.repairs


def test_failing_bundled_package_is_replaced_by_installed_version(compile_paper, article):
    files = {"main.tex": article(r"\url{a}", r"\usepackage{url}"), "url.sty": "\\old\n" * 30}
    compiled = compile_paper(files)
    assert (compiled.errors, compiled.result.repairs) == ([], ("installed_styles",))


def test_package_with_fatal_error_is_dropped(compile_paper, article):
    files = {"main.tex": article("Text.", r"\usepackage[x]{mine}"), "mine.sty": r"\def\a{\a\a}\a"}
    compiled = compile_paper(files)
    assert (compiled.errors, compiled.text) == ([], "Text. 1")
    assert compiled.result.repairs == ("dropped_package:mine.sty",)


def test_ineffective_trial_repair_is_reverted(compile_paper):
    source = "\\documentclass{own}\\begin{document}\\name\n" + "\\lost\n" * 30 + r"\end{document}"
    compiled = compile_paper({"main.tex": source, "own.cls": r"\LoadClass{article}\def\name{Own}"})
    assert (compiled.text, compiled.result.repairs) == ("Own 1", ())


def test_latex209_paper_falls_back_to_native_mode(compile_paper):
    body = "".join(f"\\new{{{number}}}\n" for number in range(30))
    style = r"\if@compatibility\else\def\new#1{#1}\fi"
    source = f"\\documentstyle[new]{{article}}\\begin{{document}}\n{body}\\end{{document}}"
    compiled = compile_paper({"main.tex": source, "new.sty": style})
    assert (compiled.errors, compiled.result.repairs) == ([], ("native_mode",))


@pytest.mark.parametrize("fatal_source", [r"\def\a{\a\a}\a", "x" + r"\lost" * 120])
def test_fatal_error_skips_only_its_paragraph(fatal_source, compile_paper, article):
    compiled = compile_paper(article(f"First.\n\nSecond {fatal_source}.\n\nThird."))
    assert compiled.text == "First. Third. 1"
    assert len(compiled.errors) == 1


def test_repair_limit_preserves_preceding_text(compile_paper):
    compiled = compile_paper("\\def\\a{\\a\\a}First.\n\n" + "Text \\a.\n\n" * 30 + r"\bye")
    assert compiled.text == "First. 1"
    assert len(compiled.result.repairs) == MAX_REPAIRS
    assert compiled.result.repairs[-1].startswith("ended_early:main.tex")


def test_failure_includes_log_excerpt(compile_paper):
    with pytest.raises(PaperError) as caught:
        compile_paper(r"\documentclass{article}\def\a{\a\a}\begin{document}\a Text.\end{document}")
    assert caught.value.reason == "tex_stopped"
    assert "TeX capacity exceeded" in caught.value.log


def test_directory_with_output_name_raises_name_clash(compile_paper, article):
    with pytest.raises(PaperError, match="name_clash"):
        compile_paper({"main.tex": article("Text."), "main.pdf/note": "x"})


def test_paragraph_with_fatal_mark_is_unmarked(compile_paper, article):
    preamble = r"\def\a{\a\a}\def\picky#1{\ifx#1\OPA\a\fi#1}"
    compiled = compile_paper(article("\\OPA{1}First.\n\n\\picky \\OPA{2}Second.", preamble))
    assert (compiled.errors, compiled.text) == ([], "First. Second. 1")
    assert "<:1:>" in compiled.result.log


@pytest.mark.parametrize("opening", [r"\begin{figure}", r"\begin{tabular}{ll}a & b"])
def test_unclosed_environment_skips_only_its_paragraph(opening, compile_paper, article):
    text = compile_paper(article(f"First.\n\n{opening}\n\nThird.")).text
    assert text.startswith("First.")
    assert text.endswith("Third. 1")


def test_required_latex_length_is_not_reallocated(compile_paper, article):
    assert compile_paper(article("Some text.", r"\newlength{\textheight}")).text == "Some text. 1"


def test_skipped_paragraph_preserves_labels_and_open_environments(compile_paper, article):
    body = r"\begin{itemize}\item \label{k}\def\a{\a\a}\a" + "\n\n" + r"\item Kept.\end{itemize}"
    compiled = compile_paper(article(f"\\section{{B}}\n\n{body}\n\nSee \\ref{{k}}."))
    assert compiled.text.endswith("Kept. See 1. 1")
    assert len(compiled.errors) == 1


def test_fatal_displays_are_emptied_in_one_repair(compile_paper, article):
    display = "Before \\begin{equation}\\label{k%d}" + r"\lost" * 120 + "\\end{equation} after.\n\n"
    compiled = compile_paper(article("".join(display % n for n in range(20)) + r"See \ref{k19}."))
    assert (compiled.errors, compiled.result.repairs) == ([], ("emptied_displays",))
    assert compiled.text.count("after.") == 20
    assert "See 20." in compiled.text


@pytest.mark.parametrize(
    "runaway_source", [r"\long\def\a#1\never{}\a Second words.", r"\iffalse Second."]
)
def test_runaway_construct_preserves_later_paragraphs(runaway_source, compile_paper, article):
    assert compile_paper(article(f"First.\n\n{runaway_source}\n\nThird.")).text == "First. Third. 1"


def test_siunitx_v2_syntax_loads_earlier_version(compile_paper, article):
    compiled = compile_paper(article(r"It is \SI{2x3}{\metre} wide.", r"\usepackage{siunitx}"))
    assert (compiled.errors, compiled.result.repairs) == ([], ("earlier_siunitx",))


def test_endinput_in_preamble_is_ignored(compile_paper, article):
    assert compile_paper(article("Some text.", r"\endinput")).text == "Some text. 1"


def test_stray_preamble_text_does_not_overflow_page(compile_paper):
    body = r"\begin{document}" + "A line of words.\n\n" * 150 + r"\end{document}"
    assert compile_paper(r"\documentclass{amsart}Stray\par" + body).text.count("words.") == 150


def test_environment_with_fatal_end_is_skipped(compile_paper, article):
    body = "First.\n\n\\begin{odd}Second.\n\nThird.\\end{odd}\n\nLast."
    compiled = compile_paper(article(body, r"\def\a{\a\a}\newenvironment{odd}{}{\a}"))
    assert compiled.text == "First. Second. Last. 1"


def test_float_with_fatal_error_is_skipped_entirely(compile_paper, article):
    cells = "\\begin{tabular}{ll}One &\n\n\\a\n\nTwo\\end{tabular}"
    body = f"First.\n\n\\begin{{figure}}\n{cells}\n\\end{{figure}}\n\nLast."
    assert compile_paper(article(body, r"\def\a{\a\a}")).text == "First. Last. 1"
