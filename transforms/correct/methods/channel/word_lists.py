"""A compact table of word frequencies in the languages of a corpus."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from transforms.correct.methods.channel.arrays import Array, look_up_values
from transforms.correct.text.languages import ENGLISH, read_word_frequencies

MIN_FUNCTION_WORD_PROBABILITY = 5e-4  # As for `the`, `we` or `or`.

# Scientific text in any language quotes these languages. Each gets this mixture weight.
_QUOTED_LANGUAGES, _QUOTED_FRACTION = ("de", "es", "fr", "it", "nl", "pt"), 1e-3
_MIN_ENGLISH_FRACTION = 0.05


@dataclass(frozen=True)
class WordTable:
    """Word probabilities keyed by checksum, for fast loading. The field names are stored keys.

    Attributes:
        checksums: The sorted CRC-32 checksums of the case-folded words.
        probabilities: The probability for each checksum.
    """

    checksums: Array
    probabilities: Array

    def get_probability(self, word: str) -> float:
        checksum = np.uint32(_compute_checksum(word))
        index = min(int(self.checksums.searchsorted(checksum)), len(self.checksums) - 1)
        return float(self.probabilities[index]) if self.checksums[index] == checksum else 0.0

    def get_probabilities(self, words: Sequence[str]) -> Array:
        return look_up_values(self.checksums, self.probabilities, _compute_checksums(words))


def build_word_table(language_fractions: dict[str, float]) -> WordTable:
    lists = [
        (_load_hashed_word_list(name, "small"), _QUOTED_FRACTION) for name in _QUOTED_LANGUAGES
    ]
    for name, fraction in ({ENGLISH: _MIN_ENGLISH_FRACTION} | language_fractions).items():
        lists.append((_load_hashed_word_list(name, "best"), fraction))
    checksums, inverse = np.unique(np.hstack([table[0] for table, _ in lists]), return_inverse=True)
    probabilities = np.bincount(
        inverse, np.hstack([table[1] * fraction for table, fraction in lists])
    )
    return WordTable(checksums, probabilities.astype(np.float32))


@cache
def _load_hashed_word_list(language: str, list_name: str) -> tuple[Array, Array]:
    words = read_word_frequencies(language, list_name=list_name)
    return _compute_checksums(words), np.fromiter(words.values(), float)


def _compute_checksum(word: str) -> int:
    return zlib.crc32(word.casefold().encode(errors="replace"))


def _compute_checksums(words: Iterable[str]) -> Array:
    return np.fromiter(map(_compute_checksum, words), np.uint32)
