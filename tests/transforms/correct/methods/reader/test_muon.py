import pytest
import torch

from transforms.correct.methods.reader.training.muon import Muon


@pytest.mark.parametrize("shape", [(64, 16), (16, 48)])
def test_updates_match_torch_within_bfloat16_precision(shape):
    generator = torch.Generator().manual_seed(0)
    initial = torch.randn(shape, generator=generator)
    actual, expected = (torch.nn.Parameter(initial.clone()) for _ in range(2))
    optimizers = {
        actual: Muon([actual], weight_decay=0.2),
        expected: torch.optim.Muon([expected], weight_decay=0.2, adjust_lr_fn="match_rms_adamw"),
    }
    for _ in range(10):
        gradient = torch.randn(shape, generator=generator)
        for matrix, optimizer in optimizers.items():
            matrix.grad = gradient.clone()
            optimizer.param_groups[0]["lr"] = 0.01
            optimizer.step()
    assert (actual - expected).norm() < 0.03 * (expected - initial).norm()
