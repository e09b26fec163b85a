import json
from pathlib import Path

import pytest

import beam_pipeline
from transforms.core.errors import PaperError, UserError
from transforms.core.records import Status
from transforms.ingest.journals import matches_journal_filter
from transforms.ingest.main_file import MainFile, rank_main_files

PROSE = "we observed the stars on many clear nights and measured them\n"


def make_document(body=PROSE * 20, header=r"\documentclass{article}"):
    return f"{header}\n\\begin{{document}}\n{body}\n\\end{{document}}\n"


def rank_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(text.encode("latin-1"))
    return rank_main_files(directory)


LONG_DOCUMENT = make_document(PROSE * 60)
SECTION = "\\section{A}\n" + PROSE * 100
RANKING_CASES = {
    "template by name": {
        "it.tex": make_document(),
        "aassymbols.tex": LONG_DOCUMENT,
        "mnras_template.tex": LONG_DOCUMENT,
    },
    "template by title": {
        "it.tex": make_document(),
        "a.tex": "\\title{Instructions for authors}" + LONG_DOCUMENT,
    },
    "referee reply": {
        "it.tex": make_document(),
        "a.tex": make_document("Dear Referee, " + PROSE * 60),
    },
    "backup": {
        "it.tex": make_document(),
        "it.tex~": make_document(PROSE * 30),
        "old/it.tex": LONG_DOCUMENT,
    },
    "bibliography's name": {"it.tex": make_document(), "it.bbl": "", "draft.tex": LONG_DOCUMENT},
    "ancillary": {"it.tex": make_document(), "anc/main.tex": LONG_DOCUMENT},
    "input": {
        "it.tex": make_document(r"\input body"),
        "body.tex": SECTION,
        "a.tex": make_document(),
    },
    "import": {
        "it.tex": make_document(r"\import{s/}{b}"),
        "s/b.tex": SECTION,
        "a.tex": make_document(),
    },
    "wrong case": {
        "it.tex": make_document(r"\include{Body}"),
        "body.TEX": SECTION,
        "a.tex": make_document(),
    },
    "subfile": {
        "it.tex": make_document(r"\subfile{b}"),
        "b.tex": make_document(SECTION, r"\documentclass[it]{subfiles}"),
    },
    "class in an input": {
        "it.tex": make_document(header=r"\input{head}"),
        "head.tex": r"\documentclass{aa}",
    },
    "wrapper": {"it.tex": r"\def\arxiv{1}\input{body}", "body.tex": LONG_DOCUMENT},
    "input cycle": {"it.tex": make_document(r"\input{b}"), "b.tex": r"\input{it}" + SECTION},
    "commented class": {
        "it.tex": make_document(),
        "a.tex": "%" + LONG_DOCUMENT.replace("\n\\b", "\n%\\b"),
    },
    "plain beside macros": {"it.tex": r"\input mac " + PROSE + r"\bye", "mac.tex": r"\def\a{\end}"},
    "00README.XXX": {
        "it.tex": make_document(),
        "a.tex": LONG_DOCUMENT,
        "00README.XXX": "it.tex toplevelfile\r\n",
    },
    "00README ignore": {
        "it.tex": make_document(),
        "a.tex": LONG_DOCUMENT,
        "00readme.xxx": "./a.tex  ignore",
    },
    "00README.json": {
        "it.tex": make_document(),
        "a.tex": LONG_DOCUMENT,
        "00README.json": json.dumps({"sources": [{"filename": "it.tex", "usage": "toplevel"}]}),
    },
    "00README.yaml": {
        "it.tex": make_document(),
        "main.tex": LONG_DOCUMENT,
        "00README.yaml": "sources:\n  - filename: it.tex\n    usage: toplevel\n",
    },
    "first top-level file": {
        "it.tex": make_document(),
        "main.tex": LONG_DOCUMENT,
        "00README.XXX": "it.tex toplevelfile\nmain.tex toplevelfile\n",
    },
    "top-level file after a cover letter": {
        "it.tex": make_document(),
        "cover-letter.tex": LONG_DOCUMENT,
        "00README.XXX": "cover-letter.tex toplevelfile\nit.tex toplevelfile\n",
    },
    "supplement by name": {
        "it.tex": make_document(),
        "paper_SI.tex": LONG_DOCUMENT,
        "ESM.tex": LONG_DOCUMENT,
    },
    "supplement by title": {
        "it.tex": make_document(),
        "a.tex": r"\title{Supporting Information}" + LONG_DOCUMENT,
    },
    "plain TeX that a macro ends": {"it.tex": PROSE * 9 + r"\finish", "a.tex": r"An index \bye"},
    "unused LaTeX section": {"it.tex": make_document(r"\input{\name}"), "b.tex": SECTION},
    "malformed YAML": {
        "it.tex": make_document(),
        "00README.yml": "a: [",
        "00README.yaml": "sources: x",
    },
    "malformed 00README": {
        "it.tex": make_document(),
        "00README.json": "[",
        "00README": "x toplevelfile",
    },
}


