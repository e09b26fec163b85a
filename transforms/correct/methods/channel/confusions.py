"""The channel model: rules that give the probability of recognizing one string as another."""

import string
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from transforms.correct.methods.channel.arrays import Array
from transforms.correct.text.words import CONFUSABLES_PATH, parse_confusables, strip_accents

NO_RULE = 0
MAX_RULE_LENGTH = 3
OPENING_MARKS, CLOSING_MARKS = "([“‘", ".,;:?!)]”"
# OCR forms of a hyphen inside a word. A trailing space represents a line break.
BREAKS = ("-", "—", "¬", "\u00ad", *(hyphen + " " for hyphen in "-‐—–~¬\u00ad"))
# These are usually punctuation, but can be breaks: `em. ployed`, `alter - natives`.
AMBIGUOUS_BREAKS = (". ", " - ", " -")

_OCR_CHARACTERS = (
    string.ascii_letters + string.digits + string.punctuation + "«»‘’“”°§£¢€¥®©™•■—·¡¿"
)
_CONFUSABLE_RATE = 2e-4
# Errors cluster. This is the letter error rate in a word that already has one, in any corpus.
_SUBSEQUENT_ERROR_RATE = 0.1
_MIN_COST, _MAX_DISCOUNT = 1.5, 4.0
_ACCENTED = "àáâãäåçèéêëìíîïñòóôõöùúûüýÿ"


class RuleFamily(IntEnum):
    """A group of OCR error rules whose rates are scaled together. The values are serialized."""

    NONE = 0
    CONFUSABLE = 1
    LETTER = 2  # Any other letter edit, which could be a historical spelling.
    INSERTED_SPACE = 3
    DELETED_SPACE = 4
    HYPHEN = 5
    SPACED_MARK = 6
    MARK = 7
    PHRASE = 8  # Whole words and separators, memorized from the training pairs.


Rule = tuple[str, str]  # (OCR string, ground truth string)

INSERTED_SPACE: Rule = (" ", "")
DELETED_SPACE: Rule = ("", " ")


@dataclass(frozen=True)
class Channel:
    """The channel's rules as parallel columns, with phrase rules last.

    The field names are stored keys.

    Attributes:
        ocr: The string in the OCR output.
        truth: The corresponding ground truth string.
        families: The rule's `RuleFamily`.
        rates: P(ocr | truth), or the rate per character if `truth` is empty.
        densities: Occurrences of `truth` per character of text.
    """

    ocr: list[str]
    truth: list[str]
    families: Array
    rates: Array
    densities: Array

    @cached_property
    def index(self) -> dict[Rule, int]:
        """Map each (OCR, ground truth) rule to its row index, excluding phrase rules."""
        rows = np.flatnonzero(self.families != RuleFamily.PHRASE).tolist()
        return {(self.ocr[row], self.truth[row]): row for row in rows}

    @cached_property
    def costs(self) -> Array:
        return -np.log(self.rates)

    @cached_property
    def noise(self) -> float:
        """Return the expected letter error rate."""
        letters = np.isin(self.families, (RuleFamily.CONFUSABLE, RuleFamily.LETTER))
        return float(self.rates[letters] @ self.densities[letters])

    @cached_property
    def subsequent_costs(self) -> Array:
        """Return each rule's cost, discounted for use after the first OCR error in a word."""
        discount = np.clip(np.log(_SUBSEQUENT_ERROR_RATE / (self.noise + 1e-9)), 0, _MAX_DISCOUNT)
        return np.minimum(self.costs, np.maximum(self.costs - discount, _MIN_COST))

    def compute_costs(self, rules: Array) -> Array:
        """Return the total cost of each row of `rules`, a matrix of rule indices by hypothesis."""
        subsequent = self.subsequent_costs[rules]
        return subsequent.sum(axis=1) + (self.costs[rules] - subsequent).max(axis=1)

    def group_rules_by_ocr(self, *families: RuleFamily) -> dict[str, list[int]]:
        rules: dict[str, list[int]] = {}
        for row in np.flatnonzero(np.isin(self.families, families)).tolist():
            rules.setdefault(self.ocr[row], []).append(row)
        return rules

    def add_confusables(self, rules: list[Rule]) -> Channel:
        """Return a copy with `rules` in the `CONFUSABLE` family. New rules have a density of 0."""
        rows = [self.index[rule] for rule in rules if rule in self.index]
        families, rates = self.families.copy(), self.rates.copy()
        families[rows], rates[rows] = (
            RuleFamily.CONFUSABLE,
            np.maximum(rates[rows], _CONFUSABLE_RATE),
        )
        new, phrase_start = [rule for rule in rules if rule not in self.index], len(self.index)

        def insert_rows(column: Array, value: float) -> Array:
            return np.insert(column, [phrase_start] * len(new), value)

        return replace(
            self,
            ocr=[*self.ocr[:phrase_start], *(ocr for ocr, _ in new), *self.ocr[phrase_start:]],
            truth=[
                *self.truth[:phrase_start],
                *(truth for _, truth in new),
                *self.truth[phrase_start:],
            ],
            families=insert_rows(families, RuleFamily.CONFUSABLE),
            rates=insert_rows(rates, _CONFUSABLE_RATE),
            densities=insert_rows(self.densities, 0),
        )


