"""Tests of format-specific and engine-specific conventions."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import layout_files as files
from tests.layout_files import (
    StubCorrector,
    correct_layout_file,
    extract_layout_text,
    make_text_equiv,
    parse_markup,
)
from transforms.core.errors import UserError
from transforms.correct.documents.inputs import read_texts


def read_string_attributes(markup, *names):
    return [tuple(map(item.get, names)) for item in parse_markup(markup).iter("String")]


def build_hocr_line(inner_markup):
    return files.XHTML.format(
        f"<div class='ocr_page'><span class='ocr_line'>{inner_markup}</span></div>"
    )


def build_word(text, left=0, right=10):
    return f"<span class='ocrx_word' title='bbox {left} 0 {right} 10'>{text}</span>"


def test_alto_marks_joined_word_once(tmp_path):
    corrector = StubCorrector(("-\n", ""))
    output = correct_layout_file(tmp_path, files.make_alto("a neigh-\nbour"), corrector)
    assert read_string_attributes(output, "CONTENT", "SUBS_TYPE", "SUBS_CONTENT")[1:] == [
        ("neigh", "HypPart1", "neighbour"),
        ("bour", "HypPart2", "neighbour"),
    ]
    assert [item.tag for item in parse_markup(output).find(".//TextLine")] == [
        "String",
        "SP",
        "String",
        "HYP",
    ]
    assert correct_layout_file(tmp_path, output, corrector) == output
    assert not (tmp_path / "log").read_text()


def test_alto_subs_content_tracks_corrected_halves(tmp_path):
    marked = correct_layout_file(
        tmp_path, files.make_alto("ofneigh-\nbonr"), StubCorrector(("-\n", ""))
    )
    output = correct_layout_file(tmp_path, marked, StubCorrector(("bonr", "bour"), ("ofn", "of n")))
    assert read_string_attributes(output, "CONTENT", "SUBS_CONTENT") == [
        ("of", None),
        ("neigh", "neighbour"),
        ("bour", "neighbour"),
    ]
    assert extract_layout_text(output) == "of neigh-\nbour"


def test_alto_preserves_empty_string_and_drops_stale_character_confidences(tmp_path):
    markup = files.make_alto("rnan tbe\n|").replace(" WC=", ' CC="123" WC=')
    output = correct_layout_file(
        tmp_path, markup, StubCorrector(("rnan", "man"), ("tbe", "the"), ("|", ""))
    )
    assert read_string_attributes(output, "CONTENT", "CC") == [
        ("man", None),
        ("the", "123"),
        ("", None),
    ]


def build_alto_block(name, next_id=""):
    line = f'<TextLine ID="{name}1"><String ID="{name}2" CONTENT="{name}"/></TextLine>'
    return f'<TextBlock ID="{name}" {next_id and f"IDNEXT={next_id!r}"}>{line}</TextBlock>'


def read_alto_text(directory, blocks, order=""):
    markup = files.ALTO.format(f"<Page><PrintSpace>{blocks}</PrintSpace></Page>")
    order = order and f"<ReadingOrder>{order}</ReadingOrder>"
    (directory / "a.xml").write_text(markup.replace("<Layout>", f"{order}<Layout>"))
    return "".join(next(read_texts(directory / "a.xml")).split())


@pytest.mark.parametrize(
    ("next_ids", "order"),
    [("c.b.", "acbd"), (".d.a", "bdac"), ("bac.", "dabc"), ("x.a.", "bcad"), ("cc..", "acbd")],
)
def test_alto_block_order_follows_idnext(next_ids, order, tmp_path):
    blocks = map(build_alto_block, "abcd", (item.strip(".") for item in next_ids), strict=True)
    assert read_alto_text(tmp_path, "".join(blocks)) == order


@given(st.lists(st.sampled_from(["", *"abcdxyz", "a1"]), min_size=6, max_size=6))
def test_random_idnext_yields_each_line_once(tmp_path_factory, next_ids):
    a, b, c, d = map(build_alto_block, "abcd", next_ids[:4], strict=True)
    composed = '<ComposedBlock ID="{}" IDNEXT="{}">{}</ComposedBlock>'.format
    blocks = a + composed("x", next_ids[4], b + composed("y", next_ids[5], c)) + d
    assert sorted(read_alto_text(tmp_path_factory.getbasetemp(), blocks)) == [*"abcd"]


def test_alto_first_reading_order_overrides_idnext(tmp_path):
    group = '<OrderedGroup><ElementRef REF="{}"/><ElementRef REF="{}"/></OrderedGroup>'.format
    blocks = "".join(map(build_alto_block, "abcde", ["", "a", "", "", ""], strict=True))
    assert read_alto_text(tmp_path, blocks, group("e d1", "c2") + group("c2", "e")) == "edcba"


@pytest.mark.parametrize("make_markup", [files.make_page_xml, files.make_djvu_xml])
def test_join_is_skipped_without_hyphenation_markup(make_markup, tmp_path):
    assert (
        extract_layout_text(
            correct_layout_file(tmp_path, make_markup("neigh-\nbour"), StubCorrector(("-\n", "")))
        )
        == "neigh-\nbour"
    )
    assert not (tmp_path / "log").read_text()


def test_page_xml_reads_all_text_levels_in_reading_order(tmp_path):
    order = '<RegionRefIndexed index="1" regionRef="a"/><RegionRefIndexed index="0" regionRef="b"/>'
    tag = "textStyle {offset:6; length:3;}"
    other = '<TextEquiv index="2"><Unicode>ofthe son</Unicode></TextEquiv>'
    markup = files.PAGE.format(
        f"<ReadingOrder><OrderedGroup>{order}</OrderedGroup></ReadingOrder>"
        f'<TextRegion id="a">{make_text_equiv("one" + chr(10) + "ofthe moon")}</TextRegion>'
        f'<TextRegion id="b"><TextLine custom="{tag}">{other}{make_text_equiv("ofthe sun")}'
        "</TextLine></TextRegion>"
    )
    output = correct_layout_file(tmp_path, markup, StubCorrector(("ofthe", "of the")))
    assert list(read_texts(tmp_path / "out")) == ["of the sun\n\none\nof the moon"]
    assert "offset:7; length:3" in output
    assert "ofthe son" in output


def test_page_xml_edited_line_text_overrides_words(tmp_path):
    markup = files.make_page_xml("tbe snn").replace(
        make_text_equiv("tbe snn"), make_text_equiv("tbe sun")
    )
    correct_layout_file(tmp_path, markup, StubCorrector(("tbe", "the")))
    assert list(read_texts(tmp_path / "out")) == ["the sun"]


def test_page_xml_region_text_without_matching_line_is_unchanged(tmp_path):
    line = f"<TextLine>{make_text_equiv('1')}</TextLine>"
    markup = files.PAGE.format(f"<TextRegion>{line}{make_text_equiv('in 1929')}</TextRegion>")
    assert "in 1929" in correct_layout_file(tmp_path, markup, StubCorrector(("1", "I")))


def test_hocr_preserves_inline_markup_character_boxes_and_empty_elements(tmp_path):
    letters = "".join(
        f"\n <span class='ocrx_cinfo' title='x_bboxes {n}'>{c}</span>" for n, c in enumerate("tbe")
    )
    markup = build_hocr_line(f"{build_word(letters)} {build_word('<em>rn</em><sup>2</sup>')}")
    output = correct_layout_file(tmp_path, markup, StubCorrector(("tbe", "the"), ("rn2", "m2")))
    assert 'title="x_bboxes 1">h</span>' in output
    assert "<em>m</em><sup>2</sup>" in output
    assert "<title></title>" in output


@pytest.mark.parametrize(
    ("inner_markup", "text"),
    [
        (
            f"{build_word('a')} {build_word('b')} {build_word('c')} "
            f"{build_word('tbe')}{build_word(',')}",
            "a b c tbe,",
        ),
        (build_word("a") + build_word("tbe"), "a tbe"),
        ("\n".join(map(build_word, ["a", " ", "tbe", ","])), "a tbe,"),
        ("a <b>tbe</b>\n sun", "a tbe sun"),
        (build_word("caf&eacute;") + " " + build_word("&shy;tbe"), "café \xadtbe"),
        (f"<span class='ocrx_block'>{build_word('a')} {build_word('tbe')}</span>", "a tbe"),
    ],
)
def test_hocr_spacing_follows_engine_convention(inner_markup, text, tmp_path):
    correct_layout_file(tmp_path, build_hocr_line(inner_markup), StubCorrector(("tbe", "t he")))
    assert list(read_texts([tmp_path / "in.xml", tmp_path / "out"])) == [
        text,
        text.replace("tbe", "t he"),
    ]


def test_html_hocr_is_serialized_as_html(tmp_path):
    words = f"{build_word('é')} {build_word('tbe')}"
    markup = f"<meta charset=iso-8859-1><div class=ocr_page><p class=ocr_line>{words}<br></div>"
    assert "<br>" in correct_layout_file(
        tmp_path, markup.encode("latin-1"), StubCorrector(("tbe", "θ"))
    )
    assert list(read_texts(tmp_path / "out")) == ["é θ"]


@pytest.mark.parametrize("encoding", ["UTF-8", "ISO-8859-1", "UTF-16"])
def test_xml_uses_declared_encoding_regardless_of_suffix(encoding, tmp_path):
    markup = f'<?xml version="1.0" encoding="{encoding}"?>' + files.make_alto("é tbe")
    correct_layout_file(
        tmp_path, gzip.compress(markup.encode(encoding)), StubCorrector(("tbe", "θ")), "a.txt.gz"
    )
    assert list(read_texts(tmp_path / "out")) == ["é θ"]


def test_external_dtd_is_not_loaded(tmp_path):
    (tmp_path / "a.dtd").write_text('<!ENTITY secret "leaked"> this is no DTD')
    markup = f'<!DOCTYPE DjVuXML SYSTEM "{tmp_path}/a.dtd">' + files.make_djvu_xml("a b")
    assert extract_layout_text(correct_layout_file(tmp_path, markup, StubCorrector())) == "a b"
    with pytest.raises(UserError, match="&secret;, which is never expanded"):
        correct_layout_file(tmp_path, markup.replace(">b<", ">&secret;<"), StubCorrector())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<document xmlns="http://www.abbyy.com/FineReader_xml/">tbe</document>', "is ABBYY"),
        ("<!DOCTYPE html><html><p>tbe", "is HTML without hOCR's classes"),
        ("<TEI><p>tbe</p></TEI>", "is TEI"),
        ("\ufeff\n<!-- c --><book>tbe</book>", "is XML with the root <book>"),
        ("{\\rtf1 tbe}", "is RTF"),
        ("%PDF-1.4 tbe", "corrupt or encrypted PDF"),
        (files.make_alto("tbe")[:-9], "is malformed ALTO"),
        (files.make_hocr("tbe")[:-9], "is malformed hOCR"),
        ('<!DOCTYPE alto [<!ENTITY a "b">]>' + files.make_alto("tbe"), "declares XML entities"),
        (files.make_hocr("é").encode("latin-1"), "not in the encoding that it declares"),
    ],
)
def test_invalid_markup_error_includes_format_name(content, message, tmp_path):
    with pytest.raises(UserError, match=message):
        correct_layout_file(tmp_path, content, StubCorrector(("tbe", "the")), "a.txt")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("text", ["<unk> tbe", "< tbe > x", "<The tbe"])
def test_text_with_leading_angle_bracket_is_plain_text(text, tmp_path):
    assert correct_layout_file(tmp_path, text, StubCorrector(("tbe", "the"))) == text.replace(
        "tbe", "the"
    )
