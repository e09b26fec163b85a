"""Word frequencies from wordfreq, and detection of a text's languages."""

from functools import cache

import numpy as np

ENGLISH = "en"

_UNSPACED = ("ja", "ko", "zh")  # Their word lists use a different tokenization.
_MIN_INDICATOR_PROBABILITY, _UNLISTED_PROBABILITY = 1e-4, 1e-7
_MIN_INDICATOR_LENGTH = 3  # Speckle noise is recognized as short words of any language.
_MIN_FRACTION, _MIN_WORD_COUNT = 0.05, 50
_EM_ITERATIONS = 20


def read_word_frequencies(
    language: str, min_probability: float = 0.0, list_name: str = "best"
) -> dict[str, float]:
    """Return the word probabilities of `language`, omitting those below `min_probability`."""
    import wordfreq  # Slow, and only training needs it.

    probabilities: dict[str, float] = {}
    for centibels, words in enumerate(wordfreq.get_frequency_list(language, list_name)):
        if (probability := 10 ** (-centibels / 100)) >= min_probability:
            probabilities |= dict.fromkeys(filter(str.isalpha, words), probability)
    return probabilities


def estimate_language_fractions(forms: list[str], counts: np.ndarray) -> dict[str, float]:
    """Estimate the fraction of a text that is written in each language.

    `forms` are the text's distinct words and `counts` are their occurrence counts. Return only
    English if no language is detected.
    """
    if not counts.any():
        return {ENGLISH: 1.0}
    languages, index, table = _load_indicator_words()
    rows = np.array([index.get(form.casefold(), -1) for form in forms])
    likelihoods, counts = table[rows[rows >= 0]], counts[rows >= 0]
    fractions = np.full(len(languages), 1 / len(languages))
    for _ in range(_EM_ITERATIONS if counts.any() else 0):
        joint = likelihoods * fractions
        fractions = counts @ (joint / joint.sum(axis=1, keepdims=True)) / counts.sum()
    fractions *= (fractions >= _MIN_FRACTION) & (fractions * counts.sum() >= _MIN_WORD_COUNT)
    detected = {
        languages[row]: float(fractions[row] / fractions.sum()) for row in np.flatnonzero(fractions)
    }
    return detected or {ENGLISH: 1.0}


@cache
def _load_indicator_words() -> tuple[list[str], dict[str, int], np.ndarray]:
    """Load the frequent words that are used for language detection.

    Return the language codes, a dict from word to row index, and a probability matrix with one row
    per word and one column per language.
    """
    import wordfreq

    languages = sorted(set(wordfreq.available_languages("small")) - set(_UNSPACED))
    lists = [
        read_word_frequencies(language, _MIN_INDICATOR_PROBABILITY, "small")
        for language in languages
    ]
    words = sorted(
        {w for frequencies in lists for w in frequencies if len(w) >= _MIN_INDICATOR_LENGTH}
    )
    table = np.array(
        [[frequencies.get(word, _UNLISTED_PROBABILITY) for frequencies in lists] for word in words]
    )
    return languages, {word: row for row, word in enumerate(words)}, table
