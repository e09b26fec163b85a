import subprocess

import numpy as np
import pytest

from transforms.core.errors import MachineError, UserError
from transforms.core.profiles import load_profile
from transforms.core.settings import OcrSettings
from transforms.ocr.engines import read_words
from transforms.ocr.tessdata import find_tessdata
from transforms.ocr.tesserocr_engine import TesserocrEngine
from transforms.scan.render import render_page
from transforms.scan.simulate import scan_page

LINES = [
    "Distant nebulae recede faster than near ones do.",
    "The relation appears to be roughly linear.",
    "More observations will settle the matter.",
]
ENGINES = ["onnxruntime", "tesserocr", "pytesseract"]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """A page of three text lines, separated by wide blank bands."""
    directory = tmp_path_factory.mktemp("page")
    (directory / "a.tex").write_text(r"\nopagenumbers " + r"\vskip 2in ".join(LINES) + r"\bye")
    subprocess.run(["pdftex", "a.tex"], cwd=directory, check=True, capture_output=True)
    return render_page(directory / "a.pdf", 1, 300)


@pytest.mark.parametrize("engine", ENGINES)
def test_words_are_ordered_with_line_indexes_and_boxes(page, engine):
    words = read_words(page, OcrSettings(engine))
    expected = [(text, number) for number, line in enumerate(LINES) for text in line.split()]
    assert [(word.text, word.line) for word in words] == expected
    assert all(50 < word.confidence <= 100 for word in words)
    outside = page.copy()
    for left, top, right, bottom in (word.box for word in words):
        assert bottom - top < 60
        outside[top - 2 : bottom + 2, left - 2 : right + 2] = 255
    assert outside.min() > 128


@pytest.mark.parametrize("engine", ENGINES)
def test_blank_page_yields_no_words(engine):
    page = np.full((400, 600), 255, np.uint8)
    assert read_words(page, OcrSettings(engine)) == []
    page[200:203, 300:303] = 0
    assert read_words(page, OcrSettings(engine)) == []


def test_output_is_independent_of_previous_pages(page):
    profile = load_profile("archive")
    scans = [
        scan_page(page, profile, 300, seed=0, paper_id="p", page_number=1, variant=variant).image
        for variant in range(4)
    ]
    engine = TesserocrEngine(OcrSettings())
    sequential_results = [engine.recognize_words(scan) for scan in scans]
    assert sequential_results == [
        TesserocrEngine(OcrSettings()).recognize_words(scan) for scan in scans
    ]
    assert len({tuple(words) for words in sequential_results}) == len(scans)


def test_page_segmentation_is_passed_to_tesseract(page):
    as_one_line = read_words(page, OcrSettings(page_segmentation=7))
    assert len({word.line for word in as_one_line}) <= 1


@pytest.mark.parametrize("engine", ENGINES)
def test_missing_language_error_names_package(page, engine):
    with pytest.raises(MachineError, match="tesseract-ocr-not-real"):
        read_words(page, OcrSettings(engine, language="eng+not_real"))


def test_tessdata_prefix_selects_model_directory(tmp_path, monkeypatch):
    (tmp_path / "eng.traineddata").write_bytes(b"not a model")
    monkeypatch.setenv("TESSDATA_PREFIX", str(tmp_path))
    assert find_tessdata("eng") == tmp_path
    with pytest.raises(MachineError, match="cannot load"):
        TesserocrEngine(OcrSettings())


def test_unknown_engine_is_rejected(page):
    with pytest.raises(UserError, match="tesserocr or pytesseract"):
        read_words(page, OcrSettings("abbyy"))
