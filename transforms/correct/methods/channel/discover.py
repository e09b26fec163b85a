"""Unsupervised discovery of an OCR engine's systematic confusions, such as `}'` for `y`.

A systematic confusion is a substitution that turns many distinct non-words into words.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from math import inf

from transforms.correct.methods.channel.confusions import MAX_RULE_LENGTH, Channel, Rule, RuleFamily
from transforms.correct.methods.channel.language import LanguageModel
from transforms.correct.methods.channel.variants import is_phonetic_match

_MAX_STRING_LENGTH = 14
_COMMON_WORD_COST, _OBSCURE_WORD_COST = 11.5, 16.0
_MIN_WORD_COUNT = 3
_MIN_EVIDENCE = 1.2  # The number of non-words corrected, multiplied by the fraction corrected.
_MAX_RULES = 200
_OPENING, _CLOSING = '(["“‘', '.,;:?!)]"”'
_JOINING_MARKS = "-‐–—¬\u00ad'’.,;:/"
_JOINED = re.compile(f"[{re.escape(_JOINING_MARKS)}]+")

_Gaps = dict[tuple[str, str], list[str]]  # Maps a word's (prefix, suffix) to the possible infixes.


def discover_confusions(text: str, background_model: LanguageModel, channel: Channel) -> list[Rule]:
    """Return the confusable rules that occur in `text` and are missing from `channel`.

    `background_model` must not be trained on `text`.
    """
    strings = {string.lstrip(_OPENING).rstrip(_CLOSING) for string in text.split()}
    words = {string.lower() for string in strings if string.isalpha()}
    gaps = _index_substrings_by_context(
        {w for w in words if background_model.costs.get(w, inf) < _COMMON_WORD_COST}
    )
    non_words = sorted(string for string in strings if _is_non_word(string, background_model))

    corrections: dict[Rule, dict[str, str]] = defaultdict(dict)
    for string in non_words:
        for rule, word in _iter_substitutions(string, gaps):
            corrections[rule][string] = word
    substring_counts = Counter(
        substring for string in non_words for substring in set(_iter_substrings(string))
    )

    known = {
        (ocr, channel.truth[row].lower())
        for ocr, rows in channel.group_rules_by_ocr(RuleFamily.CONFUSABLE).items()
        for row in rows
    }

    # Each non-word supports only one rule: a known rule, or else the one with the most corrections.
    discovered: list[Rule] = []
    explained: set[str] = set()
    for rule in sorted(
        corrections, key=lambda r: (r not in known, -len(corrections[r]), len(r[0]), r)
    ):
        new = {
            string: word for string, word in corrections[rule].items() if string not in explained
        }
        if rule in known:
            explained.update(new)
        elif _is_systematic_confusion(len(new), substring_counts[rule[0]]) and _is_ocr_error(
            rule, new
        ):
            explained.update(new)
            discovered.append(rule)
    return discovered[:_MAX_RULES]


def _is_systematic_confusion(corrected_count: int, containing_count: int) -> bool:
    """Return whether a substitution rule corrects more non-words than expected by chance.

    `containing_count` non-words contain the rule's OCR string, and it corrects `corrected_count`.
    """
    return corrected_count**2 >= _MIN_EVIDENCE * containing_count


def _is_non_word(string: str, language_model: LanguageModel) -> bool:
    if not 2 < len(string) <= _MAX_STRING_LENGTH or not any(map(str.islower, string)):
        return False
    return not all(
        part.isalpha()
        and (part[1:].islower() or part.isupper() or len(part) == 1)
        and language_model.costs.get(part.lower(), inf) < _OBSCURE_WORD_COST
        for part in _JOINED.split(string.strip(_JOINING_MARKS))
    )


def _index_substrings_by_context(words: set[str]) -> _Gaps:
    gaps: _Gaps = defaultdict(list)
    for word in sorted(words):
        for size in range(1, min(3, len(word))):
            for offset in range(len(word) - size + 1):
                gaps[word[:offset], word[offset + size :]].append(word[offset : offset + size])
    return gaps


def _iter_substrings(string: str) -> Iterator[str]:
    for size in range(1, MAX_RULE_LENGTH + 1):
        yield from (string[offset : offset + size] for offset in range(len(string) - size + 1))


def _iter_substitutions(string: str, substrings_by_context: _Gaps) -> Iterator[tuple[Rule, str]]:
    for offset in range(len(string)):
        head = string[:offset][:1].lower() + string[1:offset]
        for end in range(offset + 1, min(offset + MAX_RULE_LENGTH, len(string)) + 1):
            ocr = string[offset:end]
            for truth in substrings_by_context.get((head, string[end:]), ()):
                # `wr` for `w` is a rule; `wra` for `wa` is only an instance of that rule.
                if len(truth) == 1 or (ocr[0].lower() != truth[0] and ocr[-1] != truth[-1]):
                    yield (ocr, truth), head + truth + string[end:]


def _is_ocr_error(rule: Rule, corrections: dict[str, str]) -> bool:
    """Return False for a rule that describes historical spelling, inflection or hyphenation."""
    ocr, truth = rule
    letters = "".join(filter(str.isalnum, ocr))
    if len(set(corrections.values())) < _MIN_WORD_COUNT or letters.lower() == truth:
        return False
    if _JOINED.fullmatch(ocr) or ocr.isdecimal():
        return False
    if len(ocr) == MAX_RULE_LENGTH and ocr.isalpha() and ocr[1:].islower():
        return False  # Usually a syllable, or a short word whose space was deleted.
    if not (_JOINED.sub("", ocr).isalpha() and ocr.islower()):
        return True
    informative = {
        word
        for string, word in corrections.items()
        if not is_phonetic_match(string, word) and ocr in string.rstrip(_JOINING_MARKS)[:-1]
    }
    return len(informative) >= max(_MIN_WORD_COUNT, len(corrections) / 2)
