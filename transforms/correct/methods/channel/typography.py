"""Changes that need no language model: ligatures, soft hyphens, speckle noise and quote spacing."""

import re
from collections.abc import Iterator

from transforms.correct.methods.channel.tokens import expand_ligatures
from transforms.correct.text.spans import Change

_CERTAIN, _NEARLY_CERTAIN, _PROBABLE = 1.0, 0.95, 0.85
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_SOFT_HYPHENS = re.compile(r"(?<!\w)\w++(?:\u00ad\w++)+")
# A page edge recognized as a line's only `|`, after a sentence. Before a lowercase word, the bar
# may be `I`.
_MARGIN_RULE = re.compile(r"^[^|\n]*[^\W\d]{2}[.?!]( \|)(?=[ \t\r]*$)(?!\s*[a-z])", re.MULTILINE)
# ABBYY recognizes speckle noise as a square or a bullet, neither of which occurs mid-sentence.
_SPECKLE = re.compile(r"(?<=[a-z]{2}\s|[a-z],\s)(?:■ ?|•)(?=[a-z]{2})")
_SPACED_CONTRACTION = re.compile(r"(?<=[A-Za-z]{2}) (?=['’](?:s|ll|[rv]e)[ ,.?!])")
# Old typesetting used two single quotes as a double quote, and Tesseract outputs both.
_TWO_SINGLE_QUOTES = re.compile(r"(?<![^\s(\[—])‘‘ ?(?=\w)|(?<=[a-z][a-z.,?!])’’(?!’)")
_MAX_QUOTATION_LENGTHS = {'"': 600, "'": 120}
# The groups are the spaces inside the quotes. A spaced quote after `,;:` is never a closing quote.
_QUOTATIONS = [
    re.compile(
        rf"""(?<![^\s(\[—]){quote}(\ ?)(?=[^\W\d_])
        (?>[^"{quote}]|(?<=\w)'(?=\w)){{0,{max_length}}}?[^\s"{quote}]
        (?!(?<=[,;:])\ {quote}\ \w)(\ ?){quote}(?![\w{quote}])""",
        re.VERBOSE,
    )
    for quote, max_length in _MAX_QUOTATION_LENGTHS.items()
]
# A quote before a capitalized word is an opening quote at a line start or after punctuation.
_OPENING = re.compile(r"""(?:\A|(?<=[,:;.] )|(?<=\n))"( )(?=[A-Z][a-z ])""")


def find_soft_hyphens(text: str) -> Iterator[Change]:
    """Yield changes that remove soft hyphens inside a line, where they are never rendered."""
    for word in _SOFT_HYPHENS.finditer(text) if "\u00ad" in text else ():
        yield Change(*word.span(), expand_ligatures(word[0].replace("\u00ad", "")), _CERTAIN)


def find_typographic_changes(text: str) -> Iterator[Change]:
    for ligature in _LIGATURE.finditer(text):
        yield Change(*ligature.span(), expand_ligatures(ligature[0]), _CERTAIN)
    for rule in _MARGIN_RULE.finditer(text) if "|" in text else ():
        yield Change(*rule.span(1), "", _PROBABLE)
    for speckle in _SPECKLE.finditer(text) if "■" in text or "•" in text else ():
        yield Change(*speckle.span(), "", _PROBABLE)
    for space in _SPACED_CONTRACTION.finditer(text):
        yield Change(*space.span(), "", _PROBABLE)
    for quote in _TWO_SINGLE_QUOTES.finditer(text) if "‘‘" in text or "’’" in text else ():
        yield Change(*quote.span(), "”" if quote[0] == "’’" else "“", _NEARLY_CERTAIN)
    yield from _find_spaces_inside_quotes(text)


def _find_spaces_inside_quotes(text: str) -> Iterator[Change]:
    """Yield changes that remove the spaces inside quotes, as in `' selfish '`.

    A straight quote's direction is inferred from its matching quote.
    """
    paired: set[int] = set()
    for pattern in _QUOTATIONS:
        for match in pattern.finditer(text):
            paired.update((match.start(), match.end() - 1))
            spaces = (match.span(group) for group in (1, 2) if match[group])
            yield from (Change(*span, "", _NEARLY_CERTAIN) for span in spaces)
    for match in _OPENING.finditer(text):
        if match.start() not in paired:
            yield Change(*match.span(1), "", _PROBABLE)
