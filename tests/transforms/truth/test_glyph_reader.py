"""Tests of ground truth extracted from PDF glyphs when source macros cannot be expanded."""

import random

import pytest

from tests.small_papers import get_draft_truths, get_drop_reasons, make_article, prepare_test_paper
from transforms.compile.typefaces import SPACINGS
from transforms.core.notation import spell_formula
from transforms.core.profiles import FAMILIES

# \same prints its argument, but the parser cannot expand it.
PREAMBLE = r"""
\usepackage{amsmath,amssymb,eurosym,minted,mathtools,tikz}
\expandafter\def\csname same\endcsname#1{#1}
\expandafter\def\csname survey\endcsname{SDSS}
\expandafter\def\csname heading\endcsname#1{\par\noindent{\bfseries#1}\par}
\expandafter\def\csname shown\endcsname#1{$$#1$$}
\expandafter\def\csname both\endcsname#1#2{#1#2}
\expandafter\def\csname said\endcsname#1{``#1''}
\expandafter\def\csname denied\endcsname#1{Not #1}
\expandafter\def\csname labelled\endcsname#1{{\bfseries Remark} #1}
\newenvironment{lead}{\par We note that }{ and so on.\par}
\DeclarePairedDelimiter\floor\lfloor\rfloor
\newtheorem{theorem}{Theorem}
"""
EXPECTED_TRUTHS = {
    r"\begin{theorem}\survey\ Stars are old.\end{theorem}": "SDSS Stars are old.",
    r"\begin{enumerate}\item\survey\ Dwarfs are dim.\end{enumerate}": "SDSS Dwarfs are dim.",
    r"\section{\survey{} Results for \survey}": "SDSS Results for SDSS",
    r"\paragraph{Setup}\survey\ Maps are deep.": "SDSS Maps are deep.",
    r"Then A \same{$\longrightarrow$} B runs.": "Then A ⟶ B runs.",
    r"\both{Mac}{Donald wrote many books.}": "MacDonald wrote many books.",
    r"\said{Stars are very old.}": "“Stars are very old.”",
    r"He said \said{it is very big}.": "He said “it is very big”.",
    r"It ends. \denied{All Moons are small.}": "Not All Moons are small.",
    r"\begin{lead}Mars is red\end{lead}": "We note that Mars is red and so on.",
    r"\both{12}{Notes have a number.}": "Notes have a number.",
    r"\section*{\both{B }{Plots of the stars}}": "Plots of the stars",
    r"\labelled{Comets are very cold.}": "Comets are very cold.",
    r"\begin{itemize}\item[AGN] Cores are hot.\end{itemize}": "Cores are hot.",
    r"Set \same{run\_id}, a\_b\_ and \_\_c here.": "Set run_id, a_b_ and __c here.",
    r"It costs \euro5 or \same{\b{o}} now.": "It costs €5 or o̱ now.",
    r"Take \same{SO$_4^{\,\,2-}$} too.": "Take SO$_4^{2-}$ too.",
    r"\heading{Method} Light is bent.": "Light is bent.",
    r"It holds that \shown{\frac12} for all.": "It holds that",
    r"It is 5 m\textsuperscript{2}, or so.": "It is 5 m$^2$, or so.",
    r"It is 6 m\raise1ex\hbox{\tiny3} in all.": "It is 6 m$^3$ in all.",
    r"Take \same{SO$_4^{2-}$}, please.": "Take SO$_4^{2-}$, please.",
    r"We use \LaTeXe\ daily.": r"We use LATEX 2ε daily.",
    r"Round $\floor*{\frac n2}$ down.": r"Round $\lfloor\frac n2\rfloor$ down.",
    r"Call \mintinline{c}|f(a_1, %b)| once.": "Call f(a_1, %b) once.",
    "\\begin{minted}{c}\nx = $;\n\\end{minted}\nCode is done.": "Code is done.",
    r"\tikzstyle{a}=[fill=red, rounded corners] \tikz\node[a]{};\par Art is done.": "Art is done.",
}
SUPPORTED_FORMULAS = [
    r"x_i^2 + y_{n+1}",
    r"\alpha \le 10^{-3}\,\mathrm{km}",
    r"e^{-x^2}",
    r"\hat{a}_1 \ne \mathbf{v} \in \mathbb{R}",
    r"\mathcal{L} \cong \mathfrak{g}",
    r"f(1,\ldots ,n) \mapsto 0",
    r"^{13}\mathrm{CO}",
    r"1 - \frac{\partial^2f}{\partial x^2}",
    r"\frac{\hat{a}}{\sqrt{2}} = \sqrt{x_1 + \frac{1}{2}}",
    r"\|x\|^2",
]
UNSUPPORTED_FORMULAS = [
    r"\frac{a}{\overline b}",
    r"\frac{\underline a}{b}",
    r"e^{\frac12}",
    r"\overline{a}b",
    r"a\underline{b}c",
    r"T^{a\phantom{bb}c}_{\phantom{a}b}",
    r"\overline x",
    r"\underline x",
    r"2\sqrt[3]x",
    r"\binom nk",
    r"\stackrel ab",
]


