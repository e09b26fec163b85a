"""Posterior probabilities of lattice edges, computed by the forward-backward algorithm."""

from dataclasses import dataclass

import numpy as np

from transforms.correct.methods.channel.arrays import (
    Array,
    expand_ranges,
    look_up_values,
    pack_pairs,
    sum_by_key,
)
from transforms.correct.methods.channel.confusions import NO_RULE, Channel, RuleFamily
from transforms.correct.methods.channel.language import LanguageModel
from transforms.correct.methods.channel.lattice import Lattice

_CHARACTERS_PER_NODE = 5.0
_WINDOW_RADIUS = 30  # Nodes on each side.
# Prior strength of the corpus-wide rates against local counts, in errors.
_FAMILY_PSEUDOCOUNT, _RULE_PSEUDOCOUNT = 0.7, 0.4
_MIN_BURST_FACTOR = 0.3
_MIN_RULE_COST = 0.3


@dataclass(frozen=True)
class DecodingResult:
    """The posterior probability and the channel cost of each lattice edge."""

    posteriors: Array
    channel_costs: Array


def decode_lattice(
    lattice: Lattice, language_model: LanguageModel, channel: Channel
) -> DecodingResult:
    """Decode `lattice` twice, adapting error rates locally to the results of the first pass."""
    forward_backward = _ForwardBackward(lattice, language_model)
    rules, repeats = lattice.rules, lattice.hypotheses.repeats[lattice.rows]
    costs = channel.compute_costs(lattice.hypotheses.rules)[lattice.rows]
    posteriors = forward_backward.compute_posteriors(costs * repeats)
    edges, slots = np.nonzero(rules != NO_RULE)
    factors = _compute_local_rate_ratios(
        lattice, channel, edges, rules[edges, slots], posteriors[edges]
    )
    error_counts = np.bincount(edges, minlength=len(costs))
    costs -= np.bincount(edges, np.log(factors) / error_counts[edges], len(costs))
    channel_costs = np.maximum(costs, _MIN_RULE_COST * error_counts) * repeats
    return DecodingResult(forward_backward.compute_posteriors(channel_costs), channel_costs)


def sum_nearby_values(
    lattice: Lattice, values: Array, nodes: Array, radius: int = _WINDOW_RADIUS
) -> Array:
    """For each of `nodes`, sum `values` over the other nodes of its text within `radius`."""
    texts = lattice.node_texts
    low = np.maximum(nodes - radius, np.searchsorted(texts, texts[nodes]))
    high = np.minimum(nodes + radius + 1, np.searchsorted(texts, texts[nodes], side="right"))
    running = np.concatenate([[0], np.cumsum(values)])
    return np.maximum(running[high] - running[low] - values[nodes], 0)


def _compute_local_rate_ratios(
    lattice: Lattice, channel: Channel, edges: Array, rules: Array, posteriors: Array
) -> Array:
    """Return, for each of `rules`, the ratio of its rate near its edge to its corpus-wide rate."""
    nodes, size = lattice.starts[edges], len(lattice.node_texts)
    expected = channel.rates * channel.densities * _CHARACTERS_PER_NODE
    nearby_counts = sum_nearby_values(lattice, np.ones(size), nodes)
    factors = np.ones(len(edges))
    families = channel.families[rules]
    # Historical spellings also cluster, so `LETTER` rules are not evidence of local noise.
    is_evidence = families != RuleFamily.LETTER
    for related in (
        (RuleFamily.CONFUSABLE, RuleFamily.LETTER, RuleFamily.MARK),
        (RuleFamily.INSERTED_SPACE, RuleFamily.SPACED_MARK),
    ):
        mask = np.isin(families, related)
        observed = np.bincount(nodes[mask], (posteriors * is_evidence)[mask], size)
        expected_counts = (
            expected[
                np.isin(channel.families, related) & (channel.families != RuleFamily.LETTER)
            ].sum()
            * nearby_counts[mask]
        )
        factors[mask] = (
            _FAMILY_PSEUDOCOUNT + sum_nearby_values(lattice, observed, nodes[mask])
        ) / (_FAMILY_PSEUDOCOUNT + expected_counts)

    # Each distinct error counts once, so that a repeated name does not reinforce its own change.
    texts = lattice.node_texts[nodes]
    _, group_indices = np.unique(pack_pairs(texts, rules), return_inverse=True)
    uses = pack_pairs(group_indices, lattice.rows[edges])
    confident = np.unique(uses[posteriors > 0.5])
    others = look_up_values(
        *sum_by_key(confident >> 32, np.ones(len(confident))), group_indices
    ) - np.isin(uses, confident)
    expected_counts = expected[rules] * np.bincount(lattice.node_texts)[texts] * factors
    bursts = np.maximum(
        (_RULE_PSEUDOCOUNT + others) / (_RULE_PSEUDOCOUNT + expected_counts), _MIN_BURST_FACTOR
    )
    return factors * np.where(is_evidence & (families != RuleFamily.INSERTED_SPACE), bursts, 1)


class _ForwardBackward:
    """The forward-backward algorithm over a lattice.

    A node that only one edge covers is an anchor: every path passes through it. The segments
    between anchors are independent, so each vectorized step advances through all of them.
    """

    def __init__(self, lattice: Lattice, language_model: LanguageModel) -> None:
        starts, ends, size = lattice.starts, lattice.ends, len(lattice.node_texts)
        outgoing_counts = np.bincount(starts, minlength=size + 1)
        anchors = np.cumsum(outgoing_counts - np.bincount(ends, minlength=size + 1))[:size] == 1
        self._anchored = anchors[starts]
        first_edges = np.cumsum(outgoing_counts) - outgoing_counts
        left, right = expand_ranges(first_edges[ends], outgoing_counts[ends])
        is_required = ~(self._anchored[left] & self._anchored[right])
        left, right = left[is_required], right[is_required]

        anchor_nodes = np.flatnonzero(anchors)
        depths = starts[right] - anchor_nodes[np.searchsorted(anchor_nodes, starts[right]) - 1]
        order = np.argsort(depths, kind="stable")
        self._left, self._right = left[order], right[order]
        limits = np.cumsum(np.bincount(depths)).tolist()
        self._steps = list(map(slice, limits[:-1], limits[1:], strict=True))
        self._closing = first_edges[anchor_nodes[np.searchsorted(anchor_nodes, starts)]]
        self._inner_costs = lattice.hypotheses.compute_continuation_costs(language_model)[
            lattice.rows
        ]
        self._link_costs = language_model.compute_costs(
            lattice.hypotheses.forms,
            lattice.first_forms[self._right],
            lattice.last_forms[self._left],
        )

    def compute_posteriors(self, channel_costs: Array) -> Array:
        anchored, left, right = self._anchored, self._left, self._right
        links = -(self._link_costs + (self._inner_costs + channel_costs)[right])
        forward, backward = np.full((2, len(anchored)), -np.inf)
        for step in self._steps:
            before = np.where(anchored[left[step]], 0, forward[left[step]])
            np.logaddexp.at(forward, right[step], before + links[step])
        for step in reversed(self._steps):
            after = np.where(anchored[right[step]], 0, backward[right[step]])
            np.logaddexp.at(backward, left[step], after + links[step])
        posteriors = np.ones(len(anchored))
        free = ~anchored
        posteriors[free] = np.exp(forward[free] + backward[free] - forward[self._closing[free]])
        return np.minimum(posteriors, 1)
