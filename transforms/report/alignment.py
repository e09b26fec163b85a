"""Choose the most plausible of the shortest edit scripts between a ground truth and its OCR.

For example, `α = 3` recognized as `a=3` takes three edits whether `a` replaces `α` or the space
after it. Levenshtein alignment chooses arbitrarily, so each cluster of edits is aligned again with
a tie-breaking cost.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

from transforms.core.edits import Edit, find_edits

# Edits with at most this many matching characters between them form one cluster.
_MAX_GAP = 1
# Aligning a cluster takes quadratic time, so a longer run of edits is split.
_MAX_CLUSTER_EDITS = 16
# Exceeds the sum of a cluster's tie-breaking costs, so the number of edits stays minimal.
_EDIT_COST = 1000
# The first character of each item resembles the others.
_CONFUSABLES = (
    "αa βB8b γy7 δ6d ϵe€ εe€ ζC¢ ηn7 θ06O ιi κkK λA μu νv ξ€& πn7 ρp σo τT7 υv ϕ¢d φyp χx ψwy ωw "
    "ΓT ΔA ΘO ΛA Σ> ΩQ ℓl¢ ×x ·-. −-— ∼~ ≈~= ≃~ ≤< ≲< ≥> ≳> ±+ ∈€ ∗* ′' ⊙o 0oO 1lI"
)
_CONFUSABLE_PAIRS = {(item[0], other) for item in _CONFUSABLES.split() for other in item[1:]}


def align_characters(truth: Sequence[str], ocr: Sequence[str]) -> list[Edit]:
    """Return a shortest edit script between two results of `split_characters`."""
    edits: list[Edit] = []
    for cluster in _cluster_edits(find_edits(truth, ocr)):
        if len(cluster) == 1 or all(old.strip() and new.strip() for old, new, _, _ in cluster):
            edits += cluster  # No space, insertion or deletion competes for a replacement.
            continue
        first, last = cluster[0], cluster[-1]
        realigned = _align_cluster(
            truth[first.truth_offset : last.truth_offset + bool(last.truth)],
            ocr[first.ocr_offset : last.ocr_offset + bool(last.ocr)],
            len(cluster),
        )
        edits += [
            Edit(old, new, first.truth_offset + i, first.ocr_offset + j)
            for old, new, i, j in realigned
        ]
    return edits


def get_base_character(character: str) -> str:
    """Return `character` without subscript, superscript or accent, e.g. `α` for `_{α}`."""
    if len(character) > 1:
        character = character[2 * (len(character) - 1) // 3]  # Each script adds `_{` and `}`.
    return unicodedata.normalize("NFKD", character)[0]


def _cluster_edits(edits: Sequence[Edit]) -> Iterator[list[Edit]]:
    cluster: list[Edit] = []
    end = 0
    for edit in edits:
        if cluster and (edit.truth_offset - end > _MAX_GAP or len(cluster) == _MAX_CLUSTER_EDITS):
            yield cluster
            cluster = []
        cluster.append(edit)
        end = edit.truth_offset + bool(edit.truth)
    if cluster:
        yield cluster


@lru_cache(maxsize=1 << 14)
def _align_cluster(truth: Sequence[str], ocr: Sequence[str], edit_count: int) -> list[Edit]:
    """Return the minimum-cost edits from `truth` to `ocr`, using weighted Levenshtein distance.

    `edit_count`, their unweighted distance, limits the search to a diagonal band.
    """
    length_difference = len(ocr) - len(truth)
    slack = (edit_count - abs(length_difference)) // 2
    low, high = min(length_difference, 0) - slack, max(length_difference, 0) + slack
    # costs[i][j] aligns truth[i:] with ocr[j:].
    costs = [[_EDIT_COST**2] * (len(ocr) + 2) for _ in range(len(truth) + 2)]
    costs[len(truth) + 1][len(ocr) + 1] = 0
    truth_characters, ocr_characters = [*truth, ""], [*ocr, ""]
    for i in range(len(truth), -1, -1):
        old, row, next_row = truth_characters[i], costs[i], costs[i + 1]
        for j in range(min(i + high, len(ocr)), max(i + low, 0) - 1, -1):
            row[j] = min(
                next_row[j + 1] + _get_replacement_cost(old, ocr_characters[j]),
                next_row[j] + _EDIT_COST,
                row[j + 1] + _EDIT_COST,
            )
    edits = []
    i = j = 0
    while truth_characters[i] or ocr_characters[j]:
        old, new = truth_characters[i], ocr_characters[j]
        if costs[i][j] != costs[i + 1][j + 1] + _get_replacement_cost(old, new):
            old, new = (old, "") if costs[i][j] == costs[i + 1][j] + _EDIT_COST else ("", new)
        if old != new:
            edits.append(Edit(old, new, i, j))
        i, j = i + bool(old), j + bool(new)
    return edits


@lru_cache(maxsize=1 << 14)
def _get_replacement_cost(truth: str, ocr: str) -> int:
    """Return 0 for a match, else `_EDIT_COST` adjusted for the characters' similarity."""
    if truth == ocr:
        return 0
    if not (truth.strip() and ocr.strip()):
        return _EDIT_COST + 8
    base, ocr_base = get_base_character(truth), get_base_character(ocr)
    if base.lower() == ocr_base.lower() or (base, ocr_base) in _CONFUSABLE_PAIRS:
        return _EDIT_COST - 4
    # OCR drops a script more often than a full-size character, and keeps letters as letters.
    return _EDIT_COST - (base == truth) - (base.isalnum() == ocr_base.isalnum())
