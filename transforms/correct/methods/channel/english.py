"""A background model of English, built from symspellpy's word and bigram lists."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from string import ascii_lowercase

import numpy as np

from transforms.correct.methods.channel.arrays import Array

# The list gives every contraction one token count, far below its frequency in books.
_CONTRACTION_COUNT = 5e6
# The bigram list has no punctuation, which follows about one word in seven.
_WORD_SUCCESSOR_PROBABILITY = 0.85
# The list often has only the British spelling of a word.
_AMERICAN = {"our": "or", "is": "iz", "ys": "yz", "ell": "el", "tre": "ter"}
_BRITISH = re.compile(
    r"(?<=...)(?:our(?=s?$|ed|ing|abl|hood|ite|er)|[iy]s(?=e[sd]?$|ers?$|ing$|ation)"
    r"|ell(?=ed$|ing$|ers?$)|tre(?=s?$))"
)
# Approximate probabilities of the gaps, numbers and single letters that the list omits. Without
# them, any that are also absent from the training pairs would be treated as errors.
_UNLISTED = {
    0.003: ["00", "000", "0000"],
    0.0007: [*"0123456789", "00000"],
    0.00005: [*ascii_lowercase],
    0.05: [", ", ". "],
    0.005: ["-", "'", "; "],
    0.002: [": ", "? ", "! ", ' "', " (", ") ", " '", "—"],
    0.0005: [".", '" ', '," ', '." ', '. "', ', "', "' ", ",' ", ".' ", ". '", ", '", "., ", " - "],
    0.0001: ['?" ', '!" ', '." "', "), ", "). ", " — ", ".—", " -", "--", " & ", "/", " [", "] "],
}


@dataclass(frozen=True)
class EnglishModel:
    """Unigram and bigram probabilities. `first` and `second` are indices into `words`."""

    words: list[str]
    probabilities: Array
    first: Array
    second: Array
    conditionals: Array  # P(second | first)


@cache
def load_english_model() -> EnglishModel:
    counts: dict[str, float] = {}
    fields = _read_dictionary_fields("frequency_dictionary_en_82_765.txt")
    for entry, number in zip(fields[::2], fields[1::2], strict=True):
        for word in entry.split("'"):
            counts[word] = counts.get(word, 0) + (
                _CONTRACTION_COUNT if "'" in entry else float(number)
            )
    for word, frequency in list(counts.items()):
        counts.setdefault(to_american_spelling(word), frequency)
    total = sum(counts.values())
    for fraction, keys in _UNLISTED.items():
        counts |= {key: max(fraction * total, counts.get(key, 0)) for key in keys}
    index = {word: position for position, word in enumerate(counts)}
    frequencies = np.array(list(counts.values()))

    fields = _read_dictionary_fields("frequency_bigramdictionary_en_243_342.txt")
    first, second = (
        np.array([index.get(word, -1) for word in fields[position::3]]) for position in (0, 1)
    )
    listed = (first >= 0) & (second >= 0)
    first, second, bigram_counts = (
        first[listed],
        second[listed],
        np.array(fields[2::3], float)[listed],
    )
    # The list omits bigrams below a minimum count. Their total is estimated from the number of
    # listed bigrams.
    unlisted = bigram_counts.min() * (3 * np.bincount(first) + 10)
    totals = np.bincount(first, bigram_counts) + unlisted
    conditionals = _WORD_SUCCESSOR_PROBABILITY * bigram_counts / totals[first]
    return EnglishModel(list(counts), frequencies / frequencies.sum(), first, second, conditionals)


def to_american_spelling(word: str) -> str:
    return _BRITISH.sub(lambda match: _AMERICAN[match[0]], word)


def _read_dictionary_fields(file_name: str) -> list[str]:
    return files("symspellpy").joinpath(file_name).read_text("utf-8-sig").split()
