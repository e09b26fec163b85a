"""Insertion of marker commands, which link PDF glyphs to source text, into the TeX source.

A marker stores an integer tag in the PDF graphics state's line dash phase, which does not affect
text rendering, so each glyph carries the tag of the preceding marker. The marker also writes its
tag to the TeX log, so that errors can be mapped to source positions.
"""

import re
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import cache
from importlib.resources import files
from typing import NamedTuple

LOGGED_MARK = r"<:(\d+):>"
MARK = re.compile(r"\\OP[A-E] ?\{(\d+)\}")
# TeX assigns tags above this value to bibliography entries: even at a start, odd at an end.
FIRST_ENTRY_TAG = 8_000_000


class MarkKind(StrEnum):
    """The names of the TeX marker commands defined in prelude.tex."""

    BEFORE_TEXT = "OPA"
    AFTER = "OPB"
    BEFORE_MACRO = "OPC"
    BEFORE_LIST = "OPD"
    AFTER_LIST = "OPE"


class Mark(NamedTuple):
    file: str
    offset: int
    tag: int
    kind: MarkKind


@cache
def load_prelude() -> str:
    """Return the TeX code that defines the marker commands for both LaTeX and plain TeX."""
    return (files(__package__) / "data/prelude.tex").read_text("ascii")


def insert_marks(sources: Mapping[str, str], marks: Iterable[Mark]) -> dict[str, bytes]:
    """Insert the marker commands `marks` into `sources`; return the modified files by name."""
    chunks: dict[str, list[str]] = {}
    copied: dict[str, int] = {}
    for file, offset, tag, kind in sorted(marks):
        before = sources[file][copied.get(file, 0) : offset]
        chunks.setdefault(file, []).append(f"{before}\\{kind}{{{tag}}}")
        copied[file] = offset
    return {
        file: ("".join(parts) + sources[file][copied[file] :]).encode("latin-1")
        for file, parts in chunks.items()
    }