def generate_formulas():
    generator = random.Random(3)

    def generate_term(depth):
        text = generator.choice([*"aVfx17", r"\beta ", r"\Omega ", r"\mathrm{K}"])
        if depth == 0 and generator.random() < 0.3:
            return generator.choice(
                [
                    rf"\frac{{{generate_row(1)}}}{{{generate_row(1)}}}",
                    rf"\sqrt{{{generate_row(1)}}}",
                ]
            )
        for sign in "_^":
            if depth < 2 and generator.random() < 0.4:
                text += f"{sign}{{{generate_row(depth + 1)}}}"
        return text

    def generate_row(depth):
        return generator.choice(["+", "=", r"\times "]).join(
            generate_term(depth) for _ in range(generator.randint(1, 2))
        )

    return [generate_row(0) for _ in range(60)]


def rebuild_formulas(tmp_path, formulas):
    body = "\n\n".join(rf"Let us take $\same{{{formula}}}$ for this." for formula in formulas)
    prepared = prepare_test_paper(
        tmp_path,
        make_article(body, PREAMBLE.replace(",eurosym,minted,mathtools,tikz", ",mathtools")),
    )
    return [truth.split("$")[1] for truth in get_draft_truths(prepared)], prepared


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    return prepare_test_paper(
        tmp_path_factory.mktemp("printed"), make_article("\n\n".join(EXPECTED_TRUTHS), PREAMBLE)
    )


@pytest.mark.parametrize("truth", EXPECTED_TRUTHS.values())
def test_truth_includes_macro_output(paper, truth):
    assert truth in get_draft_truths(paper)


def test_formula_is_rebuilt_from_glyphs_or_dropped(tmp_path):
    formulas, prepared = rebuild_formulas(tmp_path, SUPPORTED_FORMULAS + UNSUPPORTED_FORMULAS)
    assert formulas == SUPPORTED_FORMULAS
    assert get_drop_reasons(prepared) == ["formula_not_self_contained"] * len(UNSUPPORTED_FORMULAS)


def test_rebuilt_formula_is_equivalent_to_source(tmp_path):
    sources = generate_formulas()
    formulas, _ = rebuild_formulas(tmp_path, sources)
    assert list(map(spell_formula, formulas)) == list(map(spell_formula, sources))


