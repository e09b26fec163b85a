"""Tests of page-to-image mapping and image decoding."""

import json
import pickle

import numpy as np
import pytest
from PIL import ExifTags, Image

from tests import layout_files as files
from tests.layout_files import StubCorrector, correct_layout_file
from transforms.core.errors import UserError
from transforms.correct.documents import image_decoding
from transforms.correct.documents.image_decoding import open_image
from transforms.correct.documents.images import ImageFinder
from transforms.correct.documents.page import Line, Page, Rectangle, Word
from transforms.correct.documents.reader import read_document
from transforms.correct.methods.reader.page_lines import prepare_page_lines

PIXELS = np.full((60, 90), 255, np.uint8)
PIXELS[10:20, 10:40] = 0


def write_frames(path, *frames):
    """Write a multi-frame image. Each of `frames` is a (gray level, width) tuple."""
    first, *others = (Image.new("L", (width, width), level) for level, width in frames)
    first.save(path, append_images=others)


def read_scan_levels(path):
    pages = [page for section in read_document(str(path)) for page in section.read_pages()]
    scans = [ImageFinder().find_scan(str(path), page) for page in pages]
    return [scan and open_image(*scan, 300).getpixel((0, 0)) for scan in scans]


@pytest.mark.parametrize(
    ("titles", "expected"),
    [
        (["image a.tif; ppageno 2"], [3]),
        (["image a.tif; ppageno 3"], [None]),
        (["image a.tif"] * 4, [1, 2, 3, None]),
        (["image a.tif; ppageno 0"] * 2, [1, 2]),
        (["image c.png; ppageno 0", "image a.tif; ppageno 1", "image a.tif; ppageno 2"], [5, 1, 2]),
        (["image a.tif; ppageno 0", "image b.tif; ppageno 1"], [1, 4]),
        (["image b.tif; ppageno 0", "image b.tif; ppageno 1"], [4, None]),
        (["image c.png; ppageno 268", "image c.png; ppageno 269"], [5, None]),
        (["image lost1.png; ppageno 0", "image lost2.png; ppageno 0"], [1, 2]),
    ],
)
def test_hocr_page_maps_to_image_frame(titles, expected, tmp_path):
    write_frames(tmp_path / "a.tif", (1, 80), (9, 10), (2, 80), (9, 10), (3, 40))
    write_frames(tmp_path / "b.tif", (9, 10), (4, 80))
    write_frames(tmp_path / "c.png", (5, 80))
    pages = "".join(f"<div class='ocr_page' title='{title}'/>" for title in titles)
    (tmp_path / "a.hocr").write_text(files.XHTML.format(pages))
    assert read_scan_levels(tmp_path / "a.hocr") == expected


@pytest.mark.parametrize(("numbers", "expected"), [([0, 1], [1, 2]), ([1, 2], [1, 2]), ([3], [3])])
def test_alto_page_number_selects_frame(numbers, expected, tmp_path):
    write_frames(tmp_path / "a.tif", (1, 80), (2, 80), (3, 80))
    pages = "".join(f'<Page PHYSICAL_IMG_NR="{number}"/>' for number in numbers)
    (tmp_path / "a.xml").write_text(files.ALTO.format(pages))
    assert read_scan_levels(tmp_path / "a.xml") == expected


def test_unpickled_finders_share_directory_cache(tmp_path):
    uri, pickled = str(tmp_path / "a.hocr"), pickle.dumps(ImageFinder())
    assert pickle.loads(pickled).find_image(uri, "") is None
    write_frames(tmp_path / "a.png", (1, 80))
    assert pickle.loads(pickled).find_image(uri, "") is None
    next_finder = pickle.loads(pickle.dumps(ImageFinder()))
    assert next_finder.find_image(uri, "") == str(tmp_path / "a.png")


def test_log_records_image_page(tmp_path):
    write_frames(tmp_path / "scan.tif", (1, 80), (2, 80))
    markup = files.make_hocr("tbe").replace('.png"', '.tif"; ppageno 1')
    correct_layout_file(tmp_path, markup, StubCorrector(("tbe", "the")))
    entry = json.loads((tmp_path / "log").read_text())
    assert (entry["page"], entry["image_page"]) == (1, 2)


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("16-bit.png", Image.fromarray(PIXELS.astype(np.uint16) * 257)),
        ("12-bit.pgm", Image.fromarray(PIXELS.astype(np.uint16) * 16)),
        ("float.tif", Image.fromarray(PIXELS.astype(np.float32) / 255)),
        ("alpha.png", Image.fromarray(np.dstack([0 * PIXELS, 255 - PIXELS]))),
        ("palette.gif", Image.fromarray(PIXELS).convert("P")),
        ("cmyk.tif", Image.fromarray(PIXELS).convert("CMYK")),
        ("gray.j2k", Image.fromarray(PIXELS)),
    ],
)
def test_pixel_formats_decode_to_same_grayscale(name, image, tmp_path):
    image.save(tmp_path / name)
    assert np.allclose(open_image(str(tmp_path / name), 1, 300), PIXELS, atol=1)


@pytest.mark.parametrize(("orientation", "quarter_turns"), [(3, 2), (6, 1), (8, 3)])
@pytest.mark.parametrize("is_applied", [True, False])
def test_exif_orientation_matches_word_boxes(orientation, quarter_turns, is_applied, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = np.rot90(PIXELS, quarter_turns * is_applied)
    Image.fromarray(stored).save(tmp_path / "a.png", exif=exif)
    image = open_image(str(tmp_path / "a.png"), 1, 300, (90, 60), [(10, 10, 40, 20)])
    assert np.array_equal(image, PIXELS)


def test_image_over_pixel_limit_is_rejected(tmp_path, monkeypatch):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    monkeypatch.setattr(image_decoding, "MAX_PIXELS", 1000)
    with pytest.raises(UserError, match="over 1,000 pixels"):
        open_image(str(tmp_path / "a.png"), 1, 300)


def test_rotated_lines_are_cropped_upright():
    image = np.full((100, 400), 255, np.uint8)
    image[40:60, 50:120] = image[45:60, 200:330] = 0
    boxes, results = [(50, 40, 120, 60), (200, 40, 330, 60)], []
    for _ in range(4):
        words = [Word("word", Rectangle(*box), None, None) for box in boxes]
        results.append(prepare_page_lines(Page([Line(words, None, None)], None), image, 36)[0])
        width, image = image.shape[1], np.rot90(image)
        boxes = [(top, width - right, bottom, width - left) for left, top, right, bottom in boxes]
    assert all(np.array_equal(result, results[0]) for result in results)
