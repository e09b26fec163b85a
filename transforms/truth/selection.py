"""Selection of the sentences to include in the dataset, with a drop reason for each other one."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from statistics import median_high

from transforms.core.records import Box, Region
from transforms.truth.glyphs import Glyph, compute_bounding_box, group_by_line
from transforms.truth.sentences import Sentence

_NEIGHBOR_COUNT = 6
_MAX_DETAIL_LENGTH = 80
# In multiples of the font size: the baseline distance and horizontal overlap of overprinted lines.
_MAX_BASELINE_DISTANCE, _MIN_OVERLAP = 0.45, 4


@dataclass(frozen=True)
class Drop:
    """A sentence excluded from the dataset. `page` is 0 if unknown.

    `detail` is the macro, citation key or file that caused the exclusion. `file` and `line` are the
    sentence's source location, if known.
    """

    reason: str
    text: str
    region: Region
    page: int
    boxes: tuple[Box, ...]
    detail: str = ""
    file: str = ""
    line: int = 0


def select_sentences(
    sentences: Sequence[Sentence],
    glyphs: Sequence[Glyph],
    sources: Mapping[str, str],
    max_pages: int | None,
    dpi: int,
) -> tuple[list[tuple[int, Sentence]], list[Drop]]:
    """Return the selected (index, sentence) tuples and the records of dropped sentences.

    Sentences are numbered before page sampling, so an index is independent of `max_pages`.
    """
    overprinted = find_overprinted_lines(glyphs)
    problems = [s.problem or _find_overprint_drop_reason(s, glyphs, overprinted) for s in sentences]
    valid_sentences = [s for s, problem in zip(sentences, problems, strict=True) if not problem]
    build_drop = partial(_build_drop, glyphs=glyphs, sources=sources, dpi=dpi)
    drops = [build_drop(s, p) for s, p in zip(sentences, problems, strict=True) if p]
    if max_pages is None:
        return list(enumerate(valid_sentences)), drops
    element_counts = Counter(glyphs[e.glyphs[0]].page for s in valid_sentences for e in s.elements)
    pages = choose_pages(element_counts, max_pages)
    selected = []
    for number, sentence in enumerate(valid_sentences):
        sentence_pages = {
            glyphs[i].page for e in sentence.elements for i in (e.glyphs[0], e.glyphs[-1])
        }
        if sentence_pages <= pages:
            selected.append((number, sentence))
        elif sentence_pages & pages:
            drops.append(build_drop(sentence, "continues_on_unread_page"))
    return selected, drops


def find_overprinted_lines(glyphs: Sequence[Glyph]) -> set[int]:
    """Return the numbers of the lines that are illegible because they overlap another line."""
    lines = group_by_line(range(len(glyphs)), glyphs)
    extents = sorted(
        (middle.page, middle.baseline, middle.size, line[0].left, line[-1].right, middle.line)
        for line in lines
        for middle in [sorted(line, key=attrgetter("baseline"))[len(line) // 2]]
    )
    overprinted: set[int] = set()
    for index, (page, baseline, size, left, right, number) in enumerate(extents):
        for other in extents[index + 1 : index + _NEIGHBOR_COUNT]:
            other_page, other_baseline, other_size, other_left, other_right, other_number = other
            rise = other_baseline - baseline
            is_same_level = other_page == page and rise < _MAX_BASELINE_DISTANCE * min(
                size, other_size
            )
            if (
                is_same_level
                and min(right, other_right) - max(left, other_left) > _MIN_OVERLAP * size
            ):
                overprinted |= {number, other_number}
    return overprinted


def _find_overprint_drop_reason(
    sentence: Sentence, glyphs: Sequence[Glyph], overprinted_line_numbers: set[int]
) -> str:
    is_overprinted = overprinted_line_numbers and any(
        glyphs[e.glyphs[0]].line in overprinted_line_numbers for e in sentence.elements
    )
    return "overprinted" if is_overprinted else ""


def choose_pages(element_counts: Counter[int], page_count: int) -> set[int]:
    """Return `page_count` evenly spaced pages that have at least the median element count.

    If there are too few, return the pages with the most elements.
    """
    median_count = median_high(element_counts.values()) if element_counts else 0
    dense_pages = sorted(
        page for page, element_count in element_counts.items() if element_count >= median_count
    )
    if len(dense_pages) < page_count:
        return {page for page, _ in element_counts.most_common(page_count)}
    return {
        dense_pages[(2 * step + 1) * len(dense_pages) // (2 * page_count)]
        for step in range(page_count)
    }


def _build_drop(
    sentence: Sentence, reason: str, glyphs: Sequence[Glyph], sources: Mapping[str, str], dpi: int
) -> Drop:
    indices = sorted({index for element in sentence.elements for index in element.glyphs})
    boxes = tuple(
        Box(line[0].page, *map(round, compute_bounding_box(line, dpi)))
        for line in group_by_line(indices, glyphs)
    )
    failed_element = next(
        (element for element in sentence.elements if element.problem == reason), None
    )
    detail = (
        (failed_element.detail or " ".join(failed_element.source.split())[:_MAX_DETAIL_LENGTH])
        if failed_element
        else ""
    )
    file, offset, *_ = (failed_element or sentence.elements[0]).span
    source = sources.get(file, "")
    line = bool(file) + max(source.count("\n", 0, offset), source.count("\r", 0, offset))
    page = boxes[0].page if boxes else 0
    return Drop(reason, sentence.truth, sentence.region, page, boxes, detail, file, line)
