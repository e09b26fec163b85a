"""Font properties inferred from font names."""

import re
import tomllib
from functools import cache
from importlib.resources import files

GLYPH_FORMS = tomllib.loads((files(__package__) / "data/glyph_forms.toml").read_text("utf-8"))

# The first match wins. A symbol font has no letters.
_ALPHABETS = {
    r"msbm|dsrom|dsss|bbold|double-struck|blackboard|[tp]xb?syb": "mathbb",
    r"^euf|fraktur|[tp]xb?mia": "mathfrak",
    r"^cmb?sy|rsfs|^eus|script|-cal|chancery|mathsymbols|[tp]xb?sys?$": "mathcal",
    r"sy|ex\d|msam|stmary|ding|awesome|^xy|^l?circle|^line|extension": None,
    r"cmmib|bmi\d*$|bxti|(bold|medi).*(ital|obli)": "boldsymbol",
    r"mi\d*$|ital|obli|(ti|sl)\d|[a-z]TI$|^eur": "",
    r"bx|bold|medi|^cmb\d|[a-z]T[BZ]$": "mathbf",
    r"^(cm|sf)ss|san|helv|heros|biolinum": "mathsf",
    r"^(cmi?|sf|tx|t1x)tt|mon|cour|libertineMT": "mathtt",
    r"": "mathrm",
}
_BOLD = re.compile(
    r"bx|(?<!board)(?<!^b)bold|(?<!chanceryl-)medi|demi|^cmb(\d|sy)|^cmmib|^eu.b|[tp]xb|bmi|^sfsx|[a-z]T[BZ]I?$",
    re.I,
)
_HAS_BOLD_MATH = re.compile(r"CM(MI|R|SY)|LM(Math|Roman)|EU|r?[tp]x(mi|r)|MATHEMATICAL ITALIC")
_MATH = re.compile(r"CMMI|CMB?SY|MS[AB]M|EU|Math|MATH|[TP]XB?MI|[tp]xb?(mi|sy)")
_RELIABLE_SYMBOLS = re.compile(
    r"CM|LM|SF|MS[AB]M|EU|LASY|r?[tp]x|New[TP]X|Nimbus|URW|Pazo|TeXGyre|StandardSym|STIX|Fourier"
    r"|(Lin)?Libertin|MATHEMATICAL|DOUBLE-STRUCK|SCRIPT|BLACK-LETTER|drawn"
)
_RELIABLE_GREEK = re.compile(r"CMMI|LMMathItalic|EUR[MB]|r[tp]xb?mi")


@cache
def find_alphabet(font: str) -> str | None:
    """Return the LaTeX math font command for `font`: "" for math italic, None if unsupported."""
    return next(name for pattern, name in _ALPHABETS.items() if re.search(pattern, font, re.I))


@cache
def is_bold_font(font: str) -> bool:
    return bool(_BOLD.search(font))


def has_bold_math(font: str) -> bool:
    r"""Return whether `font` has a bold math variant.

    Without one, `\bm` simulates bold by overprinting.
    """
    return bool(_HAS_BOLD_MATH.match(font))


def is_math_font(font: str) -> bool:
    return bool(_MATH.search(font))


def has_reliable_symbols(font: str) -> bool:
    """Return whether `font` has a correct Unicode mapping once `get_corrections` is applied."""
    return bool(_RELIABLE_SYMBOLS.match(font))


def distinguishes_greek_variants(font: str) -> bool:
    """Return whether `font` maps the variants ϕ/φ and ϵ/ε to the correct code points."""
    return bool(_RELIABLE_GREEK.match(font))


@cache
def get_corrections(font: str) -> dict[str, str]:
    """Return a map from each wrong Unicode value in `font` to the correct character."""
    return {
        pair[0]: pair[1]
        for pattern, pairs in GLYPH_FORMS["corrections"].items()
        if re.search(pattern, font)
        for pair in pairs.split()
    }
