"""Correction of hyphenated words whose halves are not on consecutive lines of a paragraph."""

from collections.abc import Iterator, Sequence

from transforms.correct.changes.corrector import Corrector, select_changes
from transforms.correct.documents.layout.hyphenation import Fragment
from transforms.correct.documents.layout.line_edits import (
    LINE_END_HYPHENS,
    JoinChange,
    WordJoin,
    split_into_line_edits,
)
from transforms.correct.documents.page import Line, Page, Word
from transforms.correct.text.spans import Change, WordConfidence, apply_changes


def select_changes_with_fragments(
    corrector: Corrector,
    texts: Sequence[str],
    min_confidence: float,
    confidences: Sequence[Sequence[WordConfidence]],
    fragments: Sequence[Sequence[Fragment]],
) -> list[list[Change]]:
    """Call `select_changes` on `texts`, with extra context for split hyphenated words.

    `fragments` lists, for each text, the word halves whose other half is not on the adjacent line.
    Each half is corrected in a two-line text made of the lines of both halves, so their pages can
    be corrected independently. A half whose other half was not found is left unchanged.
    """
    contexts = {
        half: _build_context_page(half) for group in fragments for half in group if half.other_line
    }
    results = select_changes(
        corrector,
        [*texts, *(context.text for context in contexts.values())],
        min_confidence,
        [*confidences, *[()] * len(contexts)],
    )
    fragment_changes = {
        fragment: list(_project_changes(fragment, context, changes))
        for (fragment, context), changes in zip(
            contexts.items(), results[len(texts) :], strict=True
        )
    }
    return [
        _merge_changes(
            group, [c for half in group for c in fragment_changes.get(half, ())], changes
        )
        for group, changes in zip(fragments, results[: len(texts)], strict=True)
    ]


def _build_context_page(fragment: Fragment) -> Page:
    texts = [fragment.page.lines[fragment.line_index].text, fragment.other_line]
    texts = texts if fragment.is_head else texts[::-1]
    return Page([Line([Word(text, None, None, None)], None, None) for text in texts], None)


def _get_fragment_span(fragment: Fragment) -> tuple[int, int]:
    """Return the start and end offsets of `fragment` in the text of its page."""
    text = fragment.page.lines[fragment.line_index].text
    offset = fragment.page.line_starts[fragment.line_index]
    if fragment.is_head:
        return offset + text.rfind(" ") + 1, offset + len(text)
    return offset, offset + len(text.partition(" ")[0])


def _project_changes(fragment: Fragment, context: Page, changes: list[Change]) -> Iterator[Change]:
    """Yield the `changes` that affect the word half `fragment`, with offsets in its page's text.

    The offsets of `changes` refer to `context`, the two lines that contain both halves.
    """
    offset, (start, end) = (
        fragment.page.line_starts[fragment.line_index],
        _get_fragment_span(fragment),
    )
    for change in changes:
        edits = list(split_into_line_edits(context, change))
        for edit in edits:
            span = offset + edit.start, offset + edit.end
            if edit.line != (not fragment.is_head) or span[0] > end or span[1] < start:
                continue
            if not edits[0].hyphen:
                if edit.text != fragment.page.text[slice(*span)]:
                    yield Change(*span, edit.text, change.confidence)
                continue
            head, tail = (
                apply_changes(
                    line.text, [Change(half_edit.start, half_edit.end, half_edit.text, 1)]
                )
                for line, half_edit in zip(context.lines, edits, strict=True)
            )
            word = _join_word_fragments(head, tail)
            is_respelled = word != _join_word_fragments(*(line.text for line in context.lines))
            if edit.text.endswith(" ") and fragment.page.text[slice(*span)].endswith(" "):
                span, edit = (span[0], span[1] - 1), edit._replace(text=edit.text[:-1])
            joined = JoinChange(*span, change.replacement.strip(), change.confidence)
            joined.join = WordJoin(fragment.is_head, edit.text, edit.hyphen, word, is_respelled)
            yield joined


def _join_word_fragments(head_line: str, tail_line: str) -> str:
    return head_line.rpartition(" ")[2].rstrip(LINE_END_HYPHENS) + tail_line.partition(" ")[0]


def _merge_changes(
    fragments: Sequence[Fragment], fragment_changes: list[Change], page_changes: list[Change]
) -> list[Change]:
    """Return `fragment_changes` merged with `page_changes`, sorted by offset.

    A page change is dropped if it overlaps or adjoins a fragment or a fragment change.
    """
    if not fragments:
        return page_changes
    changes, is_reserved = [], bytearray(len(fragments[0].page.text) + 1)

    def reserve_span(start: int, end: int) -> None:
        is_reserved[start : end + 1] = b"\1" * (end + 1 - start)

    def is_span_free(change: Change) -> bool:
        return is_reserved.find(1, change.start, change.end + 1) < 0

    for change in filter(is_span_free, fragment_changes):
        changes.append(change)
        reserve_span(change.start, change.end)
    for fragment in fragments:
        reserve_span(*_get_fragment_span(fragment))
    return sorted([*changes, *filter(is_span_free, page_changes)])
