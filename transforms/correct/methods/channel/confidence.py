"""Confidence calibration: the probability that a change improves the text, and its thresholds.

The decoder's posteriors are overconfident on real scans. The calibration weights are the same for
every model, because weights fitted to simulated pairs would not transfer.
"""

import numpy as np

from transforms.correct.methods.channel.arrays import Array
from transforms.correct.methods.channel.engine_ranks import UNKNOWN_RANK
from transforms.correct.methods.channel.evidence import ChangeCategory, ChangeFeatures

# Indexed by `ChangeCategory`. A less noticeable false correction has a higher threshold.
_THRESHOLDS = np.array([0.5, 0.55, 0.7, 0.75, 0.9])

# Logistic regression weights, in log odds. The arrays are indexed by `ChangeCategory`.
_BIAS = np.array([0.9, 0.3, -0.4, -0.5, -1.4])
_DECODER_WEIGHT = np.array([0.25, 0.35, 0.4, 0.4, 0.5])
_UNFAMILIAR_WEIGHT = np.array([-1.4, -1.4, -1.4, -4.4, -1.4])
# A word that only rare OCR errors can explain is often correct.
_RARITY_WEIGHT = -2.0
# Bigrams discriminate poorly between `.` and `,`, the most frequently confused punctuation.
_COMMON_MARK_WEIGHT = 2.5
_DISTANCE_WEIGHT, _NOISE_WEIGHT, _FOREIGN_WEIGHT, _SPELLING_WEIGHT = 0.5, 0.35, -2.0, 0.09
_VARIANT_WEIGHT, _UNFAMILIAR_VARIANT_WEIGHT = -0.8, -3.5
_ENGINE_WEIGHT, _MAX_ENGINE_BONUS = -4.0, 0.3
_NO_CORPUS_BIAS = -0.7

_MAX_DECODER_LOG_ODDS, _TYPICAL_ERROR_COST, _TYPICAL_NOISE = 9.0, 7.0, 0.005
_SPELLING_RANGE = (-5, 15)


def estimate_confidences(
    features: ChangeFeatures, engine_ranks: Array, error_rate: float | None
) -> Array:
    """Return the calibrated confidence of each change.

    `engine_ranks` holds the OCR engine's confidence rank for each change (see `EngineRanks`).
    `error_rate` is the corpus's letter error rate, or None if the model was not fitted to a corpus.
    """
    targets, unfamiliar = features.targets, np.sqrt(features.unfamiliar)
    log_odds = _BIAS[targets] + _DECODER_WEIGHT[targets] * np.minimum(
        features.log_odds, _MAX_DECODER_LOG_ODDS
    )
    log_odds += _UNFAMILIAR_WEIGHT[targets] * unfamiliar
    rarity = np.log((features.error_costs + 1) / (_TYPICAL_ERROR_COST + 1))
    log_odds += (targets == ChangeCategory.MARKS) * _COMMON_MARK_WEIGHT * np.minimum(rarity, 0)
    log_odds += (targets >= ChangeCategory.MALFORMED) * (
        _RARITY_WEIGHT * rarity
        + _DISTANCE_WEIGHT * features.distances
        + _FOREIGN_WEIGHT * features.foreign
        + _SPELLING_WEIGHT * np.clip(features.spelling_gains, *_SPELLING_RANGE)
    )
    variants = features.variants & (targets >= ChangeCategory.NON_WORD)
    log_odds += variants * (_VARIANT_WEIGHT + _UNFAMILIAR_VARIANT_WEIGHT * unfamiliar)
    corpus = (
        _NO_CORPUS_BIAS
        if error_rate is None
        else _NOISE_WEIGHT * np.log(error_rate / _TYPICAL_NOISE)
    )
    engine = np.minimum(_ENGINE_WEIGHT * (engine_ranks - UNKNOWN_RANK), _MAX_ENGINE_BONUS)
    log_odds += (targets != ChangeCategory.SPACING) * (corpus + engine)
    return 1 / (1 + np.exp(-log_odds))


def meets_threshold(features: ChangeFeatures, confidences: Array) -> Array:
    return confidences >= _THRESHOLDS[features.targets]
