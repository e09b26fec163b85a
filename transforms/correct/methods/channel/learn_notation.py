"""Learning of high-precision notation rules from OCR/ground-truth pairs."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import sqrt

from transforms.correct.documents.inputs import TextPair
from transforms.correct.methods.channel.english import load_english_model
from transforms.correct.methods.channel.learn import find_differences
from transforms.correct.methods.channel.notation import (
    ANY,
    LETTERS,
    MAX_RULE_TOKENS,
    NUMBERS,
    POWER,
    Context,
    Notation,
    TokenMatcher,
    extract_cue_words,
    iter_contexts,
    split_tokens,
)
from transforms.correct.methods.channel.symbols import is_numeral, synthesize_symbol_errors
from transforms.correct.methods.channel.tokens import equals_ignoring_style

_MAX_TRUTH_LENGTH = 10
_MIN_USES, _MIN_DOCUMENTS, _MIN_USES_IN_FEWER_DOCUMENTS = 4, 3, 10
_MIN_CONFIDENCE, _MIN_LETTER_CONFIDENCE = 0.7, 0.85  # `Ax` or `Mo` may be correct in other fields.
_MAX_DOCUMENT_WEIGHT, _SMOOTHING_WEIGHT = 4.0, 0.5  # A document with one use has weight 1.
_SYNTHETIC_WEIGHT = 0.25  # Relative to a real error.
_OTHER_ERROR_WEIGHT = 0.4  # A false correction costs less where the text has another error.
_MIN_CUE_RATIO = 15.0  # Minimum ratio of a cue's frequency in the pairs to that in English.
_UNLISTED_PROBABILITY, _MIN_COMMON_PROBABILITY = 1e-7, 1e-6
# These are correct as often as not, and a false correction of one would be undetectable.
_OPERATORS = " <>+-=*/$#"
_PROSE = re.compile(r"(?:[A-Z]?[a-zß-ÿ]++|[\s.,;:?!'\"‘’“”()\[\]–—-])*")
_LETTER = re.compile(r" ?[A-Za-z][.,;]? ?")
_NUMBER = re.compile(r" ?[-~]?\d+ ?")
# An exponent of -1 and a subscript 0 are conventional. Any other digit is data.
_CONVENTIONAL_DIGITS = re.compile("⁻¹(?![⁰-⁹¹²³])|(?<![₀-₉])₀(?![₀-₉])")

_Pattern = tuple[str, Context]  # An OCR string and its context.


@dataclass(frozen=True)
class _WeightedExample:
    pair: TextPair
    weight: float
    tokens: list[str]  # The OCR tokens.
    errors: dict[tuple[int, int], str]  # Maps each erroneous token range to its ground truth.

    @classmethod
    def from_pair(cls, pair: TextPair, weight: float) -> _WeightedExample:
        ocr, truth_tokens = split_tokens(pair.ocr)[0], split_tokens(pair.truth)[0]
        runs = find_differences(ocr, truth_tokens)
        return cls(
            pair, weight, ocr, {(a.start, a.stop): "".join(truth_tokens[b]) for a, b in runs}
        )


def learn_notation(pairs: Sequence[TextPair]) -> Notation:
    """Learn notation rules from `pairs`, whose texts must be normalized."""
    examples = [_WeightedExample.from_pair(pair, 1) for pair in pairs]
    examples += [
        _WeightedExample.from_pair(pair, _SYNTHETIC_WEIGHT)
        for pair in synthesize_symbol_errors(pairs)
    ]
    uses = _find_rule_uses(examples)
    occurrences = _count_occurrences({pattern for pattern, _ in uses}, examples)
    cues = _find_cue_words(pairs)

    notation = Notation([], [], [], [], [], [], sorted(cues))
    accepted: set[_Pattern] = set()
    # General rules come first, and make their specializations redundant.
    for (pattern, truth), matches in sorted(uses.items(), key=lambda use: (-len(use[1]), use[0])):
        ocr, (before, after) = pattern
        confidence = _compute_confidence(matches, occurrences[pattern])
        wider = ((ocr, context) for context in product((ANY, before), (ANY, after)))
        if confidence < _MIN_CONFIDENCE or not accepted.isdisjoint(wider):
            continue
        rule_cues: set[str] = set()
        if not _meets_min_document_count(matches):
            rule_cues = cues & extract_cue_words(
                " ".join(example.pair.truth for example in matches)
            ) - extract_cue_words(ocr)
            if not rule_cues:
                continue
        elif ocr.isalpha() and confidence < _MIN_LETTER_CONFIDENCE:
            continue
        accepted.add(pattern)
        notation.reads.append(ocr)
        notation.befores.append(before)
        notation.afters.append(after)
        notation.truths.append(truth)
        notation.confidences.append(confidence)
        notation.own_cues.append(sorted(rule_cues))
    return notation


def _find_rule_uses(
    examples: list[_WeightedExample],
) -> dict[tuple[_Pattern, str], list[_WeightedExample]]:
    uses: dict[tuple[_Pattern, str], list[_WeightedExample]] = defaultdict(list)
    for example in examples:
        for (first, last), truth in example.errors.items():
            ocr = "".join(example.tokens[first:last])
            if last - first <= MAX_RULE_TOKENS and _is_notation_error(ocr, truth):
                for context in iter_contexts(example.tokens, first, last):
                    uses[(ocr, context), truth].append(example)
    return {
        (pattern, truth): matches
        for (pattern, truth), matches in uses.items()
        if len(matches) >= _MIN_USES
        and _is_safe_rule(*pattern, truth)
        and (_meets_min_document_count(matches) or _is_domain_term(*pattern, truth, len(matches)))
    }


def _is_notation_error(ocr: str, truth: str) -> bool:
    """Return whether the error is in notation, rather than in prose, spacing or dash style."""
    if not ocr.strip(_OPERATORS) or len(truth) > _MAX_TRUTH_LENGTH or _PROSE.fullmatch(truth):
        return False
    if len(ocr) > 2 and _load_english_probabilities().get(ocr.lower(), 0) > _MIN_COMMON_PROBABILITY:
        return False
    if equals_ignoring_style(ocr.replace(" ", ""), truth.replace(" ", "")):
        return False
    return truth.count("{") == truth.count("}") and len(ocr) + 1 >= len(_flatten_scripts(truth))


def _is_safe_rule(ocr: str, context: Context, truth: str) -> bool:
    before = context[0].strip()
    # `-1` and `x` are usually correct. Changing `-1` requires a known term before it, and changing
    # `x` requires adjacent numbers.
    if _NUMBER.fullmatch(ocr) and not before.isalpha():
        return False
    after = context[1].strip()
    is_multiplying = after == POWER or (before in NUMBERS and after in NUMBERS)
    if _LETTER.fullmatch(ocr) and not (is_multiplying and truth.strip() == "×"):
        return False
    is_variable = len(truth.strip()) == 1 and truth.strip().isalpha()
    if is_variable and not is_numeral(truth) and (truth.isascii() or any(map(str.isalpha, ocr))):
        return False  # `T'` may be `Γ` in the training font, but a derivative elsewhere.
    if (truth.endswith("₀") and ocr[-1] not in "oO0") or (truth[0] == "_" and before == LETTERS):
        return False  # A subscript must resemble the OCR string and follow a known symbol.
    follows_letters = ocr[0].isalpha() or context[0].isalpha() or context[0] == LETTERS
    if unicodedata.normalize("NFKC", truth[0]) != truth[0] and not follows_letters:
        return False
    unexplained = _CONVENTIONAL_DIGITS.sub("", truth) if follows_letters else truth
    old, new, needed = (
        re.sub(r"\D", "", _flatten_scripts(text)) for text in (ocr, truth, unexplained)
    )
    # Never guess a digit, and delete one only in a Roman numeral, as in `H 11`.
    return old == new or (not needed and (not old or (is_numeral(truth) and before.istitle())))


def _meets_min_document_count(matches: list[_WeightedExample]) -> bool:
    return len({example.pair.document for example in matches}) >= _MIN_DOCUMENTS


def _is_domain_term(ocr: str, context: Context, truth: str, use_count: int) -> bool:
    """Return whether replacing `ocr` by `truth` restores a term that is not paper-specific.

    For example, `Ha` for `Hα` generalizes, whereas `b,` for `b_{c}` is specific to one paper.
    """
    is_same_length = len(ocr.replace(" ", "")) == len(truth.replace(" ", ""))
    is_term = len(truth.strip()) > 1 or context[0].strip().istitle()
    is_on_baseline = truth == _flatten_scripts(truth) and truth.strip().isalpha()
    return (
        is_same_length and is_term and is_on_baseline and use_count >= _MIN_USES_IN_FEWER_DOCUMENTS
    )


def _flatten_scripts(truth: str) -> str:
    return re.sub("[_^]{|}", "", unicodedata.normalize("NFKC", truth))


def _count_occurrences(
    patterns: set[_Pattern], examples: list[_WeightedExample]
) -> dict[_Pattern, dict[str, float]]:
    """Return the weighted occurrence count of each pattern in each document."""
    finder = TokenMatcher(ocr for ocr, _ in patterns)
    occurrences: dict[_Pattern, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for example in examples:
        error_indices = {index for span in example.errors for index in range(*span)}
        for first, last, ocr in finder.find_matches(example.tokens):
            if (first, last) in example.errors:
                weight = example.weight
            elif example.weight == _SYNTHETIC_WEIGHT:
                continue
            else:
                weight = 1 if error_indices.isdisjoint(range(first, last)) else _OTHER_ERROR_WEIGHT
            for context in iter_contexts(example.tokens, first, last):
                if (ocr, context) in patterns:
                    occurrences[ocr, context][example.pair.document] += weight
    return occurrences


def _compute_confidence(matches: list[_WeightedExample], occurrences: dict[str, float]) -> float:
    """Return a rule's smoothed precision, capping the weight of each document.

    `matches` are its correct applications, and `occurrences` its pattern counts by document.
    """
    weights = {name: min(n, sqrt(n), _MAX_DOCUMENT_WEIGHT) for name, n in occurrences.items()}
    correct_weight = sum(
        example.weight * weights[example.pair.document] / occurrences[example.pair.document]
        for example in matches
    )
    return correct_weight / (sum(weights.values()) + _SMOOTHING_WEIGHT)


@cache
def _load_english_probabilities() -> dict[str, float]:
    english = load_english_model()
    return dict(zip(english.words, english.probabilities.tolist(), strict=True))


def _find_cue_words(pairs: Sequence[TextPair]) -> set[str]:
    counts: Counter[str] = Counter()
    documents: dict[str, set[str]] = defaultdict(set)
    for pair in pairs:
        words = extract_cue_words(pair.truth)
        counts.update(words)
        documents[pair.document] |= words
    document_counts = Counter(word for words in documents.values() for word in words)
    scale = _MIN_CUE_RATIO * counts.total()
    return {
        word
        for word, count in counts.items()
        if document_counts[word] >= _MIN_DOCUMENTS
        and count > scale * _load_english_probabilities().get(word, _UNLISTED_PROBABILITY)
    }
