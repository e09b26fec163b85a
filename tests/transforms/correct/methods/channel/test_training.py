import json

import numpy as np
import pytest

from transforms.core.errors import UserError
from transforms.correct.changes.corrector import correct_texts
from transforms.correct.documents.inputs import TextPair
from transforms.correct.methods.channel import counts
from transforms.correct.methods.channel.corrector import ChannelCorrector
from transforms.correct.methods.channel.train import fit_model_to_corpus, train_channel
from transforms.correct.methods.loading import load_corrector


def get_confusion_rate(model, ocr, truth):
    return model.channel.rates[model.channel.index[ocr, truth]]


def test_training_learns_confusion_from_pairs(pair_statistics):
    assert get_confusion_rate(pair_statistics, "rn", "m") > 20 * get_confusion_rate(
        pair_statistics, "nn", "m"
    )


def test_fitting_learns_confusions_and_words_unsupervised(pair_statistics, model, pair_factory):
    texts = [pair.truth for pair in pair_factory(400, seed=4)]
    texts[::3] = [text.replace("ll", "U") for text in texts[::3]]
    texts += ["The mesurement of the Tbeodolite was begun."] * 8
    adapted = fit_model_to_corpus(pair_statistics, texts)
    assert get_confusion_rate(adapted, "U", "ll") > 0.1 > 100 * get_confusion_rate(model, "U", "ll")

    probes = ["We shaU see the mesurement.", "It is a Tbeodolite.", "It is the zoodiac."]
    assert correct_texts(ChannelCorrector(adapted), probes)[:2] == [
        "We shall see the mesurement.",
        "It is a Tbeodolite.",
    ]
    assert "mesurement" not in correct_texts(ChannelCorrector(model), probes)[0]


def test_training_accepts_single_pair(tmp_path):
    train_channel([TextPair("tbe star", "the star", "a")], [""], tmp_path)
    assert correct_texts(load_corrector(tmp_path), ["one of tbe stars"]) == ["one of the stars"]


def test_training_accepts_corpus_without_pairs(tmp_path, pair_factory):
    train_channel([], [pair.ocr for pair in pair_factory(300, seed=6)], tmp_path)
    probes = ["One of tbe outer atmo- spheres."]
    assert correct_texts(load_corrector(tmp_path), probes) == ["One of the outer atmospheres."]


def test_training_rejects_empty_input(tmp_path):
    with pytest.raises(UserError, match="no text"):
        train_channel([], [" "], tmp_path)


def test_training_rejects_blank_ground_truth(tmp_path):
    with pytest.raises(UserError, match="no text"):
        train_channel([TextPair("speck", " ", "a")], [], tmp_path)


def test_saved_model_produces_identical_changes(model_directory, corrector, pair_factory):
    texts = [pair.ocr for pair in pair_factory(40, seed=5)]
    assert load_corrector(model_directory).find_changes(texts) == corrector.find_changes(texts)


def test_load_rejects_unsupported_format_version(model_directory):
    (model_directory / "model.json").write_text(
        json.dumps({"method": "channel", "format_version": 99})
    )
    with pytest.raises(UserError, match="format version 99"):
        load_corrector(model_directory)


@pytest.mark.parametrize("name", ["arrays.npz", "values.json"])
def test_load_rejects_truncated_file(model_directory, name):
    (model_directory / name).write_bytes((model_directory / name).read_bytes()[:1000])
    with pytest.raises(UserError, match="is corrupt"):
        load_corrector(model_directory)


def test_load_rejects_pickled_arrays(model_directory):
    np.savez(model_directory / "arrays.npz", rates=np.array([{}], object))
    with pytest.raises(UserError, match="allow_pickle"):
        load_corrector(model_directory)


def test_counts_are_independent_of_block_size(monkeypatch):
    texts = ["a well-known star, a bro- ken star", "a star"] * 3
    single_block = counts.count_texts(texts)
    monkeypatch.setattr(counts, "_BLOCK_PARTS", 1)
    blocks = counts.count_texts(texts)
    form_counts = {form: n for form, n in zip(blocks.forms, blocks.counts, strict=True) if n}
    assert form_counts == {"a": 9, "star": 9, "well": 3, "-": 3, "known": 3, ", ": 3}
    assert np.array_equal(single_block.bigrams, blocks.bigrams)


def test_load_rejects_mismatched_model_files(model_directory):
    values = json.loads((model_directory / "values.json").read_text())
    values["language.keys"].pop()
    (model_directory / "values.json").write_text(json.dumps(values))
    with pytest.raises(UserError, match="different models"):
        ChannelCorrector.load(model_directory)
