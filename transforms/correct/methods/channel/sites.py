"""Detection of candidate spans: consecutive tokens that may contain a single OCR error."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from enum import IntEnum
from math import inf
from typing import NamedTuple

from transforms.correct.methods.channel.confusions import AMBIGUOUS_BREAKS, BREAKS, NO_RULE
from transforms.correct.methods.channel.language import LanguageModel
from transforms.correct.methods.channel.search import MAX_EDITS
from transforms.correct.methods.channel.tokens import BOUNDARY, SPACE, split_forms, split_parts

MAX_PHRASE_FORMS = 3

_MIN_RARE_WORD_LENGTH = 6
_MAX_MARKS = 3
_FUNCTION_WORD_COST, _MIN_FAMILIAR_PROBABILITY = 7.0, 3e-6
_DASHES = frozenset(("-", "–", "—", "--", ".—", ",—"))
_USUAL_BEFORE = frozenset(" ([{\"'“‘-–—")
_USUAL_AFTER = frozenset(" .,;:?!)]}\"'”’-–—")


class SiteKind(IntEnum):
    """The kind of error that a span of text may contain."""

    FORM = 0
    SPLIT_WORD = 1  # `Junc t ion`
    BREAK = 2  # `atmo- sphere`
    NOISE = 3  # `s(ized`, `sign iftcantly`
    NOISE_BEFORE = 4  # ` \Villiam`
    NOISE_AFTER = 5  # `th» `
    PHRASE = 6


SiteMatch = tuple[int, int, SiteKind, str]  # (start part, end part, kind, text)


class Hypothesis(NamedTuple):
    """A possible ground truth for the OCR text of a candidate span."""

    text: str
    forms: tuple[str, ...]
    rules: tuple[int, ...]  # Padded with NO_RULE to MAX_EDITS.
    repeats: float = 1.0  # Multiplies the channel cost.


def make_hypothesis(text: str, *rules: int) -> Hypothesis:
    return Hypothesis(text, split_forms(text), (*rules, *[NO_RULE] * MAX_EDITS)[:MAX_EDITS])


class PhraseFinder:
    """A matcher for a set of phrases that matches only at token boundaries."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._phrases = set(phrases)
        self._prefixes: set[str] = set()
        for phrase in self._phrases:
            parts = [part for part in split_parts(phrase) if part]
            self._prefixes.update("".join(parts[:end]) for end in range(1, len(parts) + 1))

    def find_matches(self, parts: list[str]) -> Iterator[tuple[int, int, str]]:
        prefixes = self._prefixes
        for start in [index for index, part in enumerate(parts) if part in prefixes]:
            phrase = ""
            for end in range(start, len(parts)):
                phrase += parts[end]
                if phrase not in prefixes:
                    break
                if phrase in self._phrases:
                    yield start, end + 1, phrase


def find_sites(
    parts: list[str],
    language_model: LanguageModel,
    phrase_finder: PhraseFinder,
    frequent_confusions: frozenset[str],
) -> Iterator[SiteMatch]:
    """Yield the multi-token spans of `parts` that may contain an OCR error.

    `parts` alternates between words and separators, and starts and ends with BOUNDARY.
    `frequent_confusions` holds the two-character strings, not wholly alphanumeric, that the OCR
    engine often outputs for a letter.
    """
    lowercase_parts = [part.lower() for part in parts]
    known = language_model.costs
    is_oov = [False] * len(parts)
    is_oov[::2] = [
        w not in known and not w.isdecimal() and w != BOUNDARY for w in lowercase_parts[::2]
    ]
    first, has_noise = 0, False  # `first` starts the current run of unspaced words.
    for index in range(1, len(parts), 2):
        before, gap, after = parts[index - 1 : index + 2]
        if SPACE in gap or gap in _DASHES:
            if first < index - 3 and has_noise:
                yield _make_site_match(parts, first, index, SiteKind.NOISE)
            if gap != SPACE or parts[max(first - 1, 0)] != SPACE:
                yield from _find_sites_with_punctuation(
                    parts, first, index, has_noise or is_oov[first], frequent_confusions
                )
            first, has_noise = index + 1, False
        if gap == SPACE:
            if before.isalpha() and after.isalpha():
                yield from _find_split_words(parts, lowercase_parts, index - 1, language_model)
            if (is_oov[index - 1] or is_oov[index + 1]) and _is_split_word_candidate(
                before, after, language_model
            ):
                yield _make_site_match(parts, index - 1, index + 2, SiteKind.NOISE)
            continue
        has_confusion = not frequent_confusions.isdisjoint(
            (before[-1] + gap[0], gap[:2], gap[-1] + after[0], gap[-2:])
        )
        is_break = gap in BREAKS or (
            gap in AMBIGUOUS_BREAKS
            and after.islower()
            and lowercase_parts[index - 1] + after in known
        )
        if is_break and before[-1].isalpha() and after[0].isalpha():
            yield _make_site_match(parts, index - 1, index + 2, SiteKind.BREAK)
        if SPACE not in gap and (has_confusion or gap not in BREAKS):
            plain = not (is_oov[index - 1] or is_oov[index + 1])
            ordinary = plain and (gap in _DASHES or (gap in "'’" and len(after) <= 2))
            if has_confusion or (len(gap) <= _MAX_MARKS and not ordinary):
                yield _make_site_match(parts, index - 1, index + 2, SiteKind.NOISE)
                has_noise = gap not in _DASHES
    for start, end, phrase in phrase_finder.find_matches(parts):
        yield start, end, SiteKind.PHRASE, phrase


