"""List the symbols that a formula typesets, in the order in which TeX writes them to the page."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from transforms.core.notation.scanner import FENCES, FormulaScanner
from transforms.core.notation.symbols import (
    ACCENTS,
    CHARACTERS,
    ROLES,
    SPACE,
    SYMBOLS,
    apply_ligatures,
)


class Placement(Enum):
    """The vertical position of a `Row`'s baseline relative to the baseline of its parent `Row`."""

    SAME = auto()
    ABOVE = auto()
    BELOW = auto()
    UNKNOWN = auto()


@dataclass(eq=False, slots=True)
class Row:
    """A group of formula symbols with a common baseline. `parent` is None for the outermost row."""

    parent: Row | None
    placement: Placement


class Style(NamedTuple):
    """The font and mode in effect for a symbol.

    `alphabet` is a command name such as `mathrm`, "" for math italic, or None if inherited.
    """

    alphabet: str | None = ""
    is_bold: bool = False
    in_math: bool = True
    is_display: bool = False
    is_small_caps: bool = False


class Symbol(NamedTuple):
    """One typeset symbol of a formula.

    `kind` is TeX's atom class, or `accent`, `extensible`, `overline` or `underline`. An extensible
    symbol may consist of several glyphs. An overline or underline is a rule without text,
    and an overline covers the next `covered_count` symbols.
    """

    text: str
    kind: str
    style: Style
    row: Row
    covered_count: int = 0


class NestingError(ValueError):
    """Raised when a formula's nesting depth exceeds the parser's recursion limit."""


_MAX_DEPTH = 60
_ALPHABETS = {
    **{f"\\math{name}": f"math{name}" for name in ("rm", "bf", "sf", "tt", "cal", "bb", "frak")},
    **{f"\\{name}": f"math{name}" for name in ("rm", "bf", "sf", "tt", "cal")},
    **dict.fromkeys((r"\operatorname", r"\operatornamewithlimits"), "mathrm"),
    **dict.fromkeys((r"\mathit", r"\mathnormal", r"\it", r"\mit"), ""),
    **dict.fromkeys((r"\sl", r"\sc", r"\em"), None),
}
_BOLD_MATH = frozenset(r"\boldsymbol \boldmath".split())
_BOLD_TEXT = frozenset(r"\textbf \bf \bfseries".split())
_SMALL_CAPS = frozenset(r"\textsc \sc \scshape".split())
# A script that follows one of these does not attach to the symbol before it.
_EMPTY_ATOMS = frozenset(r"\! \negthinspace \mathstrut \strut".split())
_LIMIT_OPERATOR = re.compile(r"\\(?:big[cosuvw]\w+|sum|prod|coprod|mathop)")
_GENERALIZED_FRACTIONS = {"\\choose": "()", "\\brace": "{}", "\\brack": "[]"}
_EXTENSIBLE_ARROWS = {
    "\\overrightarrow": "→",
    "\\overleftarrow": "←",
    "\\overleftrightarrow": "↔",
    "\\xrightarrow": "→",
    "\\xleftarrow": "←",
}


@lru_cache(maxsize=1 << 12)
def list_symbols(formula: str) -> tuple[Symbol, ...]:
    """Return the symbols of `formula`, which is LaTeX without its dollar signs."""
    return tuple(_LayoutReader(formula).read_symbol_list("", Style(), Row(None, Placement.SAME)))


