"""A model's dictionary: the DAWGs of words, of numbers, and of surrounding punctuation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from transforms.ocr.model.characters import Character
from transforms.ocr.model.parts import CorruptModelError, Cursor, ModelPart

_MAGIC = 42
_LAST_OF_NODE, _ENDS_WORD, _FLAG_BITS = 1, 4, 3
# Matches a whole word in the punctuation graph, and any digit in the number graph.
_WILDCARD = 0
_PREFIX_CACHE_SIZE = 1 << 16


class _NodeState(NamedTuple):
    """A graph node (None after a leaf), and whether the path to it is a complete entry."""

    node: int | None
    complete: bool


_ROOT = _NodeState(0, False)
_NO_PUNCTUATION = _NodeState(None, True)


class WordGraph:
    """A directed acyclic word graph, stored as edges. A node is the index of its first edge."""

    def __init__(self, component_bytes: bytes) -> None:
        cursor = Cursor(component_bytes, "word graph")
        magic, labels, count = cursor.read_values("hIi")
        edges = cursor.read_array("<u8", count)
        self._label_bits = labels.bit_length()
        if (
            magic != _MAGIC
            or not count
            or int(edges.max()) >> self._label_bits + _FLAG_BITS >= count
            or not int(edges[-1]) >> self._label_bits & _LAST_OF_NODE
        ):
            raise CorruptModelError("one of its word graphs cannot be read")
        self._edges = edges.astype("=u8").data
        self._branches = cache(self._read_branches)

    def follow_edge(self, state: _NodeState, label: int) -> _NodeState | None:
        return None if state.node is None else self._branches(state.node).get(label)

    def _read_branches(self, node_index: int) -> dict[int, _NodeState]:
        branches = {}
        for edge in self._edges[node_index:]:
            rest, label = divmod(edge, 1 << self._label_bits)
            branches[label] = _NodeState(rest >> _FLAG_BITS or None, bool(rest & _ENDS_WORD))
            if rest & _LAST_OF_NODE:
                break
        return branches


class _Path(NamedTuple):
    """A traversal state in the punctuation graph and in the word or number graph.

    `graph` is None while matching punctuation before or after a word. `word` is None before the
    word, and the final state of a complete dictionary entry after it.
    """

    punctuation: _NodeState
    graph: WordGraph | None = None
    word: _NodeState | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Prefix:
    """The dictionary paths that match a word's prefix, and whether any of them is complete."""

    paths: tuple[_Path, ...]
    complete: bool


class Dictionary:
    def __init__(self, parts: Mapping[int, bytes], characters: Sequence[Character]) -> None:
        self._punctuation, words, self._numbers = (
            WordGraph(parts[part]) if part in parts else None
            for part in (ModelPart.PUNCTUATION_GRAPH, ModelPart.WORD_GRAPH, ModelPart.NUMBER_GRAPH)
        )
        self._graphs = [graph for graph in (words, self._numbers) if graph]
        self._is_digit = [character.is_digit for character in characters]
        bare = tuple(_Path(_NO_PUNCTUATION, graph, _ROOT) for graph in self._graphs)
        self.start = Prefix((_Path(_ROOT),) if self._punctuation else bare, complete=False)
        self.extend_prefix = lru_cache(_PREFIX_CACHE_SIZE)(self._extend_prefix)

    def contains_word(self, labels: Iterable[int]) -> bool:
        prefix = self.start
        for label in labels:
            if not (extended := self.extend_prefix(prefix, label)):
                return False
            prefix = extended
        return prefix.complete

    def _extend_prefix(self, prefix: Prefix, label: int) -> Prefix | None:
        """Return `prefix` extended by `label`, or None if no entry has that prefix."""
        marks, paths = self._punctuation, []
        for punctuation, graph, word in prefix.paths:
            outside = word is None or word.complete
            if marks and outside and (mark := marks.follow_edge(punctuation, label)):
                paths.append(_Path(mark, None, word))
            if graph and word:
                paths += self._extend_word_path(punctuation, graph, word, label)
            elif (
                marks
                and not word
                and (punctuation_state := marks.follow_edge(punctuation, _WILDCARD))
            ):
                for word_graph in self._graphs:
                    paths += self._extend_word_path(punctuation_state, word_graph, _ROOT, label)
        complete = any(mark.complete and (not word or word.complete) for mark, _, word in paths)
        return Prefix(tuple(paths), complete) if paths else None

    def _extend_word_path(
        self, punctuation_state: _NodeState, graph: WordGraph, word_state: _NodeState, label: int
    ) -> list[_Path]:
        is_wildcard = graph is self._numbers and self._is_digit[label]
        next_state = graph.follow_edge(word_state, _WILDCARD if is_wildcard else label)
        return [_Path(punctuation_state, graph, next_state)] if next_state else []
