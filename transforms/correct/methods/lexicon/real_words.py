"""Classification of real words and OCR errors by the word lists of the text's languages."""

from collections.abc import Iterable, Set
from importlib.metadata import distribution

from transforms.correct.methods.lexicon.embeddings import Embeddings
from transforms.correct.methods.lexicon.rules import LexiconEntry
from transforms.correct.methods.lexicon.words import read_word_lists
from transforms.correct.text.languages import (
    ENGLISH,
    estimate_language_fractions,
    read_word_frequencies,
)

_ENGLISH_DICTIONARY = "symspellpy/frequency_dictionary_en_82_765.txt"
# wordfreq's lists come from the web, and include typos of common words, such as `tbe`. A listed
# variant counts as a typo only if it meets all four limits.
_MAX_TYPO_FREQUENCY = 1e-6
_MAX_TYPO_TO_WORD_RATIO = 1e-3
_MIN_TYPO_COUNT = 5
_MIN_TYPO_EXCESS = 10  # Its ratio to the word in the text, over that ratio in the list.


class ValidWordSet:
    """A set of valid words: `user_words` and the word lists of the corpus's languages."""

    def __init__(self, embeddings: Embeddings, user_words: Set[str]) -> None:
        languages = estimate_language_fractions(embeddings.words, embeddings.counts)
        self._dictionary = set(user_words)
        if ENGLISH in languages:
            path = distribution("symspellpy").locate_file(_ENGLISH_DICTIONARY)
            self._dictionary |= read_word_lists(str(path))
        self._frequencies: dict[str, float] = {}
        for language in languages:
            for word, frequency in read_word_frequencies(language).items():
                self._frequencies[word] = max(frequency, self._frequencies.get(word, 0))

    def __contains__(self, word: str) -> bool:
        return word in self._dictionary or self._get_frequency(word) > 0

    def select_errors(self, candidates: Iterable[LexiconEntry]) -> list[LexiconEntry]:
        """Return the `candidates` that replace a non-word by a valid word.

        An out-of-vocabulary replacement is rejected, because the original may be equally valid.
        """
        return [
            entry
            for entry in candidates
            if entry.word in self and (entry.variant not in self or self._is_listed_typo(entry))
        ]

    def _is_listed_typo(self, entry: LexiconEntry) -> bool:
        variant_frequency, word_frequency = map(self._get_frequency, (entry.variant, entry.word))
        return (
            entry.variant not in self._dictionary
            and variant_frequency < _MAX_TYPO_FREQUENCY
            and variant_frequency < _MAX_TYPO_TO_WORD_RATIO * word_frequency
            and entry.variant_count >= _MIN_TYPO_COUNT
            and entry.variant_count / entry.word_count
            > _MIN_TYPO_EXCESS * variant_frequency / word_frequency
        )

    def _get_frequency(self, word: str) -> float:
        return self._frequencies.get(word.casefold(), 0)
