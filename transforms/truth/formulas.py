"""Reconstruction of a formula's LaTeX from its PDF glyphs, for source that cannot be expanded.

Supported formulas are a single row of symbols, fractions and square roots, with optional
subscripts, superscripts and accents. Any other layout, or an unknown symbol, produces None.
"""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from transforms.core.notation import find_symbol
from transforms.truth.bars import (
    LATEX_FONT,
    UnsupportedFormulaError,
    find_main_glyph,
    merge_fractions_and_radicals,
)
from transforms.truth.fonts import find_alphabet, is_bold_font
from transforms.truth.glyphs import Glyph
from transforms.truth.scripts import (
    Level,
    find_level,
    find_slanted_fractions,
    has_baseline_shift,
    has_script_size,
)
from transforms.truth.transcription import find_accent_base

_ACCENTS = {
    **dict.fromkeys("ˆ\u0302", "hat"),
    **dict.fromkeys("˜\u0303", "tilde"),
    **dict.fromkeys("¯\u0304", "bar"),
    **dict.fromkeys("˙\u0307", "dot"),
    **dict.fromkeys("¨\u0308", "ddot"),
    **dict.fromkeys("ˇ\u030c", "check"),
    **dict.fromkeys("˚\u030a", "mathring"),
    **dict.fromkeys("˘\u0306", "breve"),
    **dict.fromkeys("´\u0301", "acute"),
    "\u20d7": "vec",
}
# TeX builds these symbols from two glyphs that overlap.
_COMPOSITES = {
    "∼=": "≅",
    "⊦→": "↦",
    "↦→": "↦",
    "↪→": "↪",
    "−−": "−",
    "−→": "⟶",
    "⟵−": "⟵",
    "←−": "⟵",
    "=⇒": "⟹",
    "⇐=": "⟸",
    "⇐⇒": "⟺",
    "←→": "⟷",
    "←↩": "↩",
    "|=": "⊨",
    "\u0338=": "≠",
    "/∈": "∉",
    "∈/": "∉",
}
_COMMAND_SUBSTITUTIONS = {
    r"(\\,)?\.(\\,)?\.(\\,)?\.(\\,)?": r"\\ldots ",
    r"\\cdot *\\cdot *\\cdot\b": r"\\cdots",
    r"\\mathbb\{k\}": r"{\\Bbbk}",
}
_PARALLEL = r"\parallel"
_SPACED_KINDS = ("relation", "binary")
_HANGING_KINDS = ("operator", "opening", "closing")
# Fractions of the font size.
_OVERLAP_TOLERANCE, _MAX_KERN = 0.02, 0.25
_THIN_SPACE, _WORD_SPACE = 0.11, 0.22
_MAX_ACCENT_WIDTH = 0.7


class _Symbol(NamedTuple):
    glyph: Glyph
    accent: str = ""


class _ScriptedSymbol(NamedTuple):
    """A symbol with its subscript and superscript. `end` is their right edge, in points."""

    text: str
    kind: str
    alphabet: str
    scripts: str
    start: float
    end: float


def rebuild_formula(glyphs: Sequence[Glyph], base: Glyph) -> str | None:
    """Return the LaTeX for `glyphs` on one line, or None if the formula is unsupported.

    `base` supplies the font size and baseline of the surrounding text.
    """
    try:
        formula = _format_row(glyphs, base, in_script=False)
    except UnsupportedFormulaError:
        return None
    for pattern, command in _COMMAND_SUBSTITUTIONS.items():
        formula = re.sub(pattern, command, formula)
    return formula.strip()


def _format_row(glyphs: Sequence[Glyph], base: Glyph, *, in_script: bool) -> str:
    def format_spanned_glyphs(spanned_glyphs: Sequence[Glyph]) -> str:
        main = find_main_glyph(spanned_glyphs)
        return _format_row(spanned_glyphs, main, in_script=in_script or has_script_size(main, base))

    symbols = _attach_accents(
        merge_composites(merge_fractions_and_radicals(glyphs, base, format_spanned_glyphs))
    )
    return _format_symbols(symbols, base, in_script=in_script)


