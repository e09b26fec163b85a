"""Reader and writer for ALTO 1 to 4, which marks hyphenation with HYP and SUBS_CONTENT."""

from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import chain, pairwise, takewhile
from typing import Any

from transforms.correct.documents.layout import elements
from transforms.correct.documents.layout.alto_order import order_lines, read_reading_order_ranks
from transforms.correct.documents.layout.elements import format_number, get_local_name, qualify_tag
from transforms.correct.documents.layout.format import XmlFormat
from transforms.correct.documents.layout.line_edits import LINE_END_HYPHENS, WordJoin
from transforms.correct.documents.page import Line, Page, Rectangle, Word
from transforms.correct.text.spans import Change

_FIRST_HALF, _SECOND_HALF = "HypPart1", "HypPart2"
_DEFAULT_UNIT = "mm10"
_CLOSING_PUNCTUATION = ",.;:!?)]"
# As a fraction of the height. Strings with a wider gap are separate words even without an SP.
_MAX_ATTACHED_GAP = 0.25


class Alto(XmlFormat):
    """The ALTO format. Use one instance per file: it stores the Description and ReadingOrder."""

    name = "ALTO"
    page_tag = "Page"
    text_tags = ("TextLine", "String")
    id_attribute = "ID"

    def __init__(self) -> None:
        self._unit, self._image = _DEFAULT_UNIT, ""
        self._ranks: dict[str, int] = {}
        self._is_page_number_zero_based = False

    def read_header(self, root: Any) -> None:
        self._unit = root.findtext("{*}Description/{*}MeasurementUnit", _DEFAULT_UNIT).strip()
        self._image = root.findtext("{*}Description/{*}sourceImageInformation/{*}fileName", "")
        self._ranks = read_reading_order_ranks(root)
        software = root.findtext("{*}Description//{*}softwareName", "")
        self._is_page_number_zero_based = "tesseract" in software.lower()

    def read_image_reference(self, node: Any) -> tuple[str, int | None]:
        page_number = elements.parse_number(node.get("PHYSICAL_IMG_NR"))
        self._is_page_number_zero_based |= page_number == 0
        if page_number is None or page_number < 0:
            return self._image.strip(), None
        return self._image.strip(), int(page_number) + self._is_page_number_zero_based

    def read_page(self, node: Any) -> Page:
        lines, block = [], None
        elements.check_elements_outside_words(node, ["TextLine"], "String")
        elements.check_parents(node, "String", ["TextLine"])
        for element in order_lines(node, self._ranks):
            if words := _read_words(element):
                starts_paragraph, block = element.getparent() is not block, element.getparent()
                angle = elements.parse_number(block.get("ROTATION")) or 0
                line = Line(words, _read_box(element), element, starts_paragraph, angle=angle)
                line.head_of = _get_marked_word(words[-1], _FIRST_HALF)
                line.tail_of = _get_marked_word(words[0], _SECOND_HALF)
                lines.append(line)
        return Page(lines, elements.read_size(node, "WIDTH", "HEIGHT"), unit=self._unit)

    def needs_join_mark(self, line: Line, join: WordJoin) -> bool:
        return join.is_respelled or (line.head_of if join.is_head else line.tail_of) is None

    def mark_join(self, half: Word, join: WordJoin) -> None:
        if not join.is_head:
            _mark_hyphenation(None, half, join.word)
        elif _has_hyphen(half):
            _add_hyphen(half.node)
            _mark_hyphenation(half, None, join.word)

    def needs_hyphenation_mark(self, line: Line) -> bool:
        return line.head_of is None

    def write_lines(
        self, page: Page, edits: Mapping[int, Sequence[Change]], hyphenated_lines: Set[int]
    ) -> dict[int, list[Word]]:
        marked = list(_find_hyphenated_words(page))
        unspaced = [index for index in edits if not _has_spaces(page.lines[index].node)]
        written = super().write_lines(page, edits, hyphenated_lines)
        for index in unspaced:
            # Once a line has one SP, a missing SP means that there is no space.
            if _has_spaces(page.lines[index].node):
                for left, right in pairwise(written[index]):
                    if not right.is_attached:
                        self.insert_space(page.lines[index], left, right)
        before = dict(enumerate(line.words for line in page.lines))
        after = before | written
        for first, second, full_word in marked:
            old, new = (
                _get_word_halves(before, first, second),
                _get_word_halves(after, first, second),
            )
            if old != new:
                _update_hyphenation_marks(old, new, full_word)
        for line_index in hyphenated_lines:
            head, tail = _get_word_halves(after, line_index, line_index + 1)
            if head and tail:
                _add_hyphen(head.node)
                _mark_hyphenation(head, tail, _strip_hyphens(head) + _strip_hyphens(tail))
        return written

    def set_text(self, node: Any, text: str) -> None:
        following = next(node.itersiblings(node.tag, qualify_tag(node, "HYP")), node)
        is_hyphen_implied = (
            following is node
            and node.get("SUBS_TYPE") == _FIRST_HALF
            and not node.get("CONTENT", "").endswith(tuple(LINE_END_HYPHENS))
        )
        if (get_local_name(following) == "HYP" or is_hyphen_implied) and text[
            -1
        ] in LINE_END_HYPHENS:
            text = text[:-1]
        if len(text) != len(node.get("CONTENT", "")):
            node.attrib.pop("CC", None)
        if node.get("SUBS_TYPE") in (_FIRST_HALF, _SECOND_HALF):
            _unmark_hyphenation(node)
        elements.remove_children(node, "Glyph")
        node.set("CONTENT", text)

    def set_box(self, node: Any, box: Rectangle) -> None:
        left, top, right, bottom = box
        values = {"HPOS": left, "VPOS": top, "WIDTH": right - left, "HEIGHT": bottom - top}
        node.attrib.update({name: format_number(value) for name, value in values.items()})
        elements.remove_children(node, "Shape", "Glyph", "ALTERNATIVE")

    def remove_word(self, node: Any) -> None:
        siblings = chain(node.itersiblings(node.tag, preceding=True), node.itersiblings(node.tag))
        if next(siblings, None) is None:  # The schema requires one String in each line.
            _unmark_hyphenation(node)
            node.attrib.pop("CC", None)
            node.set("CONTENT", "")
            elements.remove_children(node, "Glyph")
            return
        # An SP stays if it is the only one between the neighboring Strings.
        before, after = _get_sibling(node, preceding=True), _get_sibling(node)
        if _is_space(before) and (after is None or after.tag != node.tag):
            elements.remove_node(before)
        elif _is_space(after) and (before is None or before.tag != node.tag):
            elements.remove_node(after)
        elements.remove_node(node)

    def insert_space(self, line: Line, left: Word, right: Word) -> None:
        if not any(map(_is_space, _iter_nodes_between(left, right))):
            space = left.node.makeelement(qualify_tag(left.node, "SP"))
            if left.box and right.box:
                start = min(left.box.right, right.box.right)
                width = max(max(left.box.left, right.box.left) - start, 0)
                for name, value in (("HPOS", start), ("VPOS", left.box.top), ("WIDTH", width)):
                    space.set(name, format_number(value))
            elements.insert_node_after(left.node, space)

    def remove_space(self, left: Word, right: Word) -> None:
        for space in [*filter(_is_space, _iter_nodes_between(left, right))]:
            elements.remove_node(space)

    def finish_line(self, line: Line, text: str) -> None:
        if not text.endswith(tuple(LINE_END_HYPHENS)):
            elements.remove_children(line.node, "HYP")


