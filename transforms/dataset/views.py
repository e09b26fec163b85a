"""Render a pair's ground truth and OCR text in one of four formats (views): see docs/export.md."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from transforms.core.edits import join_line_ends
from transforms.core.notation import format_superscript, is_fraction_atom, spell_formula
from transforms.core.records import Element, Kind, Pair


class View(StrEnum):
    LATEX = "latex"
    PLAIN = "plain"
    MASKED = "masked"
    WORDS = "words"


# Circled letters: readable, and neither in a paper's prose nor in Tesseract's alphabet.
MASKS = {Kind.MATH: "Ⓜ", Kind.CITATION: "Ⓒ", Kind.REFERENCE: "Ⓡ"}

_NOTE_COMMANDS = ("\\footnote", "\\thanks")
_WORD, _MATH = Kind.WORD, Kind.MATH  # Looking up an enum's member is slow in a hot loop.


class ViewSpan(NamedTuple):
    """A substring of a rendered pair text, and the `Element` it belongs to, or None if none."""

    text: str
    element: Element | None


def view_truth(pair: Pair, view: str) -> str:
    """Return the ground truth of `pair` in the format `view`. It may be empty for `words`."""
    if view == "latex":
        return pair.truth
    elements = _select_plain_words(pair) if view == "words" else pair.elements
    texts = _render_truths(elements, view)
    spaces = _find_spaces(elements, texts, view)
    return "".join(
        [" " + text if has_space else text for has_space, text in zip(spaces, texts, strict=True)]
    ).lstrip(" ")


def view_ocr(pair: Pair, view: str, *, join_hyphens: bool = False) -> str:
    """Return the OCR text in `view`. `join_hyphens` rejoins words hyphenated at line breaks."""
    if view == "words" and any(element.kind is not _WORD for element in pair.elements):
        return "".join([text for text, _ in split_ocr(pair, view, join_hyphens=join_hyphens)])
    if join_hyphens and any([element.hyphenated for element in pair.elements]):  # noqa: C419
        return "".join([text for text, _ in split_ocr(pair, view, join_hyphens=True)])
    return pair.ocr


def get_plain_truth(element: Element) -> str:
    """Return the element's ground truth as Unicode text, preserving superscripts and subscripts."""
    if element.kind is _WORD:
        return element.truth
    if element.kind is _MATH:
        return spell_formula(element.truth)
    # In older datasets, `printed` does not encode a footnote mark as a superscript.
    if element.printed == element.truth and element.source.startswith(_NOTE_COMMANDS):
        return format_superscript(element.truth)
    return element.printed


def dehyphenate_ocr(element: Element) -> str:
    """Return the element's OCR text without its line-break hyphen."""
    if not element.hyphenated:
        return element.ocr
    return join_line_ends(get_plain_truth(element), element.ocr)[0]


def split_truth(pair: Pair, view: str) -> Iterator[ViewSpan]:
    """Yield the text of `view_truth` as spans, split at element boundaries."""
    elements = _select_plain_words(pair) if view == "words" else pair.elements
    texts = _render_truths(elements, view)
    spaces = _find_spaces(elements, texts, view)
    for position, (element, text) in enumerate(zip(elements, texts, strict=True)):
        if position and spaces[position]:
            yield ViewSpan(" ", None)
        yield ViewSpan(text, element)


def split_ocr(pair: Pair, view: str, *, join_hyphens: bool = False) -> Iterator[ViewSpan]:
    """Yield the text of `view_ocr` as spans, split at element boundaries."""
    mask = _compute_plain_word_mask(pair) if view == "words" else [True] * len(pair.elements)
    ocr, offset, started, skipped = pair.ocr, 0, False, False
    for element, is_included in zip(pair.elements, mask, strict=True):
        if not element.ocr:
            continue
        start = ocr.index(element.ocr, offset)
        if is_included:
            between = " " * started if skipped else ocr[offset:start]
            if between:
                yield ViewSpan(between, None)
            yield ViewSpan(dehyphenate_ocr(element) if join_hyphens else element.ocr, element)
            started = True
        skipped = not is_included
        offset = start + len(element.ocr)
    if offset < len(ocr) and not skipped:
        yield ViewSpan(ocr[offset:], None)


def _render_truths(elements: tuple[Element, ...], view: str) -> list[str]:
    match view:
        case "plain":
            return list(map(get_plain_truth, elements))
        case "masked":
            return [e.truth if e.kind is _WORD else MASKS[e.kind] for e in elements]
        case "latex" | "words":
            return [element.truth for element in elements]
    raise ValueError(f"view must be one of {', '.join(View)}, got {view!r}")


def _find_spaces(elements: tuple[Element, ...], texts: list[str], view: str) -> list[bool]:
    """Return whether a space precedes each element.

    The `plain` view adds one between a digit and a fraction, e.g. `3 1/4` instead of `31/4`.
    """
    spaces = [element.space_before for element in elements]
    if view == "plain":
        for index in range(1, len(elements)):
            if spaces[index]:
                continue
            previous, element = elements[index - 1], elements[index]
            spaces[index] = (
                texts[index - 1][-1:].isdecimal()
                and element.kind is _MATH
                and is_fraction_atom(element.truth, 0)
            ) or (
                texts[index][:1].isdecimal()
                and previous.kind is _MATH
                and is_fraction_atom(previous.truth, -1)
            )
    return spaces


def _select_plain_words(pair: Pair) -> tuple[Element, ...]:
    return tuple(
        e
        for e, is_included in zip(pair.elements, _compute_plain_word_mask(pair), strict=True)
        if is_included
    )


def _compute_plain_word_mask(pair: Pair) -> list[bool]:
    """Return a flag per element: true for a word not attached to a formula, citation or reference.

    For example, both elements of `$z$-axis` are false, so `-axis` is not output by itself.
    """
    elements = pair.elements
    mask = [element.kind is _WORD for element in elements]
    if all(mask):
        return mask
    adjacent = [index for index in range(1, len(elements)) if not elements[index].space_before]
    for index in adjacent:
        mask[index] &= mask[index - 1]
    for index in reversed(adjacent):
        mask[index - 1] &= mask[index]
    return mask
