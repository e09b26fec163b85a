"""Tests that `ocrpairs train` on small papers lowers the error rate on held-out papers."""

import json
import random

import pytest

from beam_pipeline.cli import main
from tests.builds import run_build_command, write_file_tree
from tests.small_papers import make_article
from transforms.correct.changes.corrector import correct_texts
from transforms.correct.methods.loading import load_corrector
from transforms.dataset.splits import split_of

ADJECTIVES = ["bright", "faint", "massive", "nearby", "young", "dense"]
NOUNS = ["cluster", "nebula", "comet", "galaxy", "planet", "quasar"]
VERBS = ["heats", "orbits", "follows", "shades"]
TINY = ["--from-scratch", "tiny", "--dropout", "0", "--piece-bytes", "64", "--device", "cpu"]


def generate_sentence(rng):
    start = f"The {rng.choice(ADJECTIVES)} {rng.choice(NOUNS)} {rng.choice(VERBS)}"
    if rng.random() < 0.25:
        return rf"{start} ${rng.choice('xyz')} = {rng.randint(10, 99)}$ stars."
    return f"{start} a {rng.choice(NOUNS)}."


def list_paper_names(split, count):
    return [name for name in map("paper{}".format, range(200)) if split_of(name) == split][:count]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("train"), random.Random(0)
    papers = {
        f"{name}.tex": make_article(" ".join(generate_sentence(rng) for _ in range(90))).encode()
        for name in [
            *list_paper_names("train", 5),
            *list_paper_names("validation", 1),
            *list_paper_names("test", 2),
        ]
    }
    scan = ["--scan", "photocopy", "--dpi", 240]
    run_build_command(
        write_file_tree(directory / "papers", papers), "--output", directory / "pairs", *scan
    )
    return str(directory / "pairs")


def evaluate_test_split(dataset, model, capsys):
    capsys.readouterr()
    assert main(["evaluate", dataset, "--model", model, "--split", "test", "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_byt5_corrects_held_out_papers_and_detects_formulas(dataset, tmp_path, capsys):
    model = str(tmp_path / "model")
    schedule_options = ["--steps", "500", "--learning-rate", "0.004"]
    train = ["train", dataset, "--method", "byt5", "--hold-out", "--output", model]
    assert main([*train, *TINY, *schedule_options]) == 0

    scores = evaluate_test_split(dataset, model, capsys)
    assert scores["overall"]["documents"] == 2
    assert scores["overall"]["cer"]["after"] < 0.8 * scores["overall"]["cer"]["before"]
    assert scores["detection"]["math"]["f1"] > 0.8
    text = "The faint comet orbits x = 41 stars."
    assert correct_texts(load_corrector(model), [text]) == [text]


def test_default_method_is_channel_and_accepts_text(dataset, tmp_path, capsys):
    model, text = tmp_path / "model", tmp_path / "archive.txt"
    text.write_text("The bright nebula heats a comet.\n" * 20)
    assert main(["train", dataset, "--hold-out", "--text", str(text), "--output", str(model)]) == 0

    assert json.loads((model / "model.json").read_text())["method"] == "channel"
    cer = evaluate_test_split(dataset, str(model), capsys)["overall"]["cer"]
    assert cer["after"] < cer["before"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--steps", "5"], "--steps is an option of --method byt5"),
        (["--method", "byt5", "--text", "a.txt"], "--text is an option of --method channel"),
        (["--method", "byt5", "--batch-size", "0"], "--batch-size must be at least 1"),
        (["--method", "byt5", "--clean-text", "a.txt"], "set --pretrain-steps above 0"),
        (["--method", "byt5", "--base", "x", "--from-scratch", "tiny"], "either --base or"),
        (["--method", "byt5", "--device", "abacus"], "the device abacus cannot be used"),
    ],
)
def test_invalid_options_are_rejected(options, message, tmp_path, capsys):
    assert main(["train", "pairs.jsonl", "--output", str(tmp_path / "model"), *options]) == 2
    assert message in capsys.readouterr().err
