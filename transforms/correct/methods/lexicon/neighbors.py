"""Search for word pairs with similar spellings and similar embeddings.

The published method (see the package docstring) searches each word's nearest neighbors and then
compares spellings. Few neighbors have a similar spelling, so this module compares spellings first,
which yields the same pairs much faster.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from transforms.correct.methods.lexicon.embeddings import Embeddings
from transforms.correct.methods.lexicon.settings import RuleSettings
from transforms.correct.methods.lexicon.words import is_number

SIMILARITY_BATCH_SIZE = 1 << 23
PAIR_BATCH_SIZE = 1 << 14


@dataclass(frozen=True)
class WordPairs:
    """Parallel arrays of word pairs. `word` and `variant` are indices into `Embeddings.words`."""

    word: np.ndarray
    variant: np.ndarray
    distance: np.ndarray
    similarity: np.ndarray

    def select_rows(self, mask: np.ndarray) -> WordPairs:
        return WordPairs(*(column[mask] for column in vars(self).values()))

    def __len__(self) -> int:
        return len(self.word)


def find_pairs_within_edit_distance(embeddings: Embeddings, rules: RuleSettings) -> WordPairs:
    """Return all (word, variant) pairs within the edit distance limit of `rules`.

    Pairs whose variant is more frequent than the word are excluded.
    """
    words = np.array(embeddings.words[: len(embeddings.vectors)], dtype=object)
    limits = np.array([rules.get_max_distance(word) for word in words])
    blocks = [np.empty((3, 0), np.int64)]
    for first, second in _find_deletion_matches(list(words), rules):
        distance = cpdist(words[first], words[second], scorer=Levenshtein.distance, dtype=np.int32)
        for word, variant in ((first, second), (second, first)):
            near = (distance <= limits[word]) & (distance > 0)
            near &= embeddings.counts[variant] <= embeddings.counts[word]
            blocks.append(np.stack([word[near], variant[near], distance[near]]))
    word, variant, distance = np.concatenate(blocks, axis=1)
    _, distinct = np.unique(word * len(words) + variant, return_index=True)
    word, variant, distance = word[distinct], variant[distinct], distance[distinct]
    similarity = np.empty(len(word), np.float32)
    for start in range(0, len(word), PAIR_BATCH_SIZE):
        part = slice(start, start + PAIR_BATCH_SIZE)
        vectors = embeddings.vectors[word[part]], embeddings.vectors[variant[part]]
        similarity[part] = np.einsum("ij,ij->i", *vectors)
    return WordPairs(word, variant, distance, similarity)


def filter_pairs_by_neighbor_rank(
    pairs: WordPairs, vectors: np.ndarray, neighbor_count: int
) -> WordPairs:
    """Keep the pairs whose variant is among the word's `neighbor_count` nearest neighbors.

    `pairs` must be sorted by word.
    """
    words, starts = np.unique(pairs.word, return_index=True)
    ends = np.append(starts[1:], len(pairs))
    mask = np.zeros(len(pairs), bool)
    step = max(SIMILARITY_BATCH_SIZE // len(vectors), 32)
    for first in range(0, len(words), step):
        part = slice(first, first + step)
        rows = vectors[words[part]] @ vectors.T
        for word, row, start, end in zip(words[part], rows, starts[part], ends[part], strict=True):
            row[word] = -np.inf
            for index in range(start, end):
                mask[index] = np.count_nonzero(row > row[pairs.variant[index]]) < neighbor_count
    return pairs.select_rows(mask)


def _find_deletion_matches(
    words: Sequence[str], rules: RuleSettings
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield index arrays of the word pairs that are equal after deleting a few letters.

    Words within edit distance d are equal after at most d deletions from each. The remainders are
    hashed one length at a time to bound memory. A hash collision costs one extra comparison.
    """
    by_length = defaultdict(list)
    for position, word in enumerate(words):
        if not is_number(word):
            by_length[len(word)].append(position)
    letters = {
        length: np.array([words[index] for index in positions]).view(np.uint32).reshape(-1, length)
        for length, positions in by_length.items()
    }
    max_length = max(by_length, default=0)
    weights = np.random.default_rng(0).integers(1 << 63, size=max_length, dtype=np.uint64)
    for size in range(max_length + 1):
        hashes, word_indices = [], []
        for deletion_count in range(_get_max_deletions(size, rules) + 1):
            if (length := size + deletion_count) in letters:
                for columns in combinations(range(length), size):
                    hashes.append(letters[length][:, list(columns)] @ weights[:size])
                    word_indices.append(np.array(by_length[length]))
        if hashes:
            yield from _find_equal_hash_pairs(np.concatenate(hashes), np.concatenate(word_indices))


def _get_max_deletions(remainder_length: int, rules: RuleSettings) -> int:
    """Return how many letters `rules` allows deleting from a word to leave `remainder_length`."""
    can_be_long = remainder_length + rules.distance >= rules.short_length
    return max(rules.distance * can_be_long, rules.short_distance)


def _find_equal_hash_pairs(
    hashes: np.ndarray, word_indices: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    order = np.argsort(hashes)
    hashes, word_indices = hashes[order], word_indices[order]
    starts = np.arange(len(hashes))
    for gap in range(1, len(hashes)):
        starts = starts[starts + gap < len(hashes)]
        starts = starts[hashes[starts] == hashes[starts + gap]]
        if not len(starts):
            return
        yield word_indices[starts], word_indices[starts + gap]
