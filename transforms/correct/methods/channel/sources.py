"""Language model estimation from three sources: the corpus, the ground truth and word lists."""

from collections import Counter
from dataclasses import dataclass
from itertools import compress

import numpy as np

from transforms.correct.methods.channel.arrays import Array, pack_pairs, sum_by_key, unpack_pairs
from transforms.correct.methods.channel.counts import TextCounts
from transforms.correct.methods.channel.english import load_english_model
from transforms.correct.methods.channel.general import build_background_vocabulary
from transforms.correct.methods.channel.language import LanguageModel
from transforms.correct.methods.channel.spelling import SpellingModel, fit_spelling_model
from transforms.correct.methods.channel.tokens import (
    BOUNDARY,
    BOUNDARY_ID,
    UNKNOWN_ID,
    UNKNOWN_KEY,
    Case,
    classify_case,
    is_word,
    to_key,
)
from transforms.correct.methods.channel.word_lists import build_word_table
from transforms.correct.text.languages import ENGLISH, estimate_language_fractions

# Mixture weights of the corpus, ground truth, word lists and unknown words, before fitting.
DEFAULT_WEIGHTS = np.array([0.1, 0.35, 0.52, 0.03])
_MIN_WEIGHTS = np.array([0.05, 0.01, 0.01, 0.005])
_MAX_UNKNOWN_WEIGHT = 0.05
_KNOWN_CASES = np.array([0.85, 0.13, 0.02, 0.0002])
_MIN_CASE_PROBABILITIES = np.array([0.002, 0.004, 0.002, 0.00002])
_TRUTH_DISCOUNT, _CORPUS_DISCOUNT = 0.85, 1.25
# A token with a lower attested fraction is excluded from bigrams, as its contexts are unreliable.
_MIN_ATTESTED_FRACTION = 0.7
_MAX_JOINED_RATIO = 5.0

Bigrams = tuple[Array, Array]  # Packed key ids, and P(second | first).


@dataclass(frozen=True)
class _IndexedCounts:
    """The token counts of one text source, with each token's vocabulary ID."""

    counts: TextCounts
    ids: Array
    cases: Array
    inside: Array  # The fraction of each token's occurrences that cannot start a sentence.
    compounds: Array  # By key id.


