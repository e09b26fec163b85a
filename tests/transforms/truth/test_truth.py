from collections import Counter

import pytest

from tests.small_papers import get_draft_truths, get_drop_reasons, make_article, prepare_test_paper
from transforms.core.records import Kind, Status
from transforms.truth.selection import choose_pages

PREAMBLE = r"""
\usepackage{amsmath,amssymb,xcolor,xspace,url}
\newtheorem{theorem}{Theorem}
\newcommand{\etal}{et al.\xspace}
\newcommand{\msun}{\ensuremath{M_\odot}}
\newcommand{\changed}[1]{\textbf{#1}}
\newcommand{\figref}[1]{Fig.~\ref{#1}}
\newcommand{\sect}[1]{\section{#1}}
\def\survey{\expandafter\uppercase{sdss} data}
\expandafter\def\csname Tr\endcsname{\mathop{\rm Tr}}
\expandafter\def\csname odd\endcsname{\binom12}
"""
EXPECTED_TRUTHS = {
    r"Schr\"odinger's ``official'' fa\c cade---a na\"\i ve one.": (
        "Schrödinger’s “official” façade—a naïve one."
    ),
    r"Smith \etal found 3\,\msun\ in \figref{f}, cf. Eq. 2.": (
        r"Smith et al. found 3 $M_\odot$ in Fig. 1, cf. Eq. 2."
    ),
    r"We \changed{really changed this} and {\em that too}.": "We really changed this and that too.",
    r"The \survey\ are good.": "The SDSS data are good.",
    r"Both $\Tr A$ and $x = 1. 5$ hold.": r"Both $\mathrm{Tr} A$ and $x = 1. 5$ hold.",
    r"It has 5 Ge\kern-.1em V.": "It has 5 GeV.",
    r"Use \textsc{Cloudy} at \url{http://a.org/b.c}.": "Use CLOUDY at http://a.org/b.c.",
    r"A raised sign follows the stop.$^{2}$": "A raised sign follows the stop.$^{2}$",
    r"A file\_name has 5\% of \S 2.": "A file_name has 5% of §2.",
    r"\begin{theorem}[Named] Every set is small.\end{theorem}": "Every set is small.",
    r"\begin{itemize}\item A list holds prose.\end{itemize}": "A list holds prose.",
    r"\sect{A wrapped heading}": "A wrapped heading",
}
EXPECTED_DROPS = {
    r"A \lostmacro\ word is missing.": "tex_error",
    r"As in \cite{nobody} we stop.": "undefined_citation",
    r"As in \ref{nothing} we stop.": "undefined_reference",
    r"Here $\odd x$ is private.": "formula_not_self_contained",
    r"This \textcolor{white}{hidden} word fails.": "text_differs_from_print",
    r"A sign < prints as another.": "text_differs_from_print",
}
FLOAT = r"\begin{figure}[b]\caption{The caption is prose.}\label{f}\end{figure}"


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    cases = [*EXPECTED_TRUTHS, *EXPECTED_DROPS]
    body = "\n\n".join(f"{case} Then {number} follows." for number, case in enumerate(cases))
    return prepare_test_paper(
        tmp_path_factory.mktemp("truth"), make_article(body + FLOAT, PREAMBLE)
    )


@pytest.mark.parametrize("truth", EXPECTED_TRUTHS.values())
def test_truth_matches_expected_transcription(paper, truth):
    assert truth in get_draft_truths(paper)


def test_error_drops_only_affected_sentence(paper):
    reasons = list(EXPECTED_DROPS.values())
    assert get_drop_reasons(paper) == reasons
    assert paper.outcome.drops == Counter(reasons)
    followers = [truth for truth in get_draft_truths(paper) if truth.startswith("Then")]
    assert len(followers) == len(EXPECTED_TRUTHS) + len(reasons)


def test_elements_record_kind_and_source(paper):
    pair = next(pair for pair in paper.pending_pairs if pair.truth.startswith("Smith"))
    special = [element[:4] for element in pair.elements if element[0] is not Kind.WORD]
    assert special == [
        (Kind.MATH, r"$M_\odot$", "M⊙", r"\msun"),
        (Kind.REFERENCE, "1", "1", r"\figref{f}"),
    ]


def test_pairs_record_region_and_fragment_flag(tmp_path):
    body = rf"""\begin{{abstract}}We sum up.\end{{abstract}}\section{{A start}}
        It holds\footnote{{Or nearly so.}} that $$a=b$$ where all is well. A float {FLOAT}
        is no gap."""
    actual = [
        (d.region, d.fragment, d.truth)
        for d in prepare_test_paper(tmp_path, make_article(body)).pending_pairs
    ]
    assert actual == [
        ("abstract", False, "We sum up."),
        ("heading", False, "A start"),
        ("body", True, "It holds1 that"),
        ("footnote", False, "Or nearly so."),
        ("body", True, "where all is well."),
        ("body", False, "A float is no gap."),
        ("caption", False, "The caption is prose."),
    ]


def test_unmarked_text_inside_sentence_is_dropped_as_hole(tmp_path):
    preamble = r"\renewcommand{\label}[1]{\textbf{SURPRISE}}"
    prepared = prepare_test_paper(
        tmp_path, make_article(r"One \label{x} two three. Four is whole.", preamble)
    )
    assert (get_draft_truths(prepared), get_drop_reasons(prepared)) == (
        ["Four is whole."],
        ["hole"],
    )


