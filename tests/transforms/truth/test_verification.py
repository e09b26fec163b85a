"""Tests of formulas and words whose macros TeX expands differently from the parser."""

import random
from string import ascii_letters

import pytest

from tests.small_papers import get_draft_truths, make_article, prepare_test_paper
from transforms.core.notation.symbols import SYMBOLS

# The parser's expansion, TeX's expansion, and the stored formula (None if it is dropped).
MISMATCHES = [
    (r"\delta", r"\alpha", r"\alpha"),
    (r"a\leq b", r"a\geq b", r"a \ge b"),
    (r"a\leq b", r"a\leqslant b", r"a \leqslant b"),
    (r"a\in b", r"a\notin b", r"a \notin b"),
    (r"a\ll b", r"a\lll b", r"a \lll b"),
    (r"\Phi", r"\Xi", r"\Xi"),
    ("a+b", "a-b", "a - b"),
    ("ab", "ba", "ba"),
    (r"\phi", r"\varphi", r"\varphi"),
    (r"\epsilon", r"\varepsilon", r"\varepsilon"),
    (r"\hat x", r"\tilde x", r"\tilde{x}"),
    (r"\hat ab", r"a\hat b", r"a\hat{b}"),
    ("x'", "x", "x"),
    ("x'", "x''", r"x^{\prime\prime}"),
    ("x^2", "x_2", "x_2"),
    ("x^2", "x2", "x2"),
    ("^2", "_2", "_2"),
    ("x^{ab}", "x^ab", "x^ab"),
    ("x_{a_b}", "x_{ab}", "x_{ab}"),
    (r"\vec v", r"\mathbf{v}", r"\mathbf{v}"),
    (r"\mathbf{V}", r"\mathcal{V}", r"\mathcal{V}"),
    (r"\mathbb{R}", r"\mathbf{R}", r"\mathbf{R}"),
    (r"\alpha", r"\boldsymbol\alpha", r"\boldsymbol{\alpha}"),
    (r"\boldsymbol\alpha", r"\alpha", r"\alpha"),
    (r"\textbf{v}", "v", "v"),
    ("1", r"\mathbf{1}", r"\mathbf{1}"),
    ("d", r"\mathrm{d}", r"\mathrm{d}"),
    (r"\frac ab", r"\frac ba", r"\frac{b}{a}"),
    (r"\sqrt{a}b", r"\sqrt{ab}", r"\sqrt{ab}"),
    (r"\overline x", "x", "x"),
    (r"\underline x", "x", "x"),
    ("x", r"\overline x", None),
    ("x", r"\underline x", None),
    (r"\overline{ab}", r"\overline ab", None),
    (r"\binom12", r"\frac12", r"\frac{1}{2}"),
    (r"\binom12\leq x", r"\binom12\geq x", None),
    ("{" * 100 + "x" + "}" * 100, "x", "x"),
]
CONSTRUCTS = r"""
\sum_a^bx \sum\limits_a^bx \displaystyle\sum_a^bx\int_a^b \sqrt[3]{\frac12}
\Big|x\Big| \left\|\dfrac{a}{b}\right\| \widehat{abc} \hat{\bar{x}} \overbrace{abc}^n \pmb{xy}
\underbrace{abc}_n \xrightarrow[a]{bcd} \overrightarrow{abc} a\stackrel{d}{=}b a\not\in{b} x_a''^b
c_{ij}\!^k \mbox{a--b's~$x$} \mathbf{\mathcal{A}\alpha} \operatorname{Diff} a\pmod{n}
\begin{pmatrix}a&b\\c&d\end{pmatrix} \sum_{\substack{a\\b}}x \textsc{kl}
\frac{\underline{a}}{\overline{b}} \mbox{\boldmath$x$} ``X'' {a\over{b}}+{c\choose{d}}
""".split()
# These are text symbols, or components of other symbols.
NOT_STANDALONE = r"\aa \l \textdegree \textemdash \textmu \lhook \rhook".split()
COMPOSITES = {
    r"Go to (\textcircled{a}) or \textcircled{\scriptsize 12} now.": "Go to (ⓐ) or ⑫ now.",
    r"Go to \ring{3} now.": "Go to ③ now.",
    r"Go to \ring{99} now.": None,
    r"It is 3\nicefrac{1}{4} inches.": r"It is 3${}^{1}\!/_{4}$ inches.",
    r"It is $2\nicefrac{a+b}{c}$ here.": r"It is $2{}^{a+b}\!/_{c}$ here.",
    r"It is $x^{\nicefrac12}$ here.": r"It is $x^{{}^{1}\!/_{2}}$ here.",
    r"It is $x^{1/2}/y_1$ here.": r"It is $x^{1/2}/y_1$ here.",
}


