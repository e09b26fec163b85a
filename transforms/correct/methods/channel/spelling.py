"""A character 4-gram model of the spelling of out-of-vocabulary words."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from transforms.correct.methods.channel.arrays import Array, build_symbol_table, to_code_points

MIN_STEM_LENGTH = 4

_MAX_SUFFIX_LENGTH = 4
_MIN_SUFFIX_FRACTION = 0.001
_ORDER = 4
_LETTER_COUNT = 33
_WIDTH = 28
_EDGE, _OTHER, _DIGIT, _FIRST_LETTER = range(4)
_SYMBOL_COUNT = _FIRST_LETTER + _LETTER_COUNT
# A symbol that represents a class of characters includes the cost of choosing one.
_CHOICE_COST = np.log([1, 20, 10] + [1] * _LETTER_COUNT)
_COST_PAST_WIDTH = 3.0


@dataclass(frozen=True)
class SpellingModel:
    """A character n-gram model with affix statistics. The field names are stored keys.

    Attributes:
        alphabet: The letters that are encoded individually. All others share one symbol.
        endings: For each suffix, the fraction of words that are another word plus that suffix.
        beginnings: The same fractions for prefixes.
        compound_share: The fraction of words that are compounds of two other words.
        costs: -log P(symbol | previous three symbols), indexed by the encoded 4-gram.
    """

    alphabet: str
    endings: dict[str, float]
    beginnings: dict[str, float]
    compound_share: float
    costs: Array

    def compute_costs(self, words: list[str]) -> Array:
        grams, used = _encode_ngrams(words, self.alphabet)
        excess = np.maximum(np.fromiter(map(len, words), int, len(words)) - _WIDTH, 0)
        return (self.costs[grams] * used).sum(axis=1, dtype=float) + _COST_PAST_WIDTH * excess


def find_common_letters(words: list[str], max_count: int) -> str:
    letters = Counter("".join(words)).most_common()
    return "".join([letter for letter, _ in letters if letter.isalpha()][:max_count])


def fit_spelling_model(words: list[str], weights: Array) -> SpellingModel:
    """Fit a spelling model to weighted `words` by Witten-Bell interpolation."""
    alphabet = find_common_letters(words, _LETTER_COUNT)
    grams, used = _encode_ngrams(words, alphabet)
    counts = np.bincount(grams[used], np.repeat(weights, used.sum(axis=1)), _SYMBOL_COUNT**_ORDER)
    counts = counts.reshape((_SYMBOL_COUNT,) * _ORDER)
    probabilities = np.full(_SYMBOL_COUNT, 1 / _SYMBOL_COUNT)
    for order in range(1, _ORDER + 1):
        ngram_counts = counts.sum(axis=tuple(range(_ORDER - order)))
        novelty = 3 * (ngram_counts > 0).sum(axis=-1, keepdims=True) + 1
        probabilities = (ngram_counts + novelty * probabilities) / (
            ngram_counts.sum(axis=-1, keepdims=True) + novelty
        )
    costs = (_CHOICE_COST - np.log(probabilities)).astype(np.float16).ravel()
    stems = {word for word in words if len(word) >= MIN_STEM_LENGTH}
    fractions = weights / weights.sum()
    compounds = [
        any(
            word[:offset] in stems and word[offset:] in stems
            for offset in range(MIN_STEM_LENGTH, len(word) - 3)
        )
        for word in words
    ]
    backwards = _count_suffixes([w[::-1] for w in words], fractions, {stem[::-1] for stem in stems})
    beginnings = {
        ending[::-1]: fraction for ending, fraction in backwards.items() if len(ending) > 1
    }
    endings = _count_suffixes(words, fractions, stems)
    return SpellingModel(alphabet, endings, beginnings, float(fractions @ compounds), costs)


def _count_suffixes(words: list[str], fractions: Array, stems: set[str]) -> dict[str, float]:
    endings: dict[str, float] = defaultdict(float)
    for word, fraction in zip(words, fractions.tolist(), strict=True):
        for length in range(1, _MAX_SUFFIX_LENGTH + 1):
            if word[:-length] in stems:
                endings[word[-length:]] += fraction
    return {
        ending: fraction for ending, fraction in endings.items() if fraction > _MIN_SUFFIX_FRACTION
    }


def _encode_ngrams(words: list[str], alphabet: str) -> tuple[Array, Array]:
    table = build_symbol_table(alphabet, _FIRST_LETTER, _OTHER)
    table[0] = _EDGE
    table[ord("0") : ord("9") + 1] = _DIGIT
    symbols = table.astype(np.int32).take(to_code_points(words, _WIDTH), mode="clip")
    used = np.arange(_WIDTH + 1) <= (symbols != _EDGE).sum(axis=1, keepdims=True)
    padded = np.pad(symbols, ((0, 0), (_ORDER - 1, 1)))
    grams = np.zeros(used.shape, np.int32)
    for offset in range(_ORDER):
        grams = grams * _SYMBOL_COUNT + padded[:, offset : offset + _WIDTH + 1]
    return grams, used
