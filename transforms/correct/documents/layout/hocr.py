"""Reader and writer for hOCR, an HTML format with bounding boxes in `title` attributes."""

import re
from collections.abc import Iterator
from copy import deepcopy
from itertools import groupby, islice, pairwise
from typing import Any

from transforms.correct.documents.layout import elements
from transforms.correct.documents.layout.format import XmlFormat
from transforms.correct.documents.page import Line, Page, Rectangle, Word

SOFT_HYPHEN = "\u00ad"

_WORDS = frozenset({"ocrx_word", "ocr_word"})
_LINES = frozenset({"ocr_line", "ocrx_line"})
_NUMBER = r"\s+(-?\d+(?:\.\d+)?)"
_BOX = re.compile(r"\bbbox" + 4 * _NUMBER)
_ANGLE = re.compile(r"\btextangle" + _NUMBER)
_PAGE_INDEX = re.compile(r"\bppageno\s+(\d{1,9})")
_CONFIDENCE = re.compile(r"\bx_wconf" + _NUMBER)
_IMAGE = re.compile(r"""(?:^|[;,])\s*(?:image|file)\s+(?:"([^"]*)"|'([^']*)'|([^;]*))""")
_CHARACTER_PROPERTIES = re.compile(r"[;,]\s*(?:x_confs|x_bboxes|cuts)\s[^;]*")
# Tesseract can list alternative hypotheses.
_ALTERNATIVE_ID_PREFIXES = ("lstm_choices", "timestep", "choice", "symbol")
_NON_TEXT_TAGS = frozenset({"del", "head", "script", "style"})
# If more than this fraction of words are blanks, as in Kraken output, only blanks separate words.
_MIN_BLANK_FRACTION = 0.2
_BLANK_SEARCH_LIMIT = 50


class Hocr(XmlFormat):
    name = "hOCR"
    page_tag = "div"

    def is_page(self, node: Any) -> bool:
        return "ocr_page" in _get_classes(node)

    def is_text_node(self, node: Any) -> bool:
        return not (_WORDS | _LINES).isdisjoint(_get_classes(node))

    def read_page(self, node: Any) -> Page:
        line_nodes = list(_find_lines(node))
        _mark_attached_words([words for _, words in line_nodes])
        lines, parent = [], None
        for element, words in line_nodes:
            has_words = bool(words)
            words = [word for word in words or [_read_word(element, is_line=True)] if word.text]
            if words:
                starts_paragraph, angle = element.getparent() is not parent, _find_angle(element)
                lines.append(
                    Line(words, _read_box(element), element, starts_paragraph, has_words, angle)
                )
                parent = element.getparent()
        box = _read_box(node)
        size = (box.right, box.bottom) if box and min(box.right, box.bottom) >= 1 else None
        return Page(lines, size)

    def read_image_reference(self, node: Any) -> tuple[str, int | None]:
        title = node.get("title", "")
        image, index = _IMAGE.search(title), _PAGE_INDEX.search(title)
        name = "".join(image.groups("")).strip() if image else ""
        return name, int(index[1]) + 1 if index else None

    def get_line_end_hyphen(self, original: str) -> str:
        return SOFT_HYPHEN

    def set_text(self, node: Any, text: str) -> None:
        slots = _get_word_slots(node)
        if len(text) != len(_join_slot_text(slots)):
            _drop_character_properties(node)
        elements.replace_slot_text(slots, text)
        for character_node in _find_character_nodes(node):
            if not character_node.text and not len(character_node):
                elements.remove_node(character_node)

    def set_line_text(self, line: Line, text: str) -> None:
        if len(text) != len(line.text):
            _drop_character_properties(line.node)
        elements.replace_slot_text(
            list(elements.iter_text_slots(line.node, _is_text_element)), text
        )

    def set_box(self, node: Any, box: Rectangle) -> None:
        corners = " ".join(map(elements.format_number, box))
        title = elements.replace_control_characters(node.get("title", ""))
        node.set("title", _BOX.sub(f"bbox {corners}", title, 1))
        _drop_character_properties(node)
        if character_nodes := _find_character_nodes(node):
            text = _join_slot_text(_get_word_slots(node))
            for character_node in character_nodes:
                elements.remove_node(character_node)
            for slot in elements.iter_text_slots(node, _is_text_element):
                setattr(*slot, None)
            node.text = text

    def remove_word(self, node: Any) -> None:
        if _is_blank_word(node.getprevious()):
            elements.remove_node(node.getprevious())
        elements.remove_node(node)

    def insert_space(self, line: Line, left: Word, right: Word) -> None:
        neighbors = (*islice(line.node, _BLANK_SEARCH_LIMIT), right.node.getnext())
        blank = next(filter(_is_blank_word, neighbors), None)
        if blank is not None and left.node.getnext() is right.node:
            blank = deepcopy(blank)
            blank.attrib.pop("id", None)
            if box := right.box:
                self.set_box(blank, box._replace(right=box.left))
            elements.insert_node_after(left.node, blank)
        if not left.node.tail:
            left.node.tail = " "

    def remove_space(self, left: Word, right: Word) -> None:
        if (left.node.tail or "").isspace():
            left.node.tail = None


def _get_classes(node: Any) -> list[str]:
    return (node.get("class") or "").split()