def define_mismatched_macro(name, parser_expansion, tex_expansion):
    return (
        rf"\def\{name}{{{parser_expansion}}}"
        rf"\expandafter\def\csname {name}\endcsname{{{tex_expansion}}}"
    )


def generate_formula(generator, depth=0):
    terms = []
    for _ in range(generator.randint(1, 3)):
        term = generator.choice([*"aVf17+=", r"{\pi}", r"\hat x", r"\mathbf{v}", r"\mathcal{L}"])
        if depth < 2 and generator.random() < 0.4:
            template = generator.choice(["x^{%s}", "x_{%s}^2", r"\frac1{%s}", r"\overline{%s}"])
            term = template % generate_formula(generator, depth + 1)
        terms.append(term)
    return "".join(terms)


def test_mismatched_formula_is_rebuilt_or_dropped(tmp_path):
    preamble, body = r"\usepackage{amsmath,amssymb}", ""
    for letter, (parser_expansion, tex_expansion, _) in zip(
        ascii_letters, MISMATCHES, strict=False
    ):
        preamble += define_mismatched_macro(f"macro{letter}", parser_expansion, tex_expansion)
        body += f"Let us take $\\macro{letter}$ for this.\n\n"
    prepared = prepare_test_paper(tmp_path, make_article(body, preamble))
    expected = [stored for _, _, stored in MISMATCHES]
    assert [truth.split("$")[1] for truth in get_draft_truths(prepared)] == list(
        filter(None, expected)
    )
    assert prepared.outcome.drops == {"formula_differs_from_print": expected.count(None)}


def test_all_symbols_and_constructs_pass_verification(tmp_path):
    generator = random.Random(1)
    formulas = [f"a{name} b" for name in SYMBOLS if name not in NOT_STANDALONE] + CONSTRUCTS
    formulas += [generate_formula(generator) for _ in range(100)]
    body = "\n\n".join(f"Let us take ${formula}$ for this." for formula in formulas)
    prepared = prepare_test_paper(tmp_path, make_article(body, r"\usepackage{amsmath,amssymb}"))
    assert get_draft_truths(prepared) == body.split("\n\n")


def test_unnamed_glyph_confirms_only_literal_source_symbol(tmp_path):
    preamble = r"\usepackage{mathabx}\def\size{n}" + define_mismatched_macro(
        "rel", r"\leq", r"\geq"
    )
    preamble += define_mismatched_macro("term", "x", "-x")
    formulas = [r"a\leq b", r"(a\leq\size)", r"a\rel b", r"a\leq b\rel c", r"a=\term"]
    body = "\n\n".join(f"Let us take ${formula}$ for this." for formula in formulas)
    prepared = prepare_test_paper(tmp_path, make_article(body, preamble))
    assert [truth.split("$")[1] for truth in get_draft_truths(prepared)] == [
        r"a\leq b",
        r"(a\leq n)",
    ]
    assert prepared.outcome.drops == {"formula_differs_from_print": 3}


def test_mismatched_word_is_read_from_glyphs(tmp_path):
    preamble = define_mismatched_macro("site", "a hill", "the summit")
    preamble += define_mismatched_macro("name", r"M\"uller", "Muller")
    preamble += define_mismatched_macro("very", "very ", "")
    body = r"We saw \site{} at dawn. Ask \name{} today. It is \very big."
    assert get_draft_truths(prepare_test_paper(tmp_path, make_article(body, preamble))) == [
        "We saw the summit at dawn.",
        "Ask Muller today.",
        "It is big.",
    ]


@pytest.fixture(scope="module")
def composites(tmp_path_factory):
    preamble = r"\usepackage{nicefrac,tikz}"
    preamble += r"\def\ring#1{\tikz[baseline=(a.base)]{\node[circle,draw,inner sep=1pt](a){#1};}}"
    return prepare_test_paper(
        tmp_path_factory.mktemp("composites"), make_article("\n\n".join(COMPOSITES), preamble)
    )


@pytest.mark.parametrize("expected", [truth for truth in COMPOSITES.values() if truth])
def test_circled_characters_and_slanted_fractions_are_preserved(composites, expected):
    assert expected in get_draft_truths(composites)


def test_circled_text_without_unicode_form_is_dropped(composites):
    assert composites.outcome.drops == {"unreadable_glyph": 1}


def test_underscore_formula_within_word_is_part_of_word(tmp_path):
    prepared = prepare_test_paper(tmp_path, make_article(r"We set sync$\_$type on x86$\_$64."))
    assert get_draft_truths(prepared) == ["We set sync_type on x86_64."]
