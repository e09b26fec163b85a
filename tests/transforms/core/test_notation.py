import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from transforms.core.notation import spell_formula
from transforms.mark.formulas import FUNCTIONS, LAYOUT, SYMBOLS


@pytest.mark.parametrize(
    ("formula", "text"),
    [
        (r"$10^{19}$", "10¹⁹"),
        (r"${\rm km\,s}^{-1}$", "km s⁻¹"),
        (r"H_0=70", "H₀ = 70"),
        (r"H\alpha", "Hα"),
        (r"M_\odot", "M_{⊙}"),
        (r"R^{1/4}", "R^{1/4}"),
        (r"90^\circ", "90°"),
        (r"1.\!\!^{\prime\prime}5", "1.″5"),
        (r"-2.3\times10^{-6}\,\mu\mathrm{m}", "−2.3 × 10⁻⁶ μm"),
        (r"A\cong B\not\subset C\ne D", "A ≅ B ⊄ C ≠ D"),
        (r"x\stackrel{<}{\sim}1", "x ≲ 1"),
        (r"\phi'_R", "ϕ′_{R}"),
        (r"M^*", "M*"),
        (r"e^{-x^2}", "e^{−x²}"),
        (r"{10^2}^3", "(10²)³"),
        (r"{}^{12}\mathrm{CO}", "¹²CO"),
        (r"\frac{a+b}{2\pi}", "(a + b)/(2π)"),
        (r"1\frac12", "1 1/2"),
        (r"{1\over2}x", "(1/2)x"),
        (r"\sqrt{n+1}\sqrt[3]m a", "√(n + 1) ³√m a"),
        (r"\bar x+\hat\imath", "x̄ + î"),
        (r"\left<\log x\right>", "⟨log x⟩"),
        (r"a\mbox{ if $n=1$--2}", "a if n = 1–2"),
        (r"a\kern-1.5pt b\hspace{2mm}c\phantom{0}", "ab c"),
        (r"\begin{pmatrix}1&2\\3&4\end{pmatrix}", "(1 2; 3 4)"),
        (r"n\equiv1\pmod4", "n ≡ 1 (mod 4)"),
    ],
)
def test_formula_converts_to_unicode(formula, text):
    assert spell_formula(formula) == text


def test_equivalent_formulas_convert_identically():
    sources = [r"\sigma^2_8\le1", r"{\sigma}_{8}^{2} \leq 1", r"\mathbf{\sigma}_8^{\rm 2}\le{1}"]
    assert set(map(spell_formula, sources)) == {"σ₈² ≤ 1"}


def test_supported_commands_never_fall_back_to_name():
    names = (SYMBOLS | LAYOUT) - FUNCTIONS - {"DeclareMathDelimiter", "of", "mod"}
    unconverted = {
        name for name in names if len(name) > 1 and name in spell_formula(f"\\{name}{{1}}")
    }
    assert not unconverted


TOKENS = [*"{}^_$'[]&1x -", *(f"\\{name} " for name in sorted(LAYOUT))]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(TOKENS), max_size=12).map("".join))
def test_output_has_normalized_whitespace_and_no_backslash(formula):
    text = spell_formula(formula)
    assert text == " ".join(text.split())
    assert "\\" not in text


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(-99, 99), st.sampled_from("^_"))
def test_script_digits_stay_distinct_from_base(base, script, sign):
    text = spell_formula(f"{base}{sign}{{{script}}}")
    assert "".join(filter(str.isascii, text)) == str(base)
    assert len(text) == len(f"{base}{script}")
