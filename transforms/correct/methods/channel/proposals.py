"""Generation of correction hypotheses for each text span that may contain an OCR error."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from transforms.correct.methods.channel import confusions
from transforms.correct.methods.channel.arrays import Array
from transforms.correct.methods.channel.breaks import (
    is_suspended_hyphen,
    is_unlisted_compound,
    propose_dehyphenations,
)
from transforms.correct.methods.channel.confusions import (
    MAX_RULE_LENGTH,
    NO_RULE,
    Channel,
    RuleFamily,
)
from transforms.correct.methods.channel.language import RARE_COST, LanguageModel
from transforms.correct.methods.channel.search import (
    MAX_EDITS,
    MAX_WORD_LENGTH,
    Edit,
    Trie,
    WordSearch,
    is_all_caps,
)
from transforms.correct.methods.channel.sites import (
    MAX_PHRASE_FORMS,
    Hypothesis,
    PhraseFinder,
    SiteKind,
    make_hypothesis,
)
from transforms.correct.methods.channel.tokens import (
    SPACE,
    equals_ignoring_style,
    is_word,
    normalize_text,
    split_forms,
    split_parts,
    to_key,
)

# The maximum gain that context can give a word over its unigram cost, in nats.
_CONTEXT_MARGIN, _RARE_WORD_MARGIN = 6.0, 4.0  # The search is much slower for rare words.
_MAX_COST_LIMIT = 55.0
_COMMON_RATE, _FREQUENT_RATE = 0.01, 5e-4
_MAX_GAP_LENGTH = 6
_ONE_LETTER_WORDS = ("a", "A", "I", "O")
# Other letters are ambiguous, or are units or labels: `1S50`, `1990s`, `3D`.
_DIGITS = {"O": "0", "o": "0", "I": "1", "l": "1"}
# Inserted spaces occur in runs. Each after the first costs this fraction of the first.
_EXTRA_SPACE_WEIGHT = 0.4
_MAX_CACHE_SIZE = 300_000

Query = tuple[SiteKind, str]


class _TrieLookup(NamedTuple):
    """A substring of a candidate span to search for in the vocabulary trie."""

    query: Query
    string: str
    before: str = ""
    after: str = ""
    rules: tuple[int, ...] = ()


def _make_identity_hypothesis(form: str) -> Hypothesis:
    return Hypothesis(form, (form,), (NO_RULE,) * MAX_EDITS)


def _is_unambiguous_error(ocr: str, truth: str) -> bool:
    """Return whether `ocr` for `truth` is an error even in a name, e.g. `\\V` for `W`."""
    if any(map(str.isdigit, ocr)) and not ocr.isalnum():
        return False  # `3-fold`, `5-lobed`
    if not truth.isascii():
        return False  # Letters such as `ß` are too rare in the pairs for a reliable rate.
    return not ocr.isalpha() or (ocr.isupper() and (truth.islower() or len(ocr) > 1))


def _restore_case(word: str, ocr: str) -> str:
    if is_all_caps(word) or (is_all_caps(ocr) and not word.islower()):
        return word.upper()
    if word[:2] == ocr[:2] == "Mc":
        return "Mc" + word[2:].capitalize()
    capital = word[:1].isupper() or (word[1:2].isupper() and ocr[0].isupper())
    return word.capitalize() if capital else word.lower()


class HypothesisProposer:
    """A generator of correction hypotheses, cached by (span kind, text) query."""

    def __init__(self, language_model: LanguageModel, channel: Channel, trie: Trie) -> None:
        self.language = language_model
        self._channel = channel
        self._search = WordSearch(trie, channel)
        self._alphabet = frozenset(trie.alphabet)
        self._phrase_rules = channel.group_rules_by_ocr(RuleFamily.PHRASE)
        self._gap_rules = channel.group_rules_by_ocr(
            RuleFamily.MARK, RuleFamily.SPACED_MARK, RuleFamily.DELETED_SPACE
        )
        self._digit_rules = {
            letter: channel.index[letter, digit]
            for letter, digit in _DIGITS.items()
            if (letter, digit) in channel.index
        }
        common = (channel.families == RuleFamily.CONFUSABLE) & (channel.rates > _COMMON_RATE)
        self._unambiguous_rules = [
            (channel.ocr[rule], rule)
            for rule in np.flatnonzero(common).tolist()
            if _is_unambiguous_error(channel.ocr[rule], channel.truth[rule])
        ]
        is_frequent = (channel.families == RuleFamily.CONFUSABLE) & (channel.rates > _FREQUENT_RATE)
        ocr_strings = (channel.ocr[rule] for rule in np.flatnonzero(is_frequent).tolist())
        self.frequent_confusions = frozenset(
            ocr for ocr in ocr_strings if len(ocr) == 2 and not ocr.isalnum()
        )
        self._cache: dict[Query, list[Hypothesis]] = {}
        self.phrases = PhraseFinder(self._phrase_rules)

    def propose_hypotheses(self, queries: list[Query]) -> list[list[Hypothesis]]:
        """Return the correction hypotheses for each of `queries`.

        For a single-token query, the first hypothesis is the unchanged text.
        """
        # Another thread may be reading the cache, so it is replaced rather than cleared.
        if len(self._cache) > _MAX_CACHE_SIZE:
            self._cache = {}
        cache, known = self._cache, self.language.costs
        results = {q: list(self._propose_direct_hypotheses(*q)) for q in queries if q not in cache}
        lookups = [
            lookup
            for query in results
            for lookup in self._iter_lookups(query)
            if self._is_searchable_string(lookup.string)
        ]
        strings = [lookup.string for lookup in lookups]
        costs = self._compute_string_costs(strings)
        margins = np.where(costs < RARE_COST, _CONTEXT_MARGIN, _RARE_WORD_MARGIN)
        matches = self._search.find_words(strings, np.minimum(costs + margins, _MAX_COST_LIMIT))
        for lookup, words in zip(lookups, matches, strict=True):
            rewrites = {
                self._apply_edits(lookup.string, edits): edits
                for edits in self._propose_oov_edits(lookup)
            }
            rewrites = {w: e for w, e in rewrites.items() if w.isalpha() and w.lower() not in known}
            rewrites |= {self._apply_edits(lookup.string, edits): edits for edits in words}
            for word, edits in rewrites.items():
                parts = word.split(SPACE)
                if len(parts) > 1 and (SPACE in lookup.string or lookup.rules):
                    continue  # `het op` is not `he top`.
                if word != lookup.string and all(
                    len(w) > 1 or w in _ONE_LETTER_WORDS for w in parts
                ):
                    rules = (*(rule for _, rule in edits), *lookup.rules)
                    hypothesis = make_hypothesis(lookup.before + word + lookup.after, *rules)
                    if len(hypothesis.forms) <= MAX_PHRASE_FORMS:
                        results[lookup.query].append(hypothesis)
        cache.update(results)
        return [cache[query] for query in queries]

    def _compute_string_costs(self, strings: list[str]) -> Array:
        index: dict[str, int] = {}
        forms = [[index.setdefault(f, len(index)) for f in split_forms(item)] for item in strings]
        costs = self.language.compute_costs(
            self.language.encode_forms(list(index)), np.arange(len(index))
        )
        return np.array([sum(map(costs.item, item)) for item in forms])

    def _propose_direct_hypotheses(self, site_kind: SiteKind, text: str) -> Iterator[Hypothesis]:
        """Yield the hypotheses that need no trie search."""
        if site_kind is SiteKind.FORM:
            yield _make_identity_hypothesis(text)
            if not is_word(text):
                yield from self._propose_gap_hypotheses(text)
            elif len(text) == 1:
                rules = (self._channel.index.get((text, word)) for word in _ONE_LETTER_WORDS)
                yield from (
                    make_hypothesis(self._channel.truth[rule], rule) for rule in rules if rule
                )
            elif not text.isalpha():
                yield from self._propose_numeric_hypothesis(text)
        elif site_kind is SiteKind.SPLIT_WORD:
            joined = make_hypothesis(
                text.replace(SPACE, ""), self._channel.index[confusions.INSERTED_SPACE]
            )
            yield joined._replace(repeats=1 + _EXTRA_SPACE_WEIGHT * (text.count(SPACE) - 1))
        elif site_kind is SiteKind.BREAK:
            yield from propose_dehyphenations(text, self.language, self._channel)
        elif site_kind is SiteKind.PHRASE:
            for rule in self._phrase_rules[text]:
                yield make_hypothesis(self._channel.truth[rule], rule)

    def _iter_lookups(self, query: Query) -> Iterator[_TrieLookup]:
        site, text = query
        if site is SiteKind.NOISE or (site is SiteKind.FORM and is_word(text)):
            yield _TrieLookup(query, text)
        elif site is SiteKind.NOISE_BEFORE:
            gap = split_parts(text)[0]
            for marks in range(1, min(len(gap.rpartition(SPACE)[2]), 2) + 1):
                yield _TrieLookup(query, text[len(gap) - marks :], before=gap[:-marks])
        elif site is SiteKind.NOISE_AFTER:
            gap = split_parts(text)[-1]
            marks = 2 if gap[:2] in self.frequent_confusions else 1
            yield _TrieLookup(query, text[: -len(gap)] + gap[:marks], after=gap[marks:])
        elif site is SiteKind.BREAK:
            _, head, gap, tail, _ = split_parts(text)
            unknown = (head + tail).lower() not in self.language.costs
            hyphen_checks = (
                test(head, tail, self.language)
                for test in (is_suspended_hyphen, is_unlisted_compound)
            )
            if SPACE in gap and unknown and not any(hyphen_checks):
                yield _TrieLookup(query, head + tail, rules=(self._channel.index[gap, ""],))

    def _propose_oov_edits(self, lookup: _TrieLookup) -> Iterator[list[Edit]]:
        """Yield edits that apply unambiguous OCR error rules to the unknown `lookup.string`.

        The result may also be out of vocabulary, so that names can be corrected.
        """
        string = lookup.string
        if len(string) > 3 and string.lower() not in self.language.costs:
            for ocr, rule in self._unambiguous_rules:
                if ocr in string:
                    yield [(string.index(ocr), rule)]

    def _is_searchable_string(self, string: str) -> bool:
        letters = sum(map(self._alphabet.__contains__, string.lower()))
        is_frequent = (
            string[:2] in self.frequent_confusions or string[-2:] in self.frequent_confusions
        )
        return 1 < len(string) <= min(2 * letters + is_frequent, MAX_WORD_LENGTH)

    def _apply_edits(self, string: str, edits: list[Edit]) -> str:
        word = string
        for offset, rule in edits:
            ocr = self._channel.ocr[rule]
            word = word[:offset] + self._channel.truth[rule] + word[offset + len(ocr) :]
        return SPACE.join(_restore_case(part, string) for part in word.split(SPACE))

    def _propose_numeric_hypothesis(self, word: str) -> Iterator[Hypothesis]:
        """Yield the number that `word` represents if OCR replaced digits by letters: `I640`."""
        if word[0] in "Oo" or (word[-1] == "o" and len(word) <= 3):
            return  # `O2`, or `18o` for `18°`
        letters = [character for character in word if not character.isdecimal()]
        if 0 < len(letters) <= len(word) / 2 and set(letters) <= self._digit_rules.keys():
            rules = [self._digit_rules[letter] for letter in letters]
            yield make_hypothesis(word.translate(str.maketrans(_DIGITS)), *rules)

    def _propose_gap_hypotheses(self, gap: str) -> Iterator[Hypothesis]:
        # A hyphen or dash between words may be correct: `post-war`, or `pre- and post-war`.
        if len(gap) > _MAX_GAP_LENGTH or gap in ("-", "- ", " - ", " – ", " — "):
            return
        best_rules: dict[str, int] = {}
        for offset in range(len(gap)):
            for end in range(offset + 1, min(offset + MAX_RULE_LENGTH, len(gap)) + 1):
                for rule in self._gap_rules.get(gap[offset:end], ()):
                    text = normalize_text(gap[:offset] + self._channel.truth[rule] + gap[end:])
                    best_rule = best_rules.get(text, rule)
                    best_rules[text] = min(rule, best_rule, key=self._channel.costs.__getitem__)
        for text, rule in best_rules.items():
            known = text == SPACE or to_key(text) in self.language.costs
            if known and not equals_ignoring_style(text, gap):
                yield make_hypothesis(text, rule)
