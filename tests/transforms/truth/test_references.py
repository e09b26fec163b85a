from dataclasses import replace

import pytest

from tests.small_papers import (
    CLEAN_SETTINGS,
    build_test_paper,
    get_drop_reasons,
    make_article,
    prepare_test_paper,
)
from transforms.core.records import Region

ENTRIES = [
    "Finch, A. 1990, ApJ, 12, 34. A second sentence.",
    "Wren, C. 1995, in Gas, ed. B. Heron (Delft: Reed), 5",
]
OPENING = "Some prose comes first.\n\n"


def get_entries(prepared):
    return [pair.truth for pair in prepared.pending_pairs if pair.region is Region.BIBLIOGRAPHY]


def make_bibliography(*items):
    body = "\n".join(rf"\bibitem{{k{number}}} {item}" for number, item in enumerate(items))
    return rf"{OPENING}\begin{{thebibliography}}{{99}}{body}\end{{thebibliography}}"


def format_entries(template, separator="\n\n"):
    return separator.join(template.replace("#", str(n)) % e for n, e in enumerate(ENTRIES, 1))


@pytest.mark.parametrize(
    ("source", "label"),
    [
        (make_article(make_bibliography(*ENTRIES)), "[#] "),
        (make_article(OPENING + r"\section*{References}" + format_entries("%s")), ""),
        (
            make_article(
                OPENING + "{\\bf References}\n\n" + format_entries("#. %s", "\\newline\n")
            ),
            "#. ",
        ),
        (OPENING + r"\centerline{REFERENCES}" + format_entries(r"\item{[#]} %s") + r"\bye", ""),
        (
            r"\def\ref{\par\hangindent1em}" + OPENING + format_entries(r"\ref %s", "\n") + r"\bye",
            "",
        ),
        (
            r"\input harvmac " + OPENING + format_entries(r"\nref\r{%s}", "") + r"\listrefs\bye",
            "[#] ",
        ),
    ],
    ids=["bibitem", "paragraphs", "line breaks", "plain items", "custom macro", "harvmac"],
)
def test_bibliography_yields_one_pair_per_entry(source, label, tmp_path):
    prepared = prepare_test_paper(tmp_path, source)
    assert get_entries(prepared) == format_entries(label + "%s", "|").split("|")
    assert prepared.pending_pairs[0].region is Region.BODY


def test_amstex_entry_with_boxed_fields_is_extracted(tmp_path):
    entry = r"\ref\key 1 \by A. Finch \paper On dust \yr 1990\endref"
    start = r"\input amstex \documentstyle{amsppt}\document "
    source = rf"{start}{OPENING}\Refs{entry}\endRefs\enddocument"
    assert get_entries(prepare_test_paper(tmp_path, source)) == ["[1] A. Finch, On dust (1990)."]


def test_manual_bibliography_excludes_following_text(tmp_path):
    after = "\n\nFig. 1. The disc as seen in 1990.\n\n\\section{Appendix}It faded in 1995."
    assert (
        get_entries(
            prepare_test_paper(
                tmp_path, make_article(r"\section*{References}" + format_entries("%s") + after)
            )
        )
        == ENTRIES
    )


def test_source_resolves_line_end_hyphens_and_urls(tmp_path):
    item = (
        r"G\"odel, K., {\it Non-\linebreak{}linear atmospheres of H$_2$O}, "
        r"1931, \url{http://a.org/b.}\linebreak\url{c/d} doi:10.1000/x\_y"
    )
    preamble = r"\usepackage{url}\textwidth2.4cm \pretolerance-1 \hyphenpenalty-9999"
    prepared = prepare_test_paper(tmp_path, make_article(make_bibliography(item), preamble))
    assert any(
        len(piece.text) > 2 and piece.text in "atmo-" for piece in prepared.tasks[0].segments
    )
    assert get_entries(prepared) == [
        "[1] Gödel, K., Non-linear atmospheres of H$_2$O, 1931, http://a.org/b.c/d doi:10.1000/x_y"
    ]


def test_line_break_in_volume_and_pages_adds_no_space(tmp_path):
    item = r"Stars: Gas (old), 958\penalty0 (2):\penalty0 190"
    prepared = prepare_test_paper(
        tmp_path, make_article(make_bibliography(item), r"\textwidth1.1cm \raggedright")
    )
    assert {"958", "(2):"} <= {piece.text for piece in prepared.tasks[0].segments}
    assert get_entries(prepared) == ["[1] Stars: Gas (old), 958(2):190"]


