import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.small_papers import make_article
from transforms.mark.marks import MARK, insert_marks
from transforms.mark.passages import Gap, PartKind
from transforms.mark.plan import plan_marks
from transforms.mark.prose import find_prose
from transforms.parse.parser import parse_paper
from transforms.parse.stream import TokenStream
from transforms.parse.tree import Environment, Group, Math

PLACEHOLDERS = {PartKind.CITATION: "<cite>", PartKind.REFERENCE: "<ref>", PartKind.MACRO: "<macro>"}


def parse_source(source, plain=False, **other_files):
    files = {"main.tex": source, **other_files}
    encoded = {k: v.encode() if isinstance(v, str) else v for k, v in files.items()}
    return parse_paper("main.tex", encoded.get, plain)


def extract_prose(source, plain=False, **other_files):
    def format_part(part):
        text = (
            f"${part.text}$"
            if part.kind is PartKind.MATH
            else PLACEHOLDERS.get(part.kind, part.text)
        )
        return " " * (part.gap >= Gap.SPACE) + text

    passages, _ = find_prose(parse_source(source, plain, **other_files))
    return ["".join(map(format_part, passage.parts)).strip() for passage in passages]


@pytest.mark.parametrize(
    ("preamble", "body", "expected"),
    [
        ("", r"See \url{a.org/x%20y} for it", ["See <macro> for it"]),
        ("", r"Type \verb|50% $| and go", ["Type <macro> and go"]),
        ("", "One\n\\begin{verbatim}\n% $ {\n\\end{verbatim}\ntwo", ["One", "two"]),
        ("", "first\\\\% a comment $\nsecond", ["first second"]),
        ("", r"first\\$x$ second", ["first $x$ second"]),
        ("", r"On $[0,1)$ only", ["On $[0,1)$ only"]),
        ("", r"So $$a \mbox{ if $b$ holds}$$ and on", ["So", "and on"]),
        ("", r"So \begin{equation}\hbox{$x$}\end{equation} and on", ["So", "and on"]),
        (r"\def\figref#1{Fig.~\ref{#1}}", r"A \iffalse\figref{x} \ifx\a\b\fi $ \fi b", ["A b"]),
        (r"\def\pair(#1,#2){#1 and #2}", r"\pair(salt,pepper) mix", ["salt and pepper mix"]),
        (r"\newcommand\x{old}\renewcommand\x{new}", r"A \x{} one", ["A new one"]),
        (r"\def\be{\begin{equation}}\def\ee{\end{equation}}", r"So \be a b \ee on", ["So", "on"]),
        (r"\newenvironment{eq}{\[}{\]}", r"So \begin{eq} a b \end{eq} on", ["So", "on"]),
        ("", r"Un b\'\i t", ["Un bi\u0301t"]),
        (r"\newcommand{\n}[2][2]{\|#2\|_#1}", r"Take $\n{x}\n[1]{y}$", [r"Take $\|x\|_2\|y\|_1$"]),
        (r"\let\old\phi\def\phi{\old'}", r"Take $\phi$", [r"Take $\phi'$"]),
        (r"\def\m{\ifmmode M_0\else$M_0$\fi}", r"Of \m\ or $2\m$", ["Of $M_0$ or $2M_0$"]),
        (r"\def\z{\lower.5ex\hbox{$\buildrel<\over\sim$}}", r"If $a\z b$", [r"If $a\lesssim b$"]),
        (r"\newif\ifdraft\drafttrue", r"A \ifdraft rough\else fine\fi{} one", ["A rough one"]),
        (r"\def\x{a}", r"{\def\x{b}Take $\x$} and $\x$", ["Take $b$ and $a$"]),
        ("", r"Top \vskip 2 true mm plus 1fil minus2pt bottom", ["Top", "bottom"]),
        ("", r"It \unknown{wraps some longer prose} here", ["It wraps some longer prose here"]),
        ("", r"Mass $10^3$$M$ here", ["Mass $10^3M$ here"]),
    ],
)
def test_find_prose_returns_expected_passages(preamble, body, expected):
    assert extract_prose(make_article(body, preamble)) == expected


