"""Estimation of which corpus tokens are real words and which are frequent OCR errors.

The corpus contains OCR errors, so raw frequency is insufficient. A token's count is discounted by
its expected number of occurrences as an OCR error. The remainder is its *attested* count.
"""

import numpy as np

from transforms.correct.methods.channel.arrays import Array, expand_ranges
from transforms.correct.methods.channel.confusions import NO_RULE, Channel, RuleFamily
from transforms.correct.methods.channel.counts import TextCounts
from transforms.correct.methods.channel.decode import DecodingResult
from transforms.correct.methods.channel.hypotheses import (
    NO_FORM,
    Hypotheses,
    build_hypothesis_arrays,
)
from transforms.correct.methods.channel.language import LanguageModel
from transforms.correct.methods.channel.lattice import Lattice
from transforms.correct.methods.channel.proposals import HypothesisProposer
from transforms.correct.methods.channel.sites import SiteKind
from transforms.correct.methods.channel.tokens import Case, classify_case

# Some words are misrecognized several times more often than the character rates predict.
_ERROR_COUNT_FACTOR = 3.0
# A token's contexts are correlated, so they are down-weighted. The bounds are in nats.
_CONTEXT_WEIGHT, _MIN_SUPPORT, _MAX_SUPPORT = 0.25, -3.0, 10.0
_MAX_SUPPORT_PER_CONTEXT = 4.0
# The spelling model underestimates long words, especially foreign ones, so counts have a floor.
_MIN_BACKGROUND_COUNT = 0.02
_EPSILON = 1e-300


class AttestedCountEstimator:
    """An estimator of how often each corpus token is correct rather than an OCR error.

    Its arrays have one element per distinct unnormalized token.
    """

    def __init__(
        self,
        corpus_counts: TextCounts,
        proposer: HypothesisProposer,
        channel: Channel,
        background_model: LanguageModel,
    ) -> None:
        """Initialize the estimator. `background_model` must not be trained on `corpus_counts`."""
        self._corpus = corpus_counts
        self._repeated = np.flatnonzero(corpus_counts.counts > 1)
        queries = [(SiteKind.FORM, corpus_counts.forms[index]) for index in self._repeated]
        self._hypotheses = build_hypothesis_arrays(proposer, queries)
        unchanged_costs = self._hypotheses.compute_context_free_costs(background_model)[
            self._hypotheses.starts[:-1]
        ]
        regular = [
            form.isalpha() and classify_case(form) != Case.MIXED for form in corpus_counts.forms
        ]
        self._background_counts = self._to_counts(
            np.exp(-unchanged_costs)
        ) + _MIN_BACKGROUND_COUNT * np.array(regular)
        self._counts = corpus_counts.counts * self._is_conventional_spacing(channel)
        self._joined = np.zeros(len(corpus_counts.forms))
        self._support = np.ones(len(corpus_counts.forms))

    def estimate_error_counts(self, language_model: LanguageModel, channel: Channel) -> Array:
        """Return each corpus token's expected number of occurrences as an OCR error."""
        rates = _compute_error_rates(self._hypotheses, language_model, channel)
        return self._to_counts(np.bincount(self._hypotheses.query_indices, rates))

    def estimate_attested_counts(self, error_counts: Array) -> Array:
        """Return each corpus token's estimated number of correct occurrences.

        `error_counts` holds the expected occurrences as an OCR error. A count above the background
        model's expectation is penalized far less than a count above `error_counts`.
        """
        counts = np.maximum(self._counts * (1 - self._joined), 1e-9)
        word_likelihood = np.minimum(self._background_counts / counts, 1) + _EPSILON
        error_likelihood = np.minimum(error_counts / counts, 1) * np.minimum(
            _ERROR_COUNT_FACTOR * (error_counts + 1) / counts, 1
        )
        word_posterior = word_likelihood / (word_likelihood + error_likelihood * self._support)
        return np.maximum(counts - _ERROR_COUNT_FACTOR * error_counts, 0) * word_posterior

    def update_context_statistics(
        self,
        lattice: Lattice,
        decoded: DecodingResult,
        language_model: LanguageModel,
        channel: Channel,
    ) -> None:
        """Update two statistics of each corpus token from the `decoded` posteriors of `lattice`.

        They are the contextual likelihood ratio that the token is an OCR error, and the fraction of
        its occurrences that are fragments of a longer word.
        """
        hypotheses, forms = lattice.hypotheses, self._corpus.forms
        joined = dict(
            zip(hypotheses.form_texts, _compute_joined_fractions(lattice, decoded), strict=True)
        )
        self._joined = np.array([joined.get(form, 0.0) for form in forms])
        by_query = _compute_context_support(lattice, decoded, language_model, channel)
        support = dict(zip(hypotheses.queries, by_query, strict=True))
        self._support = np.array([support.get((SiteKind.FORM, form), 1.0) for form in forms])

    def _to_counts(self, probabilities: Array) -> Array:
        counts = np.zeros(len(self._corpus.forms))
        counts[self._repeated] = self._corpus.counts.sum() * probabilities
        return counts

    def _is_conventional_spacing(self, channel: Channel) -> Array:
        """Return a mask of corpus tokens that is False for unusually spaced punctuation.

        For example, ` ; ` is unusual if `; ` is at least twice as frequent.
        """
        corpus, hypotheses = self._corpus, self._hypotheses
        counts = dict(zip(corpus.forms, corpus.counts.tolist(), strict=True))
        is_conventional = np.ones(len(corpus.forms), bool)
        for row in np.flatnonzero(
            channel.families[hypotheses.rules[:, 0]] == RuleFamily.SPACED_MARK
        ):
            form = self._repeated[hypotheses.query_indices[row]]
            is_conventional[form] &= 2 * corpus.counts[form] > counts.get(hypotheses.texts[row], 0)
        return is_conventional


