"""The Muon optimizer in float32.

`torch.optim.Muon` orthogonalizes in bfloat16, which a processor without those instructions
emulates at a small fraction of its float32 speed. The update rule and the state are the same.
"""

import math
from collections.abc import Iterable

import torch

_MOMENTUM = 0.95
_NEWTON_SCHULZ_STEPS = 5
# The coefficients of x, x³ and x⁵ in the polynomial that each step applies to the singular values.
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.775, 2.0315
_MIN_NORM = 1e-7
# The root mean square of a typical Adam update, so that both optimizers share a learning rate.
_UPDATE_RMS = 0.2


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with orthogonalized updates and decoupled weight decay, for matrices."""

    def __init__(self, matrices: Iterable[torch.Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            for matrix in group["params"]:
                state = self.state[matrix]
                velocity = state.setdefault("momentum_buffer", torch.zeros_like(matrix))
                velocity.lerp_(matrix.grad, 1 - _MOMENTUM)
                update = orthogonalize_matrix(matrix.grad.lerp(velocity, _MOMENTUM))
                step_size = group["lr"] * _UPDATE_RMS * math.sqrt(max(matrix.shape))
                matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=step_size)


def orthogonalize_matrix(matrix: torch.Tensor) -> torch.Tensor:
    """Return `matrix` with its singular values moved close to 1 by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize_matrix(matrix.T).T  # The Gram matrix of the shorter side is cheaper.
    matrix = matrix / matrix.norm().clamp(min=_MIN_NORM)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = _LINEAR * matrix + (_CUBIC * gram + _QUINTIC * gram @ gram) @ matrix
    return matrix
