import random

import pytest

from transforms.core.errors import UserError
from transforms.process.calibration import find_severity


@pytest.mark.parametrize("target", [0.01, 0.03, 0.06])
@pytest.mark.parametrize(("base_cer", "power"), [(0.025, 1.3), (0.02, 1.0), (0.2, 2), (0.01, 3)])
def test_search_finds_target_despite_noise(target, base_cer, power):
    def compute_true_cer(severity):
        return 0.001 + base_cer * severity**power

    noise = random.Random(0)

    def measure_cer(severity):
        return compute_true_cer(severity) * noise.uniform(0.9, 1.1)

    assert compute_true_cer(find_severity(measure_cer, target)) == pytest.approx(target, rel=0.15)


@pytest.mark.parametrize(("cer", "end"), [(0.0, "highest"), (0.2, "lowest")])
def test_unreachable_target_is_rejected(cer, end):
    with pytest.raises(UserError, match=f"its {end} severity"):
        find_severity(lambda severity: cer, 0.02)