def test_truth_excludes_printed_tags_and_letterspaced_text(tmp_path):
    preamble = PREAMBLE.replace(",eurosym,minted,mathtools,tikz", ",mathtools,hyperref,soul")
    preamble += r"\expandafter\def\csname first\endcsname#1#2{#1}"
    body = r"\section{\texorpdfstring{\survey{}}{SDSS}}"
    body += r"It is \first{big} {small} here. It is \so{wide} here."
    prepared = prepare_test_paper(tmp_path, make_article(body, preamble))
    assert get_draft_truths(prepared) == ["SDSS"]
    assert get_drop_reasons(prepared) == ["not_marked", "macro_not_text"]


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_period_typeface_preserves_spaces_and_case(family, tmp_path):
    preamble = rf"\renewcommand\rmdefault{{{family[0]}}}\usepackage{{natbib}}"
    preamble += rf"\AddToHook{{selectfont}}{{\spaceskip={SPACINGS['tight']}\relax}}"
    entry = r"\bibitem[S\'anchez \& Macci\`o(1990)]{k} \emph{The Art of Stars, off Line} 1990"
    body = r"\emph{One of its fits is off its way.} We run \textsc{Enzo to see}. So \citet{k} says."
    body += rf"\begin{{thebibliography}}{{9}}{entry}\end{{thebibliography}}"
    assert get_draft_truths(prepare_test_paper(tmp_path, make_article(body, preamble))) == [
        "One of its fits is off its way.",
        "We run ENZO TO SEE.",
        "So Sánchez & Macciò (1990) says.",
        "The Art of Stars, off Line 1990",
    ]


def test_citation_split_across_pages_at_period_is_dropped(tmp_path):
    entry = r"\bibitem[Finch et al.\pagebreak\linebreak(1990)]{k} Finch 1990"
    body = r"It was seen \citep{k}." + "\n\n" + r"It is so \citep{j}.\newpage\section{More}"
    body += rf"\begin{{thebibliography}}{{9}}{entry}\bibitem[Wren(1995)]{{j}} Wren 1995"
    preamble = r"\usepackage{natbib}\pagestyle{myheadings}\setcitestyle{aysep={}}"
    prepared = prepare_test_paper(tmp_path, make_article(body + r"\end{thebibliography}", preamble))
    assert get_draft_truths(prepared)[:2] == ["It is so (Wren 1995).", "More"]
    assert get_drop_reasons(prepared) == ["broken_across_pages"]


def test_macro_star_and_option_are_not_parsed_as_arguments(tmp_path):
    body = r"So $\abs*{x}$ and $\dd[2]{x}$ and $\bra{a}\ket{b}$ hold."
    assert get_draft_truths(
        prepare_test_paper(tmp_path, make_article(body, r"\usepackage{physics}"))
    ) == [r"So $|x|$ and $\mathrm{d}^2x$ and $\langle a|b\rangle$ hold."]


def test_sentence_with_unmarked_start_is_dropped(tmp_path):
    preamble = r"\def\note#1{\par Note that #1}\def\proof{\par Proof. }\usepackage{lettrine}"
    body = r"\note{Mars is red.} \proof It shows.\par\lettrine{T}{his} Sun is big."
    body += r"\par\vskip1in\lettrine{O}{nce upon a time} it rose."
    prepared = prepare_test_paper(tmp_path, make_article(body, preamble))
    assert get_draft_truths(prepared) == ["It shows."]
    assert get_drop_reasons(prepared) == ["not_marked", "large_initial", "large_initial"]


def test_unparsed_prose_is_counted_as_unmarked_text(tmp_path):
    hidden = r"\expandafter\input\expandafter{\csname part\endcsname}"
    source = make_article(f"The start is here.\n\n{hidden}", r"\def\part{\string m\string ore}")
    prepared = prepare_test_paper(
        tmp_path, {"main.tex": source, "more.tex": "This part is never seen by it. And"}
    )
    assert get_draft_truths(prepared) == ["The start is here."]
    drops = [(drop.reason, drop.text) for drop in prepared.dropped]
    assert drops == [("unmarked_text", "This part is never seen by it.")]


def test_superscript_citation_attaches_to_preceding_sentence(tmp_path):
    entries = r"\begin{thebibliography}{9}\bibitem{k} A book.\end{thebibliography}"
    body = r"It was seen in 1995.\cite{k} Then it faded." + entries
    first, second, _ = prepare_test_paper(
        tmp_path, make_article(body, r"\usepackage[super]{natbib}")
    ).pending_pairs
    assert (first.elements[-1][1:3], second.truth) == (("1", "¹"), "Then it faded.")
