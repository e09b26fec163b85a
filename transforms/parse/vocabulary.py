"""The roles and argument signatures of standard commands and environments."""

import tomllib
from enum import StrEnum
from importlib.resources import files
from typing import NamedTuple

from transforms.parse.tokens import Token


class Role(StrEnum):
    SILENT = "silent"  # prints nothing
    STYLE = "style"  # prints its argument in place
    SPACE = "space"
    GLUE = "glue"  # may render as a space
    BREAK = "break"  # ends a paragraph; its argument is a separate paragraph
    DISPLAY = "display"  # interrupts a sentence
    HEADING = "heading"
    CAPTION = "caption"
    FOOTNOTE = "footnote"
    ABSTRACT = "abstract"
    CITATION = "citation"
    REFERENCE = "reference"
    ENTRY = "entry"  # begins an entry of a reference list
    REFERENCE_LIST = "reference_list"  # renders an entire reference list
    PRINTED = "printed"  # renders text that must be read from the PDF
    STRUCK = "struck"
    FLOAT = "float"
    TABLE = "table"
    MATH = "math"


class CommandSpec(NamedTuple):
    role: Role
    signature: str


_TABLES = tomllib.loads((files(__package__) / "data/vocabulary.toml").read_text("utf-8"))


def _parse_command_specs(table: dict[str, dict[str, str]], prefix: str) -> dict[str, CommandSpec]:
    return {
        prefix + name: CommandSpec(Role(role), signature.strip("_"))
        for role, signatures in table.items()
        for signature, names in signatures.items()
        for name in names.split()
    }


COMMANDS = _parse_command_specs(_TABLES["commands"], "\\") | {"\\ ": CommandSpec(Role.SPACE, "")}
ENVIRONMENTS = _parse_command_specs(_TABLES["environments"], "")
SYMBOLS: dict[str, str] = {"\\" + name: text for name, text in _TABLES["symbols"].items()}
ACCENTS: dict[str, str] = {"\\" + name: mark for name, mark in _TABLES["accents"].items()}
LOW_LEVEL = frozenset("\\" + name for name in _TABLES["low_level"].split())

_FIXED_ROLES = (
    Role.HEADING,
    Role.CAPTION,
    Role.FOOTNOTE,
    Role.CITATION,
    Role.REFERENCE,
    Role.REFERENCE_LIST,
)
# Redefinitions of these commands are ignored, because they change only the style.
FIXED_COMMANDS = frozenset(
    [name for name, usage in COMMANDS.items() if usage.role in _FIXED_ROLES]
    + r"""\begin \end \item \par \label \input \include \maketitle \bibitem \[
    \] \( \) \\ \def \let \newcommand \renewcommand \ensuremath \emph \bf
    \it \rm""".split()
)


def is_conditional(name: str) -> bool:
    """Return whether the undefined command `name` is a TeX conditional terminated by \\fi."""
    return name.startswith("\\if") and name not in _TAKE_BRACED_BRANCHES


_TAKE_BRACED_BRANCHES = frozenset(
    r"""\iff \ifthenelse \ifdef \ifundef \ifbool \iftoggle \ifstrequal
    \ifstrempty \ifblank \ifdefempty \ifcsdef \ifnumcomp \ifnumequal
    \iflanguage""".split()
)

_TEXT_BOXES = frozenset(
    r"""\mbox \hbox \text \textrm \textit \textbf \textsc \textsf \texttt
    \makebox""".split()
)


def is_math_group(preceding_tokens: list[Token], in_math: bool) -> bool:
    """Return whether a brace group that follows `preceding_tokens` in a formula is in math mode."""
    command = preceding_tokens[-1].text if preceding_tokens else ""
    return command == "\\ensuremath" or (in_math and command not in _TEXT_BOXES)