def _make_site_match(
    parts: list[str], start_index: int, end_index: int, site_kind: SiteKind
) -> SiteMatch:
    return start_index, end_index, site_kind, "".join(parts[start_index:end_index])


def _find_sites_with_punctuation(
    parts: list[str],
    start_index: int,
    end_index: int,
    is_oov: bool,
    frequent_confusions: frozenset[str],
) -> Iterator[SiteMatch]:
    """Yield candidate spans that extend `parts[start_index:end_index]` by adjacent punctuation.

    Such punctuation may be a misrecognized letter.
    """
    if parts[start_index] == BOUNDARY:
        return
    before, after = parts[start_index - 1], parts[end_index]
    has_confusion = (
        before[-1] + parts[start_index][0] in frequent_confusions
        or before[-2:] in frequent_confusions
    )
    if SPACE in before and (
        has_confusion or before[-1] not in (SPACE if is_oov else _USUAL_BEFORE)
    ):
        yield _make_site_match(parts, start_index - 1, end_index, SiteKind.NOISE_BEFORE)
        if end_index > start_index + 1:
            yield _make_site_match(parts, start_index - 1, start_index + 1, SiteKind.NOISE_BEFORE)
    has_confusion = (
        parts[end_index - 1][-1] + after[0] in frequent_confusions
        or after[:2] in frequent_confusions
    )
    unusual = after not in BREAKS and after[0] not in (" .," if is_oov else _USUAL_AFTER)
    if SPACE in after and (has_confusion or unusual):
        yield _make_site_match(parts, start_index, end_index + 1, SiteKind.NOISE_AFTER)
        if end_index > start_index + 1:
            yield _make_site_match(parts, end_index - 1, end_index + 1, SiteKind.NOISE_AFTER)


def _is_split_word_candidate(head: str, tail: str, language_model: LanguageModel) -> bool:
    """Return whether `head` and `tail` may be one misrecognized word, e.g. `sign iftcantly`."""
    if not tail.islower() or head.isdecimal():
        return False
    if min(map(language_model.listed.get_probability, (head, tail))) > _MIN_FAMILIAR_PROBABILITY:
        return False
    return all(
        len(half) == 1 or language_model.costs.get(half.lower(), inf) > _FUNCTION_WORD_COST
        for half in (head, tail)
    )


def _find_split_words(
    parts: list[str], lowercase_parts: list[str], start_index: int, language_model: LanguageModel
) -> Iterator[SiteMatch]:
    keys, word, index = language_model.keys, lowercase_parts[start_index], start_index
    while parts[index + 1] == SPACE and parts[index + 2].isalpha():
        index += 2
        if parts[index][0].isupper() and not parts[index - 2].isupper():
            return  # `Le Page`
        word += lowercase_parts[index]
        if word in language_model.costs:
            yield (
                start_index,
                index + 1,
                SiteKind.SPLIT_WORD,
                "".join(parts[start_index : index + 1]),
            )
        else:
            if (
                index == start_index + 2
                and parts[index].islower()
                and _is_split_oov_word(lowercase_parts, start_index, language_model)
            ):
                yield (
                    start_index,
                    index + 1,
                    SiteKind.SPLIT_WORD,
                    "".join(parts[start_index : index + 1]),
                )
            following = bisect_left(keys, word)
            if following == len(keys) or not keys[following].startswith(word):
                return


def _is_split_oov_word(
    lowercase_parts: list[str], start_index: int, language_model: LanguageModel
) -> bool:
    """Return whether the two words at `start_index` are fragments of one rare word.

    The joined word must be in the frequency lists of `language_model`.
    """
    head, _, tail = lowercase_parts[start_index : start_index + 3]
    if len(head) > 1 and head in language_model.costs and tail in language_model.costs:
        return False
    get_probability = language_model.listed.get_probability
    joined = get_probability(head + tail) if len(head + tail) >= _MIN_RARE_WORD_LENGTH else 0
    return joined > 0 and (
        len(head) == 1 or joined > min(get_probability(head), get_probability(tail))
    )