@pytest.mark.parametrize("case", RANKING_CASES)
def test_ranking_selects_paper_among_candidates(tmp_path, case):
    assert rank_files(tmp_path, RANKING_CASES[case])[0].path == "it.tex"


@pytest.mark.parametrize("name", ["0301001", "JCMI.Final.ii", "sample.tex", "src/my paper.TEX"])
def test_main_file_accepts_any_name(tmp_path, name):
    assert [
        main.path for main in rank_files(tmp_path, {name: make_document(), "a.cls": LONG_DOCUMENT})
    ] == [name]


def test_fallbacks_include_only_complete_papers(tmp_path):
    files = {"a.tex": LONG_DOCUMENT, "b.tex": make_document(PROSE * 50), "part.tex": SECTION}
    files |= {"template.tex": LONG_DOCUMENT, "note.tex": make_document(PROSE)}
    assert [main.path for main in rank_files(tmp_path, files)] == ["a.tex", "b.tex"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            make_document(
                header="%\\documentclass{x} \xe9\n\\documentclass[a,%\nb]\n{aa}\\usepackage{p,q}"
            ),
            ("latex2e", "aa", ("p", "q")),
        ),
        (
            make_document(r"\verb|\documentclass{x}|", r"\documentstyle[12pt, aaspp4]{article}"),
            ("latex209", "article", ("aaspp4",)),
        ),
        ("% a\n\\input harvmac.tex\nText\n\\bye", ("plain", "", ("harvmac",))),
        (
            "\\input amstex\n\\documentstyle{amsppt}\\document A\\enddocument",
            ("plain", "amsppt", ("amstex",)),
        ),
    ],
)
def test_ranking_detects_format_class_and_styles(tmp_path, source, expected, line_end):
    files = {"a.tex": source.replace("\n", line_end)}
    assert rank_files(tmp_path, files) == [MainFile("a.tex", *expected)]


def test_pdf_wrapper_has_pdf_only_status(tmp_path):
    with pytest.raises(PaperError) as caught:
        rank_files(tmp_path, {"a.tex": make_document(r"\includepdf[pages=1-last]{paper.pdf}")})
    assert caught.value.status == Status.PDF_ONLY


def test_missing_tex_file_raises_paper_error(tmp_path):
    with pytest.raises(PaperError, match="no_tex_file"):
        rank_files(tmp_path, {"a.sty": LONG_DOCUMENT})


def test_sample_formats_match_directory_names():
    samples = sorted((Path(beam_pipeline.__file__).parent / "samples").iterdir())
    formats = [rank_main_files(directory)[0].format for directory in samples]
    assert formats == ["latex209", "latex2e", "plain"]


@pytest.mark.parametrize(
    "name",
    [
        "aastex",
        "aastex631",
        "aaspp4",
        "aasms4",
        "aas2pp4",
        "emulateapj5",
        "mn",
        "mn2e",
        "mnras",
        "aa",
        "l-aa",
        "cls/AA",
    ],
)
def test_astro_filter_matches_class_or_style(name):
    assert matches_journal_filter(MainFile("a", "latex2e", name), "astro")
    assert matches_journal_filter(MainFile("a", "latex209", "article", ("epsf", name)), "astro")


def test_astro_filter_excludes_other_fields():
    main = MainFile("a", "latex2e", "article", ("aaai", "MnSymbol", "amsmath"))
    assert matches_journal_filter(main, "all")
    assert not matches_journal_filter(main, "astro")
    with pytest.raises(UserError, match="all, astro"):
        matches_journal_filter(main, "physics")
