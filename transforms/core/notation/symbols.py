"""Mappings between TeX's commands and characters and the Unicode symbols that they render."""

import re
import tomllib
from importlib.resources import files
from typing import NamedTuple


class Atom(NamedTuple):
    """A math symbol with its subscript and superscript.

    `kind` is a TeX atom class (such as `relation`), `space`, `fraction` or `root`.
    """

    text: str
    kind: str = "ordinary"
    below: str = ""
    above: str = ""


_TABLES = tomllib.loads((files(__package__) / "data/symbols.toml").read_text("utf-8"))
SYMBOLS = {
    "\\" + name: Atom(text, kind)
    for kind, entries in _TABLES["symbols"].items()
    for name, text in (entry.split("=") for entry in entries.split())
}
ACCENTS = {"\\" + name: mark for name, mark in _TABLES["accents"].items()}
ROLES = {"\\" + name: role for role, names in _TABLES["roles"].items() for name in names.split()}
SPACE = Atom(" ", "space")
CHARACTERS = {
    **{c: Atom(c, "relation") for c in "=<>:"},
    **{c: Atom(c, "opening") for c in "(["},
    **{c: Atom(c, "closing") for c in ")]!?"},
    **{c: Atom(c, "binary") for c in "+*"},
    **{c: Atom(c, "punctuation") for c in ",;"},
    **{f"\\{c}": Atom(c) for c in "%&#$_"},
    **dict.fromkeys(("~", "&", "\\ "), SPACE),
    **dict.fromkeys(("\\\\", "\\cr"), Atom(";", "punctuation")),
    "-": Atom("−", "binary"),
    "`": Atom("‘"),
    '"': Atom("”"),
    "\\{": Atom("{", "opening"),
    "\\}": Atom("}", "closing"),
    "\\|": Atom("‖"),
}
_COMMANDS = {
    atom.text: (command, atom.kind)
    for command, atom in [*reversed(SYMBOLS.items()), *CHARACTERS.items()]
    if len(atom.text) == 1 and atom is not SPACE and command not in ("\\\\", "\\cr", "`", '"')
} | {
    **{c: (c, "ordinary") for c in "./|@"},
    "-": (r"\mbox{-}", "ordinary"),
    "–": (r"\mbox{--}", "ordinary"),
    "°": (r"^\circ", "ordinary"),
    "\u0338": (r"\not", "relation"),
}
# Fonts encode some symbols as a visually identical code point.
_CONFUSABLES = str.maketrans("\u2206\u2126\u00b5\u25e6\u2217\u22c5\u2329\u232a\u2223", "ΔΩμ∘*·⟨⟩|")
_LIGATURES = {"---": "—", "--": "–", "``": "“", "''": "”", "`": "‘", "'": "’", '"': "”"}
_LIGATURE = re.compile("|".join(_LIGATURES))


def find_symbol(character: str) -> tuple[str, str] | None:
    """Return the math-mode LaTeX for `character` and its TeX atom class, or None if unknown."""
    return _COMMANDS.get(normalize_symbol(character))


def normalize_symbol(text: str) -> str:
    """Replace each confusable character with the code point that the symbol table uses."""
    return text.translate(_CONFUSABLES)


def apply_ligatures(text: str) -> str:
    """Convert TeX's dash and quote ligatures to Unicode."""
    return _LIGATURE.sub(lambda match: _LIGATURES[match[0]], text)
