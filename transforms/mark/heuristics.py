"""Heuristics that distinguish prose from parameters around unknown commands."""

import re
from dataclasses import replace

from transforms.core.records import Region
from transforms.mark.passages import Part, PartKind
from transforms.parse.tree import Command, Group, Math, Node, Space, Text
from transforms.parse.vocabulary import COMMANDS

_FULL_STOP = re.compile(r"[.?!][)\]']*$")
_MIN_PROSE_WORDS, _MIN_WORD_LENGTH = 3, 3


def trim_macros(parts: list[Part], region: Region) -> list[Part]:
    """Return `parts` without macro calls that are unlikely to contribute text to the passage.

    Only leading and trailing macro calls are removed.
    """
    literal_indices = [index for index, part in enumerate(parts) if part.kind is not PartKind.MACRO]
    if not literal_indices and region is not Region.HEADING:
        return []
    if any(part.kind is PartKind.TEXT and "&" in part.text and part.span.literal for part in parts):
        return parts[
            literal_indices[0] : literal_indices[-1] + 1
        ]  # In a table row, no mark may precede a rule.
    if (
        literal_indices
        and literal_indices[-1] + 1 < len(parts)
        and _FULL_STOP.search(parts[literal_indices[-1]].text)
    ):
        following = parts[literal_indices[-1] + 1]
        if not (
            following.gap and following.allows_closing_mark
        ):  # Otherwise it may be a label, as after "Fig."
            return parts[: literal_indices[-1] + 1]
    if parts and parts[-1].kind is PartKind.MACRO:  # No space follows that a mark could affect.
        return [*parts[:-1], replace(parts[-1], allows_closing_mark=True)]
    return parts


def starts_as_prose(group: Group) -> bool:
    """Return whether `group` starts with math or a known command, which suggests prose."""
    first = group.children[0] if group.children else None
    return isinstance(first, Math) or (isinstance(first, Command) and first.name in COMMANDS)


def contains_prose(group: Group) -> bool:
    word_count = _count_words(group)
    has_math = any(isinstance(node, Math) for node in group.children)
    return (word_count >= _MIN_PROSE_WORDS and _has_letters(group)) or (has_math and word_count > 1)


def _has_letters(node: Node) -> bool:
    """Return whether `node` contains a word that ends in lowercase letters."""
    if isinstance(node, Text):
        return len(node.text) >= _MIN_WORD_LENGTH and node.text[-2:].islower()
    inner = node.arguments if isinstance(node, Command) else getattr(node, "children", ())
    return any(map(_has_letters, inner))


def _count_words(group: Group) -> int:
    """Count the space-separated words in `group`; return 1 for a key=value list."""
    count, previous = 1, None
    for node in group.children:
        if isinstance(node, Space) and isinstance(previous, Text | Math | Group):
            count += 1
        elif isinstance(node, Group | Command):
            inner = node.arguments if isinstance(node, Command) else (node,)
            count += sum(_count_words(child) - 1 for child in inner)
        elif isinstance(node, Text) and node.text == "=" and count < _MIN_PROSE_WORDS:
            return 1
        if count > _MIN_PROSE_WORDS:
            break
        previous = node
    return count


def is_prose(parts: list[Part], region: Region) -> bool:
    """Return whether `parts` contain enough words to be prose rather than macro parameters."""
    word_count = sum(
        part.kind is PartKind.TEXT and any(map(str.isalpha, part.text)) for part in parts
    )
    macros = [index for index, part in enumerate(parts) if part.kind is PartKind.MACRO]
    if region is Region.HEADING:
        return bool(word_count or macros)
    has_only_leading_macros = macros == list(range(len(macros)))
    return word_count >= (1 if has_only_leading_macros else 2)
