"""Tests of words that table readers can parse as a missing value, a number or a quoted field."""

from dataclasses import replace

import pytest

from beam_pipeline.cli import main
from tests.small_papers import CLEAN_SETTINGS, build_test_paper, make_article
from transforms.core.avro import encode_outcomes, encode_pairs
from transforms.core.settings import OcrSettings
from transforms.correct.documents.inputs import read_text_pairs

WORDS = ["None", "N/A", "2", '"quoted', "null"]


@pytest.fixture(scope="module", params=["tesserocr", "pytesseract"])
def result(request, tmp_path_factory):
    body = r'It says None or N/A or 2 or \texttt{"quoted} or null here.' + "\n\nNone\n\nN/A"
    settings = replace(CLEAN_SETTINGS, ocr=OcrSettings(request.param))
    return build_test_paper(tmp_path_factory.mktemp("awkward"), make_article(body), settings)


def test_engines_return_ambiguous_words_as_text(result):
    ocr_by_truth = {element.truth: element.ocr for element in result.pairs[0].elements}
    assert [ocr_by_truth[word] for word in WORDS] == WORDS


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_ambiguous_words_round_trip_through_export(result, format, tmp_path):
    files = {"pairs": encode_pairs(result.pairs), "papers": encode_outcomes([result.outcome])}
    for kind, content in files.items():
        (tmp_path / "dataset" / kind).mkdir(parents=True)
        (tmp_path / "dataset" / kind / "0.avro").write_bytes(content)
    output = tmp_path / "out"
    assert (
        main(["export", str(tmp_path / "dataset"), "--output", str(output), "--format", format])
        == 0
    )
    rows = list(read_text_pairs([str(file) for file in output.glob(f"*.{format}")]))
    assert [row.truth for row in rows][1:] == ["None", "N/A"]
    assert [(row.ocr, row.truth) for row in rows] == [(p.ocr, p.truth) for p in result.pairs]
