"""Data types for source prose: sequences of text, formulas, citations and macro calls."""

from collections.abc import Set
from dataclasses import dataclass, replace
from enum import Enum, IntEnum, auto

from transforms.core.records import Region
from transforms.parse.tokens import Span


class PartKind(Enum):
    TEXT = auto()
    MATH = auto()
    CITATION = auto()
    REFERENCE = auto()
    MACRO = auto()  # Its text must be read from the PDF.


class Gap(IntEnum):
    """The type of whitespace before a source fragment. Adjacent values merge to their maximum."""

    NONE = 0
    UNKNOWN = 1
    SPACE = 2
    MAYBE_BREAK = 3


@dataclass(frozen=True, slots=True)
class Part:
    kind: PartKind
    text: str
    span: Span
    gap: Gap
    # The reason that it has no ground truth, if detectable from the source alone.
    problem: str = ""
    # Whether a mark may be inserted before it, and after it.
    allows_opening_mark: bool = True
    allows_closing_mark: bool = True


@dataclass(frozen=True, slots=True)
class Passage:
    region: Region
    parts: tuple[Part, ...]
    after_interruption: bool = False
    before_interruption: bool = False


@dataclass(frozen=True, slots=True)
class Segment:
    """The source fragments between two TeX marker commands.

    `tag` is the ID of the opening marker, or None if that marker could not be inserted.
    """

    tag: int | None
    closing_tag: int | None
    parts: tuple[Part, ...]


@dataclass(frozen=True, slots=True)
class MarkedPassage:
    passage: Passage
    segments: tuple[Segment, ...]

    def remove_tags(self, tags: Set[int]) -> MarkedPassage:
        """Return a copy of this passage with each segment tag that is in `tags` set to None."""
        if not tags:
            return self
        segments = (replace(s, tag=None) if s.tag in tags else s for s in self.segments)
        return MarkedPassage(self.passage, tuple(segments))