def _find_lines(node: Any) -> Iterator[tuple[Any, list[Word]]]:
    """Yield (element, words) for each line under `node`.

    A line is any element that contains words, such as a caption, or the innermost element with
    text. A line without word elements is read as one word. Text between lines is read-only.
    """
    words = [child for child in node if child.get("class") in _WORDS]
    if words and len(words) == len(node) and not elements.get_direct_text(node):
        yield node, [*map(_read_word, words)]  # Fast path for the common case.
        return
    if not _LINES.isdisjoint(_get_classes(node)) and not _has_inner_line(node):
        yield (
            node,
            []
            if _has_text_outside_words(node)
            else [*map(_read_word, _find_descendant_words(node))],
        )
        return
    children = [child for child in node.iterchildren("*") if _is_text_element(child)]
    if not any(
        _is_structural_element(descendant) for child in children for descendant in child.iter("*")
    ):
        yield node, []
        return
    if direct_text := elements.get_direct_text(node):
        yield node, [Word(direct_text, None, None, None, is_read_only=True)]
    for is_word, group in groupby(children, _is_word):
        if is_word:
            yield node, [*map(_read_word, group)]
        else:
            for child in group:
                yield from _find_lines(child)


def _is_word(node: Any) -> bool:
    classes = node.get("class")
    return classes in _WORDS or bool(classes and not _WORDS.isdisjoint(classes.split()))


def _is_structural_element(node: Any) -> bool:
    names = _get_classes(node)
    return any(name.startswith("ocr") and "cinfo" not in name for name in names) or (
        elements.get_local_name(node) in ("p", "div", "body")
    )


def _has_inner_line(node: Any) -> bool:
    classes = (descendant.get("class", "") for descendant in node.iterdescendants("*"))
    return any("_line" in names and not _LINES.isdisjoint(names.split()) for names in classes)


def _has_text_outside_words(node: Any) -> bool:
    slots = elements.iter_text_slots(
        node, lambda child: not _is_word(child) and _is_text_element(child)
    )
    return any((getattr(*slot) or "").strip() for slot in slots)


def _find_descendant_words(node: Any) -> Iterator[Any]:
    for child in node.iterchildren("*"):
        yield from [child] if _is_word(child) else _find_descendant_words(child)


def _contains_nested_words(word: Any) -> bool:
    """Return whether `word` contains other words, ignoring Tesseract 3's `ocr_word` wrapper."""
    inner_count = sum(map(_is_word, word.iterdescendants("*")))
    return inner_count > 1 or (inner_count == 1 and _has_text_outside_words(word))


def _find_angle(line: Any) -> float:
    for node in (line, *line.iterancestors()):
        if "textangle" in (title := node.get("title", "")) and (match := _ANGLE.search(title)):
            return elements.parse_number(match[1]) or 0
    return 0


def _read_word(node: Any, *, is_line: bool = False) -> Word:
    if not len(node):
        text = elements.normalize_line(node.text or "")
    elif not is_line and _contains_nested_words(node):
        raise elements.MalformedLayoutError(
            "a word contains other words: it lacks an end tag", node
        )
    elif not is_line and all(map(_is_text_element, node.iterdescendants("*"))):
        text = elements.normalize_line(
            "".join([part for part in node.itertext() if not part.isspace()])
        )
    else:
        text = _join_slot_text(
            list(elements.iter_text_slots(node, _is_text_element))
            if is_line
            else _get_word_slots(node)
        )
    match = _CONFIDENCE.search(node.get("title", ""))
    return Word(text, _read_box, min(abs(float(match[1])) / 100, 1) if match else None, node)


def _mark_attached_words(lines: list[list[Word]]) -> None:
    """Set `is_attached` on words with no preceding space, unless the markup appears minified."""
    pairs = [pair for words in lines for pair in pairwise(words)]
    has_blanks = sum(not right.text for _, right in pairs) > _MIN_BLANK_FRACTION * len(pairs)
    attached = [
        right
        for left, right in pairs
        if left.text
        and (has_blanks or not (left.node.tail or _has_boundary_whitespace(left.node, right.node)))
        and left.node.getnext() is right.node
    ]
    if has_blanks or 2 * len(attached) < len(pairs):
        for word in attached:
            word.is_attached = True


def _has_boundary_whitespace(left: Any, right: Any) -> bool:
    return "".join(left.itertext())[-1:].isspace() or (right.text or "")[:1].isspace()


def _read_box(node: Any) -> Rectangle | None:
    match = _BOX.search(node.get("title", ""))
    return elements.parse_box(match.groups()) if match else None


def _is_text_element(node: Any) -> bool:
    is_alternative = node.get("id", "").startswith(_ALTERNATIVE_ID_PREFIXES)
    return not is_alternative and elements.get_local_name(node) not in _NON_TEXT_TAGS


def _get_word_slots(node: Any) -> list[elements.TextSlot]:
    """Return (element, attribute name) for each non-whitespace text or tail in the word `node`."""
    slots = elements.iter_text_slots(node, _is_text_element)
    return [slot for slot in slots if (getattr(*slot) or "").strip()]


def _join_slot_text(slots: list[elements.TextSlot]) -> str:
    return elements.normalize_line("".join([getattr(*slot) or "" for slot in slots]))


def _find_character_nodes(node: Any) -> list[Any]:
    return [
        descendant
        for descendant in node.iterdescendants("*")
        if "ocrx_cinfo" in _get_classes(descendant)
    ]


def _is_blank_word(node: Any) -> bool:
    is_word = node is not None and not _WORDS.isdisjoint(_get_classes(node))
    return is_word and not len(node) and (node.text or "").isspace()


def _drop_character_properties(node: Any) -> None:
    if title := node.get("title"):
        node.set("title", _CHARACTER_PROPERTIES.sub("", elements.replace_control_characters(title)))