def merge_composites(glyphs: Sequence[Glyph]) -> list[Glyph]:
    """Return `glyphs` with the components of each composite symbol merged into one glyph."""
    joined: list[Glyph] = []
    for glyph in glyphs:
        composite = _COMPOSITES.get(joined[-1].text + glyph.text) if joined else None
        if composite and _has_overlap(joined[-1], glyph):
            first = joined.pop()
            start, end = min(first.start, glyph.start), max(first.end, glyph.end)
            glyph = glyph._replace(text=composite, start=start, end=end)
        joined.append(glyph)
    return joined


def _has_overlap(left_glyph: Glyph, right_glyph: Glyph) -> bool:
    """Return whether `right_glyph` overlaps `left_glyph`, which may have zero width."""
    tolerance = _OVERLAP_TOLERANCE * right_glyph.size
    return right_glyph.start < max(left_glyph.end - tolerance, left_glyph.start + tolerance)


def _attach_accents(glyphs: Sequence[Glyph]) -> list[_Symbol]:
    accents: dict[int, str] = {}
    for index, glyph in enumerate(glyphs):
        if glyph.text in _ACCENTS:
            letter = find_accent_base(glyphs, index)
            is_wide = glyph.right - glyph.left > _MAX_ACCENT_WIDTH * glyph.size
            if letter is None or letter in accents or is_wide:
                raise UnsupportedFormulaError
            accents[letter] = _ACCENTS[glyph.text]
    return [
        _Symbol(glyph, accents.get(index, ""))
        for index, glyph in enumerate(glyphs)
        if glyph.text not in _ACCENTS
    ]


def _format_symbols(symbols: Sequence[_Symbol], base: Glyph, *, in_script: bool) -> str:
    symbols = _merge_slanted_fractions(symbols, base)
    items: list[_ScriptedSymbol] = []
    index = 0
    while index < len(symbols):
        stop = index + 1
        if find_level(symbols[index].glyph, base) is Level.BASELINE:
            glyph, accent = symbols[index]
            if in_script and glyph.text == "–" and index in (0, len(symbols) - 1):
                glyph = glyph._replace(text="−")  # a charge or an exponent, in the text's font
            items.append(_format_symbol(_Symbol(glyph, accent), base))
        else:
            while stop < len(symbols) and has_script_size(symbols[stop].glyph, base):
                if not has_baseline_shift(symbols[stop].glyph, base) and _has_full_size(
                    symbols, index, stop
                ):
                    break
                stop += 1
            _add_scripts(items, symbols[index:stop], base)
        index = stop
    return _join_scripted_symbols(items, base.size, in_script)


def _merge_slanted_fractions(symbols: Sequence[_Symbol], base: Glyph) -> list[_Symbol]:
    """Replace each slanted fraction in `symbols` with one symbol whose text is its LaTeX."""
    glyphs, folded = [symbol.glyph for symbol in symbols], list(symbols)
    for start, slash, stop in reversed(list(find_slanted_fractions(glyphs, base))):
        numerator, denominator = (
            _format_symbols(symbols[part], find_main_glyph(glyphs[part]), in_script=True)
            for part in (slice(start, slash), slice(slash + 1, stop))
        )
        left, right = glyphs[start].start, glyphs[stop - 1].end
        glyph = base._replace(left=left, start=left, right=right, end=right, font=LATEX_FONT)
        folded[start:stop] = [
            _Symbol(glyph._replace(text=rf"{{}}^{{{numerator}}}\!/_{{{denominator}}}"))
        ]
    return folded


def _has_full_size(symbols: Sequence[_Symbol], base_index: int, symbol_index: int) -> bool:
    return not has_script_size(symbols[symbol_index].glyph, symbols[base_index].glyph)


def _format_symbol(symbol: _Symbol, base: Glyph) -> _ScriptedSymbol:
    glyph, alphabet = symbol.glyph, ""
    if glyph.font == LATEX_FONT:
        text, kind = glyph.text, "ordinary"
    elif glyph.text.isascii() and glyph.text.isalnum():
        text, kind, font_alphabet = glyph.text, "ordinary", find_alphabet(glyph.font)
        if font_alphabet is None:
            raise UnsupportedFormulaError
        alphabet = font_alphabet if glyph.text.isalpha() else "mathbf" * is_bold_font(glyph.font)
    elif known_symbol := find_symbol(glyph.text):
        text, kind = known_symbol
        alphabet = "boldsymbol" if glyph.text.isalpha() and is_bold_font(glyph.font) else ""
    else:
        raise UnsupportedFormulaError
    if has_baseline_shift(glyph, base) and kind not in _HANGING_KINDS:
        raise UnsupportedFormulaError
    if symbol.accent:
        text, alphabet = f"\\{symbol.accent}{{{_apply_alphabet(text, alphabet)}}}", ""
    return _ScriptedSymbol(text, kind, alphabet, "", glyph.start, max(glyph.end, glyph.right))


