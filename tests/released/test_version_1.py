import subprocess
import tarfile
from pathlib import Path

import pytest

import beam_pipeline
from beam_pipeline.cli import main
from tests import builds
from transforms import correct_texts, load_corrector, read_outcomes, read_pairs
from transforms.core.edits import compute_edit_distance
from transforms.core.errors import UserError
from transforms.core.profiles import load_profile
from transforms.core.settings import OcrSettings, Settings

PAPERS = {"sample-latex209", "sample-latex2e", "sample-plain"}


@pytest.fixture
def release_directory(tmp_path):
    with tarfile.open(Path(__file__).with_name("v1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def run_build(release_directory, name):
    command = [*builds.COMMAND, release_directory / "papers", "--output", release_directory / name]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def rewrite_plan_input_paths(release_directory, name):
    for plan in (release_directory / name / "ledger/plans").iterdir():
        plan.write_text(plan.read_text().replace("/srv/papers", str(release_directory / "papers")))


def read_truths(dataset):
    return {key: pair["truth"] for key, pair in builds.read_pairs_by_key(dataset).items()}


def test_finished_dataset_is_read_completely(release_directory, capsys):
    dataset = release_directory / "finished"
    stored = [(pair["truth"], pair["ocr"]) for pair in builds.read_avro_records(dataset, "pairs")]
    assert [(pair.truth, pair.ocr) for pair in read_pairs(dataset)] == stored
    assert {outcome.paper_id for outcome in read_outcomes(dataset)} == PAPERS
    assert main(["export", str(dataset), "--output", str(release_directory / "rows")]) == 0
    assert (
        len((release_directory / "rows/pairs-00000.jsonl").read_text().splitlines())
        == len(stored)
        == 109
    )
    assert main(["report", str(dataset)]) == 0
    assert "109 pairs from 6 pages" in capsys.readouterr().out


def test_rebuild_leaves_finished_dataset_unchanged(release_directory):
    rewrite_plan_input_paths(release_directory, "finished")
    before = builds.read_pairs_by_key(release_directory / "finished")
    run_build(release_directory, "finished")
    assert builds.read_pairs_by_key(release_directory / "finished") == before


@pytest.mark.parametrize("inputs_moved", [False, True])
def test_interrupted_build_resumes(release_directory, inputs_moved):
    if not inputs_moved:
        rewrite_plan_input_paths(release_directory, "interrupted")
    run_build(release_directory, "interrupted")
    assert builds.read_statuses(release_directory / "interrupted") == dict.fromkeys(PAPERS, "ok")
    assert read_truths(release_directory / "interrupted") == read_truths(
        release_directory / "finished"
    )
    assert len(list(read_pairs(release_directory / "interrupted"))) == 109


def test_scan_profile_loads(release_directory):
    profile = load_profile(release_directory / "profile.toml")
    assert (profile.name, profile.severity) == ("profile", 0.982)
    assert [process.name for process in profile.processes] == [
        "letterpress",
        "photocopy",
        "microfilm",
    ]
    assert profile.period_type == 0.6


# The stored corrections are 2 (lexicon), 140 (byt5) and 104 (channel) edits from the OCR text.
# byt5's rounding depends on the processor. The ranker of a version 1 channel model is not used.
@pytest.mark.parametrize(("method", "max_distance"), [("lexicon", 0), ("byt5", 4), ("channel", 34)])
def test_model_reproduces_stored_corrections(release_directory, method, max_distance):
    ocr = (release_directory / "ocr.txt").read_text("utf-8")
    expected = (release_directory / f"corrected-by-{method}.txt").read_text("utf-8")
    [actual] = correct_texts(load_corrector(release_directory / method), [ocr])
    assert compute_edit_distance(expected, actual) <= max_distance


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (Settings(bibliography=True), "bibliography was false and is now true"),
        (Settings(ocr=OcrSettings("onnxruntime")), 'engine was "tesserocr"'),
    ],
)
def test_python_api_rejects_conflicting_explicit_setting(release_directory, settings, message):
    rewrite_plan_input_paths(release_directory, "finished")
    arguments = release_directory / "papers", release_directory / "finished"
    with pytest.raises(UserError, match=message):
        beam_pipeline.build(*arguments, settings, workers=1)
    assert beam_pipeline.build(*arguments, Settings(seed=0), workers=1).pairs == 109
