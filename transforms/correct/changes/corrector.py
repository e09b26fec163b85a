"""Corrector protocols, and functions that select and apply their changes."""

import re
from collections.abc import Iterable, Sequence
from typing import Protocol, runtime_checkable

from transforms.correct.changes.change import expand_changes_to_whole_words
from transforms.correct.text.spans import Change, WordConfidence, apply_changes
from transforms.dataset.views import MASKS

ANY_MASK = re.compile(f"[{''.join(MASKS.values())}]")


class Corrector(Protocol):
    def find_changes(self, texts: Sequence[str]) -> list[list[Change]]:
        """Return sorted, non-overlapping changes for each of `texts`."""


@runtime_checkable
class ConfidenceCorrector(Protocol):
    """A corrector that can use the OCR word confidences in layout files."""

    def find_changes_given(
        self, texts: Sequence[str], confidences: Sequence[Sequence[WordConfidence]]
    ) -> list[list[Change]]:
        """Return sorted, non-overlapping changes for each of `texts`, using OCR confidences.

        `confidences` has one list per text, which is sorted by offset and may omit words.
        """


@runtime_checkable
class ViewCorrector(Protocol):
    """A corrector trained on one ground truth format (`view`). Other correctors use `plain`."""

    view: str

    def find_masking_changes(self, texts: Sequence[str]) -> list[list[Change]]:
        """Return all changes to `texts`, including those that insert a placeholder character.

        A placeholder (mask) replaces a formula, a citation or a cross-reference.
        """


def select_changes(
    corrector: Corrector,
    texts: Sequence[str],
    min_confidence: float = 0.0,
    confidences: Sequence[Sequence[WordConfidence]] = (),
) -> list[list[Change]]:
    """Return each text's changes whose confidence is at least `min_confidence`.

    The changes are expanded to whole words and preserve line breaks.
    """
    if any(confidences) and isinstance(corrector, ConfidenceCorrector):
        proposals = corrector.find_changes_given(texts, confidences)
    else:
        proposals = corrector.find_changes(texts)
    return [
        [
            change
            for change in expand_changes_to_whole_words(text, changes)
            if change.confidence >= min_confidence
        ]
        for text, changes in zip(texts, proposals, strict=True)
    ]


def correct_texts(
    corrector: Corrector, texts: Sequence[str], min_confidence: float = 0.0
) -> list[str]:
    if isinstance(texts, str):
        raise TypeError("correct_texts takes a list of texts, not one string")
    return list(
        map(apply_changes, texts, select_changes(corrector, texts, min_confidence), strict=True)
    )


def drop_mask_changes(changes: Iterable[Change]) -> list[Change]:
    """Return `changes` without those that insert a formula, citation or reference placeholder."""
    return [change for change in changes if not ANY_MASK.search(change.replacement)]
