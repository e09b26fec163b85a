"""The records that a dataset stores. docs/reference/format.md describes each field."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    WORD = "word"
    MATH = "math"
    CITATION = "citation"
    REFERENCE = "reference"


class Region(StrEnum):
    BODY = "body"
    ABSTRACT = "abstract"
    HEADING = "heading"
    CAPTION = "caption"
    FOOTNOTE = "footnote"
    BIBLIOGRAPHY = "bibliography"


class Status(StrEnum):
    OK = "ok"
    FAILED = "failed"
    NOT_SELECTED = "not_selected"
    PDF_ONLY = "pdf_only"
    WITHDRAWN = "withdrawn"
    ENCRYPTED = "encrypted"
    HTML = "html"
    POSTSCRIPT = "postscript"
    DVI = "dvi"


class Box(NamedTuple):
    """A bounding box in pixels from the top left corner of the scanned page. `page` is 1-based."""

    page: int
    left: int
    top: int
    right: int
    bottom: int


@dataclass(frozen=True, slots=True)
class Element:
    """A word, inline formula, citation or reference.

    `Pair.truth` concatenates the elements' `truth`, inserting a space where `space_before` is set.
    `Pair.ocr` contains the elements' `ocr` in order, separated by the spacing of the OCR output.
    """

    kind: Kind
    truth: str
    printed: str
    source: str
    ocr: str
    space_before: bool = True
    hyphenated: bool = False
    boxes: tuple[Box, ...] = ()
    ocr_boxes: tuple[Box, ...] = ()
    confidence: float = 0.0


@dataclass(frozen=True, slots=True)
class Pair:
    """The ground truth and OCR text of one sentence."""

    paper_id: str
    index: int
    variant: int
    page: int
    region: Region
    truth: str
    ocr: str
    elements: tuple[Element, ...]
    fragment: bool = False
    profile: str = "clean"
    license: str | None = None


@dataclass(frozen=True, slots=True)
class Outcome:
    """The result of processing one submission: its status, failure reason and metrics."""

    paper_id: str
    status: Status
    stage: str = ""
    reason: str = ""
    log: str = ""
    source: str = ""
    digest: str = ""
    year: int | None = None
    license: str | None = None
    main_file: str = ""
    document_class: str = ""
    typeface: str = ""
    repairs: tuple[str, ...] = ()
    pages: int = 0
    pages_read: int = 0
    pairs: int = 0
    drops: Mapping[str, int] = field(default_factory=dict)
    seconds: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class PaperResult:
    outcome: Outcome
    pairs: tuple[Pair, ...] = ()


POINTS_PER_INCH = 72
