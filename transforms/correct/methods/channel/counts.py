"""Counts of unnormalized tokens, bigrams and hyphenated compounds in a stream of texts."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

import numpy as np

from transforms.correct.methods.channel.arrays import Array, pack_pairs, sum_by_key
from transforms.correct.methods.channel.confusions import BREAKS
from transforms.correct.methods.channel.tokens import BOUNDARY, SPACE, normalize_text, split_parts

_BLOCK_PARTS = 4_000_000
_FIXED_FORMS = (SPACE, BOUNDARY, "-", *(gap for gap in BREAKS if SPACE in gap))
_SPACE, _BOUNDARY, _HYPHEN, *_LINE_ENDS = range(len(_FIXED_FORMS))

PairCounts = tuple[Array, Array]  # Sorted packed indices into `forms`, and their counts.


@dataclass(frozen=True)
class TextCounts:
    forms: list[str]
    counts: Array
    bigrams: PairCounts
    compounds: PairCounts


def count_texts(texts: Iterable[str]) -> TextCounts:
    """Count `texts` in memory proportional to the number of distinct bigrams."""
    numbers = count()
    index = defaultdict(numbers.__next__, zip(_FIXED_FORMS, numbers, strict=False))
    block: list[int] = []
    empty_pairs = (np.zeros(0, np.int64), np.zeros(0))
    total = TextCounts([], np.zeros(0), empty_pairs, empty_pairs)
    for text in texts:
        block.append(_BOUNDARY)
        block += map(index.__getitem__, split_parts(normalize_text(f" {text} ")))
        if len(block) > _BLOCK_PARTS:
            total = _add_block_counts(total, block, list(index))
            block = []
    return _add_block_counts(total, block, list(index))


def _add_block_counts(
    total_counts: TextCounts, form_ids: list[int], forms: list[str]
) -> TextCounts:
    ids = np.array([*form_ids, _BOUNDARY], np.int64)
    # Exclude both halves of a word that is hyphenated at a line break.
    broken = np.flatnonzero(np.isin(ids, _LINE_ENDS))
    for offset in (-1, 0, 1):
        ids[broken + offset] = _BOUNDARY
    hyphens = np.flatnonzero(ids == _HYPHEN)
    compounds = _add_pair_counts(total_counts.compounds, ids[hyphens - 1], ids[hyphens + 1])
    ids = ids[ids != _SPACE]
    counts = np.bincount(ids[ids != _BOUNDARY], minlength=len(forms)).astype(float)
    counts[: len(total_counts.counts)] += total_counts.counts
    return TextCounts(
        forms, counts, _add_pair_counts(total_counts.bigrams, ids[:-1], ids[1:]), compounds
    )


def _add_pair_counts(total_counts: PairCounts, first_ids: Array, second_ids: Array) -> PairCounts:
    inside = (first_ids != _BOUNDARY) & (second_ids != _BOUNDARY)
    keys, counts = np.unique(pack_pairs(first_ids[inside], second_ids[inside]), return_counts=True)
    return sum_by_key(
        np.concatenate([total_counts[0], keys]), np.concatenate([total_counts[1], counts])
    )
