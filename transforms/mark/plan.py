"""Selection of source offsets at which TeX marker commands do not change the rendered page."""

from collections.abc import Container, Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import pairwise

from transforms.mark.marks import Mark, MarkKind
from transforms.mark.passages import Gap, MarkedPassage, Part, PartKind, Passage, Segment
from transforms.mark.prose import find_prose
from transforms.parse.tree import Document


@dataclass(frozen=True)
class MarkPlan:
    passages: tuple[MarkedPassage, ...]
    marks: tuple[Mark, ...]

    def expand_suspect_tags(self, suspect_tags: Set[int]) -> set[int]:
        """Return `suspect_tags` plus the marker IDs in the same argument of an unknown command."""
        expanded_tags = set(suspect_tags)
        for passage in self.passages:
            groups: list[list[Segment]] = []
            for segment in passage.segments:
                if segment.parts[0].gap is Gap.MAYBE_BREAK:
                    groups.append([])
                if groups:
                    groups[-1].append(segment)
            for group in groups:
                tags = {tag for s in group for tag in (s.tag, s.closing_tag) if tag}
                if tags & suspect_tags:
                    expanded_tags |= tags
        return expanded_tags


def plan_marks(document: Document, *, bibliography: bool = True) -> MarkPlan:
    marks: list[Mark] = []
    opened: set[tuple[str, int]] = set()
    marked = []

    def add_mark(part: Part, offset: int, is_opening: bool) -> int:
        before = MarkKind.BEFORE_MACRO if part.kind is PartKind.MACRO else MarkKind.BEFORE_TEXT
        kind = before if is_opening else MarkKind.AFTER
        marks.append(Mark(part.span.file, offset, len(marks) + 1, kind))
        return len(marks)

    passages, reference_lists = find_prose(document, bibliography=bibliography)
    for passage in passages:
        runs = list(_split_runs(passage, document.reserved))
        starts = [(run[0].span.file, run[0].span.start) for run in runs]
        if opened.issuperset(starts):  # A macro expanded its argument twice.
            continue
        segments = []
        for run, start, following in zip(runs, starts, [*runs[1:], None], strict=True):
            first, last = run[0], run[-1]
            tag = closing_tag = None
            if _allows_opening_mark(first, document.reserved) and start not in opened:
                opened.add(start)
                tag = add_mark(first, first.span.start, is_opening=True)
            touches_next = following is not None and following[0].gap is Gap.NONE
            is_reserved = (last.span.file, last.span.end) in document.reserved
            if tag and last.allows_closing_mark and not touches_next and not is_reserved:
                closing_tag = add_mark(last, last.span.end, is_opening=False)
            segments.append(Segment(tag, closing_tag, tuple(run)))
        marked.append(MarkedPassage(passage, tuple(segments)))
    for span in reference_lists:
        marks.append(Mark(span.file, span.start, 0, MarkKind.BEFORE_LIST))
        marks.append(Mark(span.file, span.end, 0, MarkKind.AFTER_LIST))
    return MarkPlan(tuple(marked), tuple(marks))


def _allows_opening_mark(part: Part, reserved_offsets: Container[tuple[str, int]]) -> bool:
    return part.allows_opening_mark and (part.span.file, part.span.start) not in reserved_offsets


def _split_runs(
    passage: Passage, reserved_offsets: Container[tuple[str, int]]
) -> Iterator[Sequence[Part]]:
    run = [passage.parts[0]]
    for before, part in pairwise(passage.parts):
        is_disjoint = before.span.file != part.span.file or before.span.end <= part.span.start
        if (
            is_disjoint
            and _needs_mark(before, part)
            and _allows_opening_mark(part, reserved_offsets)
        ):
            yield run
            run = []
        run.append(part)
    yield run


def _needs_mark(previous_part: Part, part: Part) -> bool:
    """Return whether to insert a TeX marker command between `previous_part` and `part`.

    Markers are inserted at spaces, between two non-text fragments, and between a macro and a word.
    """
    if PartKind.TEXT not in (previous_part.kind, part.kind):
        return True
    if part.kind is PartKind.CITATION:
        return False  # Citation packages inspect the preceding space to change or remove it.
    if part.gap >= Gap.SPACE:
        return True
    # A macro may look ahead for punctuation, as \\xspace does.
    after_macro = part.gap is Gap.UNKNOWN or previous_part.kind is PartKind.MACRO
    return after_macro and part.text[:1].isalpha()
