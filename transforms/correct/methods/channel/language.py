"""A bigram language model of words and separators, with letter case and unknown words."""

from dataclasses import dataclass
from functools import cached_property
from math import exp, inf

import numpy as np

from transforms.correct.methods.channel.arrays import Array, look_up_values, pack_pairs
from transforms.correct.methods.channel.spelling import MIN_STEM_LENGTH, SpellingModel
from transforms.correct.methods.channel.tokens import (
    BOUNDARY_ID,
    UNKNOWN_ID,
    classify_case,
    is_word,
    to_key,
)
from transforms.correct.methods.channel.word_lists import WordTable
from transforms.correct.text.words import strip_accents

RARE_COST = 11.0  # The negative log probability of a rare word, in nats.
# Indexed by `Case`. Half of all out-of-vocabulary words are names.
UNKNOWN_CASES = np.array([0.45, 0.42, 0.11, 0.02])
_SENTENCE_START_CASES = np.array([0.0, 1.0, 0.0, 0.0])
_UNKNOWN_GAP_COST, _MARK_COST = 7.0, 3.0
_MAX_DERIVED_LENGTH = 40
_NEW_COMPOUND_FACTOR = 3.0  # Ratio of the compound rate in unknown words to that in known words.
_SUM_OF_ROOTS = 100.0  # Approximate sum of sqrt(P(word)) over the vocabulary of a language.
_ACCENTED_FRACTION = 0.01
_OBSCURE_COST = 14.0
_DIGIT_COST = 1.8
# Caps the probability of words found only in the word lists, which include typos, e.g. `thc`.
_MAX_LISTED_PROBABILITY = 2e-7
_MAX_COST = 600.0  # Keeps every probability above zero.


@dataclass(frozen=True)
class FormFeatures:
    """The language model's features of a list of unnormalized tokens, as parallel arrays."""

    ids: Array
    cases: Array
    words: Array  # False for a separator
    fractions: Array  # P(token | key), ignoring case. Below 1 for numbers, which share keys.
    oov_probabilities: Array  # P(token | out of vocabulary)
    listed: Array  # P(token) according to the word lists


