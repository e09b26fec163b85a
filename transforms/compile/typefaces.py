"""Typefaces and word spacing that imitate journals of 1850-1997."""

from dataclasses import dataclass

from transforms.core.profiles import FAMILIES, Profile
from transforms.core.seeds import derive_seed, draw_fraction

# Only the text font changes. Encodings, math fonts and glyph mappings are unchanged.
_SET_FAMILY = (
    r"\IfFileExists{%(file)s}{}{\errmessage{The typeface %(family)s is not installed}}"
    r"\gdef\rmdefault{%(family)s}"
)
# With tighter spacing, a space after an overhanging letter would be undetectable in the PDF.
SPACINGS = {
    "tight": "0.23em plus 0.2em minus 0.02em",
    "normal": "",
    "loose": "0.42em plus 0.3em minus 0.15em",
}


@dataclass(frozen=True)
class Typeface:
    """A named typeface. `preamble` is the LaTeX that selects it at \\begin{document}."""

    name: str
    preamble: str


def choose_typeface(profile: Profile, seed: int, paper_id: str) -> Typeface | None:
    """Return a typeface chosen from `seed` and `paper_id`, or None to keep the paper's fonts."""
    if draw_fraction("period type", seed, paper_id) >= profile.period_type:
        return None
    typeface_name = profile.typefaces[derive_seed("face", seed, paper_id) % len(profile.typefaces)]
    spacing = list(SPACINGS)[derive_seed("spacing", seed, paper_id) % len(SPACINGS)]
    return make_typeface(typeface_name, spacing)


def make_typeface(typeface_name: str, spacing: str) -> Typeface:
    family, file = FAMILIES[typeface_name]
    preamble = _SET_FAMILY % {"family": family, "file": file}
    if glue := SPACINGS[spacing]:
        # In the hook, the em is that of each font as it is selected.
        preamble += rf"\AddToHook{{selectfont}}{{\spaceskip={glue}\relax}}"
    return Typeface(f"{typeface_name}, {spacing}", preamble + r"\normalfont")
