"""Fixtures: a small synthetic corpus, and a model trained on a noisy copy of it."""

import random

import pytest

from transforms.correct.documents.inputs import TextPair
from transforms.correct.methods.channel.corrector import ChannelCorrector
from transforms.correct.methods.channel.model import save_model
from transforms.correct.methods.channel.train import fit_model_to_corpus, learn_pair_statistics

SUBJECTS = ["The distant galaxy", "This bright star", "Each small cluster", "The outer atmosphere"]
VERBS = ["will rotate around", "shall remain behind", "has been measured near", "moves with"]
OBJECTS = ["the central region", "a well-known nebula", "all the other planets", "the first comet"]
ENDINGS = [".", ", as the model predicts.", "; the reason is still unknown.", " in 1929."]
CONFUSIONS = [("m", "rn"), ("e", "c"), ("h", "b"), (" ", ""), ("ta", "ta- "), ("n", "n ")]


def generate_sentences(count, seed):
    rng = random.Random(seed)
    return [
        "{} {} {}{}".format(*map(rng.choice, (SUBJECTS, VERBS, OBJECTS, ENDINGS)))
        for _ in range(count)
    ]


def add_ocr_error(sentence, rng):
    truth, ocr = rng.choice(CONFUSIONS)
    offsets = [index for index in range(len(sentence)) if sentence.startswith(truth, index)]
    if not offsets or rng.random() < 0.4:
        return sentence
    index = rng.choice(offsets)
    return sentence[:index] + ocr + sentence[index + len(truth) :]


@pytest.fixture(scope="session")
def pair_factory():
    def generate_pairs(count, seed):
        rng = random.Random(seed)
        return [
            TextPair(add_ocr_error(sentence, rng), sentence, f"paper-{index // 30}")
            for index, sentence in enumerate(generate_sentences(count, seed))
        ]

    return generate_pairs


@pytest.fixture(scope="session")
def pair_statistics(pair_factory):
    return learn_pair_statistics(pair_factory(600, seed=1))


@pytest.fixture(scope="session")
def model(pair_statistics):
    return fit_model_to_corpus(pair_statistics, [])


@pytest.fixture(scope="session")
def corrector(model):
    return ChannelCorrector(model)


@pytest.fixture
def model_directory(model, tmp_path):
    save_model(model, tmp_path)
    return tmp_path
