"""pdfLaTeX definitions of the Unicode math characters used in XeTeX and LuaTeX sources."""

import unicodedata

from transforms.compile.sources import encode_as_source_text
from transforms.core.notation import find_symbol

# The first key that occurs in a styled letter's Unicode name selects its font command.
_FONT_COMMANDS = {
    "DOUBLE-STRUCK": r"\mathbb",
    "SCRIPT": r"\mathcal",
    "FRAKTUR": r"\mathfrak",
    "BLACK-LETTER": r"\mathfrak",
    "SANS-SERIF": r"\mathsf",
    "MONOSPACE": r"\mathtt",
    "BOLD ITALIC": r"\boldsymbol",
    "BOLD": r"\mathbf",
}
_SCRIPT_OPERATORS = {"<super>": "^", "<sub>": "_"}


def declare_math_characters(source: str) -> str:
    """Return TeX code that defines each Unicode math character in `source`.

    `source` contains UTF-8 bytes decoded as Latin-1.
    """
    characters = set(source.encode("latin-1").decode(errors="ignore"))
    return "".join(
        f"\\opc@mathcharacter{{{encode_as_source_text(character)}}}{{{latex}}}\n"
        for character in sorted(characters)
        if not character.isascii() and (latex := _convert_to_latex(character))
    )


def _convert_to_latex(character: str) -> str | None:
    """Return the math-mode LaTeX that prints `character`, or None for a non-math character."""
    if character.isascii() and character.isalnum():
        return character
    name = unicodedata.name(character, "")
    if symbol := find_symbol(character):
        return None if name.startswith("LATIN") else symbol[0]
    tag, *code_points = unicodedata.decomposition(character).split() or [""]
    if len(code_points) != 1 or not (base := _convert_to_latex(chr(int(code_points[0], 16)))):
        return None
    if tag in _SCRIPT_OPERATORS:
        return f"{{}}{_SCRIPT_OPERATORS[tag]}{{{base}}}"
    if tag != "<font>":
        return None
    font = next((command for key, command in _FONT_COMMANDS.items() if key in name), "")
    if font == r"\mathbf" and not base.isalnum():
        font = r"\boldsymbol"
    # pdfTeX's calligraphic and blackboard fonts have other symbols in the remaining slots.
    if font in (r"\mathbb", r"\mathcal") and not (base.isalpha() and base.isupper()):
        return None
    return f"{font}{{{base}}}"
