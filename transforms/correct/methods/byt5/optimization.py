"""The initial network, its optimizer and the training step."""

import math
from collections import defaultdict
from typing import Any

import torch

from transforms.core.errors import UserError
from transforms.correct.methods.byt5.network import (
    autocast_bfloat16,
    convert_to_byte_vocabulary,
    create_network,
    has_subword_vocabulary,
    load_network,
)
from transforms.correct.methods.byt5.settings import DEFAULT_BASE, TrainSettings
from transforms.correct.methods.byt5.tokens import PAD

WARMUP_FRACTION = 0.05
_IGNORED_LABEL = -100
# Learning rate factors by layer, for random weights. At a uniform rate, T5's unscaled attention
# saturates before the position bias has been learned.
_FROM_SCRATCH_FACTORS = {"q": 0.125, "relative_attention_bias": 50.0, "shared": 10.0}


def initialize_training(settings: TrainSettings, device: torch.device) -> tuple[Any, Any]:
    """Return the initial network, on `device`, and its optimizer."""
    torch.manual_seed(settings.seed)
    network = _load_initial_network(settings)
    if is_converted := has_subword_vocabulary(network.config):
        convert_to_byte_vocabulary(network)
    parameters_by_factor = defaultdict(list)
    for name, parameter in network.to(device).named_parameters():
        factor = 1.0
        if settings.from_scratch:
            factor = _FROM_SCRATCH_FACTORS.get(name.split(".")[-2], 1.0)
        elif is_converted:
            factor = _compute_scale_factor(parameter, network.config.d_model)
        parameters_by_factor[factor].append(parameter)
    groups = [{"params": group, "factor": factor} for factor, group in parameters_by_factor.items()]
    return network, torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True)


def compute_schedule_factor(step: int, step_count: int) -> float:
    """Return the learning rate multiplier at the one-based `step`: linear warmup, then decay."""
    return min(step / (WARMUP_FRACTION * step_count), (step_count + 1 - step) / step_count, 1)


def run_training_step(
    network: Any, optimizer: Any, batch: torch.Tensor, learning_rate: float
) -> torch.Tensor:
    """Update the weights on `batch`, and return the loss without synchronizing with the device."""
    for group in optimizer.param_groups:
        group["lr"] = learning_rate * group["factor"]
    source, target = batch
    labels = target.masked_fill(target == PAD, _IGNORED_LABEL)
    # transformers inspects a two-dimensional mask, which synchronizes and causes recompilation.
    additive_mask = torch.where(source == PAD, -math.inf, 0.0)[:, None, None]
    try:
        with autocast_bfloat16(source.device):
            loss = network(source, additive_mask, labels=labels, use_cache=False).loss
        loss.backward()
    except torch.OutOfMemoryError as error:
        raise UserError("the device is out of memory: lower --batch-size") from error
    torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
    optimizer.step()
    optimizer.zero_grad()
    return loss.detach()


def _load_initial_network(settings: TrainSettings) -> Any:
    if settings.from_scratch:
        return create_network(settings.from_scratch, settings.dropout)
    try:
        return load_network(settings.base or DEFAULT_BASE, settings.dropout, is_base=True)
    except UserError as error:
        hint = "Set --base to the directory of a ByT5 or T5, or train --from-scratch"
        raise UserError(f"{error}\n{hint}") from error


def _compute_scale_factor(parameter: torch.Tensor, d_model: int) -> float:
    """Return the ratio of the RMS of `parameter` to that of a standard initialization.

    T5 was pretrained with updates proportional to each tensor's scale, and its scales span three
    orders of magnitude. The ratio is rounded to a power of two to limit the number of optimizer
    parameter groups.
    """
    mean_square = max(parameter.detach().square().mean().item(), 1e-6)
    return 2.0 ** round(math.log2(math.sqrt(mean_square * d_model)))
