"""Tests of sentences interrupted in the source by an environment, displayed formula or macro."""

import pytest

from tests.small_papers import get_draft_truths, make_article, prepare_test_paper

PREAMBLE = r"""
\usepackage{graphicx}\usepackage[inline]{enumitem}
\newenvironment{lead}{\par We note after a very long and thoroughly tiresome consideration of all
  the matters that }{ and so on until nobody could possibly remember where it had started.\par}
"""
# Each source, with the truth and `fragment` of its pairs.
EXPECTED = {
    r"\begin{lead}Mars is red\end{lead}": [
        (
            "We note after a very long and thoroughly tiresome consideration of all the matters "
            "that Mars is red and so on until nobody could possibly remember where it had started.",
            False,
        )
    ],
    r"We do: \begin{enumerate*}[label=(\roman*)]\item One step. \item Another.\end{enumerate*}": [
        ("We do: (i) One step.", False),
        ("Another.", False),
    ],
    r"Use e.g. \begin{enumerate*}[label=(\alph*)]\item a lens.\end{enumerate*}": [
        ("Use e.g. (a) a lens.", False)
    ],
    r"The set holds \begin{itemize}\item \emph{a} lamp\end{itemize}": [
        ("The set holds", True),
        ("a lamp", True),
    ],
    r"{\setlength{\parfillskip}{0pt}A full line precedes $$\hbox to\hsize{max\hfil}$$}": [
        ("A full line precedes", True)
    ],
    r"So $$a=b.$$ This is complete.": [("So", True), ("This is complete.", False)],
    r"Press the \scalebox{1.02}{big} Start button.": [("Press the big Start button.", False)],
    r"Push the \rule{2em}{1ex} Stop button.": [("Push the", True), ("Stop button.", True)],
}


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    source = make_article("\n\n".join(EXPECTED), PREAMBLE)
    prepared = prepare_test_paper(tmp_path_factory.mktemp("continuations"), source)
    return [(pair.truth, pair.fragment) for pair in prepared.pending_pairs]


def test_unprinted_word_in_inline_environment_drops_sentence(tmp_path):
    body = r"All is well. The name [\begin{span}彗星 or comet\end{span}] means a star."
    prepared = prepare_test_paper(tmp_path, make_article(body, r"\newenvironment{span}{}{}"))
    assert (get_draft_truths(prepared), len(prepared.dropped)) == (["All is well."], 1)


def test_running_head_is_not_joined_to_first_line(tmp_path):
    preamble = r"\makeatletter\def\@oddhead{Short title\hfil Some Author}\makeatother"
    assert get_draft_truths(
        prepare_test_paper(tmp_path, make_article("All is well.", preamble))
    ) == ["All is well."]


@pytest.mark.parametrize("expected", EXPECTED.values())
def test_sentence_is_complete_or_flagged_as_fragment(pairs, expected):
    assert [pair for pair in pairs if pair in expected] == expected