def _compute_error_rates(
    hypotheses: Hypotheses, language_model: LanguageModel, channel: Channel
) -> Array:
    """Return P(hypothesis) * P(OCR text | hypothesis) for each of `hypotheses`.

    The value is 0 for a hypothesis that leaves the text unchanged.
    """
    costs = hypotheses.compute_context_free_costs(language_model) + channel.compute_costs(
        hypotheses.rules
    )
    return np.exp(-costs) * (hypotheses.rules[:, 0] != NO_RULE)


def _compute_context_support(
    lattice: Lattice, decoded: DecodingResult, language_model: LanguageModel, channel: Channel
) -> list[float]:
    """Return, for each queried string, the contextual likelihood ratio that it is an OCR error.

    The ratio compares how well its visually confusable alternatives and the string itself fit the
    surrounding words in `lattice`.
    """
    hypotheses, rows, starts = lattice.hypotheses, lattice.rows, lattice.starts
    log_posteriors = np.log(decoded.posteriors + _EPSILON)
    unchanged_log_posteriors = np.zeros(len(lattice.node_texts))
    unchanged = rows == lattice.node_hypotheses[starts]
    unchanged_log_posteriors[starts[unchanged]] = log_posteriors[unchanged]
    context_free_costs = hypotheses.compute_context_free_costs(language_model)
    without_context = (
        context_free_costs[lattice.node_hypotheses[starts]]
        - context_free_costs[rows]
        - decoded.channel_costs
    )
    context_log_ratios = log_posteriors - unchanged_log_posteriors[starts] - without_context
    context_log_ratios = np.clip(
        context_log_ratios, -_MAX_SUPPORT_PER_CONTEXT, _MAX_SUPPORT_PER_CONTEXT
    )
    evidence = _CONTEXT_WEIGHT * np.bincount(rows, context_log_ratios, len(context_free_costs))
    # A historical spelling also fits the modern spelling's contexts, so only confusable rules
    # receive support.
    evidence *= (channel.families[hypotheses.rules] <= RuleFamily.CONFUSABLE).all(axis=1)
    rates = _compute_error_rates(hypotheses, language_model, channel)
    supported = rates * np.exp(np.clip(evidence, _MIN_SUPPORT, _MAX_SUPPORT))
    after, before = (
        np.bincount(hypotheses.query_indices, values, len(hypotheses.queries)) + _EPSILON
        for values in (supported, rates)
    )
    return (after / before).tolist()


def _compute_joined_fractions(lattice: Lattice, decoded: DecodingResult) -> list[float]:
    """Return the fraction of each token's occurrences that are fragments of a longer word."""
    hypotheses = lattice.hypotheses
    one_form = (hypotheses.sequences[lattice.rows] != NO_FORM).sum(axis=1) == 1
    edges = np.flatnonzero(lattice.change_mask & one_form & (lattice.ends > lattice.starts + 1))
    source_indices, nodes = expand_ranges(
        lattice.starts[edges], (lattice.ends - lattice.starts)[edges]
    )
    node_forms = hypotheses.sequences[lattice.node_hypotheses, 0]
    size = len(hypotheses.form_texts)
    joined = np.bincount(node_forms[nodes], decoded.posteriors[edges][source_indices], size)
    return (joined / (np.bincount(node_forms, minlength=size) + 0.1)).tolist()
