"""Convert superscripts and subscripts to Unicode text."""

import re

SUPERSCRIPTS = dict(
    zip(
        "0123456789+−-=()abcdefghijklmnoprstuvwxyzABDEGHIJKLMNOPRTUVWβγδθφχ",
        "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᴬᴮᴰᴱᴳᴴᴵᴶᴷᴸᴹᴺᴼᴾᴿᵀᵁⱽᵂᵝᵞᵟᶿᵠᵡ",
        strict=True,
    )
)
SUBSCRIPTS = dict(
    zip(
        "0123456789+−-=()aehijklmnoprstuvxβγρφχ",
        "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓᵦᵧᵨᵩᵪ",
        strict=True,
    )
)
# Signs whose normal glyph is already in superscript position.
_SUPERSCRIPT_SIGNS = re.compile(r"[∘°](?=′*$)|′+|\*+$")


def format_superscript(text: str) -> str:
    """Convert `text` to Unicode superscripts, or to `^{...}` if a character has no superscript."""
    signs, text = split_superscript_signs(text.replace("∗", "*"))
    return signs + format_script(text, SUPERSCRIPTS, "^")


def format_subscript(text: str) -> str:
    return format_script(text, SUBSCRIPTS, "_")


def format_script(text: str, characters: dict[str, str], sign: str) -> str:
    text = " ".join(text.split())
    if all(character in characters for character in text):
        return "".join([characters[character] for character in text])
    return f"{sign}{{{text}}}"


def split_superscript_signs(text: str) -> tuple[str, str]:
    signs = ""
    while match := _SUPERSCRIPT_SIGNS.match(text):
        signs, text = signs + match[0], text[match.end() :]
    return signs.replace("∘", "°").replace("′′′", "‴").replace("′′", "″"), text
