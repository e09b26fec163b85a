"""Tests that unusual markup is parsed completely, or rejected if text would be dropped."""

import pytest

from tests import layout_files as files
from tests.layout_files import StubCorrector, correct_layout_file, extract_layout_text, parse_markup
from transforms.core.errors import UserError
from transforms.correct.documents.inputs import read_texts

XHTML = files.make_hocr("tbe sun\fand tbe moon")
HTML = XHTML.replace("</head>", "<meta charset=utf-8></head>")
CORRECTOR = StubCorrector(("tbe", "the"))


def nest_word(markup, depth):
    return markup.replace("sun", "<b>" * depth + "sun" + "</b>" * depth)


@pytest.mark.parametrize(
    ("markup", "message"),
    [
        (XHTML * 2, "concatenated documents"),
        (HTML * 2, "concatenated documents"),
        (nest_word(XHTML, 500), "nested more than 400 deep"),
        (nest_word(XHTML, 3000), "Excessive depth"),
        (HTML.replace("sun", "s<un"), "unescaped '<'"),
        (HTML.replace("sun", "sun<!--"), "hOCR elements can be parsed"),
        (HTML.replace("tbe</span>", "tbe"), "lacks an end tag"),
        (HTML.replace("</div>", ""), "nested in another page"),
        (HTML.replace("<p ", "</div><p "), "text outside the pages"),
        (
            files.make_alto("a").replace("<TextLine>", "<String CONTENT='b'/><TextLine>"),
            "not in a TextLine",
        ),
        (files.make_page_xml("a").replace("</Word>", "<TextRegion/></Word>"), "inside a Word"),
        (files.make_djvu_xml("a").replace("</LINE>", "</LINE><OBJECT/>"), "nested in another page"),
    ],
    ids=lambda value: value[:20],
)
def test_markup_causing_text_loss_is_rejected(markup, message, tmp_path):
    with pytest.raises(UserError, match=message):
        correct_layout_file(tmp_path, markup, CORRECTOR)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("markup", [XHTML, HTML], ids=["xhtml", "html"])
def test_deep_markup_and_large_embedded_image_are_preserved(markup, tmp_path):
    source = "data:image/png;base64," + "A" * 11_000_000
    markup = nest_word(markup, 350).replace("</div>", f'<img src="{source}"/></div>', 1)
    is_image_preserved = source in correct_layout_file(
        tmp_path, markup, StubCorrector(("tbe", "the"), ("sun", "sky"))
    )
    assert is_image_preserved
    assert list(read_texts(tmp_path / "out")) == ["the sky", "and the moon"]


def test_hocr_text_outside_words_is_read(tmp_path):
    markup = files.make_hocr("tbe sun").replace("</span></span>", "</span> of tbe</span>")
    correct_layout_file(tmp_path, markup.replace("</div>", "<p>tbe end</p></div>"), CORRECTOR)
    assert list(read_texts(tmp_path / "out")) == ["the sun of the\n\nthe end"]


@pytest.mark.parametrize("element", ["<TextBlock", "<TextLine", '<String ID="w0"'])
def test_verified_alto_text_is_unchanged(element, tmp_path):
    markup = files.make_alto("tbe\n\ntbe").replace(element, f'{element} CS="true"', 1)
    assert extract_layout_text(correct_layout_file(tmp_path, markup, CORRECTOR)) == "tbe\nthe"


@pytest.mark.parametrize(
    ("old", "new"),
    [("br ight", "bright"), (",", ""), ("(", ""), ("ight", "ig ht"), (", ", ","), ("ight,", "")],
)
def test_alto_spaces_match_corrected_text(old, new, tmp_path):
    markup = files.make_alto("a ( br ight , sun")
    for content in ("(", "ight"):
        markup = markup.replace(f'"{content}"/><SP/>', f'"{content}"/>')
    markup = markup.replace('HPOS="80"', 'HPOS="60"').replace('HPOS="240"', 'HPOS="220"')
    line = parse_markup(correct_layout_file(tmp_path, markup, StubCorrector((old, new)))).find(
        ".//TextLine"
    )
    expected = " ".join("a (br ight, sun".replace(old, new).split())
    assert "".join(node.get("CONTENT", " ") for node in line) == expected


def test_alto_without_space_elements_preserves_word_boundaries(tmp_path):
    markup = files.make_alto("ofthe red sun").replace("<SP/>", "")
    line = parse_markup(
        correct_layout_file(tmp_path, markup, StubCorrector(("ofthe", "of the")))
    ).find(".//TextLine")
    assert "".join(node.get("CONTENT", " ") for node in line) == "of the red sun"
