"""Reader and writer for PAGE XML, which can store text at region, line and word level."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

from transforms.correct.documents.layout import elements
from transforms.correct.documents.layout.elements import (
    get_local_name,
    normalize_line,
    parse_number,
    qualify_tag,
)
from transforms.correct.documents.layout.format import XmlFormat
from transforms.correct.documents.page import Line, Page, Rectangle, Word, join_words
from transforms.correct.text.spans import Alignment, Change

_REGIONS = ("TextRegion", "TableCell")
# Transkribus tags spans of a line's text in the `custom` attribute.
_TAG_SPAN = re.compile(r"offset:(\d{1,9});(\s*)length:(\d{1,9})")


class PageXml(XmlFormat):
    name = "PAGE"
    page_tag = "Page"
    text_tags = (*_REGIONS, "TextLine", "Word")

    def read_page(self, node: Any) -> Page:
        elements.check_parents(node, "TextLine", _REGIONS)
        elements.check_elements_outside_words(node, _REGIONS, "Word")
        elements.check_parents(node, "Word", ["TextLine"])
        lines = []
        for region in _order_regions(node):
            region_lines = [line for line in _read_region(region) if line.text]
            if region_lines:
                region_lines[0].starts_paragraph = True
            orientation = region.get("orientation", node.get("orientation"))
            for line in region_lines:
                line.angle = parse_number(orientation) or 0
            lines += region_lines
        return Page(lines, elements.read_size(node, "imageWidth", "imageHeight"))

    def read_image_reference(self, node: Any) -> tuple[str, int | None]:
        return node.get("imageFilename", ""), None

    def write_lines(
        self, page: Page, edits: Mapping[int, Sequence[Change]], hyphenated_lines: Set[int]
    ) -> dict[int, list[Word]]:
        written = super().write_lines(page, edits, hyphenated_lines)
        regions: dict[Any, list[tuple[str, str]]] = {}
        for line_index, line in enumerate(page.lines):
            texts = (
                line.text,
                join_words(written[line_index]) if line_index in written else line.text,
            )
            for region in (line.node, *line.node.iterancestors()):
                if get_local_name(region) not in ("TextLine", "Page", "PcGts"):
                    regions.setdefault(region, []).append(texts)
        for region, lines in regions.items():
            if any(old != new for old, new in lines) and (text := _read_text(region)):
                self.set_text(region, _replace_lines(text, lines))
        return written

    def set_text(self, node: Any, text: str) -> None:
        if (text_equiv := _find_text_equiv(node)) is None:
            return
        old = _read_text(node)
        for text_node in text_equiv.iterchildren("{*}Unicode", "{*}PlainText"):
            if "".join(text_node.itertext()) == old:
                if len(text_node) and old:
                    elements.replace_slot_text(
                        list(elements.iter_text_slots(text_node, lambda _: True)), text
                    )
                else:
                    text_node.text = text
        if "offset:" in node.get("custom", ""):
            node.set("custom", _shift_tag_spans(node.get("custom"), Alignment(old, text)))
        elements.remove_children(node, "Glyph")

    def set_line_text(self, line: Line, text: str) -> None:
        """Do nothing, because `finish_line` writes the line text."""

    def finish_line(self, line: Line, text: str) -> None:
        if get_local_name(line.node) == "TextLine":
            self.set_text(line.node, text)

    def set_box(self, node: Any, box: Rectangle) -> None:
        coords = node.find("{*}Coords")
        if coords is None:
            return
        left, top, right, bottom = map(elements.format_number, box)
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
        if (point := coords.find("{*}Point")) is not None:  # The format before 2013.
            coords[:] = [coords.makeelement(point.tag, x=x, y=y) for x, y in corners]
        else:
            coords.set("points", " ".join(map(",".join, corners)))
        elements.remove_children(node, "Glyph")


def _order_regions(page: Any) -> list[Any]:
    """Return the regions in ReadingOrder, followed by the remaining regions in document order."""
    order = page.find("{*}ReadingOrder")
    names = [] if order is None else _list_region_ids(order)
    ranks = {name: rank for rank, name in enumerate(names)}

    def get_rank(region: Any) -> int:
        candidate_ranks = (ranks.get(item.get("id")) for item in (region, *region.iterancestors()))
        return next((item for item in candidate_ranks if item is not None), len(ranks))

    return sorted(page.iter("{*}TextRegion", "{*}TableCell"), key=get_rank)


def _list_region_ids(group: Any) -> list[str]:
    names = [group.get("regionRef")] if group.get("regionRef") else []
    return names + [
        n for item in _sort_nodes_by_index(group.iterchildren("*")) for n in _list_region_ids(item)
    ]


def _sort_nodes_by_index(nodes: Iterator[Any]) -> list[Any]:
    return sorted(nodes, key=lambda node: parse_number(node.get("index")) or 0)


def _read_region(region: Any) -> Iterator[Line]:
    lines = [_read_line(line) for line in _sort_nodes_by_index(region.iterchildren("{*}TextLine"))]
    inner_regions = region.iterdescendants("{*}TextRegion", "{*}TableCell")
    if any(line.text for line in lines) or any(
        _read_text(node) for inner in inner_regions for node in inner.iter("*")
    ):
        yield from lines
    else:
        box = _read_box(region)
        for text in _read_text(region).splitlines():
            yield Line(
                [Word(normalize_line(text), box, None, region)], box, region, has_words=False
            )


def _read_line(node: Any) -> Line:
    """Parse the TextLine `node`. If its line-level and word-level texts differ, use the former."""
    words = [
        word for word in map(_read_word, node.iterchildren(qualify_tag(node, "Word"))) if word.text
    ]
    line_word = _read_word(node)
    if words and (not line_word.text or _mark_attached_words(words, line_word.text)):
        return Line(words, line_word.box, node)
    return Line([line_word], line_word.box, node, has_words=False)


def _mark_attached_words(words: list[Word], text: str) -> bool:
    """Set `is_attached` from the spaces in `text`. Return whether `text` matches `words`."""
    offset = 0
    for word in words:
        word.is_attached = offset > 0 and not text[offset : offset + 1].isspace()
        while text[offset : offset + 1].isspace():
            offset += 1
        if not text.startswith(word.text, offset):
            return False
        offset += len(word.text)
    return offset == len(text)


def _read_word(node: Any) -> Word:
    text_equiv = _find_text_equiv(node)
    if text_equiv is None:
        return Word("", _read_box, None, node)
    confidence = elements.parse_confidence(text_equiv.get("conf"))
    return Word(normalize_line(_get_equiv_text(text_equiv)), _read_box, confidence, node)


def _find_text_equiv(node: Any) -> Any:
    """Return the TextEquiv child with the lowest index, or None."""
    text_equivs = list(node.iterchildren(qualify_tag(node, "TextEquiv")))
    return (
        text_equivs[0]
        if len(text_equivs) == 1
        else next(iter(_sort_nodes_by_index(iter(text_equivs))), None)
    )


def _read_text(node: Any) -> str:
    text_equiv = _find_text_equiv(node)
    return "" if text_equiv is None else _get_equiv_text(text_equiv)


def _get_equiv_text(text_equiv: Any) -> str:
    for name in ("{*}Unicode", "{*}PlainText"):
        for text_node in text_equiv.iterchildren(name):
            if text := "".join(text_node.itertext()) if len(text_node) else text_node.text:
                return text
    return ""


def _read_box(node: Any) -> Rectangle | None:
    coords = next(node.iterchildren(qualify_tag(node, "Coords")), None)
    if coords is None:
        return None
    if points := coords.get("points"):
        return elements.parse_box(points.replace(",", " ").split())
    return elements.parse_box(p.get(axis) for p in coords.iterchildren("{*}Point") for axis in "xy")


def _replace_lines(text: str, lines: Sequence[tuple[str, str]]) -> str:
    """Replace each (old, new) pair of `lines` in a region's `text`, preserving the separators."""
    parts, offset = [], 0
    for old, new in lines:
        start, end = _find_line(text, old, offset)
        if start == end:
            continue
        parts += [text[offset:start], text[start:end] if old == new else new]
        offset = end
    return "".join([*parts, text[offset:]])


def _find_line(text: str, line: str, offset: int) -> tuple[int, int]:
    """Return the span of `line` in `text`, searching from `offset` and matching whole words.

    The span is empty if there is no match.
    """
    start = text.find(line, offset)
    end = start + len(line)
    if start >= 0 and not (text[offset:start] + text[end : end + 1]).strip():
        return start, end
    words = r"\s+".join(map(re.escape, line.split()))
    match = re.compile(rf"(?<!\S){words}(?!\S)").search(text, offset)
    return match.span() if match else (offset, offset)


def _shift_tag_spans(custom_attribute: str, alignment: Alignment) -> str:
    def shift_span(match: re.Match[str]) -> str:
        start = alignment.map_offset(int(match[1]))
        length = alignment.map_offset(int(match[1]) + int(match[3])) - start
        return f"offset:{start};{match[2]}length:{length}"

    return _TAG_SPAN.sub(shift_span, custom_attribute)
