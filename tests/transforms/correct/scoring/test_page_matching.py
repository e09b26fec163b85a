import random

import pytest

from beam_pipeline.cli import main
from tests import layout_files
from transforms.correct.scoring.page_matching import describe_mismatch


def generate_page(seed, word_count=300):
    generator = random.Random(seed)
    words = (generator.choices("etaoinshrdlucmfwyp", k=5) for _ in range(word_count))
    return " ".join(map("".join, words))


def add_errors(text, error_rate):
    generator = random.Random(0)
    return "".join("x" if generator.random() < error_rate else letter for letter in text)


PAGES = [generate_page(seed) for seed in range(12)]
SHORT_PAGES = [generate_page(seed, word_count=8) for seed in range(2)]


@pytest.mark.parametrize(
    ("ocr_pages", "truth_pages", "expected"),
    [
        (PAGES[:2], PAGES[:1], "page 2 of 2 of the OCR"),
        (SHORT_PAGES, SHORT_PAGES[:1], "page 2 of 2 of the OCR"),
        (PAGES[1:2], PAGES[:2], "page 1 of 2 of the transcription"),
        (PAGES[:1], PAGES[1:2], "page 1 of 1 of the OCR"),
        (PAGES, [" ".join(PAGES[:6] + PAGES[7:])], "page 7 of 12 of the OCR"),
        ([" ".join(PAGES)], [" ".join(PAGES[:-1])], "page 1 of 1 of the OCR"),
        (PAGES[:1], [PAGES[0][:900]], "1,500 letters and digits, and the transcription 750"),
        (PAGES[:1] * 2, PAGES[:1], "3,000 letters and digits"),
    ],
    ids=["extra", "short", "missing", "other", "middle", "unmarked", "partial", "duplicate"],
)
def test_page_coverage_mismatch_is_reported(ocr_pages, truth_pages, expected):
    assert expected in describe_mismatch(ocr_pages, truth_pages)


@pytest.mark.parametrize(
    ("ocr_pages", "truth_pages"),
    [
        (PAGES[:3], [" ".join(PAGES[:3]).upper()]),
        (PAGES[:3], PAGES[2::-1]),
        ([add_errors(PAGES[0], 0.35)], PAGES[:1]),
        ([PAGES[0], "", "Plate IV"], PAGES[:1]),
        ([""], PAGES[:1]),
        (SHORT_PAGES[:1], SHORT_PAGES[1:]),
    ],
    ids=["unmarked", "reordered", "noisy", "plate", "empty", "garbled-line"],
)
def test_ocr_errors_are_not_reported_as_mismatch(ocr_pages, truth_pages):
    assert describe_mismatch(ocr_pages, truth_pages) is None


def test_evaluate_rejects_mismatched_files_unless_allowed(tmp_path, capsys):
    ocr_path, truth_path = tmp_path / "a.hocr", tmp_path / "a.gt.txt"
    ocr_path.write_text(layout_files.make_hocr("\f".join(SHORT_PAGES)))
    truth_path.write_text(SHORT_PAGES[0])
    command = ["evaluate", str(ocr_path), "--truth", str(truth_path)]
    assert main(command) == 2
    assert "a.gt.txt do not cover the same pages: page 2 of 2" in capsys.readouterr().err
    assert main([*command, "--allow-mismatch"]) == 0
    truth_path.write_text("\n".join(SHORT_PAGES))
    assert main(command) == 0
