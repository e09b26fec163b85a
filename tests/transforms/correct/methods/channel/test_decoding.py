"""Tests of the vectorized search and forward-backward pass against exhaustive versions."""

from math import exp

import numpy as np
import pytest

from transforms.correct.methods.channel.confusions import RuleFamily
from transforms.correct.methods.channel.decode import decode_lattice
from transforms.correct.methods.channel.lattice import build_lattice
from transforms.correct.methods.channel.proposals import HypothesisProposer
from transforms.correct.methods.channel.search import WordSearch


@pytest.mark.parametrize("string", ["rnodel", "galaxv", "nebla", "cluuster", "smaU", "pl«net"])
def test_search_finds_best_single_edit(model, string):
    channel, costs = model.channel, model.language.costs

    def apply_rule(index, rule):
        word = string[:index] + channel.truth[rule] + string[index + len(channel.ocr[rule]) :]
        return channel.costs[rule] + costs.get(word, np.inf), word

    rules = channel.group_rules_by_ocr(RuleFamily.CONFUSABLE, RuleFamily.LETTER, RuleFamily.MARK)
    _, expected = min(
        apply_rule(index, rule)
        for ocr in rules
        for index in range(len(string) + 1)
        if string.startswith(ocr, index)
        for rule in rules[ocr]
    )
    [[[edit], *_]] = WordSearch(model.trie, channel).find_words([string], np.array([40.0]))
    assert apply_rule(*edit)[1] == expected


def test_remaining_cost_is_minimal_at_suffix_length(model):
    trie = model.trie
    node = np.zeros(1, int)
    for letter in "atmosph":
        _, node = trie.find_children(node, np.array([trie.alphabet.index(letter)]))
    [remaining_costs] = trie.estimate_remaining_costs()[node]
    assert remaining_costs.argmin() == len("ere")
    assert remaining_costs.min() == pytest.approx(model.language.costs["atmosphere"])


def test_subsequent_errors_in_word_are_discounted(model):
    channel = model.channel
    first, second = channel.index["x", "q"], channel.index["z", "p"]
    combined, *separate = channel.compute_costs(
        np.array([[first, second], [first, 0], [second, 0]])
    )
    assert separate == pytest.approx(channel.costs[[first, second]])
    assert max(separate) < combined < sum(separate)


def test_posteriors_match_path_enumeration(model):
    language = model.language
    lattice = build_lattice(
        ["he m oves ' witb it", "bad"], HypothesisProposer(language, model.channel, model.trie)
    )
    decoded = decode_lattice(lattice, language, model.channel)
    edge_costs = (
        lattice.hypotheses.compute_continuation_costs(language)[lattice.rows]
        + decoded.channel_costs
    )
    forms = lattice.hypotheses.forms

    def enumerate_paths(path, cost):
        last = path[-1]
        following = np.flatnonzero(lattice.starts == lattice.ends[last])
        if not len(following):
            yield path, exp(-cost)
            return
        before = np.full(len(following), lattice.last_forms[last])
        links = language.compute_costs(forms, lattice.first_forms[following], before)
        for edge, link in zip(following, links, strict=True):
            yield from enumerate_paths([*path, edge], cost + link + edge_costs[edge])

    expected = np.zeros(len(lattice.rows))
    for path, weight in enumerate_paths([0], 0.0):
        expected[path] += weight
    assert (lattice.ends - lattice.starts).max() > 1
    assert decoded.posteriors == pytest.approx(expected / expected[0], abs=1e-9)
