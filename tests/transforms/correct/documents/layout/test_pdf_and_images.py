import json
from itertools import chain

import numpy as np
import pypdfium2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builds import write_file_tree
from tests.layout_files import (
    StubCorrector,
    correct_layout_file,
    extract_layout_text,
    extract_word_lines,
    lay_out_text,
    make_text_pdf,
)
from transforms.core.errors import UserError
from transforms.correct.documents.image_decoding import open_image
from transforms.correct.documents.images import ImageFinder
from transforms.correct.documents.inputs import read_texts
from transforms.correct.documents.pdf import sections as pdf_sections
from transforms.correct.documents.pdf.reading_order import compute_reading_order


def test_pdf_text_layer_is_written_as_corrected_hocr(tmp_path):
    content = make_text_pdf(["tbe <b> neigh-", "bour came"])
    output = correct_layout_file(tmp_path, content, StubCorrector(("tbe", "the")), "a.pdf")
    assert extract_layout_text(output) == "the <b> neigh-\nbour came"


@pytest.mark.parametrize("rotation", [0, 90, 180])
def test_cropped_or_rotated_pdf_boxes_cover_foreground(rotation, tmp_path):
    lines = extract_word_lines(
        correct_layout_file(
            tmp_path, make_text_pdf(["Some words here"], rotation), StubCorrector(), "a.pdf"
        )
    )
    foreground = np.array(open_image(str(tmp_path / "a.pdf"), 1, 300)) < 128
    boxes = [box for line in lines for _, box in line]
    covered = [foreground[top:bottom, left:right].sum() for left, top, right, bottom in boxes]
    assert len(covered) == 3 and all(covered)
    assert sum(covered) == pytest.approx(foreground.sum(), rel=0.01)


def test_interleaved_columns_are_read_sequentially():
    left = [f"left side row{row}" for row in range(8)]
    right = [f"on the right{row}" for row in range(8)]
    title = "A title overarching both columns"
    interleaved = [title, *(f"{a}    {b}" for a, b in zip(left, right, strict=True))]
    [[lines]] = lay_out_text("\n".join(interleaved))
    lines.append([lines[2].pop(1)])
    _, words, boxes = zip(*chain(*lines), strict=True)
    line_indexes = np.repeat(range(len(lines)), [*map(len, lines)])
    ordered = compute_reading_order(np.array(boxes), line_indexes)
    assert [" ".join(words[n] for n in line) for line in ordered] == [title, *left, *right]


@given(st.integers(0, 2**32), st.integers(1, 300), st.sampled_from([1, 100, 3000]))
def test_reading_order_contains_each_word_once(seed, word_count, max_left):
    rng = np.random.default_rng(seed)
    line_indexes = np.sort(np.unique(rng.integers(40, size=word_count), return_inverse=True)[1])
    lefts = rng.integers(max_left, size=word_count)
    corners = np.column_stack([lefts[np.lexsort((lefts, line_indexes))], 30 * line_indexes])
    boxes = np.hstack([corners, corners + rng.integers(40, size=(word_count, 2))])
    ordered = compute_reading_order(boxes, line_indexes)
    assert all(ordered) and sorted(chain(*ordered)) == [*range(word_count)]


def test_multisection_pdf_preserves_blank_pages_and_updates_boxes(tmp_path, monkeypatch):
    monkeypatch.setattr(pdf_sections, "SECTION_PAGES", 2)
    document = pypdfium2.PdfDocument.new()
    for lines in ([], [], ["ofthe s un neigh-", "bour"], [], ["| a&b"]):
        document.import_pages(pypdfium2.PdfDocument(make_text_pdf(lines)))
    document.save(tmp_path / "long.pdf")
    content = (tmp_path / "long.pdf").read_bytes()
    [(_, ofthe), (_, s), (_, un), _], *_ = extract_word_lines(
        correct_layout_file(tmp_path, content, StubCorrector(), "a.pdf")
    )
    changes = ("ofthe", "of the"), ("s un", "sun"), ("-\n", ""), ("| ", "")
    output = correct_layout_file(tmp_path, content, StubCorrector(*changes), "a.pdf")
    assert list(read_texts(tmp_path / "out")) == ["", "", "of the sun neigh\xad\nbour", "", "a&b"]
    (_, of), (_, the), (_, sun), _ = extract_word_lines(output)[0]
    assert ofthe[0] == of[0] < of[2] <= the[0] < the[2] == ofthe[2]
    assert sun == (*s[:2], *un[2:])
    first = json.loads((tmp_path / "log").read_text().splitlines()[0])
    assert (first["page"], first["box"]) == (3, [*ofthe])


def test_pdf_without_text_layer_is_rejected(tmp_path):
    with pytest.raises(UserError, match="a PDF with no text layer"):
        correct_layout_file(tmp_path, make_text_pdf([]), StubCorrector(), "a.pdf")


@pytest.mark.parametrize(
    ("existing_paths", "declared_name", "page", "expected"),
    [
        ("book/p.png book/s.tif", "s.tif", 1, "book/s.tif"),
        ("book/p.png book/S.JP2", "C:\\scans\\s.tif", 1, "book/S.JP2"),
        ("book/p.png", "gone.tif", 1, "book/p.png"),
        ("book/p.png", "", 2, None),
        ("book/p.pdf", "", 2, "book/p.pdf"),
        ("scans/other/p.png scans/book/p.png", "", 1, "scans/book/p.png"),
        ("scans/a/p.png scans/b/p.png", "", 1, None),
        ("book/notes.txt", "notes.txt", 1, None),
    ],
)
def test_image_lookup_matches_declared_name_or_stem(
    existing_paths, declared_name, page, expected, tmp_path
):
    write_file_tree(tmp_path, dict.fromkeys(existing_paths.split(), b""))
    image = ImageFinder(str(tmp_path / "scans")).find_image(
        str(tmp_path / "book/p.hocr"), declared_name, page
    )
    assert image == (expected and str(tmp_path / expected))