class LanguageModelEstimator:
    """An estimator of language models with one fixed vocabulary, so they can share a lattice."""

    def __init__(self, truth_counts: TextCounts, corpus_counts: TextCounts) -> None:
        languages = estimate_language_fractions(corpus_counts.forms, corpus_counts.counts)
        english, general = load_english_model(), build_background_vocabulary(languages)
        self._table = build_word_table(languages)
        truth_keys, corpus_keys = (
            list(map(to_key, text.forms)) for text in (truth_counts, corpus_counts)
        )
        truth_compounds = _count_compounds(truth_counts, truth_keys, min_count=1)
        corpus_compounds = _count_compounds(corpus_counts, corpus_keys, min_count=2)
        keys = {UNKNOWN_KEY, BOUNDARY, *general.words, *truth_keys}
        keys.update(
            compress(corpus_keys, corpus_counts.counts > 1), truth_compounds, corpus_compounds
        )
        self.keys = sorted(keys)
        self._index = {key: index for index, key in enumerate(self.keys)}
        self._truth = self._index_counts(truth_counts, truth_keys, truth_compounds)
        self._corpus = self._index_counts(corpus_counts, corpus_keys, corpus_compounds)
        self._corpus_keys = corpus_keys
        self._words = np.array(list(map(is_word, self.keys)))

        ids = np.array([self._index[word] for word in general.words])
        self._general = np.bincount(ids, general.probabilities, len(self.keys))
        self._language_fractions = np.bincount(ids, general.language_fractions, len(self.keys))
        self._truth_unigrams = self._estimate_unigrams(
            self._truth, truth_counts.counts, discount=0.5
        )
        self._english_bigrams = (
            pack_pairs(ids[english.first], ids[english.second]),
            english.conditionals,
        )
        self._truth_bigrams = self._estimate_bigrams(
            self._truth, truth_counts.counts, _TRUTH_DISCOUNT
        )
        # English bigrams do not apply where the first word belongs to another language.
        english_fractions = np.full(len(self.keys), languages.get(ENGLISH, 0.0))
        english_fractions[ids] = general.english_fractions
        self._english_bigrams, self._truth_bigrams = (
            (keys, conditionals * english_fractions[unpack_pairs(keys)[0]])
            for keys, conditionals in (self._english_bigrams, self._truth_bigrams)
        )

    def fit_spelling_model(self, attested_counts: Array, weights: Array) -> SpellingModel:
        """Fit the character model to `attested_counts`, the correct uses of each corpus token."""
        corpus_unigrams = self._estimate_unigrams(self._corpus, attested_counts, 1)
        # Unknown words resemble the corpus's words more than a dictionary's.
        fractions = 2 * (corpus_unigrams > 0) + 0.5 * (self._truth_unigrams > 0)
        fractions += self._language_fractions * weights[2] ** 0.5
        used = self._words & (fractions > 0) & np.array(["-" not in key for key in self.keys])
        return fit_spelling_model(list(compress(self.keys, used)), fractions[used])

    def fit_mixture_weights(
        self, attested_counts: Array, error_counts: Array, spelling_model: SpellingModel
    ) -> Array:
        """Return the mixture weights that maximize the corpus's leave-one-out likelihood."""
        counts, ids = self._corpus.counts.counts, self._corpus.ids
        if not counts.any():
            return DEFAULT_WEIGHTS
        corpus_unigrams = self._estimate_unigrams(self._corpus, attested_counts, discount=1)
        spelling_probabilities = np.exp(-spelling_model.compute_costs(self._corpus_keys))
        likelihoods = np.stack(
            [
                corpus_unigrams[ids],
                self._truth_unigrams[ids],
                self._general[ids],
                spelling_probabilities,
            ]
        )
        weights = DEFAULT_WEIGHTS
        for _ in range(15):
            joint = weights[:, None] * likelihoods
            total = joint.sum(axis=0) + error_counts / counts.sum() + 1e-300
            weights = (joint / total) @ counts + 500 * DEFAULT_WEIGHTS
            weights /= weights.sum()
        weights[3] = min(weights[3], _MAX_UNKNOWN_WEIGHT)
        return np.maximum(weights, _MIN_WEIGHTS)

    def estimate_model(
        self,
        attested_counts: Array,
        weights: Array,
        spelling_model: SpellingModel,
        *,
        corpus_bigrams: bool,
    ) -> LanguageModel:
        corpus_unigrams = self._estimate_unigrams(self._corpus, attested_counts, discount=1)
        probabilities = weights[:3] @ np.stack(
            [corpus_unigrams, self._truth_unigrams, self._general]
        )
        probabilities[[UNKNOWN_ID, BOUNDARY_ID]] = 0
        tables = [(self._truth_bigrams, weights[1]), (self._english_bigrams, weights[2])]
        if corpus_bigrams:
            observed = self._estimate_bigrams(self._corpus, attested_counts, _CORPUS_DISCOUNT)
            tables.append((self._drop_split_words(observed, corpus_unigrams), weights[0]))
        bigram_keys, conditionals = self._interpolate_bigrams(tables)
        return LanguageModel(
            keys=self.keys,
            probabilities=probabilities.astype(np.float32),
            cases=self._estimate_case_probabilities(attested_counts, weights).astype(np.float32),
            sentence_ends=self._estimate_sentence_end_probabilities().astype(np.float32),
            bigram_keys=bigram_keys,
            bigram_probabilities=conditionals.astype(np.float32),
            backoffs=np.maximum(1 - self._sum_by_first_key(bigram_keys, conditionals), 0.02).astype(
                np.float32
            ),
            unknown_share=float(weights[3]),
            spelling=spelling_model,
            listed=self._table,
        )

    def _index_counts(
        self, text_counts: TextCounts, keys: list[str], compounds: Counter[str]
    ) -> _IndexedCounts:
        first, second = unpack_pairs(text_counts.bigrams[0])
        within = np.array([is_word(form) or form in (", ", "-") for form in text_counts.forms])
        inside = np.bincount(second, text_counts.bigrams[1] * within[first], len(keys))
        compound_counts = np.zeros(len(self.keys))
        compound_counts[[self._index[key] for key in compounds]] = list(compounds.values())
        return _IndexedCounts(
            counts=text_counts,
            ids=np.array([self._index.get(key, UNKNOWN_ID) for key in keys]),
            cases=np.array(list(map(classify_case, text_counts.forms))),
            inside=inside / np.maximum(text_counts.counts, 1),
            compounds=compound_counts,
        )

    def _estimate_unigrams(
        self, source_counts: _IndexedCounts, counts: Array, discount: float
    ) -> Array:
        by_key = np.bincount(source_counts.ids, counts, len(self.keys)) + source_counts.compounds
        by_key[UNKNOWN_ID] = 0
        return np.maximum(by_key - discount, 0) / max(counts.sum(), 1)

    def _estimate_bigrams(
        self, source_counts: _IndexedCounts, attested_counts: Array, discount: float
    ) -> Bigrams:
        first, second = unpack_pairs(source_counts.counts.bigrams[0])
        counts = source_counts.counts.bigrams[1]
        totals = np.bincount(source_counts.ids[first], counts, len(self.keys))
        trusted = (attested_counts >= _MIN_ATTESTED_FRACTION * source_counts.counts.counts) & (
            source_counts.ids != UNKNOWN_ID
        )
        used = trusted[first] & trusted[second]
        keys, counts = sum_by_key(
            pack_pairs(source_counts.ids[first], source_counts.ids[second])[used], counts[used]
        )
        keys, counts = keys[counts > discount], counts[counts > discount]
        return keys, (counts - discount) / (totals[unpack_pairs(keys)[0]] + 1)

    def _drop_split_words(self, bigrams: Bigrams, unigrams: Array) -> Bigrams:
        """Drop bigrams such as `them selves` whose joined form is far more frequent."""
        keys, conditionals = bigrams
        first, second = unpack_pairs(keys)
        joined = (self.keys[a] + self.keys[b] for a, b in zip(first, second, strict=True))
        joined_probabilities = unigrams[[self._index.get(word, UNKNOWN_ID) for word in joined]]
        mask = ~self._words[first] | (
            joined_probabilities < _MAX_JOINED_RATIO * unigrams[first] * conditionals
        )
        mask |= joined_probabilities == 0
        return keys[mask], conditionals[mask]

    def _interpolate_bigrams(self, tables: list[tuple[Bigrams, float]]) -> Bigrams:
        """Interpolate the weighted bigram `tables`.

        For each first token, a table's weight is scaled by the probability mass that it stores.
        """
        influences = [weight**0.5 * self._sum_by_first_key(*table) for table, weight in tables]
        total = np.maximum(np.sum(influences, axis=0), 1e-12)
        weighted = [
            conditionals * (influence / total)[unpack_pairs(keys)[0]]
            for ((keys, conditionals), _), influence in zip(tables, influences, strict=True)
        ]
        return sum_by_key(np.concatenate([keys for (keys, _), _ in tables]), np.hstack(weighted))

    def _sum_by_first_key(self, keys: Array, values: Array) -> Array:
        return np.bincount(unpack_pairs(keys)[0], values, len(self.keys))

    def _estimate_case_probabilities(self, attested_counts: Array, weights: Array) -> Array:
        observed = np.zeros((len(self.keys), len(Case)))
        truth, corpus = self._truth, self._corpus
        np.add.at(
            observed, (truth.ids, truth.cases), truth.counts.counts * truth.inside * weights[1]
        )
        others = np.maximum(attested_counts - 1, 0)
        np.add.at(observed, (corpus.ids, corpus.cases), others * corpus.inside)
        # A sentence start makes only the case of the first letter ambiguous.
        np.add.at(observed, (corpus.ids, corpus.cases), others * (corpus.cases >= Case.UPPER) / 2)
        observed[self._index["i"], Case.TITLE] += (
            weights[2] * observed[self._index["i"]].sum() * 3 + 1
        )
        fractions = (observed + _KNOWN_CASES) / (observed.sum(axis=1, keepdims=True) + 1)
        return np.maximum(fractions, _MIN_CASE_PROBABILITIES)

    def _estimate_sentence_end_probabilities(self) -> Array:
        capitals, totals = np.zeros((2, len(self.keys)))
        for text in (self._truth, self._corpus):
            (first, second), counts = unpack_pairs(text.counts.bigrams[0]), text.counts.bigrams[1]
            title = text.cases[second] == Case.TITLE
            capitals += np.bincount(text.ids[first], counts * title, len(self.keys))
            totals += np.bincount(text.ids[first], counts, len(self.keys))
        ends = np.where(self._words, 0, np.minimum((capitals + 1) / (totals + 3), 0.85))
        ends[[UNKNOWN_ID, BOUNDARY_ID]] = 0.1, 0.5
        return ends


def _count_compounds(text_counts: TextCounts, keys: list[str], min_count: int) -> Counter[str]:
    """Count hyphenated compounds, except those that are usually written as one word.

    The excluded compounds are words hyphenated at a line break.
    """
    words: Counter[str] = Counter()
    for key, count in zip(keys, text_counts.counts.astype(int).tolist(), strict=True):
        words[key] += count
    compounds: Counter[str] = Counter()
    halves = (ids.tolist() for ids in unpack_pairs(text_counts.compounds[0]))
    for first, second, count in zip(
        *halves, text_counts.compounds[1].astype(int).tolist(), strict=True
    ):
        if keys[first].isalpha() and keys[second].isalpha():
            compounds[f"{keys[first]}-{keys[second]}"] += count
    return Counter(
        {
            key: count
            for key, count in compounds.items()
            if count >= min_count and 2 * count > words[key.replace("-", "")]
        }
    )
