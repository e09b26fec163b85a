"""Supervised estimation of the channel model from OCR/ground-truth pairs."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from string import ascii_lowercase

import numpy as np
from rapidfuzz.distance import Levenshtein

from transforms.correct.methods.channel.confusions import (
    MAX_RULE_LENGTH,
    Channel,
    Rule,
    RuleFamily,
    build_prior_rules,
    measure_substring_densities,
)
from transforms.correct.methods.channel.sites import MAX_PHRASE_FORMS, PhraseFinder
from transforms.correct.methods.channel.tokens import (
    SPACE,
    equals_ignoring_style,
    split_forms,
    split_parts,
)

_MIN_COUNT = 3
_MAX_RULES = 20_000  # For character rules and phrase rules separately.
_CONFUSABLE_RATE = 2e-4
_MIN_LETTER_FRACTION, _MAX_LETTERS = 5e-4, 40
_DISCOUNT = 0.8
_SMOOTHING_COUNT = 50  # Prevents a rate near 1 for a rare string with a single error.
_TWO_LETTERS = re.compile(r"[^\W\d_]{2}")
_LATIN = re.compile("[ -~£À-ÖØ-öø-ɏ‘’“”–—]*")


def learn_channel(pairs: Sequence[Rule]) -> Channel:
    """Estimate the channel from normalized (OCR, truth) `pairs` with a space at each end."""
    ocr_parts = [split_parts(ocr) for ocr, _ in pairs]
    truth_parts = [split_parts(truth) for _, truth in pairs]
    errors: Counter[Rule] = Counter()
    for source, target in zip(ocr_parts, truth_parts, strict=True):
        errors.update(_find_differing_runs(source, target))
    confusions: Counter[Rule] = Counter()
    for (ocr, truth), count in errors.items():
        # Single letters and digits mostly come from formulas, whose errors differ from prose.
        if _TWO_LETTERS.search(truth) or not any(map(str.isalpha, truth)):
            for rule in _extract_confusions(ocr, truth):
                confusions[rule] += count

    text = "".join(truth for _, truth in pairs)
    count_occurrences = cache(text.count)
    rules = build_prior_rules(_infer_alphabet(text))
    for rule, count in confusions.most_common(_MAX_RULES):
        family = _classify_rule(*rule)
        if count >= _MIN_COUNT and family:
            # With enough pairs every substitution occurs, so a rare one is not a confusable.
            if family == RuleFamily.CONFUSABLE and count < _CONFUSABLE_RATE * count_occurrences(
                rule[1]
            ):
                family = RuleFamily.LETTER
            assumed, rate = rules.get(rule, (family, 0.0))
            rules[rule] = (family if assumed == RuleFamily.LETTER else assumed, rate)
    densities = measure_substring_densities([truth for _, truth in rules], text)
    counts = np.array([confusions[rule] for rule in rules]) - _DISCOUNT
    rates = counts / (densities * len(text) + _SMOOTHING_COUNT)
    rates = np.clip(rates, [rate for _, rate in rules.values()], 1)

    phrases = [
        rule
        for rule, count in errors.most_common(_MAX_RULES)
        if count >= _MIN_COUNT and _is_phrase_rule(*rule)
    ]
    error_counts = np.array([errors[rule] for rule in phrases]) - _DISCOUNT
    phrase_counts = _count_phrases([truth for _, truth in phrases], truth_parts)
    return Channel(
        ocr=[ocr for ocr, _ in [*rules, *phrases]],
        truth=[truth for _, truth in [*rules, *phrases]],
        families=np.array(
            [family for family, _ in rules.values()] + [RuleFamily.PHRASE] * len(phrases)
        ),
        rates=np.hstack([rates, error_counts / (np.maximum(phrase_counts, error_counts) + 3)]),
        densities=np.hstack([densities, phrase_counts / (len(text) + 1)]),
    )


def _infer_alphabet(text: str) -> str:
    """Return the ASCII letters and any other letters that are frequent in the words of `text`."""
    letters = Counter("".join(re.findall(r"[^\W\d_]{4,}", text.lower())))
    min_count = _MIN_LETTER_FRACTION * letters.total()
    common = [letter for letter, count in letters.most_common(_MAX_LETTERS) if count > min_count]
    return "".join(dict.fromkeys([*ascii_lowercase, *common]))


def find_differences(source: Sequence[str], target: Sequence[str]) -> Iterator[tuple[slice, slice]]:
    """Yield the (source, target) slices that differ in a Levenshtein alignment."""
    source_index = target_index = 0
    for block in Levenshtein.opcodes(source, target).as_matching_blocks():
        if (block.a, block.b) != (source_index, target_index):
            yield slice(source_index, block.a), slice(target_index, block.b)
        source_index, target_index = block.a + block.size, block.b + block.size


def _find_differing_runs(source: list[str], target: list[str]) -> Iterator[Rule]:
    """Yield the (OCR, ground truth) strings where the token lists `source` and `target` differ.

    Differences separated by a single space are merged if either changes the token count.
    """
    if source == target:
        return
    runs: list[tuple[slice, slice]] = []
    for ocr_span, truth_span in find_differences(source, target):
        if runs and source[runs[-1][0].stop : ocr_span.start] == [SPACE]:
            last_ocr_span, last_truth_span = runs[-1]
            if len(source[ocr_span]) != len(target[truth_span]) or len(
                source[last_ocr_span]
            ) != len(target[last_truth_span]):
                runs[-1] = (
                    slice(last_ocr_span.start, ocr_span.stop),
                    slice(last_truth_span.start, truth_span.stop),
                )
                continue
        runs.append((ocr_span, truth_span))
    for ocr_span, truth_span in runs:
        ocr, truth = "".join(source[ocr_span]), "".join(target[truth_span])
        if max(len(ocr), len(truth)) <= 40:
            yield ocr, truth


def _extract_confusions(ocr: str, truth: str) -> Iterator[Rule]:
    runs = [
        (ocr[ocr_span], truth[truth_span]) for ocr_span, truth_span in find_differences(ocr, truth)
    ]
    if len(runs) > MAX_RULE_LENGTH:
        return
    for source, target in runs:
        if len(source) == len(target) == 2:
            yield from zip(source, target, strict=True)
        elif max(len(source), len(target)) <= MAX_RULE_LENGTH:
            yield source, target


def _classify_rule(ocr: str, truth: str) -> RuleFamily | None:
    """Return the `RuleFamily` of an error, or None if only style, symbols or spacing differ."""
    if equals_ignoring_style(ocr, truth) or SPACE in ocr + truth or not _is_latin_text(truth):
        return None
    if truth.isalnum():
        return RuleFamily.CONFUSABLE if ocr else RuleFamily.LETTER
    if not ocr or any(character.isalnum() for character in ocr + truth):
        return RuleFamily.LETTER if ocr.isalnum() and not truth else None
    return RuleFamily.MARK


def _is_latin_text(text: str) -> bool:
    """Return whether `text` is Latin script. Greek letters and symbols belong to formulas."""
    return bool(_LATIN.fullmatch(text))


def _is_phrase_rule(ocr: str, truth: str) -> bool:
    if (
        ocr.strip() in ("", "-")
        or not truth
        or equals_ignoring_style(ocr, truth)
        or not _is_latin_text(truth)
    ):
        return False
    if truth.count(SPACE) > ocr.count(SPACE) + 1:
        return False
    return max(len(split_forms(ocr)), len(split_forms(truth))) <= MAX_PHRASE_FORMS


def _count_phrases(phrases: list[str], texts: list[list[str]]) -> np.ndarray:
    finder = PhraseFinder(phrases)
    counts = Counter(phrase for parts in texts for _, _, phrase in finder.find_matches(parts))
    return np.array([counts[phrase] for phrase in phrases], float)
