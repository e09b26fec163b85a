"""Tests of sentences with a macro-generated prefix or suffix that cannot be attached."""

import pytest

from tests.small_papers import make_article, prepare_test_paper

PREAMBLE = r"""
\def\ragged{\hfil\break}\def\turn{\pagebreak\ragged}
\def\dated{\par In 1990 }\def\cited{\par As in Smith (1990) }\def\aside{\par\emph{Oddly,} }
\def\proof{\par\textbf{Proof} }\def\step{\par Step 1: }\def\case{\par (a) }
"""
# The prefix and suffix that `\say` prints, the source, and the expected `fragment` (None: dropped).
CASES = {
    "Mercury": (r"We note that\ragged ", "", r"\say{Mercury is very hot.}", True),
    "Venus": (r"We note that\turn ", "", r"\say{Venus is very hot.}", True),
    "Earth": (r"We note that\ragged ", "", r"All is well. \say{Earth is very wet.}", True),
    "Mars": ("", r"\ragged and so on.", r"\say{Mars is red, dry etc.}", True),
    "Ceres": ("", r"\turn and so on.", r"\say{Ceres is small, dry etc.}", True),
    "Vesta": ("", r"\ragged and so on.", r"So.\footnote{\say{Vesta is very dry}}", True),
    "Pallas": ("In 1990 ", "", r"All is well. \say{Pallas was very dry.}", True),
    "Jupiter": ("", "", r"\dated Jupiter was large.", True),
    "Saturn": ("", "", r"\cited Saturn has rings.", True),
    "Uranus": ("", "", r"\aside Uranus is tilted.", True),
    "Neptune": ("", "", r"\proof Neptune is blue.", False),
    "Pluto": ("", "", r"\step Pluto is cold.", False),
    "Eris": ("", "", r"\case Eris is far.", False),
    "Titan": ("", "", r"\newpage\noindent Titan is hazy.", False),
    "Io": (r"\turn as is well known\ragged ", "", r"Io has \say{many active volcanoes}.", None),
}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    preamble, paragraphs = PREAMBLE, []
    for key, (prefix, suffix, body, _) in CASES.items():
        preamble += rf"\expandafter\def\csname say{key}\endcsname#1{{{prefix}#1{suffix}}}"
        paragraphs.append(body.replace(r"\say", rf"\say{key}"))
    return prepare_test_paper(
        tmp_path_factory.mktemp("omissions"), make_article("\n\n".join(paragraphs), preamble)
    )


@pytest.mark.parametrize("key", CASES)
def test_sentence_with_omitted_words_is_fragment_or_dropped(prepared, key):
    expected = CASES[key][-1]
    actual = [pair.fragment for pair in prepared.pending_pairs if key in pair.truth]
    actual += [None for drop in prepared.dropped if key in drop.text]
    assert actual == [expected]
