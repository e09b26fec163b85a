"""Background word frequencies for the languages of a corpus."""

from dataclasses import dataclass

import numpy as np

from transforms.correct.methods.channel.arrays import Array
from transforms.correct.methods.channel.english import load_english_model
from transforms.correct.text.languages import ENGLISH, read_word_frequencies

# Rarer list entries are often misspellings, so they are never correction targets.
_MIN_PROBABILITY = 1e-7
_MIN_ENGLISH_FRACTION = 0.01


@dataclass(frozen=True)
class BackgroundVocabulary:
    """A mixture of word lists. English comes first, so that its bigram indices remain valid."""

    words: list[str]
    probabilities: Array
    english_fractions: Array  # P(the text is English here | word)
    language_fractions: Array  # Fraction of the corpus in the languages that list the word.


def build_background_vocabulary(language_fractions: dict[str, float]) -> BackgroundVocabulary:
    """Mix the word lists of the languages in `language_fractions`, weighted by those fractions."""
    english = load_english_model()
    english_fraction = max(language_fractions.get(ENGLISH, 0), _MIN_ENGLISH_FRACTION)
    lists = {
        name: read_word_frequencies(name, _MIN_PROBABILITY)
        for name in language_fractions
        if name != ENGLISH
    }
    words = list(
        dict.fromkeys([*english.words, *(w for word_list in lists.values() for w in word_list)])
    )
    in_english = np.pad(english.probabilities, (0, len(words) - len(english.words)))
    probabilities, fractions = english_fraction * in_english, english_fraction * (in_english > 0)
    for name, listed in lists.items():
        # Only the English list has numbers and punctuation, so all languages share those entries.
        frequencies = np.array(
            [
                listed.get(word, 0) if word.isalpha() else other
                for word, other in zip(words, in_english.tolist(), strict=True)
            ]
        )
        probabilities += language_fractions[name] * frequencies / frequencies.sum()
        fractions += language_fractions[name] * (frequencies > 0)
    return BackgroundVocabulary(
        words, probabilities, english_fraction * in_english / probabilities, fractions
    )