def _read_words(line: Any) -> list[Word]:
    words: list[Word] = []
    string_tag, space_tag = qualify_tag(line, "String"), qualify_tag(line, "SP")
    is_verified = any(map(_is_text_verified, (line, *line.iterancestors())))
    has_spaces, follows_space = _has_spaces(line), True
    for node in line.iterchildren(string_tag, space_tag):
        content = node.get("CONTENT", "") if node.tag == string_tag else " "
        if text := elements.normalize_line(content):
            word = Word(text, _read_box, elements.parse_confidence(node.get("WC")), node)
            word.is_read_only = is_verified or _is_text_verified(node)
            if not follows_space and not content[0].isspace():
                may_attach = has_spaces or not text.strip(_CLOSING_PUNCTUATION)
                word.is_attached = may_attach and _are_boxes_adjacent(words[-1].box, word.box)
            words.append(word)
        follows_space = not words or (content[-1].isspace() if content else follows_space)
    if words and words[-1].text[-1] not in LINE_END_HYPHENS:
        is_hyphenated = (
            _find_hyphen(line) is not None or words[-1].node.get("SUBS_TYPE") == _FIRST_HALF
        )
        words[-1].text += "-" * is_hyphenated
    return words


def _get_marked_word(word: Word, subs_type: str) -> str | None:
    return word.node.get("SUBS_CONTENT", "") if word.node.get("SUBS_TYPE") == subs_type else None


def _is_text_verified(node: Any) -> bool:
    """Return whether `CS` (correction status) marks the text as manually verified."""
    return node.get("CS") in ("true", "1")


