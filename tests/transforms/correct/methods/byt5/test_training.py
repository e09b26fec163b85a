import json
import os
from dataclasses import replace

import pytest
import torch

from transforms.core.errors import UserError
from transforms.correct.documents.inputs import TextPair
from transforms.correct.methods.byt5 import train
from transforms.correct.methods.byt5.network import create_network, load_network, save_network
from transforms.correct.methods.byt5.settings import TrainSettings
from transforms.correct.methods.byt5.tokens import VOCABULARY_SIZE
from transforms.correct.methods.loading import load_corrector

PAIRS = [TextPair(f"tbe {n}", f"the {n}", f"paper{n % 7}") for n in range(40)]
SETTINGS = TrainSettings(
    from_scratch="tiny", pretrain_steps=4, steps=8, checkpoint_every=4, batch_size=8, device="cpu"
)


@pytest.fixture
def base(tmp_path):
    """A base model stored like google/byt5-small: a pickle, with an untied output layer."""
    network = create_network("tiny")
    weights = network.state_dict() | {"lm_head.weight": torch.randn(VOCABULARY_SIZE, 64)}
    config = network.config.to_dict() | {"tie_word_embeddings": False}
    del config["scale_decoder_outputs"]
    (tmp_path / "base").mkdir()
    torch.save(weights, tmp_path / "base/pytorch_model.bin")
    (tmp_path / "base/config.json").write_text(json.dumps(config))
    return tmp_path / "base"


def train_without_updates(base, output):
    settings = TrainSettings(base=str(base), steps=1, learning_rate=0.0, device="cpu")
    train.train_byt5(PAIRS, output, settings)
    return load_network(str(output))


def test_interrupted_run_resumes_to_same_model(tmp_path, monkeypatch, capsys):
    (tmp_path / "clean.txt").write_text("the hat\n\n" * 9)
    settings = replace(SETTINGS, clean_text=(str(tmp_path / "clean.txt"),))
    train.train_byt5(PAIRS, tmp_path / "complete", settings)
    compute_schedule_factor = train.compute_schedule_factor

    def interrupt_at_step_10(step, step_count):
        if step == 10:
            raise KeyboardInterrupt
        return compute_schedule_factor(step, step_count)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(train, "compute_schedule_factor", interrupt_at_step_10)
        train.train_byt5(PAIRS, tmp_path / "resumed", settings)
    assert load_corrector(tmp_path / "resumed").view == "masked"
    for pairs, other_settings in ((PAIRS[1:], settings), (PAIRS, SETTINGS)):
        with pytest.raises(UserError, match="unfinished run with other pairs"):
            train.train_byt5(pairs, tmp_path / "resumed", other_settings)
    train.train_byt5(PAIRS, tmp_path / "resumed", settings)

    assert "from step 8 to 12" in capsys.readouterr().err
    complete, resumed = (tmp_path / name / "model.json" for name in ("complete", "resumed"))
    assert complete.read_text() == resumed.read_text()  # Includes the checksum of the weights.
    assert not (tmp_path / "resumed" / "checkpoint.pt").exists()


def test_calibrated_margin_is_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(train, "calibrate_margin", lambda *_: 2.5)
    train.train_byt5(PAIRS, tmp_path, replace(SETTINGS, steps=1, pretrain_steps=0))
    assert json.loads((tmp_path / "model.json").read_text())["min_margin"] == 2.5


def test_training_and_loading_preserve_untied_output_layer(base, tmp_path):
    network = train_without_updates(base, tmp_path / "model")
    stored = torch.load(base / "pytorch_model.bin")
    assert torch.equal(network.lm_head.weight, stored["lm_head.weight"])
    assert torch.equal(network.shared.weight, stored["shared.weight"])
    assert not network.config.scale_decoder_outputs


@pytest.mark.parametrize("is_tied", [True, False])
def test_subword_t5_is_converted_to_bytes_and_keeps_its_weights(is_tied, tmp_path):
    subword = create_network("tiny")
    subword.resize_token_embeddings(600, mean_resizing=False)
    if not is_tied:
        subword.lm_head.weight = torch.nn.Parameter(torch.randn(600, 64))
    save_network(subword, tmp_path / "t5")
    with pytest.raises(UserError, match="not a ByT5 model: vocab_size is 600"):
        load_network(str(tmp_path / "t5"))

    network = train_without_updates(tmp_path / "t5", tmp_path / "model")
    assert network.config.vocab_size == VOCABULARY_SIZE
    for name, weights in network.state_dict().items():
        assert torch.equal(weights, subword.state_dict()[name][: len(weights)]), name


class DirectoryCreatingPickle:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_loading_runs_no_code_from_model(base, tmp_path):
    marker = tmp_path / "marker"
    config = json.loads((base / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}
    (base / "config.json").write_text(json.dumps(config))
    (base / "custom.py").write_text(f"import os; os.mkdir({str(marker)!r})")
    assert not hasattr(load_network(str(base), is_base=True).config, "auto_map")
    torch.save({"shared.weight": DirectoryCreatingPickle(marker)}, base / "pytorch_model.bin")
    for is_base in (True, False):
        with pytest.raises(UserError, match="could not be loaded"):
            load_network(str(base), is_base=is_base)
    assert not marker.exists()


def test_unsupported_architecture_is_rejected(base):
    (base / "config.json").write_text(json.dumps({"model_type": "bart", "vocab_size": 50265}))
    with pytest.raises(UserError, match="not a ByT5 or T5"):
        load_network(str(base), is_base=True)
