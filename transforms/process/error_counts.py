"""Count errors in simulated and in real pairs the same way, so that the two can be compared."""

import unicodedata
from collections.abc import Iterable

from transforms.core.edits import EditCounts
from transforms.core.records import Kind, Pair

# Transcribers and OCR engines differ on quote style, regardless of scan quality.
_TYPEWRITER_QUOTES = str.maketrans("‘’`“”", "'''\"\"")


def count_ocr_errors(texts: Iterable[tuple[str, str]]) -> EditCounts:
    """Count edits in (truth, ocr) pairs, ignoring line-break hyphens, ligatures and quote style."""
    counts = EditCounts()
    for truth, ocr in texts:
        counts.add_pair(_normalize_text(truth), _normalize_text(ocr))
    return counts


def count_prose_errors(pairs: Iterable[Pair]) -> EditCounts:
    """Count edits in the `pairs` without math, which has OCR errors even on undegraded pages."""
    return count_ocr_errors(
        (pair.truth, pair.ocr)
        for pair in pairs
        if all(element.kind is not Kind.MATH for element in pair.elements)
    )


def format_counts(counts: EditCounts) -> str:
    fractions = counts.compute_fractions(separate_spacing=True)
    mix = ", ".join(f"{name} {fraction:.0%}" for name, fraction in fractions.items())
    return f"CER {counts.cer:.2%} in {counts.characters:,} characters ({mix})"


def _normalize_text(text: str) -> str:
    normalized = unicodedata.normalize("NFKC", text).translate(_TYPEWRITER_QUOTES)
    return " ".join(normalized.replace("''", '"').split())
