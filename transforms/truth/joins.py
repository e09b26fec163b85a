"""Classification of the spacing between two text elements: space, no space or discontinuity."""

from collections.abc import Sequence
from dataclasses import replace

from transforms.core.records import Kind
from transforms.mark.passages import Gap
from transforms.truth.elements import CheckedElement
from transforms.truth.glyphs import Glyph, is_same_size
from transforms.truth.transcription import are_glyphs_touching, has_word_space

# The maximum line spacing, in multiples of the font size or of _MIN_FONT_POINTS if larger.
_MAX_LEADING, _MIN_FONT_POINTS = 4, 8
# Multiples of the font size.
_MAX_SINGLE_LEADING, _LEADING_TOLERANCE = 1.45, 0.02
_MIN_LINE_WIDTH, _MAX_INDENT, _MAX_RAGGEDNESS = 12, 2.6, 0.5


def resolve_gap(
    previous_element: CheckedElement, element: CheckedElement, glyphs: Sequence[Glyph]
) -> CheckedElement | None:
    """Return `element` with its spacing from `previous_element` measured in the PDF.

    Return None if `element` starts a separate block of text.
    """
    if (
        element.spaced_by_page
        or not (previous_element.glyphs and element.glyphs)
        or previous_element.glyphs == element.glyphs
    ):
        return element
    end, start = previous_element.glyphs[-1], element.glyphs[0]
    last, first = glyphs[end], glyphs[start]
    same_line = last.line == first.line
    if start != end + 1:
        if start < end and not same_line:
            return None
        skips_glyphs = same_line or glyphs[end + 1].line == last.line
        if skips_glyphs or glyphs[start - 1].line == first.line:
            if (
                element.gap is Gap.MAYBE_BREAK
                and not same_line
                and _may_start_run(previous_element, element)
            ):
                return None
            return replace(element, problem=element.problem or "hole")
    if not same_line:
        crosses_break = first.page != last.page or first.baseline < last.baseline
        if not crosses_break and (start != end + 1 or not is_line_wrap(last, first)):
            return None
        if element.gap is Gap.MAYBE_BREAK and _may_start_run(previous_element, element):
            return None
        if element.gap is Gap.MAYBE_BREAK and any(
            glyph.text.isalpha() and is_same_size(glyph, last) for glyph in glyphs[end + 1 : start]
        ):  # A line printed by the macro is indistinguishable from a running head.
            return replace(element, problem=element.problem or "hole")
    is_gap_known = previous_element.spaced_by_source and element.spaced_by_source
    if element.gap is Gap.SPACE and not are_glyphs_touching(last, first):
        return element
    if element.gap is Gap.NONE and is_gap_known:
        return element
    if previous_element.kind is Kind.MATH:  # The shorter of two scripts may be printed last.
        ends = (
            glyphs[index] for index in previous_element.glyphs if glyphs[index].line == last.line
        )
        last = max(ends, key=lambda glyph: glyph.end)
    return replace(element, gap=Gap.SPACE if has_word_space(last, first) else Gap.NONE)


def is_line_wrap(previous_glyph: Glyph, next_glyph: Glyph) -> bool:
    """Return whether `next_glyph` may start the line that follows the line of `previous_glyph`."""
    baseline_drop = next_glyph.baseline - previous_glyph.baseline
    return next_glyph.page == previous_glyph.page and 0 < baseline_drop < _MAX_LEADING * max(
        next_glyph.size, previous_glyph.size, _MIN_FONT_POINTS
    )


def is_soft_line_break(glyphs: Sequence[Glyph], index: int, *, allow_hanging_indent: bool) -> bool:
    """Return whether the line that starts at glyph `index` results from automatic line wrapping.

    With `allow_hanging_indent`, it may be indented relative to the previous line, as in a list
    item.
    """
    last, first = glyphs[index - 1], glyphs[index]
    if not (is_line_wrap(last, first) and is_same_size(last, first)):
        return False
    start, stop = index - 1, index
    while start > 0 and glyphs[start - 1].line == last.line:
        start -= 1
    while stop < len(glyphs) and glyphs[stop].line == first.line:
        stop += 1
    # A running head is further away than the lines of a paragraph are from each other.
    leading = first.baseline - last.baseline
    neighbors = (
        last.baseline - glyphs[max(start - 1, 0)].baseline,
        glyphs[min(stop, len(glyphs) - 1)].baseline - first.baseline,
    )
    is_regular = any(abs(other - leading) < _LEADING_TOLERANCE * last.size for other in neighbors)
    if leading > _MAX_SINGLE_LEADING * last.size and not is_regular:
        return False
    left = glyphs[start].start
    indent = (first.start - left) / last.size
    return (
        last.end - left > _MIN_LINE_WIDTH * last.size
        and -_MAX_INDENT < indent < (_MAX_INDENT if allow_hanging_indent else _MAX_RAGGEDNESS)
        and glyphs[stop - 1].end - last.end < _MAX_RAGGEDNESS * last.size
    )


def _may_start_run(previous_element: CheckedElement, element: CheckedElement) -> bool:
    """Return whether `element` may start a new sentence after `previous_element`.

    It may not if it starts with a lowercase letter or follows a comma.
    """
    return not (element.truth[:1].islower() or previous_element.truth[-1:] == ",")


def is_same_word(previous_element: CheckedElement, element: CheckedElement) -> bool:
    return previous_element.kind is element.kind is Kind.WORD and not element.space_before


def merge_elements(left_element: CheckedElement, right_element: CheckedElement) -> CheckedElement:
    return replace(
        left_element,
        truth=left_element.truth + right_element.truth,
        printed=left_element.printed + right_element.printed,
        source=left_element.source
        + right_element.source * (right_element.source != left_element.source),
        glyphs=[*left_element.glyphs, *right_element.glyphs],
        problem=left_element.problem or right_element.problem,
        detail=left_element.detail or right_element.detail,
        spaced_by_source=right_element.spaced_by_source,
    )
