"""Parsing of the TeX log to find which marker commands ran and which errors followed each."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from transforms.mark.marks import FIRST_ENTRY_TAG, LOGGED_MARK, MARK

_EVENT = re.compile(
    rf"{LOGGED_MARK}|<:(?P<par>par):>|<:(?P<display>display):>|<:(?P<item>item):>"
    r"|<:(?P<paragraph_edge>edge):>"
    r"|^(?P<tex_error>! .*(?:\n.+){0,12}|[^\s:]+:\d+: .*(?:\n.+){0,12})"
    r"|(?P<undefined_citation>Warning: Citation .*undefined)"
    r"|(?P<undefined_reference>Warning: (?:(?:Hyper r|R)eference .*undefined"
    r"|\w+ `.*' is not defined))"
    r"|(?P<missing_character>^Missing character: There is no \S+ in font (?!nullfont).*)",
    re.M,
)
# TeX's context breaks its line after the token that it has just read, and indents the rest.
_MARK_WAS_READ = re.compile(
    r"(?:^\S.*|<to be read again> *\n *)(?:\\OP[A-E] ?(?:\{\d*\}?)?|\\quitvmode|\\pdfliteral) *$"
    r"|^<to be read again> *\n *\\gdef *$|Argument of \\OP[A-E]",
    re.M,
)
_CAUSE = re.compile(
    r"Undefined control sequence\.\n.*(\\\S+) *$|The file (.*) is missing"
    r"|[Ee]nvironment (\S+) undefined|(?:Citation|eference|Warning: \w+) [`'](.*?)' "
    r"|There is no (\S+ in font [\w-]+)",
    re.M,
)


class MarkError(NamedTuple):
    """A TeX error logged after a marker command.

    `detail` is the missing macro, citation key, label or file name, or else TeX's error message.
    """

    reason: str
    detail: str


@dataclass(frozen=True)
class MarkLog:
    executed_tags: frozenset[int]
    problems: dict[int, MarkError]
    # Marks that TeX was reading when an error occurred.
    suspect_tags: frozenset[int]
    # Marks at the start of a paragraph, and marks that precede a displayed formula.
    paragraph_starts: frozenset[int]
    before_displays: frozenset[int]
    # Paragraphs of a reference list that began with an \item.
    items: frozenset[int]
    # Equal for marks with no paragraph break or display between them. Empty in plain TeX.
    paragraph_numbers: dict[int, int]


def read_mark_log(log: str) -> MarkLog:
    executed_tags: set[int] = set()
    problems: dict[int, MarkError] = {}
    suspects: set[int] = set()
    starts: set[int] = set()
    before_displays: set[int] = set()
    items: set[int] = set()
    paragraph_numbers: dict[int, int] = {}
    tag = offset = edge_count = 0
    is_start = False
    while event := _EVENT.search(log, offset):
        offset = event.end()
        if event.lastgroup is None:
            tag = int(event[1])
            executed_tags.add(tag)
            paragraph_numbers[tag] = edge_count
            if is_start and tag < FIRST_ENTRY_TAG:
                starts.add(tag)
                is_start = False
        elif event.lastgroup == "par":
            is_start = True
        elif event.lastgroup == "paragraph_edge":
            edge_count += 1
        elif event.lastgroup == "display":
            before_displays.add(tag)
            edge_count += 1
        elif event.lastgroup == "item":
            items.add(tag)
        elif tag not in problems:
            problems[tag] = MarkError(event.lastgroup, _extract_error_detail(event[0]))
        if event.lastgroup == "tex_error":
            # The context lines after the message may contain later marks.
            offset = event.start() + 1
            if _MARK_WAS_READ.search(event[0]):
                suspects.update(map(int, MARK.findall(event[0].replace("\n", "")) or [tag + 1]))
    return MarkLog(
        frozenset(executed_tags),
        problems,
        frozenset(suspects),
        frozenset(starts),
        frozenset(before_displays),
        frozenset(items),
        paragraph_numbers if "<:edge:>" in log else {},
    )


def _extract_error_detail(message: str) -> str:
    first_line = message.partition("\n")[0]
    match = _CAUSE.search(message)
    if match and match.start() < len(first_line):
        return match[match.lastindex or 0]
    return first_line.removeprefix("! ")
