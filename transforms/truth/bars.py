"""Detection of fractions and square roots in a formula from its horizontal lines in the PDF."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from transforms.truth.glyphs import Glyph, Rule

# The font name of a synthetic glyph that replaces a fraction or radical. Its text is LaTeX.
LATEX_FONT = "written"

# Fractions of the font size. A fraction bar lies on the math axis.
_AXIS, _AXIS_TOLERANCE = 0.25, 0.06
_FRACTION_MARGIN_POINTS = 1.2


class UnsupportedFormulaError(Exception):
    """The glyphs cannot be converted to LaTeX unambiguously."""


def merge_fractions_and_radicals(
    glyphs: Sequence[Glyph], base: Glyph, to_latex: Callable[[Sequence[Glyph]], str]
) -> list[Glyph]:
    """Return `glyphs` with each fraction or square root replaced by one synthetic glyph.

    `to_latex` converts a numerator, denominator or radicand to LaTeX. Raise
    `UnsupportedFormulaError` for any other horizontal line.
    """
    folded: list[Glyph] = []
    index = 0
    while index < len(glyphs):
        if (rule := glyphs[index].rule) is None:
            folded.append(glyphs[index])
            index += 1
            continue
        below = _take_spanned_glyphs(
            rule, [glyphs[index]._replace(rule=None), *glyphs[index + 1 :]]
        )
        if not (below and folded and rule.is_alone) or any(g.top < rule.level for g in below):
            raise UnsupportedFormulaError
        if folded[-1].text == "√":
            template, text = find_main_glyph(below), rf"\sqrt{{{to_latex(below)}}}"
            start, end = folded.pop().start, rule.right
            if folded and folded[-1].end > start + _AXIS * template.size:
                raise UnsupportedFormulaError  # The root has a degree.
        else:
            above = _take_spanned_glyphs(rule, folded[::-1])[::-1]
            is_on_axis = abs((base.baseline - rule.level) / base.size - _AXIS) < _AXIS_TOLERANCE
            if not (above and is_on_axis) or any(glyph.bottom > rule.level for glyph in above):
                raise UnsupportedFormulaError
            del folded[-len(above) :]
            template, text = base, rf"\frac{{{to_latex(above)}}}{{{to_latex(below)}}}"
            start, end = rule.left - _FRACTION_MARGIN_POINTS, rule.right + _FRACTION_MARGIN_POINTS
        template = template._replace(left=start, start=start, right=end, end=end)
        folded.append(template._replace(text=text, font=LATEX_FONT, rule=None))
        index += len(below)
    return folded


def find_main_glyph(glyphs: Sequence[Glyph]) -> Glyph:
    """Return the largest of `glyphs`, preferring letters and digits, as a baseline reference."""
    return max(glyphs, key=lambda glyph: (round(glyph.size), glyph.text.isalnum()))


def _take_spanned_glyphs(rule: Rule, glyphs: Sequence[Glyph]) -> list[Glyph]:
    return list(takewhile(lambda g: rule.left < (g.left + g.right) / 2 < rule.right, glyphs))
