"""Dehyphenation: hypotheses for two strings joined by a hyphen, as one word or a compound."""

from collections.abc import Iterator

import numpy as np

from transforms.correct.methods.channel.confusions import AMBIGUOUS_BREAKS, NO_RULE, Channel
from transforms.correct.methods.channel.language import RARE_COST, LanguageModel
from transforms.correct.methods.channel.sites import Hypothesis, make_hypothesis
from transforms.correct.methods.channel.tokens import split_parts

_LINKING_WORD_COST = 6.8
_LOW_BREAK_RATE = 5e-4
_MIN_COMPOUND_TAIL_LENGTH = 6


def is_suspended_hyphen(head: str, tail: str, language_model: LanguageModel) -> bool:
    """Return whether the hyphen after `head` is suspended, as in `pre- and post-war`."""
    word_costs = language_model.costs
    if word_costs.get(tail, np.inf) >= _LINKING_WORD_COST:
        return False
    return (head + tail).lower() not in word_costs and f"{head.lower()}-{tail}" not in word_costs


def is_unlisted_compound(head: str, tail: str, language_model: LanguageModel) -> bool:
    """Return whether `head` and `tail` form an out-of-vocabulary compound, e.g. `o-xylene`."""
    if (head + tail).lower() in language_model.costs or len(tail) < _MIN_COMPOUND_TAIL_LENGTH:
        return False
    get_probability = language_model.listed.get_probability
    return not get_probability(head + tail) and (
        len(head) == 1 or min(get_probability(head), get_probability(tail)) > 0
    )


def propose_dehyphenations(
    text: str, language_model: LanguageModel, channel: Channel
) -> Iterator[Hypothesis]:
    """Yield the joined and the hyphenated hypotheses for `text`, a word split by a hyphen."""
    _, head, gap, tail, _ = split_parts(text)
    index, word_costs = channel.index, language_model.costs
    if gap in AMBIGUOUS_BREAKS:
        if (gap, "") in index:  # Version 1 models have no such rules.
            yield make_hypothesis(head + tail, index[gap, ""])
        return
    if is_suspended_hyphen(head, tail, language_model):
        return
    compound = f"{head}-{tail}"
    if gap == "- " and is_unlisted_compound(head, tail, language_model):
        # A compound is normally broken at its hyphen, so this hypothesis has no channel cost.
        yield make_hypothesis(compound, index[gap, "-"])._replace(repeats=0)
        return
    joined_cost = word_costs.get((head + tail).lower(), np.inf)
    # `hill-sides` is a historical spelling of a rare compound, whereas `be-fore` is a broken word.
    # If mid-line breaks are rare in the corpus, `set-up` also counts as a compound.
    max_half_cost = max(word_costs.get(half.lower(), np.inf) for half in (head, tail))
    is_rare = min(len(head), len(tail)) > 2 and joined_cost > RARE_COST + 1
    breaks_are_rare = channel.rates[index[gap, ""]] < _LOW_BREAK_RATE
    is_historical_compound = gap == "-" and (
        max_half_cost < np.inf if breaks_are_rare else is_rare and max_half_cost < RARE_COST + 1
    )
    if gap == "- " or (joined_cost < np.inf and not is_historical_compound):
        yield make_hypothesis(head + tail, index[gap, ""])
    rule = NO_RULE if gap == "-" else index[gap, "-"]
    if gap != "-":
        yield make_hypothesis(compound, rule)
    if compound.lower() in word_costs:
        yield make_hypothesis(compound, rule)._replace(forms=(compound,))
