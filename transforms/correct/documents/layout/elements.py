"""Operations on lxml elements that preserve indentation and inline markup."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from transforms.correct.documents.page import Rectangle
from transforms.correct.text.spans import Alignment

# An element and the name of its text attribute: "text" or "tail".
TextSlot = tuple[Any, str]

# No coordinate is this large. The limit also excludes NaN and infinity.
_MAX_MAGNITUDE = 1e9
# The HTML parser accepts these characters, but lxml cannot write them.
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class MalformedLayoutError(Exception):
    """Error for markup that cannot be parsed without dropping text. Callers add the file name."""

    def __init__(self, message: str, node: Any = None) -> None:
        super().__init__(message if node is None else f"line {node.sourceline}: {message}")


def get_local_name(node: Any) -> str:
    return node.tag.rpartition("}")[2] if isinstance(node.tag, str) else ""


def qualify_tag(node: Any, name: str) -> str:
    """Return the tag `name` in the namespace of `node`."""
    return "".join(node.tag.rpartition("}")[:2]) + name


def check_parents(page: Any, name: str, parent_names: Sequence[str]) -> None:
    """Raise `MalformedLayoutError` if a `name` element's parent tag is not in `parent_names`.

    The parser would otherwise silently skip that element of `page`.
    """
    tag = qualify_tag(page, name)
    parent_tags = {qualify_tag(page, parent_name) for parent_name in parent_names}
    for node in page.iter("{*}" + name):
        if node.getparent().tag not in parent_tags or node.tag != tag:
            expected = " or ".join(parent_names)
            raise MalformedLayoutError(f"a {name} is not in a {expected} of its namespace", node)


def check_elements_outside_words(page: Any, names: Sequence[str], word_name: str) -> None:
    """Raise `MalformedLayoutError` if a `word_name` element contains a tag in `names`.

    Editing the word would delete or duplicate the nested element.
    """
    for node in page.iter(*("{*}" + name for name in names)):
        if next(node.iterancestors("{*}" + word_name), None) is not None:
            raise MalformedLayoutError(f"a {get_local_name(node)} is inside a {word_name}", node)


def parse_number(text: str | None) -> float | None:
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if abs(number) <= _MAX_MAGNITUDE else None


def parse_box(coordinates: Iterable[str | None]) -> Rectangle | None:
    """Return the box around alternating x and y `coordinates`, or None if any is invalid."""
    numbers = [*map(parse_number, coordinates)]
    valid = [number for number in numbers if number is not None]
    if len(valid) < max(len(numbers), 2):
        return None
    xs, ys = valid[::2], valid[1::2]
    return Rectangle(min(xs), min(ys), max(xs), max(ys))


def parse_confidence(text: str | None, scale: float = 1) -> float | None:
    """Parse `text` as a confidence in [0, `scale`] and normalize it to [0, 1].

    A value above 1 is treated as a percentage. Return None if `text` is invalid or negative.
    """
    value = parse_number(text)
    if value is None or value < 0:
        return None
    return min(value / (100 if value > 1 else scale), 1)


def format_number(value: float) -> str:
    return f"{value:.6f}".rstrip("0").rstrip(".")


def read_size(node: Any, width_attribute: str, height_attribute: str) -> tuple[float, float] | None:
    width_value, height_value = (
        parse_number(node.get(width_attribute)),
        parse_number(node.get(height_attribute)),
    )
    return (
        (width_value, height_value)
        if width_value and height_value and min(width_value, height_value) >= 1
        else None
    )


def replace_control_characters(text: str) -> str:
    return _NOT_IN_XML.sub(" ", text)


def normalize_line(text: str) -> str:
    return (
        text.strip() if text.isprintable() else " ".join(replace_control_characters(text).split())
    )


def insert_node_after(previous_node: Any, node: Any) -> None:
    before = previous_node.getprevious()
    indent = (previous_node.getparent().text if before is None else before.tail) or ""
    tail, previous_node.tail = (
        previous_node.tail,
        replace_control_characters(indent) if indent.isspace() else None,
    )
    previous_node.addnext(node)
    node.tail = tail and replace_control_characters(tail)


def remove_node(node: Any) -> None:
    """Remove `node` from its parent, keeping the adjacent text without duplicating whitespace."""
    parent, before = node.getparent(), node.getprevious()
    slot_node, slot = (parent, "text") if before is None else (before, "tail")
    left, right = getattr(slot_node, slot) or "", node.tail or ""
    text = left + right if left.strip() or not right else right
    setattr(slot_node, slot, replace_control_characters(text))
    parent.remove(node)


def remove_children(node: Any, *names: str) -> None:
    for child in [child for child in node if get_local_name(child) in names]:
        remove_node(child)


def iter_text_slots(node: Any, is_text: Callable[[Any], bool]) -> Iterator[TextSlot]:
    """Yield (element, "text" or "tail") for each text attribute in `node`, in document order.

    Only descendants for which `is_text` returns true are traversed.
    """
    yield node, "text"
    for child in node:
        if isinstance(child.tag, str) and is_text(child):
            yield from iter_text_slots(child, is_text)
        yield child, "tail"


def get_direct_text(node: Any) -> str:
    """Return the text directly inside `node`, excluding the text of its child elements."""
    return normalize_line(
        " ".join([node.text or "", *[child.tail or "" for child in node]]).strip()
    )


def replace_slot_text(slots: Sequence[TextSlot], text: str) -> None:
    """Replace the text in `slots`, which are (element, attribute name) pairs, with `text`.

    `text` is aligned with the old text, so inline markup such as `x<sup>2</sup>` is preserved.
    """
    old = [replace_control_characters(getattr(*slot) or "") for slot in slots]
    old_text = "".join(old)
    indent_length, stripped = len(old_text) - len(old_text.lstrip()), old_text.strip()
    text = old_text[:indent_length] + text + old_text[indent_length + len(stripped) :]
    alignment, old_offset, new_offset = Alignment(old_text, text), 0, 0
    for slot, part in zip(slots, old, strict=True):
        if part:
            old_offset += len(part)
            end = len(text) if old_offset == len(old_text) else alignment.map_offset(old_offset)
            setattr(*slot, text[new_offset:end])
            new_offset = end
