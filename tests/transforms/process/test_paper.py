from dataclasses import replace

import pytest

from tests.small_papers import (
    CLEAN_SETTINGS,
    build_test_paper,
    get_draft_truths,
    make_article,
    prepare_test_paper,
)
from transforms.core.records import Status

SENTENCE = "The atmosphere of a non-thermal source is characteristically inhomogeneous."
# Tiny pages, so that words break across lines, columns and pages, past page numbers and headers.
NARROW = make_article(
    r"\pagestyle{myheadings}\markright{Running head}\sloppy " + (SENTENCE + "\n") * 14,
    r"""\usepackage[paperwidth=9cm,paperheight=5cm,margin=8mm,includehead]{geometry}
    \brokenpenalty=0 \hyphenpenalty=-100 \doublehyphendemerits=0 \pretolerance=-1""",
    "twocolumn",
)


@pytest.fixture(scope="module", params=[False, True], ids=["whitened", "whole page"])
def narrow_result(request, tmp_path_factory):
    settings = replace(CLEAN_SETTINGS, whole_page=request.param)
    return build_test_paper(tmp_path_factory.mktemp("narrow"), NARROW, settings)


def test_sentences_span_lines_columns_and_pages(narrow_result):
    assert [pair.truth for pair in narrow_result.pairs] == [SENTENCE] * 14
    assert not any("Running" in pair.ocr for pair in narrow_result.pairs)
    assert narrow_result.outcome.pairs == 14
    assert narrow_result.outcome.pages_read == narrow_result.outcome.pages > 1
    assert {"parse", "compile", "ocr", "align"} < narrow_result.outcome.seconds.keys()


def test_hyphenated_word_is_one_element(narrow_result):
    hyphenated = [
        element for pair in narrow_result.pairs for element in pair.elements if element.hyphenated
    ]
    assert any(e.boxes[0].page < e.boxes[1].page for e in hyphenated)
    assert any(
        e.boxes[0].page == e.boxes[1].page and e.boxes[0].top > e.boxes[1].top for e in hyphenated
    )
    matches = [e.truth in (e.ocr.replace("- ", ""), e.ocr.replace("- ", "-")) for e in hyphenated]
    assert sum(matches) > 0.9 * len(matches)
    assert all(" " in element.ocr for element in hyphenated)


def test_tightly_spaced_lines_are_separated(tmp_path):
    body = (
        r"\hsize=6cm\baselineskip=8.5pt\lineskiplimit=-9pt "
        + "some more neon is seen in a sun " * 3
    )
    (pair,) = build_test_paper(tmp_path, make_article(body + r"\par")).pairs
    assert len({element.boxes[0].bottom // 10 for element in pair.elements}) > 1
    assert pair.ocr == pair.truth


def test_max_pages_preserves_sentence_numbers(tmp_path):
    body = r"\newpage ".join(f"Page number {page} has prose." for page in range(1, 6))
    sampled = prepare_test_paper(tmp_path, make_article(body), replace(CLEAN_SETTINGS, max_pages=1))
    assert [(d.number, d.truth) for d in sampled.pending_pairs] == [(2, "Page number 3 has prose.")]
    assert [task.page for task in sampled.tasks] == [3]


def test_oversized_page_is_rejected(tmp_path):
    source = make_article(
        "Small words here.", r"\usepackage[paperwidth=56in,paperheight=56in]{geometry}"
    )
    outcome = prepare_test_paper(tmp_path, source).outcome
    assert (outcome.status, outcome.reason) == (Status.FAILED, "page_too_large")


def test_alternative_main_file_is_tried(tmp_path):
    words = "Plenty of words stand in this paper. "
    files = {
        "main.tex": make_article(r"All \lost " + words.replace(".", ",") * 9),
        "b.tex": make_article(words * 8),
    }
    prepared = prepare_test_paper(tmp_path, files)
    assert prepared.outcome.main_file == "b.tex"
    assert "rival_main_file" in prepared.outcome.repairs
    assert len(get_draft_truths(prepared)) == 8


def test_parser_reads_nothing_outside_paper(tmp_path):
    (tmp_path / "secret.tex").write_text("A secret sentence lies here.\\relax")
    prepared = prepare_test_paper(tmp_path, make_article("Open words here.\n\n\\input{../secret}"))
    assert "secret" not in "".join(get_draft_truths(prepared))
    assert (tmp_path / "secret.tex").read_text() == "A secret sentence lies here.\\relax"


def test_astro_filter_excludes_other_journals(tmp_path):
    outcome = prepare_test_paper(
        tmp_path, make_article("Some words."), replace(CLEAN_SETTINGS, journals="astro")
    ).outcome
    assert outcome.status is Status.NOT_SELECTED


def test_missing_input_outcome_names_file(tmp_path):
    outcome = prepare_test_paper(tmp_path, make_article(r"\input{chapters/body}")).outcome
    assert outcome.reason == "missing_input"
    assert "chapters/body" in outcome.log