def test_text_after_end_document_is_ignored():
    assert extract_prose(make_article("Inside") + "Outside $ {") == ["Inside"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_line_endings_are_equivalent(line_end):
    source = make_article("One % no\ntwo\n\nthree").replace("\n", line_end)
    assert extract_prose(source) == ["One two", "three"]


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_non_ascii_letters_are_decoded(encoding):
    assert extract_prose(make_article("Un café").encode(encoding)) == ["Un café"]


@pytest.mark.parametrize(
    "call",
    [r"\input sub/body ", r"\input{sub/body.tex}", r"\import{sub/}{body}", r"\subfile{sub/body}"],
)
def test_included_files_are_parsed(call):
    body = r"\emph{Included} text"
    included = make_article(body) if "subfile" in call else body + "\n\n"
    passages = extract_prose(make_article(call + "\n\nAfter"), **{"sub/body.tex": included})
    assert passages == ["Included text", "After"]


def test_bundled_style_macros_are_expanded():
    style = r"\ProvidesPackage{own}\newcommand{\vel}{\own@v_r}\def\own@v{v}"
    source = make_article(r"Take $\vel$", r"\usepackage{own}")
    assert extract_prose(source, **{"own.sty": style}) == ["Take $v_r$"]


def test_plain_tex_macros_are_parsed():
    source = r"\input harvmac \newsec{First steps} Now\foot{A note} \eqn\a{b c} on \bye gone"
    assert extract_prose(source, plain=True) == ["First steps", "Now<ref>", "A note", "on"]


def test_unclosed_construct_does_not_affect_later_nodes():
    source = make_article("A $x\n\n\\begin{quote}{b\\end{quote}\n\nLast $y$")
    nodes = parse_source(source).nodes
    assert [node.closed for node in nodes if isinstance(node, Math)] == [False, True]
    quote = next(n for n in nodes if isinstance(n, Environment) and n.name == "quote")
    assert quote.closed
    assert [node.closed for node in quote.children if isinstance(node, Group)] == [False]
    assert extract_prose(source)[-1] == "Last $y$"


def test_spans_match_source_offsets():
    source = make_article(r"Let $a_1$ be")
    span = next(node.span for node in parse_source(source).nodes if isinstance(node, Math))
    assert source[span.start : span.end] == "$a_1$"


FRAGMENTS = r"""
\def \let \newcommand \newenvironment \newif \a \b \ifa \atrue \iffalse \ifmmode \ifx \else \fi
\begin \end {equation} {figure} {verbatim} {array} {document} \input main \section \footnote \cite
\ref \emph \item \par \verb \url \ensuremath \hbox \vskip \font \catcode \' \[ \] \( \) \\ \
{ } { } $ $ $$ [ ] # #1 1 = ` % ~ & ^ word pt é \usepackage \bye \abstract \put ( * \label
""".split()
SOURCES = st.lists(st.sampled_from([*FRAGMENTS, *[" "] * 9, "\n", "\n\n", "\r"]), max_size=60)


@settings(max_examples=600)
@given(st.one_of(SOURCES.map("".join).map(str.encode), st.binary(max_size=80)), st.booleans())
def test_removing_marks_restores_any_source(body, plain):
    source = body if plain else b"\\begin{document}" + body
    document = parse_source(source, plain)
    marked = insert_marks(document.sources, plan_marks(document).marks)
    assert re.sub(MARK.pattern.encode(), b"", marked.get("main.tex", source)) == source


@pytest.mark.parametrize(
    "unit",
    [
        r"\def\a{\a\a}\a x ",
        r"\def\a#1{\a{#1#1}}\a x ",
        r"\label{ x ",
        r"\a[ x ",
        r"\def\a#1\b{}\a x ",
        r"{\begin{a} x $",
        r"\input main ",
        r"\newenvironment{a}{\begin{a}}{}\begin{a} ",
    ],
)
def test_token_reads_are_linear_in_source_length(unit, monkeypatch):
    read_count = 0
    original_read_token = TokenStream.read_token

    def read_and_count_token(stream):
        nonlocal read_count
        read_count += 1
        return original_read_token(stream)

    monkeypatch.setattr(TokenStream, "read_token", read_and_count_token)
    source = unit * 400
    plan_marks(parse_source(source, plain=True))
    assert read_count < 300_000 + 50 * len(source)
