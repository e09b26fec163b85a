"""The search for the severity at which a profile produces a target character error rate."""

from collections.abc import Callable
from statistics import geometric_mean

from transforms.core.errors import UserError
from transforms.core.profiles import MAX_SEVERITY

MIN_SEVERITY = 0.02
# For the built-in profiles, CER is about TYPICAL_CER * severity ** GROWTH_EXPONENT.
TYPICAL_CER = 0.029
GROWTH_EXPONENT = 1.15
# A trial within this factor of the target is near enough to extrapolate from.
TOLERANCE_FACTOR = 1.35
AVERAGED_TRIALS = 3
MAX_TRIALS = 10


def find_severity(measure_cer: Callable[[float], float], target_cer: float) -> float:
    """Return the severity whose CER is `target_cer`, or raise `UserError` on failure.

    `measure_cer(severity)` must return the CER of a new set of scans. Scans are random, so the
    result is the geometric mean of several trials' estimates.
    """
    severity = _clamp_severity((target_cer / TYPICAL_CER) ** (1 / GROWTH_EXPONENT))
    estimates: list[float] = []
    # Bounds on the severity, from trials whose CER was clearly below or above the target.
    lower, upper = 0.0, float("inf")
    for _ in range(MAX_TRIALS):
        cer = measure_cer(severity)
        ratio = target_cer / max(cer, target_cer / 10)
        estimate = _clamp_severity(severity * ratio ** (1 / GROWTH_EXPONENT))
        # After one trial is within tolerance, outliers are noise; dropping them biases the mean.
        if estimates or 1 / TOLERANCE_FACTOR <= ratio <= TOLERANCE_FACTOR:
            estimates.append(estimate)
            severity = geometric_mean(estimates)
            if len(estimates) == AVERAGED_TRIALS:
                return severity
        elif estimate == severity:
            raise UserError(
                f"target CER {target_cer:.2%} is unreachable with this profile on these "
                f"papers: its {'highest' if cer < target_cer else 'lowest'} severity "
                f"gives {cer:.2%}"
            )
        else:
            lower, upper = (severity, upper) if cer < target_cer else (lower, severity)
            # The estimate overshoots if a profile's exponent far exceeds GROWTH_EXPONENT.
            severity = (
                geometric_mean([lower, upper]) if lower and upper <= MAX_SEVERITY else estimate
            )
    raise UserError(
        f"the CER did not converge to {target_cer:.2%} in {MAX_TRIALS} trials: "
        "calibrate on more pages"
    )


def _clamp_severity(severity: float) -> float:
    return min(max(severity, MIN_SEVERITY), MAX_SEVERITY)
