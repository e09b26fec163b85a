import os
import struct
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.small_papers import CLEAN_SETTINGS, build_test_paper, make_article, prepare_test_paper
from transforms.align.lines import group_boxes_by_line
from transforms.align.page import transform_segments
from transforms.core.edits import compute_edit_distance
from transforms.core.profiles import load_profile
from transforms.core.settings import OcrSettings
from transforms.core.stopwatch import Stopwatch
from transforms.ocr.batched.engine import BatchedEngine
from transforms.ocr.compatibility import find_incompatibility
from transforms.ocr.engines import load_engine, read_words
from transforms.ocr.model.parts import ModelPart, split_parts
from transforms.ocr.tesserocr_engine import TesserocrEngine
from transforms.process.error_counts import count_prose_errors
from transforms.process.paper import simulate_page_scan

PROSE = """Distant nebulae recede faster than near ones do, and the relation appears to be roughly
linear. More observations (perhaps 120 plates) will settle the matter, provided that the weather
holds through the winter. Several astronomers have questioned whether the displacement of spectral
lines measures any real motion."""
FRENCH = "Les nébuleuses éloignées s’écartent très vite, et la façon dont ça arrive reste obscure."
DEGRADED = replace(CLEAN_SETTINGS, scan=load_profile("archive"))
TESSEROCR = OcrSettings("tesserocr")


def scan_with_line_boxes(task, settings=CLEAN_SETTINGS):
    scanned = simulate_page_scan(task, settings, Stopwatch())
    return scanned.image, group_boxes_by_line(transform_segments(task.segments, scanned))


def join_words(words):
    return " ".join(word.text for word in words)


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return prepare_test_paper(
        tmp_path_factory.mktemp("paper"), make_article(PROSE + "\n\nsame as ours.")
    ).tasks[0]


@pytest.fixture(scope="module")
def degraded_pages(task):
    return [scan_with_line_boxes(replace(task, variant=variant), DEGRADED) for variant in range(4)]


def test_default_engine_is_batched():
    assert isinstance(load_engine(OcrSettings()), BatchedEngine)


def test_onnxruntime_loads_with_telemetry_disabled(tmp_path):
    # With telemetry enabled, it writes an identifier and an event queue to these directories.
    directories = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "TMPDIR"], str(tmp_path))
    script = "import transforms.ocr.engines as e; e.load_engine(e.OcrSettings())"
    environment = {key: value for key, value in os.environ.items() if not key.startswith("ORT_")}
    subprocess.run([sys.executable, "-c", script], env=environment | directories, check=True)
    assert not list(tmp_path.iterdir())


def test_clean_page_output_matches_tesseract(task):
    image, lines = scan_with_line_boxes(task)
    actual, expected = (read_words(image, ocr, lines) for ocr in (OcrSettings(), TESSEROCR))
    assert [(word.text, word.line) for word in actual] == [(w.text, w.line) for w in expected]
    assert join_words(actual).endswith("motion. same as ours.")
    assert abs(np.subtract([w.box for w in actual], [w.box for w in expected])).max() <= 3
    assert (
        abs(np.mean([w.confidence for w in actual]) - np.mean([w.confidence for w in expected])) < 2
    )


def test_degraded_page_cer_approximates_tesseract(tmp_path):
    results = (
        build_test_paper(tmp_path, make_article(PROSE), replace(DEGRADED, variants=16, ocr=ocr))
        for ocr in (OcrSettings(), TESSEROCR)
    )
    actual, expected = (count_prose_errors(result.pairs) for result in results)
    assert expected.edits > 100
    assert 0.75 < actual.cer / expected.cer < 1.25


def test_skewed_lines_are_recognized_in_runs(task, tmp_path):
    profile = tmp_path / "skewed.toml"
    profile.write_text('version = 1\n[[process]]\nname = "skewed"\nskew = 3\n')
    skewed = replace(CLEAN_SETTINGS, scan=load_profile(str(profile)))
    image, lines = scan_with_line_boxes(task)
    upright = join_words(read_words(image, OcrSettings(), lines))
    pages = [scan_with_line_boxes(replace(task, variant=variant), skewed) for variant in range(5)]
    assert max(np.ptp(lines[0][:, 3]) for _, lines in pages) > 50
    for image, lines in pages:
        assert (
            compute_edit_distance(join_words(read_words(image, OcrSettings(), lines)), upright) <= 3
        )


def test_output_is_independent_of_previous_pages(english, degraded_pages):
    engine = BatchedEngine(english, None)
    sequential_results = [engine.recognize_words(*page) for page in degraded_pages]
    assert sequential_results == [
        BatchedEngine(english, None).recognize_words(*page) for page in degraded_pages
    ]


def test_batched_engine_recognizes_french(tmp_path):
    source = make_article(FRENCH, r"\usepackage[T1]{fontenc}")
    image, lines = scan_with_line_boxes(prepare_test_paper(tmp_path, source).tasks[0])
    ocr = OcrSettings(language="fra")
    assert isinstance(load_engine(ocr), BatchedEngine)
    assert join_words(read_words(image, ocr, lines)).replace("'", "’") == FRENCH


@settings(max_examples=40)
@given(st.lists(st.tuples(*[st.integers(-50, 450)] * 4), max_size=4), st.integers(0, 3))
def test_arbitrary_boxes_yield_words_within_page_bounds(degraded_pages, boxes, variant):
    image, lines = degraded_pages[variant]
    corner = image[lines[0][0, 1] :, lines[0][0, 0] :][:200, :400]
    for word in read_words(corner, OcrSettings(), np.array(boxes)):
        left, top, right, bottom = word.box
        assert 0 <= left < right <= 400 and 0 <= top < bottom <= 200


@pytest.mark.parametrize(
    ("ocr", "reason"),
    [
        (OcrSettings(language="eng+fra"), "several languages"),
        (OcrSettings(page_segmentation=4), "--psm"),
    ],
)
def test_unsupported_settings_fall_back_to_tesserocr(ocr, reason):
    assert reason in find_incompatibility(ocr)
    assert isinstance(load_engine(ocr), TesserocrEngine)


def test_unsupported_model_falls_back_to_tesserocr(
    task, english_file, parts_serializer, tmp_path, monkeypatch
):
    parts = split_parts(english_file)
    parts[ModelPart.RECODER] = parts[ModelPart.RECODER][:-8] + struct.pack("<3i", 2, 109, 109)
    (tmp_path / "other.traineddata").write_bytes(parts_serializer(parts))
    monkeypatch.setenv("TESSDATA_PREFIX", str(tmp_path))
    ocr = OcrSettings(language="other")
    assert "only Tesseract can run" in find_incompatibility(ocr)
    image, lines = scan_with_line_boxes(task)
    assert join_words(read_words(image, ocr, lines)).startswith("Distant nebulae")
