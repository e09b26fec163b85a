"""Word normalization for lexicon lookup, and loading of word lists."""

import re
import unicodedata

from transforms.core.errors import UserError
from transforms.correct.documents.discovery import Locations, expand_uris
from transforms.correct.text.words import HYPHENS, WORD
from transforms.system.text_files import open_text

_LINE_END_HYPHEN = re.compile(rf"[{HYPHENS}](?<=\w.)[ \t]*[\r\n]\s*(?=\w)")


def to_key(text: str) -> str:
    return unicodedata.normalize("NFC", text.lower())


def extract_keys(text: str) -> list[str]:
    """Return the lowercase words of `text`, joining those hyphenated at a line break."""
    return WORD.findall(to_key(_LINE_END_HYPHEN.sub("", text)))


def is_number(word: str) -> bool:
    """Return whether at most half of the characters of `word` are letters, as in `10th`."""
    return 2 * sum(map(str.isalpha, word)) <= len(word)


def match_case(ocr: str, word: str) -> str:
    """Return `word` in the letter case of `ocr`, ignoring non-initial capitals as in `aU`."""
    if ocr.isupper() and len(ocr) > 1:
        return word.upper()
    # An `I` recognized for `l`, as in `Iong`, does not indicate capitalization.
    is_ocr_error = ocr[0] == "I" and word[0] == "l"
    return word.capitalize() if ocr[0].isupper() and not is_ocr_error else word


def read_word_lists(uris: Locations) -> frozenset[str]:
    """Read the words from plain lists, frequency lists or Hunspell `.dic` files."""
    words: set[str] = set()
    for uri in expand_uris(uris):
        with open_text(uri) as lines:
            file_words = {word for line in lines for word in extract_keys(line.partition("/")[0])}
        if not file_words:
            raise UserError(f"the word list {uri} contains no words")
        words |= file_words
    return frozenset(words)
