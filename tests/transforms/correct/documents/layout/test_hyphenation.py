"""Tests of hyphenated words split by a footnote, a page break or a file boundary."""

import json

import pypdfium2
import pytest

from tests import layout_files as files
from tests.layout_files import StubCorrector, correct_layout_file, extract_layout_text, parse_markup
from transforms.correct.documents import layout_reader
from transforms.correct.documents.layout import sections
from transforms.correct.documents.pdf import sections as pdf_sections

# The ("tle", "the") rule makes a false correction if the tail is corrected in isolation.
CORRECTOR = StubCorrector(
    ("Iit-\ntle", "little"), ("lit-\ntle", "little"), ("tle", "the"), ("tbe", "the")
)
FOOTNOTE = "to tbe Iit-\n\n1 See tbe note.\n\ntle house"
PAGE_BREAK = "to tbe Iit-\n\n1 See tbe note.\n\n12\fTHE TOWN\n\ntle house"


def get_expected_text(text, make_markup):
    hyphen = "\xad" if make_markup is files.make_hocr else "-"
    text = text.replace("Iit-", "lit" + hyphen).replace("tbe", "the")
    return text.replace("\n\n", "\n").replace("\f", "\n")


def read_hyphenation_marks(markup):
    strings = parse_markup(markup).iterfind(".//String[@SUBS_TYPE]")
    return [tuple(map(node.get, ("CONTENT", "SUBS_TYPE", "SUBS_CONTENT"))) for node in strings]


def read_log(directory):
    entries = map(json.loads, (directory / "log").read_text().splitlines())
    return [(entry["page"], entry["before"], entry["after"]) for entry in entries]


@pytest.mark.parametrize("make_markup", files.WRITERS)
@pytest.mark.parametrize("text", [FOOTNOTE, PAGE_BREAK, "to tbe Iit-\n\ntle house"])
def test_separated_halves_are_corrected_as_one_word(make_markup, text, tmp_path):
    assert extract_layout_text(
        correct_layout_file(tmp_path, make_markup(text), CORRECTOR)
    ) == get_expected_text(text, make_markup)


def test_alto_marks_and_logs_both_halves_once(tmp_path):
    output = correct_layout_file(tmp_path, files.make_alto("a Iit-\ftle house"), CORRECTOR)
    assert read_hyphenation_marks(output) == [
        ("lit", "HypPart1", "little"),
        ("tle", "HypPart2", "little"),
    ]
    assert read_log(tmp_path) == [(1, "Iit-", "little"), (2, "tle", "little")]
    assert correct_layout_file(tmp_path, output, CORRECTOR) == output
    assert read_log(tmp_path) == []


@pytest.mark.parametrize("separator", ["\n", "\nA note.\n", "\n\nan aside\n\n", "\f"])
def test_marked_alto_halves_are_paired_without_hyphen(separator, tmp_path):
    markup = files.make_alto(f"a Iit{separator}tle house")
    for half, content in enumerate(["Iit", "tle"], 1):
        attribute = f'CONTENT="{content}"'
        markup = markup.replace(
            attribute, f'{attribute} SUBS_TYPE="HypPart{half}" SUBS_CONTENT="Iittle"'
        )
    assert read_hyphenation_marks(correct_layout_file(tmp_path, markup, CORRECTOR)) == [
        ("lit", "HypPart1", "little"),
        ("tle", "HypPart2", "little"),
    ]


def test_unpaired_half_is_unchanged(tmp_path):
    markup = files.make_alto("tle tbe tbe-").replace('"tle"', '"tle" SUBS_TYPE="HypPart2"')
    assert extract_layout_text(correct_layout_file(tmp_path, markup, CORRECTOR)) == "tle the tbe-"


def test_whole_word_is_not_paired_as_tail(tmp_path):
    markup = files.make_alto("the dis-\n\naxis or any axis")
    assert (
        read_hyphenation_marks(correct_layout_file(tmp_path, markup, StubCorrector(("-\n", ""))))
        == []
    )


def test_continued_footnote_in_smaller_font_is_not_paired_as_tail(tmp_path):
    text = "They all went down to the Iit-\n\ncontinuation of a long footnote\n\ntle house"
    markup = files.make_alto(text).replace('WIDTH="240"', 'WIDTH="100"')
    assert [
        mark[0] for mark in read_hyphenation_marks(correct_layout_file(tmp_path, markup, CORRECTOR))
    ] == [
        "lit",
        "tle",
    ]


@pytest.mark.parametrize("make_markup", files.WRITERS)
@pytest.mark.parametrize("names", [("p009.xml", "p010.xml"), ("9.alto.xml", "10.alto.xml")])
def test_halves_are_joined_across_numbered_files(make_markup, names, tmp_path):
    pages = dict(zip(names, PAGE_BREAK.split("\f"), strict=True))
    for name, text in pages.items():
        (tmp_path / name).write_text(make_markup(text))
    for name, text in pages.items():
        assert extract_layout_text(
            correct_layout_file(tmp_path, make_markup(text), CORRECTOR, name)
        ) == get_expected_text(text, make_markup)


def test_halves_are_joined_across_sections(tmp_path, monkeypatch):
    monkeypatch.setattr(sections, "SECTION_BYTES", 500)
    monkeypatch.setattr(layout_reader, "CHUNK_BYTES", 333)
    output = correct_layout_file(
        tmp_path, files.make_alto("\f".join(["tle or Iit-"] * 12)), CORRECTOR
    )
    assert [mark[0] for mark in read_hyphenation_marks(output)] == ["lit", "tle"] * 11


def test_halves_are_joined_across_pdf_sections(tmp_path, monkeypatch):
    monkeypatch.setattr(pdf_sections, "SECTION_PAGES", 1)
    document = pypdfium2.PdfDocument.new()
    for lines in (["to tbe Iit-"], ["tle house"]):
        document.import_pages(pypdfium2.PdfDocument(files.make_text_pdf(lines)))
    document.save(tmp_path / "book.pdf")
    output = correct_layout_file(tmp_path, (tmp_path / "book.pdf").read_bytes(), CORRECTOR, "a.pdf")
    assert extract_layout_text(output) == "to the lit\xad\ntle house"
