"""Batched greedy decoding and scoring."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from transformers import DynamicCache, EncoderDecoderCache

from transforms.correct.changes.corrector import ANY_MASK
from transforms.correct.methods.byt5.alignment import Segment
from transforms.correct.methods.byt5.candidates import Hypothesis, extract_candidates
from transforms.correct.methods.byt5.network import autocast_bfloat16
from transforms.correct.methods.byt5.pieces import count_bytes
from transforms.correct.methods.byt5.tokens import END, PAD, decode_tokens, encode_texts
from transforms.correct.text.spans import Change

_CPU_BATCH_BYTES, _GPU_BATCH_BYTES = 1 << 13, 1 << 16
# Decoding stops at a multiple of the source's length, plus `_EXTRA_BYTES`.
_LATEX_LENGTH_RATIO, _LENGTH_RATIO, _EXTRA_BYTES = 3, 1.25, 12


class TargetScore(NamedTuple):
    """A target's log probability, and whether greedy decoding would produce exactly that target."""

    log_probability: float
    is_greedy: bool


class ChangeProposal(NamedTuple):
    """A proposed change and its margin.

    `margin` is the log-likelihood ratio of the output with `change` to the output without it. It is
    infinite if `change` inserts a mask token, since mask tokens are dropped from the output.
    """

    change: Change
    margin: float


def propose_changes(
    network: Any, sources: Iterable[str], view: str
) -> dict[str, list[ChangeProposal]]:
    """Map each of `sources` to the changes that `network` proposes for it, in text order.

    `view` names the ground truth format that `network` was trained on, such as `latex`.
    """
    proposals: dict[str, list[ChangeProposal]] = {source: [] for source in sources}
    # One teacher-forced pass finds the sources that would be copied, which need no decoding.
    copies = score_targets(network, (Segment(source, source) for source in proposals))
    changed = [pair.source for pair, score in copies.items() if not score.is_greedy]
    length_ratio = _LATEX_LENGTH_RATIO if view == "latex" else _LENGTH_RATIO
    hypotheses = generate_hypotheses(network, changed, length_ratio)
    candidates = [
        (change, Segment(source, reverted_text))
        for source, hypothesis in hypotheses.items()
        for change, reverted_text in extract_candidates(source, hypothesis)
    ]
    unscored = (
        reverted
        for change, reverted in candidates
        if reverted not in copies and not ANY_MASK.search(change.replacement)
    )
    scores = copies | score_targets(network, unscored)
    for change, reverted in candidates:
        margin = math.inf
        if not ANY_MASK.search(change.replacement):
            log_probability = sum(hypotheses[reverted.source].log_probabilities)
            margin = log_probability - scores[reverted].log_probability
        proposals[reverted.source].append(ChangeProposal(change, margin))
    return proposals


@torch.inference_mode()
def score_targets(network: Any, pairs: Iterable[Segment]) -> dict[Segment, TargetScore]:
    """Score the target of each distinct pair, given its source, by teacher forcing."""
    scores: dict[Segment, TargetScore] = {}
    for batch in _batch_items_by_length(
        set(pairs), lambda pair: max(map(count_bytes, pair)), network
    ):
        rows = {text: row for row, text in enumerate(dict.fromkeys(text for text, _ in batch))}
        source_rows = [rows[pair.source] for pair in batch]
        source = _encode_texts_on_device(list(rows), network)
        target = _encode_texts_on_device([pair.target for pair in batch], network)
        with autocast_bfloat16(network.device):
            encoded = network.encoder(input_ids=source, attention_mask=source != PAD)
            logits = network(
                attention_mask=source[source_rows] != PAD,
                encoder_outputs=(encoded.last_hidden_state[source_rows],),
                decoder_input_ids=network.prepare_decoder_input_ids_from_labels(target),
                use_cache=False,
            ).logits.float()
        token_scores = logits.log_softmax(-1).gather(-1, target[..., None])[..., 0]
        totals = token_scores.masked_fill(target == PAD, 0).sum(dim=1).tolist()
        is_greedy = ((logits.argmax(-1) == target) | (target == PAD)).all(dim=1).tolist()
        scores.update(zip(batch, map(TargetScore, totals, is_greedy, strict=True), strict=True))
    return scores


@torch.inference_mode()
def generate_hypotheses(
    network: Any, sources: Iterable[str], length_ratio: float
) -> dict[str, Hypothesis]:
    """Decode each source. An output that is empty, unterminated or not UTF-8 is omitted."""
    hypotheses = {}
    for batch in _batch_items_by_length(sources, count_bytes, network):
        source = _encode_texts_on_device(batch, network)
        max_length = int(source.shape[1] * length_ratio) + _EXTRA_BYTES
        with autocast_bfloat16(network.device):
            outputs = decode_greedy_outputs(network, source, max_length)
        for text, tokens, scores in zip(batch, *outputs, strict=True):
            if output := decode_tokens(tokens):
                hypotheses[text] = Hypothesis(output, scores[: tokens.index(END) + 1])
    return hypotheses


def decode_greedy_outputs(
    network: Any, source: torch.Tensor, max_length: int
) -> tuple[list[list[int]], list[list[float]]]:
    """Return the output tokens of each row of `source`, and their log probabilities."""
    mask = source != PAD
    encoded = network.encoder(input_ids=source, attention_mask=mask)
    token = torch.full_like(source[:, :1], PAD)
    has_ended = torch.zeros_like(token, dtype=torch.bool)
    cache = EncoderDecoderCache(DynamicCache(), DynamicCache())
    tokens: list[torch.Tensor] = []
    scores = []
    while len(tokens) < max_length and not has_ended.all():
        # Positional, because the cache's keyword differs between releases of transformers 5.
        step = network(None, mask, token, None, encoded, cache, use_cache=True)
        score, token = step.logits.float().log_softmax(dim=-1).max(dim=-1)
        tokens.append(token)
        scores.append(score)
        has_ended |= token == END
    return torch.cat(tokens, dim=1).tolist(), torch.cat(scores, dim=1).tolist()


def _encode_texts_on_device(texts: Sequence[str], network: Any) -> torch.Tensor:
    return torch.from_numpy(encode_texts(texts)).to(network.device).long()


def _batch_items_by_length[Item](
    items: Iterable[Item], get_length: Callable[[Item], int], network: Any
) -> Iterator[list[Item]]:
    """Yield batches of similar-length `items`, within the padded size limit of the device."""
    max_bytes = _CPU_BATCH_BYTES if network.device.type == "cpu" else _GPU_BATCH_BYTES
    batch: list[Item] = []
    for length, item in sorted((get_length(item), item) for item in items):
        if batch and (len(batch) + 1) * (length + _EXTRA_BYTES) > max_bytes:
            yield batch
            batch = []
        batch.append(item)
    if batch:
        yield batch
