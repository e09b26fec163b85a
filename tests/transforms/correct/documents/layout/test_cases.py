"""Regression cases in `cases/`. The cases for the `reader` method run in `test_reader.py`."""

import pytest

from beam_pipeline.cli import main
from tests.layout_cases import CASES, check_case, list_cases
from tests.layout_files import (
    StubCorrector,
    correct_layout_file,
    extract_layout_text,
    extract_word_lines,
)
from transforms.correct.documents.image_decoding import open_image
from transforms.correct.documents.inputs import read_texts

CORRECTOR = StubCorrector(("ofthe", "of the"), ("tbe", "the"))


@pytest.fixture(scope="module")
def channel_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("channel")
    (directory / "a.txt").write_text("Most of the people came to the house on the hill.\n" * 50)
    model = directory / "model"
    assert main(["train", "--text", str(directory / "a.txt"), "--output", str(model)]) == 0
    return model


@pytest.mark.parametrize(("case", "name"), list_cases("channel"))
def test_channel_case_matches_expected_output(case, name, channel_model, tmp_path):
    check_case(case, name, channel_model, tmp_path)


def correct_case(directory, name):
    return correct_layout_file(directory, (CASES / name).read_bytes(), CORRECTOR)


def test_djvu_text_without_lines_is_corrected(tmp_path):
    correct_case(tmp_path, "djvu-text-without-lines/page.xml")
    assert list(read_texts(tmp_path / "out")) == ["end of the road of the king"]


def test_rotated_word_is_split_along_text_direction(tmp_path):
    [words] = extract_word_lines(correct_case(tmp_path, "hocr-textangle/split.hocr"))
    assert words[1:3] == [("of", (100, 644, 140, 700)), ("the", (100, 560, 140, 644))]


def test_pdf_rotated_180_degrees_preserves_reading_order(tmp_path):
    text = extract_layout_text(correct_case(tmp_path, "pdf-turned-text/upside-down.pdf"))
    assert text.startswith("The keeper walked to the end of the pier\nand counted")


@pytest.mark.filterwarnings("error")
def test_scan_over_default_pillow_limit_opens():
    assert open_image(str(CASES / "scan-over-pixel-limit/big.tif"), 1, 300).size == (13500, 13500)
