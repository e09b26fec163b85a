"""Verification of a formula's characters, fonts, baselines and horizontal lines against the PDF."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from transforms.core.notation.layout import NestingError, Placement, Row, Symbol, list_symbols
from transforms.truth.fonts import (
    distinguishes_greek_variants,
    find_alphabet,
    has_bold_math,
    is_bold_font,
)
from transforms.truth.glyphs import UNREADABLE, Glyph, Rule
from transforms.truth.scripts import BaselineCache, has_baseline_shift, has_script_size
from transforms.truth.symbol_matching import match_symbols

_RULE_KINDS = ("overline", "underline")
_OFF_BASELINE_KINDS = ("accent", "extensible", "operator", *_RULE_KINDS)
_GREEK_VARIANTS = frozenset("ϕφϵεϱρςσ")
# The alphabets of the source that a bold font may stand for.
_BOLD_ALPHABETS = {"boldsymbol": ("", "mathbf"), "mathbf": ("mathbf", "mathrm", "mathsf", "mathtt")}
# Fractions of the font size.
_BASELINE_TOLERANCE, _MAX_SHIFT = 0.1, 0.6
_RULE_OVERHANG, _MAX_RULE_DISTANCE = 0.5, 1.2

Matches = Sequence[tuple[Symbol, Sequence[int]]]


class FormulaVerifier:
    def __init__(self, glyphs: Sequence[Glyph]) -> None:
        self._glyphs = glyphs
        self._baselines = BaselineCache(glyphs)

    def verify_formula(self, formula: str, indices: Sequence[int], source: str = "") -> bool:
        """Return whether the glyphs at `indices` exactly match the LaTeX `formula`.

        A glyph without a Unicode mapping cannot verify a macro expansion, so its symbol must also
        occur in `source`, the formula before expansion.
        """
        has_unnamed = any(self._glyphs[index].text == UNREADABLE for index in indices)
        try:
            symbols = list_symbols(formula)
            literals = _count_symbols(list_symbols(source.strip("$")) if has_unnamed else ())
        except NestingError:
            return False
        is_strict = has_unnamed and literals != _count_symbols(symbols)
        glyph_indices = match_symbols(symbols, indices, self._glyphs, is_strict=is_strict)
        if glyph_indices is None:
            return False
        matches = list(zip(symbols, glyph_indices, strict=True))
        if is_strict and not self._count_unnamed_symbols(matches) <= literals:
            return False
        return not indices or (
            self._check_fonts(matches, indices)
            and self._check_baselines(matches)
            and self._check_rules(matches, indices)
        )

    def _count_unnamed_symbols(self, matches: Matches) -> Counter[tuple[str, str | None]]:
        return _count_symbols(
            symbol
            for symbol, indices in matches
            if any(self._glyphs[index].text == UNREADABLE for index in indices)
        )

    def _check_fonts(self, matches: Matches, indices: Sequence[int]) -> bool:
        before, after = max(indices[0] - 1, 0), min(indices[-1] + 1, len(self._glyphs) - 1)
        text_fonts = self._glyphs[before].font, self._glyphs[after].font
        return all(
            _has_font(self._glyphs[symbol_indices[-1]], symbol, text_fonts)
            for symbol, symbol_indices in matches
            if symbol_indices and symbol.kind == "ordinary" and symbol.text.isalnum()
        )

    def _check_baselines(self, matches: Matches) -> bool:
        """Return whether the glyph baselines in `matches` agree with the formula's structure.

        Symbols at the same level must share a baseline, and superscripts and subscripts must be
        offset as the source specifies.
        """
        # The first glyph of each row on each line. After a line break, x decreases.
        rows: dict[Row, list[Glyph]] = defaultdict(list)
        previous: dict[Row, Glyph] = {}
        for symbol, indices in matches:
            if len(indices) == 1 and _is_on_baseline(glyph := self._glyphs[indices[0]], symbol):
                row = _find_baseline_row(symbol.row)
                last, previous[row] = previous.get(row), glyph
                if last is None or (last.line != glyph.line or glyph.start < last.start):
                    rows[row].append(glyph)
                elif has_baseline_shift(glyph, last):
                    return False
        # Without an operator or a stack, a formula that is only a script relates to the text.
        is_flat = not any(symbol.kind in _OFF_BASELINE_KINDS for symbol, _ in matches)
        for row, (glyph, *_) in rows.items():
            parent = _find_baseline_row(row.parent or row)
            bases = rows.get(parent, []) if row.parent else []
            if not bases and is_flat and parent.parent is None:
                bases = [
                    self._baselines.get_base_glyph(
                        next(
                            matched_indices[0] for _, matched_indices in matches if matched_indices
                        )
                    )
                ]
            bases = [b for b in bases if abs(b.baseline - glyph.baseline) < _MAX_SHIFT * b.size]
            if bases and not any(_has_placement(glyph, base, row.placement) for base in bases):
                return False
        return True

    def _check_rules(self, matches: Matches, indices: Sequence[int]) -> bool:
        """Return whether the fraction bars, overlines and underlines match the source."""
        glyphs, stop = self._glyphs, indices[-1] + 1
        # A rule is attached to the glyph that follows it. For each symbol, that glyph's index.
        starts = [stop] * (len(matches) + 1)
        for number, (_, matched_indices) in reversed(list(enumerate(matches))):
            starts[number] = matched_indices[0] if matched_indices else starts[number + 1]
        expected: set[int] = set()
        for number, (symbol, _) in enumerate(matches):
            if symbol.kind not in _RULE_KINDS or (start := starts[number]) == len(glyphs):
                continue
            expected.add(start)
            rule = glyphs[start].rule
            if rule is None:
                # The rule of a tall radical, or one on the previous line, is too far to be found.
                is_near = start < stop or glyphs[start - 1].line == glyphs[start].line
                if is_near and matches[number - 1][0].text != "√":
                    return False
            elif rule.is_alone and symbol.covered_count:
                after = number + 1 + symbol.covered_count
                if not _is_spanned_by_rule(glyphs[starts[after] - 1], rule):
                    return False
                is_same_row = after < len(matches) and matches[after][0].row is symbol.row
                if (
                    is_same_row
                    and starts[after] < stop
                    and _is_spanned_by_rule(glyphs[starts[after]], rule)
                ):
                    return False
        return not any(
            (rule := glyphs[index].rule) and self._is_formula_rule(rule, indices)
            for index in (*indices, stop)
            if index not in expected and index < len(glyphs)
        )

    def _is_formula_rule(self, rule: Rule, indices: Sequence[int]) -> bool:
        """Return whether `rule` is part of the formula, not a table border or underline."""
        glyphs = [self._glyphs[index] for index in indices]
        size = glyphs[0].size
        left, right = min(g.start for g in glyphs), max(g.end for g in glyphs)
        return (
            left - _RULE_OVERHANG * size < rule.left
            and rule.right < right + _RULE_OVERHANG * size
            and any(abs(g.baseline - rule.level) < _MAX_RULE_DISTANCE * size for g in glyphs)
        )


def _count_symbols(symbols: Iterable[Symbol]) -> Counter[tuple[str, str | None]]:
    """Count `symbols` by their text and, for letters and digits, their math font style."""
    return Counter((s.text, s.style.alphabet if s.text.isalnum() else None) for s in symbols)


def _has_font(glyph: Glyph, symbol: Symbol, text_fonts: Sequence[str]) -> bool:
    """Return whether the font of `glyph` matches the style of `symbol`.

    A formula may inherit bold or sans-serif from `text_fonts`, the fonts of the adjacent text.
    """
    style, font = symbol.style, glyph.font
    is_other_variant = glyph.text != symbol.text and {glyph.text, symbol.text} <= _GREEK_VARIANTS
    if is_other_variant and distinguishes_greek_variants(font):
        return False
    if glyph.text == UNREADABLE:
        return True
    alphabet, is_letter = find_alphabet(font), symbol.text.isascii() and symbol.text.isalpha()
    if style.alphabet is None:
        return not (is_letter and alphabet in ("mathcal", "mathbb", "mathfrak"))
    if is_bold_font(font):
        if not (style.is_bold or style.alphabet == "mathbf" or any(map(is_bold_font, text_fonts))):
            return False
    elif (style.alphabet == "mathbf" and symbol.text.isascii()) or (
        style.is_bold and has_bold_math(font)
    ):
        return False
    if not is_letter or alphabet is None:
        return True
    if alphabet == "mathsf" and alphabet in map(find_alphabet, text_fonts):
        return True
    return style.alphabet in _BOLD_ALPHABETS.get(alphabet, (alphabet,))


def _is_on_baseline(glyph: Glyph, symbol: Symbol) -> bool:
    """Return whether `glyph` is expected on the baseline. Delimiters and accents are not."""
    is_hanging = symbol.kind in (*_OFF_BASELINE_KINDS, "opening", "closing")
    return not is_hanging and glyph.text not in f"{UNREADABLE}°√|‖∥"


def _is_spanned_by_rule(glyph: Glyph, rule: Rule) -> bool:
    return rule.left < (glyph.left + glyph.right) / 2 < rule.right


def _find_baseline_row(row: Row) -> Row:
    while row.parent and row.placement is Placement.SAME:
        row = row.parent
    return row


def _has_placement(glyph: Glyph, base: Glyph, placement: Placement) -> bool:
    rise = (base.baseline - glyph.baseline) / base.size
    match placement:
        case Placement.ABOVE:
            return rise > _BASELINE_TOLERANCE
        case Placement.BELOW:  # The denominator of a slanted fraction stands on the baseline.
            return rise < -_BASELINE_TOLERANCE or (
                rise < _BASELINE_TOLERANCE and has_script_size(glyph, base)
            )
        case Placement.SAME:
            return abs(rise) < _BASELINE_TOLERANCE or not has_script_size(glyph, base)
    return True