def _apply_alphabet(text: str, alphabet: str) -> str:
    return f"\\{alphabet}{{{text}}}" if alphabet else text


def _add_scripts(
    scripted_symbols: list[_ScriptedSymbol], symbols: Sequence[_Symbol], base: Glyph
) -> None:
    start = min(symbol.glyph.start for symbol in symbols)
    if not scripted_symbols or start - scripted_symbols[-1].end > _THIN_SPACE * base.size:
        scripted_symbols.append(
            _ScriptedSymbol("{}" if scripted_symbols else "", "ordinary", "", "", start, start)
        )
    largest = max((symbol.glyph for symbol in symbols), key=lambda glyph: glyph.size)
    levels: list[Level] = []
    for glyph, _ in symbols:  # A nested script inherits the level of its parent.
        is_nested = levels and has_script_size(glyph, largest)
        levels.append(levels[-1] if is_nested else find_level(glyph, base))
    runs = [
        (level, [symbols[index] for index in indices])
        for level, indices in groupby(range(len(symbols)), levels.__getitem__)
    ]
    item = scripted_symbols.pop()
    is_stacked = start < item.end - _MAX_KERN * base.size and item.kind != "operator"
    is_binomial = len(runs) == 2 and item.kind == "opening"
    if len(runs) > 2 or Level.BASELINE in levels or is_stacked or is_binomial:
        raise UnsupportedFormulaError
    scripts = ""
    for level, run in sorted(runs, key=lambda run: run[0]):
        base_glyphs = [symbol.glyph for symbol in run if not has_script_size(symbol.glyph, largest)]
        text = _format_symbols(run, (base_glyphs or [run[0].glyph])[0], in_script=True)
        if len(runs) > 1 and "\\ " in text:  # staggered tensor indices
            raise UnsupportedFormulaError
        is_one_token = re.fullmatch(r"\\[a-zA-Z]+|.", text)
        scripts += ("^" if level is Level.SUPERSCRIPT else "_") + (
            text if is_one_token else f"{{{text}}}"
        )
    end = max(item.end, *(max(symbol.glyph.end, symbol.glyph.right) for symbol in symbols))
    scripted_symbols.append(item._replace(scripts=scripts, end=end))


def _join_scripted_symbols(
    scripted_symbols: Sequence[_ScriptedSymbol], font_size: float, in_script: bool
) -> str:
    """Concatenate `scripted_symbols`, adding explicit spaces and grouping letters by alphabet."""
    if (
        not in_script and sum(item.text == _PARALLEL for item in scripted_symbols) % 2 == 0
    ):  # They are norms.
        scripted_symbols = [
            i._replace(text="\\|", kind="ordinary") if i.text == _PARALLEL else i
            for i in scripted_symbols
        ]
    words: list[tuple[str, _ScriptedSymbol]] = []
    for item in scripted_symbols:
        space, last = "", words[-1][1] if words else None
        if last:
            gap = (item.start - last.end) / font_size
            if gap < -_MAX_KERN:
                raise UnsupportedFormulaError
            if last.kind in _SPACED_KINDS or item.kind in _SPACED_KINDS:
                space = " " * (gap > _THIN_SPACE and not in_script)
            elif gap > _THIN_SPACE and last.kind not in ("punctuation", "operator"):
                space = "\\ " if gap > _WORD_SPACE else "\\,"
            elif last.text == "," and gap < _THIN_SPACE and item.text.isdigit() and not in_script:
                words[-1] = words[-1][0], last._replace(text="{,}")
            if item.alphabet and item.alphabet == last.alphabet and not (space or last.scripts):
                space, item = words.pop()[0], item._replace(text=last.text + item.text)
        words.append((space, item))
    formula = ""
    for space, item in words:
        text = space + _apply_alphabet(item.text, item.alphabet) + item.scripts
        formula += " " * bool(text[:1].isalpha() and re.search(r"\\[a-zA-Z]+$", formula)) + text
    return formula
