"""A beam search through a trie for the words that OCR may have recognized as a given string.

The search is vectorized with NumPy: all strings advance together, one character per step.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from transforms.correct.methods.channel.arrays import (
    Array,
    build_symbol_table,
    expand_ranges,
    to_code_points,
)
from transforms.correct.methods.channel.confusions import (
    DELETED_SPACE,
    MAX_RULE_LENGTH,
    Channel,
    RuleFamily,
)
from transforms.correct.methods.channel.language import LanguageModel
from transforms.correct.methods.channel.spelling import find_common_letters

MAX_WORD_LENGTH = 24
MAX_LETTERS = 60  # A node stores its children's letters as a 64-bit mask.
MAX_EDITS = 6

_ANY_NODE, _NO_LETTER = 61, 62
# The maximum number of states per string and offset, and their maximum cost above the best (nats).
_WIDTH, _BEAM = 24, 13.0
_SLACK = 1.0  # The margin by which a new state may exceed the worst cost in a full beam.
_DELETED_LETTER_MARGIN = 2.0  # Deletions are tried at every offset, so only from the best states.
_MAX_RULE_COST = 20
# Heuristic costs of each extra or missing character, and of starting another word.
_LENGTH_COST, _NEXT_WORD_COST = 2.0, 8.0
_MAX_REMAINING_LENGTH = 11
_HASH_SIZE = 65_521
_COST_SPAN = 1000  # Exceeds any cost, so that one key sorts by string and then by cost.
_MAX_RESULTS = 3
_RESULT_MARGIN = 7.0
_BATCH_SIZE = 400  # Larger batches would not fit in the CPU cache.

Edit = tuple[int, int]  # (offset in the string, rule index)


@dataclass(frozen=True)
class Trie:
    """The vocabulary as a trie in breadth-first order, so that siblings are contiguous.

    The field names are stored keys.

    Attributes:
        alphabet: The letters of the trie. A letter's index is its bit in `letters`.
        letters: For each node, a bit mask of the letters that have a child.
        first_children: For each node, the index of its first child.
        word_costs: For each node, the cost of the word that ends there, or infinity.
    """

    alphabet: str
    letters: Array
    first_children: Array
    word_costs: Array

    def estimate_remaining_costs(self) -> Array:
        """Return the heuristic cost to complete a word, by node and remaining character count."""
        remaining = np.arange(_MAX_REMAINING_LENGTH + 1, dtype=np.float32)
        after_word = np.minimum(_LENGTH_COST * remaining, _NEXT_WORD_COST + remaining)
        remaining_costs = self.word_costs[:, None] + after_word
        parents = np.flatnonzero(self.letters)
        levels = [0, 1]
        while (last := parents.searchsorted(levels[-1]) - 1) >= parents.searchsorted(levels[-2]):
            node = parents[last]
            levels.append(int(self.first_children[node] + np.bitwise_count(self.letters[node])))
        for start, middle, end in reversed(list(zip(levels, levels[1:], levels[2:], strict=False))):
            nodes = parents[parents.searchsorted(start) : parents.searchsorted(middle)]
            below = np.minimum.reduceat(
                remaining_costs[middle:end], self.first_children[nodes] - middle
            )
            best = np.minimum(remaining_costs[nodes], below + _LENGTH_COST)  # OCR deleted a letter.
            best[:, 1:] = np.minimum(best[:, 1:], below[:, :-1])
            remaining_costs[nodes] = best
        return remaining_costs

    def find_children(self, nodes: Array, letters: Array) -> tuple[Array, Array]:
        """Return the indices of `nodes` that have a child for their letter, and those children."""
        present = self.letters[nodes]
        matches = np.flatnonzero(present >> letters & 1)
        sibling_offsets = np.bitwise_count(present[matches] & (1 << letters[matches]) - 1)
        return matches, self.first_children[nodes[matches]] + sibling_offsets


def build_trie(language_model: LanguageModel) -> Trie:
    alphabet = "".join(sorted(find_common_letters(list(language_model.costs), MAX_LETTERS)))
    words = [
        key
        for key in language_model.costs
        if len(key) <= MAX_WORD_LENGTH and not key.strip(alphabet)
    ]
    costs = np.array([language_model.costs[word] for word in words], np.float32)
    symbols = build_symbol_table(alphabet, 0, -1).take(
        to_code_points(words, MAX_WORD_LENGTH), mode="clip"
    )
    capacity = int((symbols >= 0).sum()) + 1
    letters, first_children = np.zeros(capacity, np.int64), np.zeros(capacity, np.int32)
    word_costs = np.full(capacity, np.inf, np.float32)
    nodes, size = np.zeros(len(words), np.int64), 1
    for level in symbols.T:
        rows = np.flatnonzero(level >= 0)
        parents, level_symbols = nodes[rows], level[rows]
        new = np.diff(parents * 64 + level_symbols, prepend=-1) != 0
        nodes[rows] = size + np.cumsum(new) - 1
        size += int(new.sum())
        np.add.at(letters, parents[new], 1 << level_symbols[new])
        first_child = np.diff(parents, prepend=-1) != 0
        first_children[parents[first_child]] = nodes[rows[first_child]]
    word_costs[nodes] = costs
    return Trie(alphabet, *(a[:size] for a in (letters, first_children, word_costs)))


class _SearchStates(NamedTuple):
    strings: Array
    nodes: Array
    costs: Array
    edit_counts: Array
    last_edits: Array  # Row indices into `_EditHistory`.

    def select_rows(self, rows: Array) -> _SearchStates:
        return _SearchStates(*(column[rows] for column in self))


def _concatenate_states(states: list[_SearchStates]) -> _SearchStates:
    return _SearchStates(*map(np.concatenate, zip(*states, strict=True)))


def _mark_first_occurrences(string_indices: Array, nodes: Array) -> Array:
    """Return a mask that is False for nearly all duplicate (string, node) pairs.

    Hash collisions leave a few duplicates, but hashing is faster than sorting.
    """
    keys = nodes * _BATCH_SIZE + string_indices
    slots, rows = keys % _HASH_SIZE, np.arange(len(keys))
    table = np.empty(_HASH_SIZE, int)
    table[slots[::-1]] = rows[::-1]
    return (table[slots] == rows) | (keys[table[slots]] != keys)


class _EditHistory:
    """The edits of all states, each with a backpointer. Row 0 is the empty history."""

    def __init__(self) -> None:
        self._blocks = [np.zeros((3, 1), int)]
        self._size = 1

    def add_edits(self, previous_rows: Array, offset: int, rules: Array) -> Array:
        self._blocks.append(np.stack([previous_rows, np.full(len(rules), offset), rules]))
        self._size += len(rules)
        return np.arange(self._size - len(rules), self._size)

    def trace_edits(self, rows: Array) -> list[list[Edit]]:
        """Return the edits that lead to each of `rows`, last edit first."""
        previous_rows, offsets, rules = np.hstack(self._blocks)
        edits: list[list[Edit]] = [[] for _ in rows]
        while len(active := np.flatnonzero(rows)):
            steps = (
                column.tolist() for column in (active, offsets[rows[active]], rules[rows[active]])
            )
            for state_index, offset, rule in zip(*steps, strict=True):
                edits[state_index].append((offset, rule))
            rows = previous_rows[rows]
        return edits


class _SearchStep(NamedTuple):
    offset: int
    remaining: Array  # The number of unconsumed characters in each string.
    max_costs: Array
    history: _EditHistory


class WordSearch:
    """A beam search for vocabulary words under the channel's edit costs."""

    def __init__(self, trie: Trie, channel: Channel) -> None:
        self._trie = trie
        self._remaining_costs = trie.estimate_remaining_costs().T.ravel()
        self._symbols = build_symbol_table(trie.alphabet, 0, _NO_LETTER)
        self._costs = np.stack([channel.costs, channel.subsequent_costs])
        self._deleted_space_rule = channel.index[DELETED_SPACE]
        by_ocr = channel.group_rules_by_ocr(
            RuleFamily.CONFUSABLE, RuleFamily.LETTER, RuleFamily.MARK, RuleFamily.INSERTED_SPACE
        )
        # Each OCR string has two rule groups, the second without uppercase replacements. Groups 0
        # and 1 are empty, and are used for strings that match no rule.
        self._groups = {ocr: 2 * index for index, ocr in enumerate(by_ocr, 1)}
        groups: list[list[int]] = [[], []]
        # Trying two-letter deletions at every offset would double the run time.
        by_ocr[""] = [rule for rule in by_ocr[""] if len(channel.truth[rule]) == 1]
        for rules in by_ocr.values():
            usable = [r for r in rules if not channel.truth[r].lower().strip(trie.alphabet)]
            usable.sort(key=channel.costs.__getitem__)
            groups += [usable, [r for r in usable if not channel.truth[r][:1].isupper()]]
        self._rules = np.array([rule for rules in groups for rule in rules])
        self._group_starts = np.cumsum([0, *map(len, groups)])
        budgets = np.arange(1, _MAX_RULE_COST + 2)
        self._rule_counts_by_budget = np.array(
            [[np.searchsorted(costs[rules], budgets) for rules in groups] for costs in self._costs]
        )
        truths = to_code_points([truth.lower() for truth in channel.truth], MAX_RULE_LENGTH)
        self._truths = np.where(truths, self._symbols.take(truths, mode="clip"), -1).T.copy()
        first = self._truths[0, self._rules]
        self._first_letters = 1 << np.where(first < 0, _ANY_NODE, first)

    def find_words(self, strings: list[str], cost_limits: Array) -> list[list[list[Edit]]]:
        """Return, for each string, the edit lists of the best words within its cost limit."""
        matches: list[list[list[Edit]]] = [[] for _ in strings]
        for start in range(0, len(strings), _BATCH_SIZE):
            batch = slice(start, start + _BATCH_SIZE)
            history = _EditHistory()
            ends = self._search_batch(strings[batch], cost_limits[batch], history)
            ends = self._select_best_states(ends, cost_limits[batch])
            edits = history.trace_edits(ends.last_edits)
            for string, word_edits in zip(ends.strings.tolist(), edits, strict=True):
                matches[start + string].append(word_edits)
        return matches

    def _get_remaining_costs(
        self, nodes: Array, string_indices: Array, remaining_lengths: Array
    ) -> Array:
        """Return each node's heuristic cost, given each string's remaining length."""
        return self._remaining_costs[
            np.clip(remaining_lengths, 0, _MAX_REMAINING_LENGTH)[string_indices]
            * len(self._trie.letters)
            + nodes
        ]

    def _search_batch(
        self, strings: list[str], cost_limits: Array, history: _EditHistory
    ) -> _SearchStates:
        lengths = np.array(list(map(len, strings)))
        width = int(lengths.max()) + 1
        # A capital inside a word is itself an error, so it matches no letter at zero cost.
        plain = [s.lower() if is_all_caps(s) else s[0].lower() + s[1:] for s in strings]
        letters = self._symbols.take(to_code_points(plain, width), mode="clip")
        groups = np.zeros((MAX_RULE_LENGTH + 1, len(strings), width), int)
        groups[0] = self._groups[""]
        for size in range(1, MAX_RULE_LENGTH + 1):
            groups[size][np.arange(width) <= lengths[:, None] - size] = [
                self._groups.get(string[offset : offset + size], 0)
                for string in strings
                for offset in range(len(string) - size + 1)
            ]
        groups[:, ~np.array(list(map(is_all_caps, strings))), 1:] += 1

        zeros = np.zeros(len(strings), np.int64)
        pending: list[list[_SearchStates]] = [[] for _ in range(width + MAX_RULE_LENGTH)]
        pending[0].append(
            _SearchStates(np.arange(len(strings)), zeros, zeros.astype(float), zeros, zeros)
        )
        ends = []
        for offset in range(width):
            remaining = lengths - offset
            states, max_costs = self._prune_states(
                _concatenate_states(pending[offset]), remaining, cost_limits
            )
            step = _SearchStep(offset, remaining, max_costs, history)
            deletion_states = self._apply_rules(states, groups[0, :, offset], 0, step)
            states = _concatenate_states(
                [states, deletion_states, self._start_next_word(states, step)]
            )
            ends.append(states.select_rows(np.flatnonzero(remaining[states.strings] == 0)))
            matches, children = self._trie.find_children(
                states.nodes, letters[states.strings, offset]
            )
            pending[offset + 1].append(states.select_rows(matches)._replace(nodes=children))
            for size in range(1, MAX_RULE_LENGTH + 1):
                pending[offset + size].append(
                    self._apply_rules(states, groups[size, :, offset], size, step)
                )
        return _concatenate_states(ends)

    def _prune_states(
        self, states: _SearchStates, remaining_lengths: Array, cost_limits: Array
    ) -> tuple[_SearchStates, Array]:
        """Return the states that stay in the beam, and the cost ceiling of each string."""
        estimates = states.costs + self._get_remaining_costs(
            states.nodes, states.strings, remaining_lengths
        )
        order = np.argsort(states.strings * _COST_SPAN + estimates)
        order = order[_mark_first_occurrences(states.strings[order], states.nodes[order])]
        strings, estimates = states.strings[order], estimates[order]
        max_costs = cost_limits.copy()
        np.minimum.at(max_costs, strings, estimates + _BEAM)
        last = np.flatnonzero(strings[_WIDTH:] == strings[:-_WIDTH]) + _WIDTH
        np.minimum.at(max_costs, strings[last], estimates[last] + _SLACK)
        in_beam = estimates <= max_costs[strings]
        in_beam[last] = False
        return states.select_rows(order[in_beam]), max_costs

    def _start_next_word(self, states: _SearchStates, step: _SearchStep) -> _SearchStates:
        """Restart at the trie root the `states` that end a word, assuming OCR deleted a space."""
        word_costs = self._trie.word_costs[states.nodes]
        rows = np.flatnonzero((word_costs < np.inf) & (states.edit_counts < MAX_EDITS))
        states = states._replace(costs=states.costs + word_costs)
        rules = np.full(len(rows), self._deleted_space_rule)
        return self._extend_states(states, (rows, rules, np.zeros_like(rows)), 0, step)

    def _apply_rules(
        self, states: _SearchStates, rule_groups: Array, ocr_length: int, step: _SearchStep
    ) -> _SearchStates:
        """Extend each of `states` by the error rules that match its string, within the cost limit.

        `rule_groups` gives each string's group of rules, which consume `ocr_length` characters.
        """
        states = states.select_rows(np.flatnonzero(rule_groups[states.strings] > 1))
        budgets = step.max_costs[states.strings] - states.costs
        budgets -= self._get_remaining_costs(states.nodes, states.strings, step.remaining)
        budgets = np.clip(
            budgets - _DELETED_LETTER_MARGIN * (ocr_length == 0), 0, _MAX_RULE_COST
        ).astype(int)
        group = rule_groups[states.strings]
        counts = self._rule_counts_by_budget[np.sign(states.edit_counts), group, budgets]
        rows, rule_indices = expand_ranges(
            self._group_starts[group], counts * (states.edit_counts < MAX_EDITS)
        )
        # Most rules fail at their first letter, which a single bit mask test detects.
        children = self._trie.letters[states.nodes] | 1 << _ANY_NODE
        possible = np.flatnonzero(children[rows] & self._first_letters[rule_indices] != 0)
        rows = rows[possible]
        rules, nodes = self._rules[rule_indices[possible]], states.nodes[rows]
        for letters in self._truths:
            active = np.flatnonzero(letters[rules] >= 0)
            matches, children = self._trie.find_children(nodes[active], letters[rules[active]])
            nodes[active] = -1
            nodes[active[matches]] = children
            if len(matches) < len(active):
                alive = np.flatnonzero(nodes >= 0)
                rows, rules, nodes = rows[alive], rules[alive], nodes[alive]
        return self._extend_states(states, (rows, rules, nodes), ocr_length, step)

    def _extend_states(
        self,
        states: _SearchStates,
        transitions: tuple[Array, Array, Array],
        ocr_length: int,
        step: _SearchStep,
    ) -> _SearchStates:
        """Apply `transitions` and return the new states that are within the cost ceiling.

        A transition is a state row, a rule that consumes `ocr_length` characters, and a node.
        """
        rows, rules, nodes = transitions
        strings = states.strings[rows]
        costs = states.costs[rows] + self._costs[np.sign(states.edit_counts)[rows], rules]
        estimates = costs + self._get_remaining_costs(nodes, strings, step.remaining - ocr_length)
        viable = np.flatnonzero(estimates <= step.max_costs[strings])
        rows = rows[viable]
        last_edits = step.history.add_edits(states.last_edits[rows], step.offset, rules[viable])
        return _SearchStates(
            strings[viable], nodes[viable], costs[viable], states.edit_counts[rows] + 1, last_edits
        )

    def _select_best_states(self, final_states: _SearchStates, cost_limits: Array) -> _SearchStates:
        final_states = final_states._replace(
            costs=final_states.costs + self._trie.word_costs[final_states.nodes]
        )
        final_states = final_states.select_rows(
            (final_states.costs <= cost_limits[final_states.strings])
            & (final_states.edit_counts > 0)
        )
        final_states = final_states.select_rows(
            np.lexsort((final_states.costs, final_states.strings))
        )
        _, best_rows = np.unique(final_states.strings << 32 | final_states.nodes, return_index=True)
        final_states = final_states.select_rows(np.sort(best_rows))
        best = np.searchsorted(final_states.strings, final_states.strings)
        ranks = np.arange(len(best)) - best
        return final_states.select_rows(
            (ranks < _MAX_RESULTS)
            & (final_states.costs < final_states.costs[best] + _RESULT_MARGIN)
        )


def is_all_caps(string: str) -> bool:
    """Return whether `string` is uppercase, tolerating one lowercase letter in four."""
    if string[1:].islower():
        return False
    capitals = sum(map(str.isupper, string))
    return len(string) > 1 and capitals >= max(1, 3 * sum(map(str.islower, string)))
