"""Ground truth tests for the papers in `cases/`, each a directory with an expected.txt.

Each line of expected.txt must equal the ground truth of an output pair; formulas may use any
equivalent LaTeX. A line that starts with `!` must not occur in the output. Sentences may be dropped
only if expected.txt has such a line.
"""

import re
from pathlib import Path

import pytest

from tests.small_papers import build_test_paper, get_draft_truths, prepare_test_paper
from transforms.compile.stubs import LANGUAGES, make_stub
from transforms.core.notation import spell_formula

CASES = Path(__file__).with_name("cases")


def read_case(name):
    paths = (path for path in (CASES / name).rglob("*") if path.is_file())
    files = {path.relative_to(CASES / name).as_posix(): path.read_bytes() for path in paths}
    return files, files.pop("expected.txt").decode().splitlines()


def normalize_formulas(sentence):
    return re.sub(r"\$[^$]+\$", lambda match: f"${spell_formula(match[0])}$", sentence)


@pytest.mark.parametrize("name", sorted(path.name for path in CASES.iterdir()))
def test_case_produces_expected_ground_truth(name, tmp_path):
    files, lines = read_case(name)
    expected = [line for line in lines if not line.startswith("!")]
    forbidden = [line[1:] for line in lines if line.startswith("!")]
    prepared = prepare_test_paper(tmp_path, files)
    actual = set(map(normalize_formulas, get_draft_truths(prepared)))
    assert [line for line in expected if normalize_formulas(line) not in actual] == []
    assert [line for line in forbidden if normalize_formulas(line) in actual] == []
    assert forbidden or prepared.dropped == ()


@pytest.mark.parametrize(
    ("name", "file", "text"),
    [
        ("german-shorthands", "ngerman.ldf", LANGUAGES["ngerman.ldf"]),
        ("cjk-arguments-printed", "CJKutf8.sty", make_stub("CJKutf8.sty")),
    ],
)
def test_case_builds_with_stub_package(name, file, text, tmp_path):
    files, expected = read_case(name)
    prepared = prepare_test_paper(tmp_path, files | {file: text})
    assert get_draft_truths(prepared)[-1:] == expected
    assert f"stand_in:{file}" in prepared.outcome.repairs


def test_closely_spaced_line_retains_ocr_text(tmp_path):
    files, (expected,) = read_case("ocr-line-lost")
    assert build_test_paper(tmp_path, files).pairs[0].ocr == expected
