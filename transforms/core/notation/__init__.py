"""Convert LaTeX formulas to Unicode, e.g. `km\\,s^{-1}` to `km s⁻¹` and `M_\\odot` to `M_{⊙}`.

The text is searchable, follows TeX's spacing rules and omits fonts. Formulas that render
identically convert to the same text, regardless of their source.
"""

import unicodedata
from functools import lru_cache

from transforms.core.notation.atoms import join_atoms
from transforms.core.notation.reader import FormulaReader
from transforms.core.notation.scripts import format_subscript, format_superscript
from transforms.core.notation.symbols import (
    SPACE,
    Atom,
    apply_ligatures,
    find_symbol,
    normalize_symbol,
)

__all__ = [
    "apply_ligatures",
    "find_symbol",
    "format_subscript",
    "format_superscript",
    "is_fraction_atom",
    "normalize_symbol",
    "spell_formula",
]


@lru_cache(maxsize=1 << 15)
def spell_formula(formula: str) -> str:
    """Convert the LaTeX `formula`, with or without its dollar signs, to Unicode text.

    A command that amsmath and amssymb do not define is converted to its name.
    """
    return unicodedata.normalize("NFC", " ".join(join_atoms(_read_atoms(formula)).split()))


def is_fraction_atom(formula: str, index: int) -> bool:
    """Return whether the math item at `index` (0: first, -1: last) of `formula` is a fraction."""
    kinds = [atom.kind for atom in _read_atoms(formula) if atom is not SPACE]
    return bool(kinds) and kinds[index] == "fraction"


def _read_atoms(formula: str) -> list[Atom]:
    if len(formula) > 1 and formula[0] == formula[-1] == "$":
        formula = formula[1:-1]
    return FormulaReader(formula).read_atoms("", in_math=True)