@dataclass(frozen=True)
class LanguageModel:
    """A bigram language model with backoff. The field names are stored keys.

    Attributes:
        keys: The sorted vocabulary. A key's index is its ID.
        probabilities: Unigram probability by ID, or 0 for an unattested key.
        cases: P(case | key) inside a sentence, by ID and `Case`.
        sentence_ends: The probability that a sentence starts after each key.
        bigram_keys: The sorted packed ID pairs of the stored bigrams.
        bigram_probabilities: P(second | first) for each of `bigram_keys`.
        backoffs: The probability mass that each key's stored bigrams leave for backoff.
        unknown_share: The mixture weight of out-of-vocabulary words.
        spelling: The character model for out-of-vocabulary words.
        listed: Word list frequencies. Words that are not in `keys` are never correction targets.
    """

    keys: list[str]
    probabilities: Array
    cases: Array
    sentence_ends: Array
    bigram_keys: Array
    bigram_probabilities: Array
    backoffs: Array
    unknown_share: float
    spelling: SpellingModel
    listed: WordTable

    @cached_property
    def index(self) -> dict[str, int]:
        return dict(zip(self.keys, range(len(self.keys)), strict=True))

    @cached_property
    def costs(self) -> dict[str, float]:
        """Map each normalized token with nonzero probability to its negative log probability."""
        ids = np.flatnonzero(self.probabilities)
        keys = map(self.keys.__getitem__, ids.tolist())
        return dict(zip(keys, (-np.log(self.probabilities[ids])).tolist(), strict=True))

    @cached_property
    def _vocabulary_text(self) -> str:
        return "\n".join(key for key, cost in self.costs.items() if cost < _OBSCURE_COST) + "\n"

    @cached_property
    def _frequent_suffixes(self) -> list[tuple[str, float]]:
        return sorted(self.spelling.endings.items(), key=lambda ending: -ending[1])[:5]

    def is_word_suffix(self, string: str) -> bool:
        return string + "\n" in self._vocabulary_text

    def encode_forms(self, forms: list[str]) -> FormFeatures:
        keys = list(map(to_key, forms))
        words = np.array(list(map(is_word, forms)), bool)
        digits = np.array([len(form) * form.isdecimal() for form in forms], int)
        marks = np.array([len(form) - form.count(" ") for form in forms], int)
        oov_probabilities = np.where(
            words, self.spelling.compute_costs(keys), _UNKNOWN_GAP_COST + _MARK_COST * marks
        )
        oov_probabilities = np.exp(-np.minimum(oov_probabilities, _MAX_COST)) + list(
            map(self._estimate_derivation_probability, keys)
        )
        ids = np.array([self.index.get(key, UNKNOWN_ID) for key in keys], int)
        listed = self.listed.get_probabilities(keys) * words
        missing_mass = np.maximum(
            np.minimum(listed, _MAX_LISTED_PROBABILITY) - self.probabilities[ids], 0
        )
        return FormFeatures(
            ids=ids,
            cases=np.array(list(map(classify_case, forms)), int),
            words=words,
            fractions=np.exp(-np.minimum(_DIGIT_COST * digits * (digits > 1), _MAX_COST)),
            oov_probabilities=oov_probabilities + missing_mass / self.unknown_share,
            listed=listed,
        )

    def _estimate_derivation_probability(self, key: str) -> float:
        """Return the probability that the unknown word `key` is derived from a vocabulary word.

        A derivation adds accents, creates a compound, or adds or removes an affix. Stem
        probabilities are square-rooted because rare stems are more productive than their frequency
        suggests.
        """
        costs, total = self.costs, 0.0
        compounds = _NEW_COMPOUND_FACTOR * self.spelling.compound_share
        if key in costs or len(key) > _MAX_DERIVED_LENGTH:
            return total
        if not key.isascii() and (plain := costs.get(strip_accents(key))) is not None:
            total += _ACCENTED_FRACTION * exp(-plain / 2) / _SUM_OF_ROOTS
        if len(key) > MIN_STEM_LENGTH:
            for offset in range(2, MIN_STEM_LENGTH + 1):
                fraction = _NEW_COMPOUND_FACTOR * self.spelling.beginnings.get(key[:offset], 0.0)
                total += fraction * exp(-costs.get(key[offset:], inf) / 2) / _SUM_OF_ROOTS
            for ending, fraction in self._frequent_suffixes:
                total += fraction * exp(-costs.get(key + ending, inf) / 2) / _SUM_OF_ROOTS
        for offset in range(MIN_STEM_LENGTH, len(key)):
            if (stem := costs.get(key[:offset])) is not None:
                rest = self.spelling.endings.get(key[offset:], 0.0)
                if len(key) - offset >= MIN_STEM_LENGTH and key[offset:] in costs:
                    rest += compounds * exp(-costs[key[offset:]] / 2) / _SUM_OF_ROOTS
                total += rest * exp(-stem / 2) / _SUM_OF_ROOTS
        return total

    def compute_costs(
        self, forms: FormFeatures, indices: Array, previous_indices: Array | None = None
    ) -> Array:
        """Return -log P(token | previous token) for the rows `indices` of `forms`.

        `previous_indices` selects the previous tokens. If it is None, no context is used.
        """
        ids, cases, words = forms.ids[indices], forms.cases[indices], forms.words[indices]
        before = (
            np.full(len(ids), UNKNOWN_ID)
            if previous_indices is None
            else forms.ids[previous_indices]
        )
        backoff = self.backoffs[before]
        known = backoff * self.probabilities[ids].astype(float)
        if previous_indices is not None:
            known += look_up_values(
                self.bigram_keys, self.bigram_probabilities, pack_pairs(before, ids)
            )
        starts = self.sentence_ends[before]
        capital = starts * _SENTENCE_START_CASES[cases]
        known_case = np.where(words, (1 - starts) * self.cases[ids, cases] + capital, 1)
        unknown_case = self.unknown_share * ((1 - starts) * UNKNOWN_CASES[cases] + capital)
        unknown = backoff * forms.oov_probabilities[indices] * np.where(words, unknown_case, 1)
        probability = known * known_case * forms.fractions[indices] + unknown
        return np.where(ids == BOUNDARY_ID, 0, -np.log(probability))
