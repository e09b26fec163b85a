"""Reader and writer for DjVu XML, as produced by `djvutoxml` and the Internet Archive."""

from typing import Any

from transforms.correct.documents.layout import elements
from transforms.correct.documents.layout.format import XmlFormat
from transforms.correct.documents.page import Line, Page, Rectangle, Word, merge_boxes

# Any of these may hold the text, depending on the level of detail at which it was stored.
_ZONES = ("HIDDENTEXT", "PAGECOLUMN", "REGION", "PARAGRAPH", "LINE")


class DjvuXml(XmlFormat):
    name = "DjVu XML"
    page_tag = "OBJECT"
    text_tags = (*_ZONES, "WORD")

    def read_page(self, node: Any) -> Page:
        elements.check_elements_outside_words(node, _ZONES, "WORD")
        elements.check_parents(node, "WORD", _ZONES)
        lines, paragraph = [], None
        for element in node.iter(*_ZONES):
            if words := _read_words(element):
                box = merge_boxes(word.box for word in words)
                parent = element.getparent() if element.tag == "LINE" else element
                has_words = words[0].node is not element
                lines.append(Line(words, box, element, parent is not paragraph, has_words))
                paragraph = parent
        return Page(lines, elements.read_size(node, "width", "height"))

    def read_image_reference(self, node: Any) -> tuple[str, int | None]:
        page_parameter = node.find("PARAM[@name='PAGE']")
        return node.get("usemap", "") if page_parameter is None else page_parameter.get(
            "value", ""
        ), None

    def set_text(self, node: Any, text: str) -> None:
        if node.find("*") is None:
            elements.replace_slot_text(list(elements.iter_text_slots(node, lambda _: False)), text)
        else:
            node[:], node.text = [], text

    def set_box(self, node: Any, box: Rectangle) -> None:
        if _read_box(node):
            old = node.get("coords").split(",")
            is_bottom_first = float(old[1]) > float(old[3])
            ys = (box.bottom, box.top) if is_bottom_first else (box.top, box.bottom)
            corners = map(elements.format_number, (box.left, ys[0], box.right, ys[1]))
            node.set("coords", ",".join([*corners, *old[4:]]))  # A fifth number is the baseline.


def _read_words(zone: Any) -> list[Word]:
    """Return the words of the DjVu element `zone`. Text outside its child elements is read-only."""
    words = [*map(_read_word, zone.iterchildren("WORD"))]
    if not words and next(zone.iterdescendants(*_ZONES), None) is None:
        words = [_read_word(zone)]
    elif direct_text := elements.get_direct_text(zone):
        words.append(Word(direct_text, None, None, None, is_read_only=True))
    return [word for word in words if word.text]


def _read_word(node: Any) -> Word:
    text = node.text or ""
    if len(node):
        space = "" if node.tag == "WORD" else " "
        # Other white space between CHARACTER elements is indentation.
        text = "".join(
            segment for segment in node.itertext() if segment.strip() or segment == space
        )
    confidence = elements.parse_confidence(node.get("x-confidence"), 100)
    return Word(elements.normalize_line(text), _read_box(node), confidence, node)


def _read_box(node: Any) -> Rectangle | None:
    coordinates = node.get("coords", "").split(",")
    return (
        elements.parse_box(coordinates[:4]) if len(coordinates) >= len(Rectangle._fields) else None
    )
