"""Alignment of source text, formulas and citations with the PDF glyphs that render them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, product
from typing import NamedTuple

from transforms.mark.passages import Part, PartKind
from transforms.truth.glyphs import UNREADABLE, Glyph
from transforms.truth.transcription import compute_glyph_key, compute_source_key

_MAX_LINE_ENDS = 3
_MAX_WILDCARDS = 6
_UNRESOLVED = re.compile(r"\?\?|^\?|[(\[ ,;]\?|\(author\?\)")


class GlyphSplit(NamedTuple):
    """The glyph indices of each source fragment, and the indices of hyphens that TeX inserted."""

    part_indices: list[list[int]]
    added_hyphens: set[int]


def split_glyphs(parts: Sequence[Part], glyphs: Sequence[Glyph]) -> GlyphSplit | None:
    """Assign `glyphs` to `parts`, or return None if they do not match the source."""
    keys = [compute_glyph_key(glyph.text) for glyph in glyphs]
    expected = tuple(
        compute_source_key(p.text) if p.kind is PartKind.TEXT else p.kind for p in parts
    )
    if len(expected) == 1 and expected[0] == "".join(keys):
        return GlyphSplit([list(range(len(glyphs)))], set())
    line_ends = [
        index
        for index in range(1, len(glyphs) - 1)
        if keys[index] == "-" and glyphs[index].line != glyphs[index + 1].line
    ][:_MAX_LINE_ENDS]
    hyphen_options = [
        (True, False) if _is_likely_added_hyphen(glyphs, i) else (False, True) for i in line_ends
    ]
    pattern = _compile_pattern(expected)
    for choice in product(*hyphen_options):
        hyphen_indices = {
            index for index, is_added in zip(line_ends, choice, strict=True) if is_added
        }
        candidate_keys = ["" if index in hyphen_indices else key for index, key in enumerate(keys)]
        if pattern and (match := pattern.fullmatch("".join(candidate_keys))):
            return GlyphSplit(
                _assign_glyphs(match, candidate_keys, glyphs, hyphen_indices), hyphen_indices
            )
    return None


def find_added_hyphens(indices: Sequence[int], glyphs: Sequence[Glyph]) -> set[int]:
    """Return the indices of the hyphens that TeX probably added at the end of a line."""
    return {
        index
        for index in indices
        if 0 < index < len(glyphs) - 1
        and glyphs[index].line != glyphs[index + 1].line
        and _is_likely_added_hyphen(glyphs, index)
    }


def _is_likely_added_hyphen(glyphs: Sequence[Glyph], index: int) -> bool:
    before, after = glyphs[index - 1].text, glyphs[index + 1].text
    return glyphs[index].text == "-" and before.isalpha() and after.islower()


@lru_cache(maxsize=4096)
def _compile_pattern(expected: tuple[str | PartKind, ...]) -> re.Pattern[str] | None:
    if sum(isinstance(item, PartKind) for item in expected) > _MAX_WILDCARDS:
        return None  # matching would take exponential time
    wildcards = {PartKind.MATH: ".{0,300}?", PartKind.MACRO: ".{0,200}?"}
    groups = [
        re.escape(item) if isinstance(item, str) else wildcards.get(item, ".{0,2000}?")
        for item in expected
    ]
    return re.compile("".join(f"({group})" for group in groups))


def _assign_glyphs(
    match: re.Match[str], keys: list[str], glyphs: Sequence[Glyph], hyphen_indices: set[int]
) -> list[list[int]]:
    ends = [match.end(group) for group in range(1, match.re.groups + 1)]
    part_indices: list[list[int]] = [[] for _ in ends]
    part = 0
    for index, offset in enumerate(accumulate(map(len, keys[:-1]), initial=0)):
        # An accent has an empty key, and is assigned to the same part as the letter it overlaps.
        is_attached_accent = (
            not keys[index] and index > 0 and glyphs[index].left < glyphs[index - 1].right
        )
        while (
            part < len(ends) - 1
            and offset >= ends[part]
            and not is_attached_accent
            and index not in hyphen_indices
        ):
            part += 1
        part_indices[part].append(index)
    return part_indices


def find_drop_reason(part: Part, printed_text: str) -> str:
    """Return why `printed_text` is unusable as ground truth, or "" if it is valid.

    `printed_text` is the PDF text of `part`, which is a citation, cross-reference or macro call.
    """
    if UNREADABLE in printed_text:
        return "unreadable_glyph"
    if part.kind is PartKind.MACRO:
        return "macro_not_text" if "\\" in printed_text else ""
    kind = "citation" if part.kind is PartKind.CITATION else "reference"
    if _UNRESOLVED.search(printed_text) or printed_text.strip("()[] ,") == "":
        return f"undefined_{kind}"
    return ""
