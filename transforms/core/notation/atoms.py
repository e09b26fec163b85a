"""Convert parsed TeX math atoms to one line of text, with TeX's spacing and any parentheses."""

import re
import unicodedata
from itertools import pairwise

from transforms.core.notation.scripts import (
    SUPERSCRIPTS,
    format_script,
    format_subscript,
    split_superscript_signs,
)
from transforms.core.notation.symbols import SPACE, Atom

_OPERANDS = ("ordinary", "fraction", "root")
_STACKED = {("<", "∼"): "≲", (">", "∼"): "≳", ("∼", "<"): "≲", ("∼", ">"): "≳"}
_COMPOUND = re.compile(r"[\s+−±∓×·/=,]")
_PRODUCT = re.compile(r"[0-9.]+[a-zA-Zα-ωΑ-Ω√(]")
_ENCLOSED = re.compile(r"\([^()]*\)|\{[^{}]*\}")


def join_atoms(atoms: list[Atom], *, in_script: bool = False) -> str:
    """Concatenate the text of `atoms`, inserting spaces according to TeX's math spacing rules.

    `in_script` denotes a subscript or superscript, where only operator names (`sin`) are spaced.
    """
    visible_indices = [index for index, atom in enumerate(atoms) if atom is not SPACE]
    kinds = {index: atoms[index].kind for index in visible_indices}
    for previous_index, index, next_index in zip(
        [-1, *visible_indices], visible_indices, [*visible_indices[1:], -1], strict=False
    ):
        has_left = kinds.get(previous_index) in (*_OPERANDS, "closing", "inner")
        has_right = kinds.get(next_index) not in (None, "relation", "closing", "punctuation")
        if kinds[index] == "binary" and not (has_left and has_right):
            kinds[index] = "ordinary"  # A unary sign.
    texts = [_format_atom(atom) for atom in atoms]
    for left, right in pairwise(visible_indices):
        if kinds[left] == "fraction" and kinds[right] in (*_OPERANDS, "opening"):
            texts[left] = texts[left] if right > left + 1 else f"({texts[left]})"
        is_mixed_number = kinds[right] == "fraction" and texts[left][-1:].isdigit()
        if is_mixed_number or _needs_space(kinds[left], kinds[right], in_script):
            texts[left] += " "
    return "".join(texts)


def _needs_space(left_kind: str, right_kind: str, in_script: bool) -> bool:
    if left_kind in ("operator", "root") and right_kind in (*_OPERANDS, "operator"):
        return True
    if right_kind == "operator" and left_kind in (*_OPERANDS, "closing"):
        return True
    if in_script or left_kind == "opening" or left_kind == right_kind == "relation":
        return False
    if left_kind in ("punctuation", "binary") or right_kind in ("binary", "relation"):
        return True
    return bool({left_kind, right_kind} & {"relation", "inner"}) and right_kind not in (
        "closing",
        "punctuation",
    )


def _format_atom(atom: Atom) -> str:
    if not (atom.above or atom.below):
        return atom.text
    signs, above = split_superscript_signs(atom.above)
    is_power = above and atom.text[-1:] in SUPERSCRIPTS.values()
    text = f"({atom.text})" if is_power or atom.kind == "fraction" else atom.text
    return text + signs + format_subscript(atom.below) + format_script(above, SUPERSCRIPTS, "^")


def format_operand(text: str) -> str:
    """Parenthesize `text`, an operand of a fraction or root, if it has several top-level terms."""
    text = top_level = text.strip()
    while (stripped := _ENCLOSED.sub("", top_level)) != top_level:
        top_level = stripped
    return f"({text})" if _COMPOUND.search(top_level) else text


def make_fraction(numerator: str, denominator: str) -> Atom:
    denominator = format_operand(denominator)
    denominator = f"({denominator})" if _PRODUCT.match(denominator) else denominator
    return Atom(f"{format_operand(numerator)}/{denominator}", "fraction")


def add_accent(text: str, mark: str) -> str:
    if mark in "\u0305\u0332" and len(text) > 1:  # A rule applies to every character.
        return "".join(c + mark * (not c.isspace()) for c in text)
    end = 1
    while end < len(text) and unicodedata.combining(text[end]):
        end += 1
    letter = text[:end].replace("ı", "i").replace("ȷ", "j")
    return letter + mark.replace("\u0305", "\u0304") + text[end:]


def make_stacked_atom(base: Atom, above: str = "", below: str = "") -> Atom:
    if symbol := _STACKED.get((base.text, above or below)):
        return Atom(symbol, "relation")
    return base._replace(above=above, below=below)
