"""The features from which the confidence of each candidate change is estimated."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import partial

import numpy as np
from rapidfuzz.distance import Levenshtein

from transforms.correct.methods.channel.arrays import Array, expand_ranges
from transforms.correct.methods.channel.confusions import Channel, RuleFamily
from transforms.correct.methods.channel.decode import DecodingResult, sum_nearby_values
from transforms.correct.methods.channel.language import LanguageModel
from transforms.correct.methods.channel.lattice import Lattice
from transforms.correct.methods.channel.tokens import Case, classify_case
from transforms.correct.methods.channel.variants import are_variant_candidates
from transforms.correct.methods.channel.word_lists import WordTable

_REAL_WORD_PROBABILITY, _FAMILIAR_PROBABILITY, _COMMON_PROBABILITY = 1e-7, 1e-6, 1e-4
_STOP_WORD_PROBABILITY = 5e-3
_TYPICAL_COMMON_FRACTION = 0.33  # Even noisy prose has this fraction of common words.
_SPACING = (
    RuleFamily.INSERTED_SPACE,
    RuleFamily.DELETED_SPACE,
    RuleFamily.HYPHEN,
    RuleFamily.SPACED_MARK,
)
_NO_LETTER = re.compile(r"[\W_]+")
_CONTRACTION = re.compile(r"[A-Za-z][a-z]*['’](?:[dmst]|ll|[rv]e)")
_ELISION = re.compile(r"(?<=[a-z]{2})['’](?=[a-z]+\Z)|\A[DMO]['’](?=[A-Z])")  # `for'ard`, `M'Gill`
_TWO_WORDS = re.compile(r"([^\W\d_]{3,}) ([^\W\d_]{4,})")
_BREAK = re.compile(r"(?<=\w)-? (?=\w)")


class ChangeCategory(IntEnum):
    """The category of text that a change modifies."""

    SPACING = 0  # Spaces, and hyphens at a line's end.
    MARKS = 1
    MALFORMED = 2  # A string that no author would write: `wTould`, `s(ized`.
    NON_WORD = 3
    REAL_WORD = 4


@dataclass(frozen=True)
class ChangeFeatures:
    """Feature arrays with one row per change."""

    targets: Array
    log_odds: Array  # Of the decoder's posterior.
    error_costs: Array  # Channel cost of the corrected errors, in nats.
    distances: Array  # Levenshtein distance.
    spelling_gains: Array  # Reduction in spelling model cost, in nats.
    variants: Array  # Whether the original could be a spelling variant or an inflection.
    # Features of the surrounding words.
    unfamiliar: Array  # Fraction that are rare but not corrected: historical spellings, or jargon.
    foreign: Array  # Relative deficit of common words, in [0, 1].


def extract_change_features(
    lattice: Lattice,
    decoded: DecodingResult,
    edges: Array,
    log_odds: Array,
    language_model: LanguageModel,
    channel: Channel,
) -> ChangeFeatures:
    hypotheses, forms = lattice.hypotheses, lattice.hypotheses.forms
    starts, rows = lattice.starts[edges], lattice.rows[edges]
    ocr = [hypotheses.queries[index][1] for index in hypotheses.query_indices[rows].tolist()]
    replacements = [hypotheses.texts[row] for row in rows.tolist()]
    ocr_keys, new_keys = ([text.lower() for text in texts] for texts in (ocr, replacements))
    listed_probabilities = language_model.listed.get_probabilities(ocr)
    attested = np.exp([-language_model.costs.get(key, np.inf) for key in ocr_keys])
    # Rare entries of the word lists include OCR errors such as `tbe`, so a second source must
    # agree.
    is_real_word = (listed_probabilities > _FAMILIAR_PROBABILITY) | (
        np.minimum(listed_probabilities, attested) > _REAL_WORD_PROBABILITY
    )
    is_spacing = np.isin(channel.families[hypotheses.rules[rows, 0]], _SPACING)

    node_forms = hypotheses.sequences[lattice.node_hypotheses, 0]
    words = np.array([len(form) > 1 and form.isalpha() for form in hypotheses.form_texts])[
        node_forms
    ]
    common = words & (language_model.probabilities[forms.ids[node_forms]] > _COMMON_PROBABILITY)
    changed_edges = np.flatnonzero(lattice.change_mask)
    source_indices, nodes = expand_ranges(
        lattice.starts[changed_edges], (lattice.ends - lattice.starts)[changed_edges]
    )
    changed = np.bincount(nodes, decoded.posteriors[changed_edges][source_indices], len(words))
    unfamiliar = (
        words * (forms.listed[node_forms] < _FAMILIAR_PROBABILITY) * np.maximum(1 - changed, 0)
    )
    nearby_count = sum_nearby_values(lattice, words, starts) + 4
    common_fraction = (sum_nearby_values(lattice, common, starts) + 2) / nearby_count
    targets = np.array(
        list(map(_classify_change, ocr, replacements, is_spacing, is_real_word, strict=True)), int
    )
    respaced = list(
        map(partial(_is_ambiguous_spacing, language_model.listed), ocr, replacements, strict=True)
    )
    targets[respaced] = ChangeCategory.REAL_WORD
    variants = np.array(list(map(are_variant_candidates, ocr, replacements, strict=True)), bool)
    # `tbe` is well formed and listed, but is so close to `the` that it counts as malformed.
    is_near_stop_word = (listed_probabilities < _FAMILIAR_PROBABILITY) & (
        language_model.listed.get_probabilities(replacements) > _STOP_WORD_PROBABILITY
    )
    is_near_stop_word &= (
        np.array(list(map(_has_single_letter_difference, ocr, replacements, strict=True)), bool)
        & ~variants
    )
    targets[is_near_stop_word & (targets >= ChangeCategory.NON_WORD)] = ChangeCategory.MALFORMED
    return ChangeFeatures(
        targets=targets,
        log_odds=log_odds,
        error_costs=decoded.channel_costs[edges],
        distances=np.array(list(map(Levenshtein.distance, ocr, replacements, strict=True)), int),
        spelling_gains=language_model.spelling.compute_costs(ocr_keys)
        - language_model.spelling.compute_costs(new_keys),
        variants=variants,
        unfamiliar=sum_nearby_values(lattice, unfamiliar, starts) / nearby_count,
        foreign=np.maximum(1 - common_fraction / _TYPICAL_COMMON_FRACTION, 0),
    )


def _has_single_letter_difference(ocr: str, replacement: str) -> bool:
    """Return whether exactly one letter differs, other than the first.

    Three-letter names often differ from a common word in their first letter.
    """
    return (
        len(ocr) == len(replacement) > 2
        and ocr[0] == replacement[0]
        and Levenshtein.distance(ocr, replacement) == 1
    )


def _is_ambiguous_spacing(word_table: WordTable, ocr: str, replacement: str) -> bool:
    """Return whether `replacement` only joins or splits words that may be correct in `ocr`.

    Examples are `arc seconds` and `laminaris`. The result does not depend on the corpus's rate of
    spacing errors.
    """
    if match := _TWO_WORDS.fullmatch(ocr):
        head, tail, joined = map(word_table.get_probability, (*match.groups(), match[1] + match[2]))
        return min(head, tail) > _FAMILIAR_PROBABILITY > joined
    is_split = ocr.isalpha() and replacement != ocr == replacement.replace(" ", "")
    return (
        is_split
        and min(map(word_table.get_probability, replacement.split())) < _FAMILIAR_PROBABILITY
    )


def _classify_change(
    ocr: str, replacement: str, is_spacing: bool, is_real_word: bool
) -> ChangeCategory:
    if _NO_LETTER.sub("", ocr) == _NO_LETTER.sub("", replacement):
        only_spaces = ocr.replace(" ", "") == replacement.replace(" ", "")
        is_spacing |= _BREAK.sub("", ocr) == replacement
        return ChangeCategory.SPACING if is_spacing or only_spaces else ChangeCategory.MARKS
    if ocr == "1":
        return ChangeCategory.NON_WORD  # Many old fonts print `1` and `I` identically.
    if ocr.isdecimal() or _CONTRACTION.fullmatch(ocr):
        return ChangeCategory.REAL_WORD
    word = _ELISION.sub("", _BREAK.sub("", ocr))
    if not word.isalpha() or classify_case(word) == Case.MIXED:
        return ChangeCategory.MALFORMED
    return ChangeCategory.REAL_WORD if is_real_word else ChangeCategory.NON_WORD
