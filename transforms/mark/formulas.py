"""Serialization of inline formulas that depend only on amsmath and amssymb."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from itertools import accumulate

from transforms.parse.tokens import Category, Token, serialize_tokens
from transforms.parse.vocabulary import is_math_group

_TABLES = tomllib.loads((files(__package__) / "data/maths.toml").read_text("utf-8"))
FUNCTIONS = frozenset(_TABLES["functions"].split())
SYMBOLS = frozenset(_TABLES["symbols"].split())
LAYOUT = frozenset(_TABLES["layout"].split())
ENVIRONMENTS = frozenset(_TABLES["environments"].split())
_REDUNDANT = frozenset("\\" + name for name in _TABLES["needless"].split())
_REDUNDANT_WITH_ARGUMENT = frozenset(["\\label", "\\index", "\\color", "\\textcolor"])
_COMMAND = re.compile(r"\\([a-zA-Z]+|.)", re.S)
_ENVIRONMENT = re.compile(r"\\(?:begin|end)\{(\w*)\}")
_FONT_SWITCH = re.compile(r"\\(rm|bf|it|sf|tt|cal|mit|\w+style|over|atop|choose)(?![a-zA-Z])")
# Plain TeX papers load the AMS alphabets as families of their own.
_FONT_FAMILIES = (
    (re.compile(r"\{\\fam\\(?:msb|msy|[Bb]bb|black)\w* ?([A-Z])\}"), r"\\mathbb{\1}"),
    (re.compile(r"\{\\fam\\(?:euf|frak|goth)\w* ?([a-zA-Z]+)\}"), r"\\mathfrak{\1}"),
)


def serialize_formula(tokens: Sequence[Token]) -> str:
    """Serialize `tokens` as one line without delimiters, omitting redundant commands."""
    output_tokens: list[Token] = []
    # For each open brace: its closing text in the output, and whether it is in math mode.
    closers: list[tuple[str, bool]] = [("", True)]
    group_ends = _find_group_ends(tokens)
    script_counts = [*accumulate((token.text in ("^", "_") for token in tokens), initial=0)]
    offset = 0
    while offset < len(tokens):
        token = tokens[offset]
        offset += 1
        text, in_math = token.text, closers[-1][1]
        if text in _REDUNDANT_WITH_ARGUMENT:
            offset = group_ends.get(offset, offset)
        elif text == "\\ensuremath" and (end := group_ends.get(offset)):
            is_argument = (
                output_tokens and _takes_argument(output_tokens[-1].text) and end - offset > 3
            )
            has_script = script_counts[end] > script_counts[offset]
            precedes_script = end < len(tokens) and script_counts[end + 1] > script_counts[end]
            braced = is_argument or (has_script and precedes_script)
            braced = braced or _has_font_switch(tokens, offset, group_ends)
            opening = "$" if not in_math else "{" if braced else ""
            closers.append((opening.replace("{", "}"), True))
            output_tokens += [Token(Category.OTHER, opening, token.span)] * len(opening)
            offset += 1
        elif text == "}" and len(closers) > 1:
            closing = closers.pop()[0]
            output_tokens += [Token(Category.OTHER, closing, token.span)] * len(closing)
        elif text not in _REDUNDANT:
            if text == "{":
                closers.append(("}", is_math_group(output_tokens, in_math)))
            elif text == "$":
                closers[-1] = (closers[-1][0], not in_math)
            output_tokens.append(token)
    formula = re.sub(" +", " ", serialize_tokens(output_tokens)).strip()
    for family, alphabet in _FONT_FAMILIES:
        formula = family.sub(alphabet, formula)
    return formula + " " if formula.endswith("\\") and not formula.endswith("\\\\") else formula


def _takes_argument(text: str) -> bool:
    return text in ("^", "_") or text[1:] in LAYOUT


def _has_font_switch(
    tokens: Sequence[Token], start_index: int, group_ends: Mapping[int, int]
) -> bool:
    """Return whether the brace group at `start_index` directly contains a font-switch command."""
    index = start_index + 1
    while index < group_ends[start_index] and not _FONT_SWITCH.fullmatch(tokens[index].text):
        index = group_ends.get(index, index + 1)
    return index < group_ends[start_index]


def _remove_braced_groups(formula: str) -> str:
    depth, outside = 0, []
    for chunk in re.split(r"(?<!\\)([{}])", formula):
        depth += (chunk == "{") - (chunk == "}")
        if depth == 0:
            outside.append(chunk)
    return "".join(outside)


def _find_group_ends(tokens: Sequence[Token]) -> dict[int, int]:
    """Map the index of each matched opening brace to the index after its closing brace."""
    ends: dict[int, int] = {}
    open_indices: list[int] = []
    for index, token in enumerate(tokens):
        if token.text == "{":
            open_indices.append(index)
        elif token.text == "}" and open_indices:
            ends[open_indices.pop()] = index + 1
    return ends


def join_formulas(left_formula: str, right_formula: str) -> str:
    """Return one formula that renders as `left_formula` immediately followed by `right_formula`."""
    if _FONT_SWITCH.search(left_formula) and _FONT_SWITCH.search(
        _remove_braced_groups(left_formula)
    ):
        left_formula = f"{{{left_formula}}}"
    if right_formula[:1] in ("^", "_", "'"):
        return f"{left_formula}{{}}{right_formula}"
    return (
        left_formula + " " * (left_formula[-1:].isalpha() and "\\" in left_formula) + right_formula
    )


def find_nonportable_commands(formula: str) -> list[str]:
    """Return the commands, environments and characters in `formula` that are non-standard.

    The standard set is that of LaTeX with amsmath and amssymb.
    """
    names = [name for name in _COMMAND.findall(formula) if name not in _PORTABLE]
    names += [name for name in _ENVIRONMENT.findall(formula) if name not in ENVIRONMENTS]
    return names + [c for c in _COMMAND.sub("", formula) if c == "#" or not " " <= c <= "~"]


def convert_unknown_commands_to_text(formula: str) -> str:
    r"""Replace each unknown command with its name in roman type, e.g. `\Tr` with `\mathrm{Tr}`."""
    return _COMMAND.sub(
        lambda match: (
            match[0] if match[1] in _PORTABLE or len(match[1]) < 2 else f"\\mathrm{{{match[1]}}}"
        ),
        formula,
    )


_PORTABLE = FUNCTIONS | SYMBOLS | LAYOUT | set(" ,;:!>{}|%&#$_\\'`^\"~=.")
