"""Phonetic and orthographic tests that distinguish spelling variants from OCR errors."""

import re

from transforms.correct.methods.channel.english import to_american_spelling
from transforms.correct.text.words import strip_accents

_SAME_SOUND = str.maketrans("kqz", "ccs", "aeiouyjvw'’")
_DOUBLED = re.compile(r"(.)\1+")
# Letters that printers once used for one another.
_INTERCHANGEABLE = str.maketrans("vjy", "uii")
_ELISION = re.compile(r"(?<=[^\W\d_]{2})['’](?:\Z|[a-z]{1,3}\Z)|\A['’](?=[a-z])")


def is_phonetic_match(first_word: str, second_word: str) -> bool:
    """Return whether the words have the same consonant skeleton, like `shew` and `show`."""
    return _extract_consonants(first_word) == _extract_consonants(second_word)


def are_variant_candidates(first_word: str, second_word: str) -> bool:
    """Return whether the words match phonetically and differ by more than added accents.

    An OCR engine that is set to the wrong language adds accents.
    """
    return is_phonetic_match(first_word, second_word) and strip_accents(first_word) != second_word


def is_conventional_variant(variant: str, standard_word: str) -> bool:
    """Return whether `variant` is a conventional variant of `standard_word`, like `vpon` of `upon`.

    Variants include historical spellings (`zyn`), elisions (`tortur'd`), British spellings
    (`summarise`) and plurals (`cats`).
    """
    if len(standard_word) > 2 and variant == standard_word + "s":
        return True
    if (elided := _ELISION.search(variant)) and len(variant) == len(standard_word):
        offset = elided.start()
        return (
            variant[:offset] + standard_word[offset] + variant[offset + 1 :] == standard_word
            and standard_word[offset].isalpha()
        )
    first_key, second_key = (
        to_american_spelling(word.lower()).replace("ij", "y").translate(_INTERCHANGEABLE)
        for word in (variant, standard_word)
    )
    return first_key == second_key and variant.lower() != standard_word.lower()


def _extract_consonants(word: str) -> str:
    return _DOUBLED.sub(r"\1", strip_accents(word.lower()).translate(_SAME_SOUND))
