"""Data types for words, formulas and citations verified against the PDF, and their sequences."""

from collections.abc import Sequence
from dataclasses import dataclass

from transforms.core.records import Kind, Region
from transforms.mark.passages import Gap
from transforms.parse.tokens import Span


@dataclass(frozen=True, slots=True)
class CheckedElement:
    """A word, formula, citation or cross-reference checked against the PDF before OCR.

    `glyphs` holds indices into the paper's glyph list.
    """

    kind: Kind
    truth: str
    printed: str
    source: str
    glyphs: Sequence[int]
    gap: Gap
    span: Span
    problem: str = ""
    # Whether the source determines the spacing around this element.
    spaced_by_source: bool = True
    # Whether `gap` was already measured on the page, within the output of one macro.
    spaced_by_page: bool = False
    # The macro, key or file that caused `problem`, if it differs from `source`.
    detail: str = ""

    @property
    def space_before(self) -> bool:
        return self.gap is not Gap.NONE


@dataclass(frozen=True, slots=True)
class Run:
    """A sequence of words, formulas and citations that are contiguous in the PDF."""

    region: Region
    elements: tuple[CheckedElement, ...]
    after_interruption: bool
    before_interruption: bool
    # Whether its first sentence began in an earlier run.
    starts_mid_sentence: bool = False
