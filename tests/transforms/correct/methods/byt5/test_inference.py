import pytest
import torch
from transformers import ByT5Tokenizer

from transforms.correct.changes.corrector import correct_texts
from transforms.correct.methods.byt5 import inference
from transforms.correct.methods.byt5.alignment import Segment
from transforms.correct.methods.byt5.candidates import Hypothesis
from transforms.correct.methods.byt5.corrector import Byt5Corrector, Byt5Manifest
from transforms.correct.methods.byt5.inference import (
    TargetScore,
    decode_greedy_outputs,
    score_targets,
)
from transforms.correct.methods.byt5.network import create_network
from transforms.correct.methods.byt5.tokens import VOCABULARY_SIZE, decode_tokens, encode_texts


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    network = create_network("tiny").eval()
    network.lm_head.weight = torch.nn.Parameter(torch.randn(VOCABULARY_SIZE, 64))
    return network


def test_tokens_match_byt5_tokenizer():
    texts = ["Schrödinger Ⓜ", "a"]
    tokens = encode_texts(texts).tolist()
    assert tokens == ByT5Tokenizer()(texts, padding=True, pad_to_multiple_of=8)["input_ids"]
    assert list(map(decode_tokens, tokens)) == texts


@torch.inference_mode()
def test_greedy_decoding_matches_transformers(network):
    source = torch.from_numpy(encode_texts(["a long one", "b"])).long()
    expected = network.generate(source, attention_mask=source != 0, max_new_tokens=8)
    assert decode_greedy_outputs(network, source, 8)[0] == expected[:, 1:].tolist()


@torch.inference_mode()
def test_batched_scores_match_per_pair_loss(network):
    pairs = [Segment("tbe sun", "the sun"), Segment("tbe sun", "a"), Segment("é" * 9, "moon")]
    scores = score_targets(network, pairs)
    for pair in pairs:
        source, target = (ByT5Tokenizer()(text, return_tensors="pt").input_ids for text in pair)
        expected = -network(source, labels=target).loss.item() * target.numel()
        assert scores[pair].log_probability == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("min_margin", "expected"),
    [(0, " The  öld\nsun "), (2, " The  öld\nsuu "), (6, " Tbe  öld\nsuu ")],
)
def test_change_requires_min_margin(network, monkeypatch, min_margin, expected):
    log_probabilities = {"Tbe öld sun": -5, "The öld suu": -1, "Tbe öld suu": -6}
    hypotheses = {"Tbe öld suu": Hypothesis("The öld sun", [0] * 13)}
    monkeypatch.setattr(inference, "generate_hypotheses", lambda *_: hypotheses)
    monkeypatch.setattr(
        inference,
        "score_targets",
        lambda _, pairs: {p: TargetScore(log_probabilities[p.target], False) for p in pairs},
    )
    manifest = Byt5Manifest(view="masked", piece_bytes=64, min_margin=min_margin)
    assert correct_texts(Byt5Corrector(network, manifest), [" Tbe  öld\nsuu "]) == [expected]