def measure_substring_densities(truths: list[str], text: str) -> Array:
    counts = {truth: text.count(truth) for truth in set(truths)}
    return np.array([counts[truth] for truth in truths]) / (len(text) + 1)


def build_prior_rules(alphabet: str) -> dict[Rule, tuple[RuleFamily, float]]:
    """Return the family and prior rate of each rule that is assumed before training."""
    rules: dict[Rule, tuple[RuleFamily, float]] = {("", ""): (RuleFamily.NONE, 1.0)}
    for letter in alphabet:
        rules["", letter] = (RuleFamily.LETTER, 3e-5)
    for ocr in dict.fromkeys(_OCR_CHARACTERS + _ACCENTED + alphabet + alphabet.upper()):
        rules[ocr, ""] = (RuleFamily.LETTER if ocr.isalnum() else RuleFamily.MARK, 3e-6)
        for letter in alphabet:
            for truth in sorted({letter, letter.upper() if ocr.isupper() else letter} - {ocr}):
                rules[ocr, truth] = (
                    RuleFamily.LETTER if ocr.isalnum() else RuleFamily.CONFUSABLE,
                    8e-6,
                )
        if ocr.isupper():
            rules[ocr, ocr.lower()] = (RuleFamily.CONFUSABLE, 3e-5)
        if not ocr.isalnum():
            rules[ocr, " "] = (RuleFamily.MARK, 1e-5)
    for ocr in _ACCENTED:
        rules[ocr, strip_accents(ocr)] = (RuleFamily.CONFUSABLE, 1e-4)
    for rule in parse_confusables(
        CONFUSABLES_PATH.read_text("utf-8").splitlines(), include_weak_pairs=True
    ):
        rules[rule] = (
            RuleFamily.CONFUSABLE if rule[1].isalnum() else RuleFamily.MARK,
            _CONFUSABLE_RATE,
        )
    return rules | _build_spacing_rules()


def _build_spacing_rules() -> dict[Rule, tuple[RuleFamily, float]]:
    rules = {
        INSERTED_SPACE: (RuleFamily.INSERTED_SPACE, 1e-4),
        DELETED_SPACE: (RuleFamily.DELETED_SPACE, 5e-4),
    }
    for gap in BREAKS:
        rate = (2e-3 if " " in gap else 1e-4) * (1 if gap[0] == "-" else 0.05)
        rules[gap, ""] = (RuleFamily.HYPHEN, rate)
        if gap != "-":
            rules[gap, "-"] = (RuleFamily.HYPHEN, 3e-2 if gap == "- " else 3e-3)
    for gap in AMBIGUOUS_BREAKS:
        rules[gap, ""] = (RuleFamily.HYPHEN, 1e-5)
    for mark in OPENING_MARKS:
        rules[mark + " ", mark] = (RuleFamily.SPACED_MARK, 5e-3)
    for mark in CLOSING_MARKS:
        rules[" " + mark, mark] = (RuleFamily.SPACED_MARK, 5e-3)
        rules[mark, mark + " "] = (RuleFamily.DELETED_SPACE, 1e-3)
    return rules
