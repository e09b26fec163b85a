"""Unsupervised adaptation of the language model and the channel to an uncorrected corpus.

The vocabulary depends on the channel, and the channel's rates come from decoding the corpus with
that vocabulary, so the two are estimated alternately by expectation-maximization (EM).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from transforms.correct.methods.channel.arrays import Array
from transforms.correct.methods.channel.attest import AttestedCountEstimator
from transforms.correct.methods.channel.confusions import (
    DELETED_SPACE,
    NO_RULE,
    Channel,
    RuleFamily,
    measure_substring_densities,
)
from transforms.correct.methods.channel.counts import TextCounts
from transforms.correct.methods.channel.decode import decode_lattice
from transforms.correct.methods.channel.discover import discover_confusions
from transforms.correct.methods.channel.language import LanguageModel
from transforms.correct.methods.channel.lattice import Lattice, build_lattice
from transforms.correct.methods.channel.proposals import HypothesisProposer
from transforms.correct.methods.channel.search import Trie, build_trie
from transforms.correct.methods.channel.sources import DEFAULT_WEIGHTS, LanguageModelEstimator
from transforms.correct.methods.channel.tokens import normalize_text

_EM_ITERATIONS = 5
# Rates start high. With a low rate, a frequent OCR error would be attested as a word and never
# detected.
_PLAUSIBLE_RATE, _INITIAL_RATE = 1e-4, 4e-3
_UNCONSTRAINED_FAMILIES = (
    RuleFamily.CONFUSABLE,
    RuleFamily.HYPHEN,
    RuleFamily.SPACED_MARK,
    RuleFamily.INSERTED_SPACE,
)
_MAX_SINGLE_WORD_RATIO = 3.0
_MIN_FUNCTION_WORD_PROBABILITY = 2e-3
_BASELINE_USE_COUNT = 2.0
_MAX_RATE = 0.6
# The maximum ratio of a letter rule's rate to its family-scaled prior. Without this limit, the
# rate of a rule that matches a historical spelling would diverge.
_MAX_LETTER_RATE_FACTOR = 10.0


class FittedModels(NamedTuple):
    language: LanguageModel
    channel: Channel
    trie: Trie


def adapt_models_to_corpus(
    truth_counts: TextCounts, corpus_counts: TextCounts, sample_passages: list[str], prior: Channel
) -> FittedModels:
    """Fit the language model and the OCR error model to an uncorrected corpus.

    `corpus_counts` covers the entire corpus, but only `sample_passages` are decoded. `prior` is the
    initial error model.
    """
    sources = LanguageModelEstimator(truth_counts, corpus_counts)
    attested_counts, weights, channel = corpus_counts.counts, DEFAULT_WEIGHTS, prior
    if corpus_counts.counts.any():
        attested_counts, weights, channel = _run_expectation_maximization(
            sources, corpus_counts, sample_passages, prior
        )
    spelling = sources.fit_spelling_model(attested_counts, weights)
    language_model = sources.estimate_model(attested_counts, weights, spelling, corpus_bigrams=True)
    return FittedModels(language_model, channel, build_trie(language_model))


def _run_expectation_maximization(
    sources: LanguageModelEstimator,
    corpus_counts: TextCounts,
    sample_passages: list[str],
    prior: Channel,
) -> tuple[Array, Array, Channel]:
    """Return the estimated correct token counts, the mixture weights and the updated channel.

    Corpus bigrams are excluded here, because they would reinforce the corpus's OCR errors.
    """
    spelling = sources.fit_spelling_model(corpus_counts.counts, DEFAULT_WEIGHTS)
    language_model, background_model = (
        sources.estimate_model(counts, DEFAULT_WEIGHTS, spelling, corpus_bigrams=False)
        for counts in (corpus_counts.counts, 0 * corpus_counts.counts)
    )
    text = normalize_text(" ".join(sample_passages))
    prior = prior.add_confusables(discover_confusions(text, background_model, prior))
    prior = _update_densities(prior, text)
    plausible = (prior.families == RuleFamily.CONFUSABLE) & (prior.rates >= _PLAUSIBLE_RATE)
    channel = replace(prior, rates=np.maximum(prior.rates, plausible * _INITIAL_RATE))
    proposer = HypothesisProposer(language_model, channel, build_trie(language_model))
    attester = AttestedCountEstimator(corpus_counts, proposer, channel, background_model)
    lattice = build_lattice(sample_passages, proposer)

    def estimate_attestation() -> tuple[Array, Array]:
        error_counts = attester.estimate_error_counts(language_model, channel)
        attested_counts = attester.estimate_attested_counts(error_counts)
        return attested_counts, sources.fit_mixture_weights(attested_counts, error_counts, spelling)

    for _ in range(_EM_ITERATIONS):
        language_model = sources.estimate_model(
            *estimate_attestation(), spelling, corpus_bigrams=False
        )
        decoded = decode_lattice(lattice, language_model, channel)
        attester.update_context_statistics(lattice, decoded, language_model, channel)
        channel = _reestimate_rates(prior, lattice, decoded.posteriors, language_model, len(text))
    return *estimate_attestation(), channel


def _update_densities(channel: Channel, text: str) -> Channel:
    rule_count = len(channel.index)
    densities = [
        measure_substring_densities(channel.truth[:rule_count], text),
        channel.densities[rule_count:],
    ]
    return replace(channel, densities=np.hstack(densities))


def _reestimate_rates(
    prior: Channel,
    lattice: Lattice,
    posteriors: Array,
    language_model: LanguageModel,
    character_count: int,
) -> Channel:
    use_counts = _count_rule_uses(prior, lattice, posteriors)
    use_counts[prior.index[DELETED_SPACE]] = _count_deleted_spaces(
        prior, lattice, posteriors, language_model
    )
    occurrences = prior.densities * character_count
    is_unconstrained = np.isin(prior.families, _UNCONSTRAINED_FAMILIES)
    # The first few uses scale with the family's noise level. Only rules in
    # `_UNCONSTRAINED_FAMILIES` may exceed that level.
    baseline_uses = np.where(
        is_unconstrained,
        np.minimum(use_counts, _BASELINE_USE_COUNT + prior.rates * occurrences),
        use_counts,
    )
    levels = (np.bincount(prior.families, baseline_uses, len(RuleFamily)) + 5) / (
        np.bincount(prior.families, prior.rates * occurrences, len(RuleFamily)) + 5
    )
    # Rules that restore deleted punctuation cannot be verified against the text, so their rates
    # must not grow.
    levels[RuleFamily.PHRASE] = min(levels[RuleFamily.PHRASE], 1)
    rates = prior.rates * levels[prior.families]
    rule_rates = rates * (1 + baseline_uses) / (1 + rates * occurrences) + (
        use_counts - baseline_uses
    ) / (occurrences + use_counts + 20)
    letters = np.minimum(
        (use_counts + 1) / (occurrences + 1 / rates), _MAX_LETTER_RATE_FACTOR * rates
    )
    bounded = np.where(prior.families == RuleFamily.LETTER, letters, np.minimum(rule_rates, rates))
    rates = np.minimum(np.where(is_unconstrained, rule_rates, bounded), _MAX_RATE)
    rates[NO_RULE] = 1
    return replace(prior, rates=rates)


def _count_rule_uses(channel: Channel, lattice: Lattice, posteriors: Array) -> Array:
    """Return the expected use count of each rule of `channel`, given the edge `posteriors`.

    For letter substitutions, the contribution of any one word is capped: a real OCR confusion
    affects many words, so a single word such as `thy` is weak evidence.
    """
    rules = lattice.hypotheses.rules
    by_hypothesis = np.repeat(np.bincount(lattice.rows, posteriors, len(rules)), rules.shape[1])
    use_counts = np.bincount(rules.ravel(), by_hypothesis, len(channel.rates))
    max_uses = np.zeros(len(use_counts))
    np.maximum.at(max_uses, rules.ravel(), by_hypothesis)
    letters = np.array([ocr.isalpha() for ocr in channel.ocr])
    return np.where(
        letters,
        np.minimum(use_counts, _MAX_SINGLE_WORD_RATIO * (use_counts - max_uses) + 1),
        use_counts,
    )


def _count_deleted_spaces(
    channel: Channel, lattice: Lattice, posteriors: Array, language_model: LanguageModel
) -> float:
    """Estimate how many spaces OCR deleted, from the deletions that precede function words.

    Those deletions are unambiguous: e.g. `inthe` cannot be a compound, whereas `inborn` is one.
    """
    hypotheses = lattice.hypotheses
    common = hypotheses.forms.words & (
        language_model.probabilities[hypotheses.forms.ids] > _MIN_FUNCTION_WORD_PROBABILITY
    )
    is_deleted_space = hypotheses.rules[:, 0] == channel.index[DELETED_SPACE]
    informative = is_deleted_space & common[hypotheses.sequences[:, 1]]
    fraction = common[hypotheses.sequences[lattice.node_hypotheses, 0]].mean()
    return float(posteriors[informative[lattice.rows]].sum() / max(fraction, 0.1))
