"""Tests of rotated, cropped and duplicated text in a PDF's text layer."""

import pytest

from tests.layout_files import StubCorrector, correct_layout_file, extract_layout_text

LINES = ["Most of the people came home.", "It was of the same kind."]
MATRICES = ["1 0 0 1", "0 1 -1 0", "-1 0 0 -1", "0 -1 1 0"]


def build_pdf(content, page_entries=""):
    font = "<</Type/Font/Subtype/Type1/BaseFont/{}>>".format
    return (
        "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        "2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        f"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 600]{page_entries}/Contents 4 0 R"
        f"/Resources<</Font<</A{font('Courier')}/B{font('Times-Roman')}>>>>>>endobj\n"
        f"4 0 obj<</Length {len(content)}>>stream\n{content}\nendstream endobj\n"
        "trailer<</Root 1 0 R>>"
    )


def draw_lines(lines, state="/A 10 Tf"):
    return f"BT {state} 14 TL {' '.join(f'({line}) Tj T*' for line in lines)} ET "


def draw_words(lines, state="/A 10 Tf"):
    """Draw each word as a separate text object, at the same position as `draw_lines`."""
    return "".join(
        f"BT {state} {6 * len(' '.join([*words[:index], '']))} {-14 * row} Td ({word}) Tj ET "
        for row, words in enumerate(map(str.split, lines))
        for index, word in enumerate(words)
    )


def read_text(directory, content, matrix=MATRICES[0], page_entries=""):
    document = build_pdf(f"{matrix} 300 300 cm {content}", page_entries)
    return extract_layout_text(
        correct_layout_file(directory, document, StubCorrector(), "a.pdf")
    ).splitlines()


@pytest.mark.parametrize("draw", [draw_lines, draw_words])
@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("matrix", MATRICES)
def test_rotated_text_is_read_in_order(matrix, rotation, draw, tmp_path):
    assert read_text(tmp_path, draw(LINES), matrix, f"/Rotate {rotation}") == LINES


@pytest.mark.parametrize("matrix", MATRICES[1:])
def test_rotated_label_follows_body_text(matrix, tmp_path):
    label = f"q {matrix} -100 100 cm {draw_lines(['an axis', 'label here'])} Q "
    assert read_text(tmp_path, label + draw_lines(LINES)) == [*LINES, "an axis", "label here"]


def test_words_outside_crop_box_are_dropped(tmp_path):
    text = read_text(tmp_path, draw_lines(LINES), page_entries="/CropBox[0 298 368 600]")
    assert text == ["Most of the"]


@pytest.mark.parametrize("draw_first", [draw_lines, draw_words])
@pytest.mark.parametrize("draw_second", [draw_lines, draw_words])
@pytest.mark.parametrize(
    "states",
    [
        ("0 Tr /A 10 Tf", "3 Tr /B 12 Tf"),
        ("3 Tr /A 10.1 Tf", "3 Tr /A 10 Tf"),
        ("3 Tr /B 12 Tf", "0 Tr /A 10 Tf"),
    ],
)
def test_only_visible_or_last_layer_is_read(draw_first, draw_second, states, tmp_path):
    old_ocr = ["Most of tbe pe ople came borne.", "It was ofthe same kind,"]
    first, second = (LINES, old_ocr) if states[0].startswith("0") else (old_ocr, LINES)
    content = draw_first(first, states[0]) + draw_second(second, states[1])
    assert read_text(tmp_path, content) == LINES


def test_overprinted_symbols_are_preserved(tmp_path):
    content = draw_lines(["we know that a = b holds"]) + "BT /B 10 Tf 92 0 Td (/) Tj ET"
    assert sorted("".join(read_text(tmp_path, content)).replace(" ", "")) == sorted(
        "weknowthata=b/holds"
    )