def _are_boxes_adjacent(first_box: Rectangle | None, second_box: Rectangle | None) -> bool:
    if not first_box or not second_box:
        return True
    gap = max(second_box.left - first_box.right, first_box.left - second_box.right)
    return gap <= _MAX_ATTACHED_GAP * max(box.bottom - box.top for box in (first_box, second_box))


def _has_spaces(line: Any) -> bool:
    return next(line.iterchildren("{*}SP"), None) is not None


def _is_space(node: Any) -> bool:
    return node is not None and get_local_name(node) == "SP"


def _get_sibling(node: Any, *, preceding: bool = False) -> Any:
    return next(node.itersiblings("{*}String", "{*}SP", preceding=preceding), None)


def _iter_nodes_between(left: Word, right: Word) -> Iterator[Any]:
    return takewhile(lambda node: node is not right.node, left.node.itersiblings())


def _read_box(node: Any) -> Rectangle | None:
    left, top, width, height = (
        elements.parse_number(node.get(name)) for name in ("HPOS", "VPOS", "WIDTH", "HEIGHT")
    )
    if left is None or top is None or width is None or height is None:
        return None
    return Rectangle(left, top, left + max(width, 0), top + max(height, 0))


def _find_hyphen(line: Any) -> Any:
    return next(line.iterchildren(qualify_tag(line, "HYP")), None)


def _find_hyphenated_words(page: Page) -> Iterator[tuple[int | None, int | None, str]]:
    """Yield (first line index, second line index, full word) for each word tagged as hyphenated.

    An index is None if that half of the word is not on `page`.
    """
    heads: list[tuple[int, str]] = []
    for line_index, line in enumerate(page.lines):
        if line.tail_of is not None:
            is_match = heads and (heads[-1][0] == line_index - 1 or heads[-1][1] == line.tail_of)
            yield heads.pop()[0] if is_match else None, line_index, line.tail_of
        if line.head_of is not None:
            heads.append((line_index, line.head_of))
    for line_index, full_word in heads:
        yield line_index, None, full_word


def _get_word_halves(
    lines: Mapping[Any, Sequence[Word]], head_index: int | None, tail_index: int | None
) -> tuple[Word | None, Word | None]:
    above, below = lines.get(head_index), lines.get(tail_index)
    return above[-1] if above else None, below[0] if below else None


def _update_hyphenation_marks(
    old_halves: Sequence[Word | None], new_halves: Sequence[Word | None], full_word: str
) -> None:
    """Move the hyphenation attributes from `old_halves` to `new_halves` of an edited word.

    `full_word` is the old SUBS_CONTENT value. Its characters outside the given halves, such as a
    hyphen or a half on another page, are preserved.
    """
    for word in filter(None, (*old_halves, *new_halves)):
        _unmark_hyphenation(word.node)
    is_half_deleted = [*map(bool, old_halves)] != [*map(bool, new_halves)]
    if is_half_deleted or (
        old_halves[0]
        and new_halves[0]
        and _has_hyphen(old_halves[0])
        and not _has_hyphen(new_halves[0])
    ):
        return
    (old_head, old_tail), (head, tail) = (
        map(_strip_hyphens, old_halves),
        map(_strip_hyphens, new_halves),
    )
    if (old_head, old_tail) == (head, tail):
        pass
    elif full_word.startswith(old_head) and full_word[len(old_head) :].endswith(old_tail):
        full_word = head + full_word[len(old_head) : len(full_word) - len(old_tail)] + tail
    elif head and tail:
        full_word = head + tail
    _mark_hyphenation(new_halves[0], new_halves[1], full_word)


def _has_hyphen(word: Word) -> bool:
    return word.text[-1] in LINE_END_HYPHENS


def _strip_hyphens(word: Word | None) -> str:
    return word.text.rstrip(LINE_END_HYPHENS) if word else ""


def _mark_hyphenation(head: Word | None, tail: Word | None, full_word: str) -> None:
    for word, kind in ((head, _FIRST_HALF), (tail, _SECOND_HALF)):
        if word:
            word.node.attrib.update({"SUBS_TYPE": kind, "SUBS_CONTENT": full_word})


def _unmark_hyphenation(node: Any) -> None:
    node.attrib.pop("SUBS_TYPE", None)
    node.attrib.pop("SUBS_CONTENT", None)


def _add_hyphen(node: Any) -> None:
    line, content = node.getparent(), node.get("CONTENT")
    if _find_hyphen(line) is None and content.endswith(tuple(LINE_END_HYPHENS)):
        node.set("CONTENT", content[:-1])
        node.attrib.pop("CC", None)
        elements.remove_children(node, "Glyph")
        elements.insert_node_after(
            line[-1], node.makeelement(qualify_tag(node, "HYP"), CONTENT=content[-1])
        )