def test_entries_are_complete_and_exclude_running_heads(tmp_path):
    items = [
        f"Finch, A. {1900 + n}, " + "On interstellar characteristics, " * 4 + "p. 1"
        for n in range(40)
    ]
    preamble = r"\usepackage{fancyhdr}\pagestyle{fancy}\rhead{A running head of 1999}"
    prepared = prepare_test_paper(
        tmp_path, make_article(make_bibliography(*items), preamble, "twocolumn")
    )
    assert prepared.outcome.pages > 1
    assert get_entries(prepared) == [f"[{n}] {item}" for n, item in enumerate(items, 1)]


def test_text_after_url_is_not_joined_to_url(tmp_path):
    item = r"Finch 1990, \url{http://a.org/1}. \thepage"
    prepared = prepare_test_paper(
        tmp_path, make_article(make_bibliography(item), r"\usepackage{url}")
    )
    assert get_entries(prepared) == ["[1] Finch 1990, http://a.org/1. 1"]


def test_multi_paragraph_item_is_one_entry(tmp_path):
    prepared = prepare_test_paper(
        tmp_path, make_article(make_bibliography("Hale 1908;\n\nThe Sun.\n\nLark 1909."))
    )
    assert get_entries(prepared) == ["[1] Hale 1908; The Sun. Lark 1909."]


def test_item_split_across_pages_is_dropped(tmp_path):
    prepared = prepare_test_paper(
        tmp_path, make_article(make_bibliography(r"Hale 1908;\newpage Lark 1909.", ENTRIES[0]))
    )
    assert get_entries(prepared) == [f"[2] {ENTRIES[0]}"]
    assert get_drop_reasons(prepared) == ["broken_across_pages"]


def test_truth_includes_repeated_author_dash(tmp_path):
    dashes = r"\leavevmode\hbox to3em{\hrulefill}\thinspace", r"\rule[.5ex]{2em}{.4pt}"
    manual_entry = r"\section*{References}\underline{\hspace{3em}} 1994, ApJ, 5"
    source = make_article(
        make_bibliography(*(f"{dash}, Gas, 1992." for dash in dashes)) + manual_entry
    )
    pairs = [
        pair for pair in build_test_paper(tmp_path, source).pairs if pair.region == "bibliography"
    ]
    assert sorted(pair.truth for pair in pairs) == [
        "[1] ———, Gas, 1992.",
        "[2] ——, Gas, 1992.",
        "——— 1994, ApJ, 5",
    ]


def test_biblatex_fullcite_prints_entry(tmp_path):
    database = "@book{a, author={Ada Finch}, title={On dust}, publisher={Reed}, year=1990}"
    preamble = r"\usepackage{biblatex}\addbibresource{refs.bib}"
    source = make_article(r"Read \fullcite[see][ch. 2]{a} first.\footfullcite{a}", preamble)
    [pair] = prepare_test_paper(tmp_path, {"main.tex": source, "refs.bib": database}).pending_pairs
    assert pair.truth == "Read see Ada Finch. On dust. Reed, 1990, ch. 2 first.1"


def test_entry_with_tex_error_is_dropped(tmp_path):
    prepared = prepare_test_paper(
        tmp_path, make_article(make_bibliography(r"Finch, A. 1990, \nojournal, 12", ENTRIES[1]))
    )
    assert get_entries(prepared) == [f"[2] {ENTRIES[1]}"]
    assert [(drop.reason, drop.detail) for drop in prepared.dropped] == [
        ("tex_error", r"\nojournal")
    ]


def test_bibtex_entry_produces_pair(tmp_path):
    database = "@book{a, author={Ada Finch}, title={On dust}, publisher={Reed}, year=1990}"
    source = make_article(r"Dust is old \cite{a}.\bibliographystyle{plain}\bibliography{refs}")
    _, pair = build_test_paper(tmp_path, {"main.tex": source, "refs.bib": database}).pairs
    assert (pair.region, pair.truth) == ("bibliography", "[1] Ada Finch. On dust. Reed, 1990.")
    assert pair.ocr.endswith("Ada Finch. On dust. Reed, 1990.")


def test_bibliography_setting_excludes_entries(tmp_path):
    prepared = prepare_test_paper(
        tmp_path,
        make_article(make_bibliography(*ENTRIES)),
        replace(CLEAN_SETTINGS, bibliography=False),
    )
    assert (len(prepared.pending_pairs), get_drop_reasons(prepared)) == (1, [])
