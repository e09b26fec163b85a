"""The training step and the learning rate schedule."""

from typing import Any

import torch

from transforms.correct.methods.reader.training.batches import Batch
from transforms.correct.methods.reader.training.muon import Muon
from transforms.correct.methods.reader.training.network import TorchNetwork

_WARM_UP_STEPS = 60
_DECAY_FRACTION = 0.7
# The output layer has a higher learning rate, because most of its rows are new.
_OUTPUT_RATE_FACTOR = 2.5
_WEIGHT_DECAY = 0.02
_MAX_GRADIENT_NORM = 1.0


class NetworkTrainer:
    """The network and its optimizers: Muon for the LSTM matrices, and Adam for the rest."""

    def __init__(self, network: TorchNetwork, blank_index: int, device: torch.device) -> None:
        self.network, self._blank, self._device = network.to(device), blank_index, device
        matrices = [parameter for parameter in network.lstms.parameters() if parameter.ndim == 2]
        biases = [parameter for parameter in network.lstms.parameters() if parameter.ndim == 1]
        output = {"params": [*network.parameters(recurse=False)], "factor": _OUTPUT_RATE_FACTOR}
        self.optimizers = [
            Muon(matrices, _WEIGHT_DECAY),
            torch.optim.Adam([{"params": biases}, output], betas=(0.9, 0.98), fused=True),
        ]

    def get_checkpoint_components(self) -> dict[str, Any]:
        """Return the objects whose state a checkpoint stores, by key."""
        return {"network": self.network} | {
            type(optimizer).__name__: optimizer for optimizer in self.optimizers
        }

    def run_step(self, batch: Batch, learning_rate: float) -> float:
        """Update the weights on `batch`, and return the CTC loss per symbol."""
        lines, outputs = (torch.as_tensor(array).to(self._device) for array in batch[:2])
        with self._autocast_bfloat16():
            logits = self.network(lines)
        lengths = batch.lengths.tolist()
        loss = torch.nn.functional.ctc_loss(
            logits.float().log_softmax(2),
            outputs,
            [len(logits)] * len(lengths),
            lengths,
            self._blank,
            reduction="sum",
            zero_infinity=True,
        ) / len(outputs)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRADIENT_NORM, foreach=True)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate * group.get("factor", 1)
            optimizer.step()
            optimizer.zero_grad()
        return loss.item()

    def _autocast_bfloat16(self) -> Any:
        """Return a context that enables bfloat16, which halves the step time, on AVX-512 CPUs."""
        is_fast = self._device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        return torch.autocast("cpu", torch.bfloat16, enabled=is_fast)


def compute_schedule_factor(step: int, step_count: int) -> float:
    """Return the learning rate factor at `step`: a short warmup, a plateau and a linear decay."""
    warm_up = min(_WARM_UP_STEPS, step_count / 10)
    return min(step / warm_up, (step_count + 1 - step) / (_DECAY_FRACTION * step_count), 1)
