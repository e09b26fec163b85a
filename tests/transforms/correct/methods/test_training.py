import random
import shutil

import pytest

from beam_pipeline.cli import main
from transforms import UserError, correct_texts, evaluate, load_corrector, train

WORDS = ["the", "bright", "star", "which", "heats", "other", "clouds", "there", "with", "light"]


@pytest.fixture(scope="module")
def rows():
    rng = random.Random(0)
    truths = [" ".join(rng.choices(WORDS, k=9)) + "." for _ in range(300)]
    return [
        {"ocr": truth.replace("h", "b", n % 2), "truth": truth} for n, truth in enumerate(truths)
    ]


@pytest.fixture(scope="module")
def models(rows, tmp_path_factory):
    directory = tmp_path_factory.mktemp("models")
    train(rows, directory / "held", hold_out=True)
    train(iter(rows), directory / "all")
    return directory


def test_training_and_evaluation_accept_in_memory_rows(rows, models):
    cer = evaluate(iter(rows), load_corrector(models / "held"), split="test").overall.cer
    assert cer.after < cer.before


def test_evaluation_rejects_leaked_test_split(rows, models):
    corrector = load_corrector(models / "all")
    with pytest.raises(UserError, match="trained on the test split"):
        evaluate(rows, corrector, split="test")
    others = [{"ocr": f"tbe {n}", "truth": f"the {n}"} for n in range(100)]
    assert evaluate(others, corrector, split="test").overall.pairs


def test_loading_reports_file_from_another_model(models, tmp_path):
    mixed = shutil.copytree(models / "held", tmp_path / "mixed")
    largest = max((models / "all").iterdir(), key=lambda path: path.stat().st_size)
    shutil.copy(largest, mixed)
    with pytest.raises(UserError, match=f"{largest.name} is .* from another model"):
        load_corrector(mixed)


def test_training_accepts_text_without_pairs(rows, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(row["ocr"] for row in rows))
    assert main(["train", "--text", str(tmp_path / "a.txt"), "--output", str(tmp_path / "m")]) == 0
    assert correct_texts(load_corrector(tmp_path / "m"), ["the bri-\nght star"]) == [
        "the bright\nstar"
    ]


@pytest.mark.parametrize(
    ("pairs", "message"), [(None, "give PAIRS, --text or both"), ([("a", "b")], "dicts with `ocr`")]
)
def test_invalid_pairs_are_rejected(pairs, message, tmp_path):
    with pytest.raises(UserError, match=message):
        train(pairs, tmp_path / "model")