def test_overprinted_lines_are_dropped(tmp_path):
    body = (
        r"This line lies under the next.\par\vskip-10pt That one covers the first.\par All clear."
    )
    prepared = prepare_test_paper(tmp_path, make_article(body))
    assert (get_draft_truths(prepared), get_drop_reasons(prepared)) == (
        ["All clear."],
        ["overprinted"] * 2,
    )


def test_formula_is_verified_against_glyphs(tmp_path):
    preamble = r"\def\n{10}\expandafter\def\csname n\endcsname{20}"
    prepared = prepare_test_paper(
        tmp_path, make_article(r"It is $\n$ here. Four is whole.", preamble)
    )
    assert get_draft_truths(prepared) == ["It is $20$ here.", "Four is whole."]


def test_heading_is_not_duplicated_by_running_head_or_contents(tmp_path):
    body = (
        r"\pagestyle{headings}\tableofcontents\newpage\section{Only once}Text here.\newpage More."
    )
    prepared = prepare_test_paper(tmp_path, make_article(body))
    assert [(d.truth, d.page) for d in prepared.pending_pairs][:2] == [
        ("Only once", 2),
        ("Text here.", 2),
    ]
    assert get_draft_truths(prepared).count("Only once") == 1


def test_citation_excludes_footnote_at_column_end(tmp_path):
    entry = r"\makeatletter\@namedef{b@k}{Hubble\pagebreak\linebreak 1929}\let\@cite@ofmt\relax"
    body = r"\note As was found \cite{k} at first."
    entry += r"\def\note{\expandafter\footnotetext{Unmarked note}}"
    prepared = prepare_test_paper(tmp_path, make_article(body, entry, "twocolumn"))
    assert "As was found [Hubble 1929] at first." in get_draft_truths(prepared)


def test_spaces_next_to_overhanging_glyphs_are_detected(tmp_path):
    preamble = r"\usepackage{times}\def\dept{\expandafter\itshape Staff of Jeff jobs, Hoffman}"
    actual = get_draft_truths(
        prepare_test_paper(tmp_path, make_article(r"The {\dept} is here.", preamble))
    )
    assert actual == ["The Staff of Jeff jobs, Hoffman is here."]


def test_printed_formula_has_spaces_only_around_relations(tmp_path):
    (pair,) = prepare_test_paper(tmp_path, make_article(r"Take $T^{0}V(x)=f(y)$")).pending_pairs
    assert pair.elements[-1][2] == "T0V(x) = f(y)"


def test_plain_tex_produces_sentences(tmp_path):
    source = r"\def\kms{km s$^{-1}$} Stars move\footnote*{Or so.} at 5 \kms. They shine. \bye"
    assert get_draft_truths(prepare_test_paper(tmp_path, source)) == [
        "Stars move* at 5 km s$^{-1}$.",
        "They shine.",
        "Or so.",
    ]


def test_paper_without_valid_sentences_fails(tmp_path):
    outcome = prepare_test_paper(tmp_path, make_article(r"Only \lost\ words here.")).outcome
    assert (outcome.status, outcome.reason) == (Status.FAILED, "no_sound_sentence")
    assert "Undefined control sequence" in outcome.log


def test_choose_pages_samples_dense_pages_evenly():
    element_counts = Counter({1: 20, 2: 500, 3: 510, 4: 30, 5: 520, 6: 505, 7: 5})
    assert choose_pages(element_counts, 2) == {3, 6}
    assert choose_pages(element_counts, 9) == set(element_counts)


def test_drop_records_cause_and_source_location(tmp_path):
    part = (
        "Fine words come first.\n\nWe use\nthe \\nosuch{} tool.\n\nSee \\cite{absent} for more.\n"
    )
    prepared = prepare_test_paper(
        tmp_path, {"main.tex": make_article(r"\input{part}"), "part.tex": part}
    )
    assert [(drop.reason, drop.detail, drop.file, drop.line) for drop in prepared.dropped] == [
        ("tex_error", r"\nosuch", "part.tex", 4),
        ("undefined_citation", "absent", "part.tex", 6),
    ]


@pytest.mark.parametrize(
    "fonts",
    [
        # Like acmart and newtxmath, this maps letters to Unicode's mathematical alphabets.
        r"\pdfglyphtounicode{tfm:cmmi10/x}{D835 DC65}\pdfglyphtounicode{alpha}{D835 DEFC}",
        r"\usepackage{txfonts}",  # Its "not in" glyph has no Unicode mapping.
    ],
)
def test_formula_verification_accepts_nonstandard_glyph_names(tmp_path, fonts):
    body = r"Take $x\notin\alpha$ here. Not \textcolor{white}{$x\notin\alpha$} though."
    prepared = prepare_test_paper(tmp_path, make_article(body, r"\usepackage{xcolor}" + fonts))
    assert get_draft_truths(prepared) == [r"Take $x\notin\alpha$ here."]
    assert prepared.pending_pairs[0].elements[1][2] in ("x ∉ α", "x /∈ α", "x ∈/ α")
    assert get_drop_reasons(prepared) == ["unreadable_glyph"]