class _LayoutReader(FormulaScanner):
    _depth = 0

    def read_symbol_list(self, end_token: str, style: Style, parent: Row) -> list[Symbol]:
        """Parse up to `end_token` and return the symbols, placed in a new child row of `parent`."""
        row = Row(parent, Placement.SAME)
        symbols: list[Symbol] = []
        nucleus_start = nucleus_end = superscript_end = 0
        has_limits, fences = False, ""
        while (token := self._scan_token()) not in ("", end_token):
            role = ROLES.get(token)
            if token in ("^", "'") and style.in_math:
                if token == "^":
                    script = self._read_stacked_argument(style, row, Placement.ABOVE)
                else:
                    script = [Symbol("′", "ordinary", style, Row(row, Placement.ABOVE))]
                index = nucleus_start if has_limits else max(nucleus_end, superscript_end)
                symbols[index:index] = script
                superscript_end = index + len(script)
            elif token == "_" and style.in_math:
                symbols += self._read_stacked_argument(style, row, Placement.BELOW)
            elif token in ("\\limits", "\\nolimits"):
                has_limits = token == "\\limits"
            elif role in ("over", "choose"):
                row.placement, row = Placement.ABOVE, Row(parent, Placement.BELOW)
                symbols += [Symbol("", "overline", style, row)] * (role == "over")
                fences = _GENERALIZED_FRACTIONS.get(token, "")
            elif role == "silent" and token not in _EMPTY_ATOMS:
                style = _apply_style(token, style)
            elif token in ("\\\\", "\\cr", "\\begin", "\\end"):
                symbols += self._read_environment(token, style, row)
                row = Row(parent, Placement.SAME if token == "\\end" else Placement.UNKNOWN)
                nucleus_start = nucleus_end = len(symbols)
            elif not token.isspace():
                nucleus_start = len(symbols)
                symbols += self._read_token(token, style, row)
                nucleus_end = len(symbols)
                is_operator = bool(_LIMIT_OPERATOR.fullmatch(token))
                has_limits = token == "\\overbrace" or (style.is_display and is_operator)
        return _add_delimiters(symbols, fences, style, row)

    def _read_argument(self, style: Style, row: Row) -> list[Symbol]:
        while (token := self._scan_token()).isspace():
            pass
        return self._read_token(token, style, row) if token else []

    def _read_stacked_argument(self, style: Style, row: Row, placement: Placement) -> list[Symbol]:
        return self._read_argument(style._replace(is_display=False), Row(row, placement))

    def _read_option(self, style: Style, row: Row) -> list[Symbol]:
        return (
            self.read_symbol_list("]", style, Row(row, Placement.UNKNOWN))
            if self._accept_text("[")
            else []
        )

    def _read_token(self, token: str, style: Style, row: Row) -> list[Symbol]:
        if self._depth == _MAX_DEPTH:
            raise NestingError(f"formula is nested more than {_MAX_DEPTH} levels deep")
        self._depth += 1
        symbols = self._expand_token(token, style, row)
        self._depth -= 1
        return symbols

    def _expand_token(self, token: str, style: Style, row: Row) -> list[Symbol]:
        if token == "{":
            return self.read_symbol_list("}", style, row)
        if token == "$":
            return self.read_symbol_list("$", Style(is_bold=style.is_bold), row)
        if token == "\\Bbbk":
            style = style._replace(alphabet="mathbb")
        if token == "`" or (not style.in_math and token in "-'"):
            ligature = token
            while len(ligature) < 3 and self.formula.startswith(token, self.position):
                ligature += self._scan_token()
            return [Symbol(text, "ordinary", style, row) for text in apply_ligatures(ligature)]
        if atom := SYMBOLS.get(token) or CHARACTERS.get(token):
            return [] if atom is SPACE else [Symbol(atom.text, atom.kind, style, row)]
        if role := ROLES.get(token):
            return self._read_command(token, role, style, row)
        if mark := ACCENTS.get(token) or ACCENTS.get(token.lower()):
            base = self._read_argument(style, row)
            if token in ("\\underline", "\\underrightarrow"):
                below = ("", "underline") if token == "\\underline" else ("→", "extensible")
                return [*base, Symbol(*below, style, row)]
            if token == "\\overline":
                return _add_overline(base, style, row)
            if arrow := _EXTENSIBLE_ARROWS.get(token):
                return [Symbol(arrow, "extensible", style, row), *base]
            return [Symbol(mark, "accent", style, row), *base]
        return [] if token == "}" else [Symbol(token, "ordinary", style, row)]

    def _read_command(self, token: str, role: str, style: Style, row: Row) -> list[Symbol]:
        match role:
            case "function":
                return _list_letters(token[1:], style, row)
            case "skip":
                self._skip_length()
            case "shift":
                self._skip_length()
                return self._read_stacked_argument(style, row, Placement.UNKNOWN)
            case "hidden":
                self._accept_text("*")
                self._read_option(style, row)
                for _ in range(1 + (token == "\\rule")):
                    self._read_argument(style, row)
            case "delimiter":
                text = "".join(symbol.text for symbol in self._read_argument(style, row))
                text = {"<": "⟨", ">": "⟩", ".": ""}.get(text, text)
                return [Symbol(text, "extensible", style, row)] * bool(text)
            case "box":
                self._skip_length()
                while token == "\\makebox" and self._read_option(style, row):
                    pass
                text_style = _apply_style(token, style._replace(in_math=False))
                return self._read_argument(text_style, row)
            case "construction":
                return self._read_compound_command(token, style, row)
            case "space" | "silent":
                pass
            case _:
                self._accept_text("*" * token.startswith("\\operatorname"))
                if role == "operator" or token in ("\\vcenter", "\\substack"):
                    row = Row(row, Placement.UNKNOWN)  # TeX centers these on the math axis.
                body = self._read_argument(_apply_style(token, style), row)
                if token.endswith("brace"):
                    return [
                        Symbol("", "extensible", style, row),
                        *body,
                        Symbol("", "extensible", style, row),
                    ]
                return body
        return []

    def _read_compound_command(self, token: str, style: Style, row: Row) -> list[Symbol]:
        match token[1:]:
            case "frac" | "dfrac" | "tfrac" | "cfrac" | "binom" | "dbinom" | "tbinom":
                above = self._read_stacked_argument(style, row, Placement.ABOVE)
                below = self._read_stacked_argument(style, row, Placement.BELOW)
                if token.endswith("binom"):
                    return _add_delimiters(above + below, "()", style, row)
                return above + _add_overline(below, style, row)
            case "sqrt" | "root":
                if token == "\\sqrt":
                    degree = self._read_option(style, row)
                else:
                    degree = self.read_symbol_list("\\of", style, Row(row, Placement.ABOVE))
                radicand = _add_overline(self._read_argument(style, row), style, row)
                return [*degree, Symbol("√", "extensible", style, row), *radicand]
            case "stackrel" | "overset" | "buildrel":
                if token == "\\buildrel":
                    above = self.read_symbol_list("\\over", style, Row(row, Placement.ABOVE))
                else:
                    above = self._read_stacked_argument(style, row, Placement.ABOVE)
                return above + self._read_stacked_argument(style, row, Placement.UNKNOWN)
            case "underset":
                below = self._read_stacked_argument(style, row, Placement.BELOW)
                return self._read_stacked_argument(style, row, Placement.UNKNOWN) + below
            case "xrightarrow" | "xleftarrow":
                below = self._read_option(style, row)
                above = self._read_stacked_argument(style, row, Placement.ABOVE)
                return [*above, Symbol(_EXTENSIBLE_ARROWS[token], "extensible", style, row), *below]
            case "textsuperscript":
                return self._read_stacked_argument(Style(None, in_math=False), row, Placement.ABOVE)
            case "pmod" | "pod":
                name = _list_letters("mod" * (token == "\\pmod"), style, row)
                return _add_delimiters(name + self._read_argument(style, row), "()", style, row)
            case "bmod" | "mod":
                return _list_letters("mod", style, row)
            case "mathchoice":
                return [self._read_argument(style, row) for _ in range(4)][1]
            case "raisebox":
                self._read_argument(style, row)
                while self._read_option(style, row):
                    pass
                return self._read_stacked_argument(
                    Style(None, in_math=False), row, Placement.UNKNOWN
                )
        return []

    def _read_environment(self, token: str, style: Style, row: Row) -> list[Symbol]:
        """Parse `\\begin`, `\\end` or a row break, and return its matrix delimiter, if any."""
        if token not in ("\\begin", "\\end"):
            self._read_option(style, row)
            return []
        name = "".join(symbol.text for symbol in self._read_argument(style, row))
        if token == "\\begin" and name.endswith("array"):
            self._read_option(style, row)
            self._read_argument(style, row)
        fence = FENCES.get(name, ("", ""))[token == "\\end"]
        return [Symbol(fence, "extensible", style, row)] * bool(fence)


def _apply_style(command: str, style: Style) -> Style:
    if command.endswith("style"):
        return style._replace(is_display=command == "\\displaystyle")
    if style.in_math:
        alphabet = _ALPHABETS.get(command, style.alphabet)
    else:
        alphabet = "mathbf" if command in _BOLD_TEXT else None
    is_bold = style.is_bold or command in _BOLD_MATH
    is_small_caps = style.is_small_caps or command in _SMALL_CAPS
    return style._replace(alphabet=alphabet, is_bold=is_bold, is_small_caps=is_small_caps)


def _list_letters(name: str, style: Style, row: Row) -> list[Symbol]:
    return [Symbol(letter, "ordinary", style._replace(alphabet=None), row) for letter in name]


def _add_overline(symbols: list[Symbol], style: Style, row: Row) -> list[Symbol]:
    return [Symbol("", "overline", style, row, len(symbols)), *symbols]


def _add_delimiters(
    symbols: list[Symbol], delimiter_characters: str, style: Style, row: Row
) -> list[Symbol]:
    delimiters = [Symbol(fence, "extensible", style, row) for fence in delimiter_characters]
    return [*delimiters[:1], *symbols, *delimiters[1:]]
