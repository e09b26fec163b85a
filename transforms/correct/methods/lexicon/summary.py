"""A lexicon's evaluation as tables and as a plot."""

from collections.abc import Sequence

from transforms.core.tables import format_percent, format_table
from transforms.correct.methods.lexicon.evaluation import (
    FrequencyBand,
    NonWordCounts,
    ThresholdScore,
)

_CURVES = {"precision": "#0072b2", "recall": "#d55e00", "f1": "#009e73"}
_LEFT, _TOP, _WIDTH, _HEIGHT = 50, 35, 520, 260


def format_threshold_scores(scores: Sequence[ThresholdScore]) -> str:
    rows = [["threshold", "entries", "judged", "precision", "recall", "F1", "fixed", "damaged"]]
    for score in scores:
        fractions = [format_percent(getattr(score.pairs, curve), 1) for curve in _CURVES]
        sizes = f"{score.entries:,}", f"{score.pairs.found:,}"
        rows.append(
            [f"{score.threshold:g}", *sizes, *fractions, f"{score.fixed:,}", f"{score.damaged:,}"]
        )
    title = f"Against {scores[0].pairs.present:,} distinct (OCR error, ground truth) word pairs"
    return format_table(title, rows)


def format_frequency_bands(bands: Sequence[FrequencyBand]) -> str:
    rows = [["occurrences", "errors", "corrected", "fraction"]]
    for band in bands:
        fraction = format_percent(band.corrected / band.errors if band.errors else None, 1)
        rows.append([band.frequency, f"{band.errors:,}", f"{band.corrected:,}", fraction])
    return format_table("Errors corrected, by how often each occurs in the reference", rows)


def format_non_words(counts: NonWordCounts, word_list: str) -> str:
    def format_row(name: str, token_count: int, total_count: int) -> list[str]:
        return [
            name,
            f"{token_count:,}",
            format_percent(token_count / total_count if total_count else None),
        ]

    real_words = counts.words - counts.non_words
    rows = [
        format_row("non-words", counts.non_words, counts.words),
        format_row("non-words changed", counts.changed, counts.non_words),
        format_row(
            "non-words changed to a listed word", counts.changed_to_a_word, counts.non_words
        ),
        format_row("listed words changed", counts.real_words_changed, real_words),
    ]
    return format_table(f"Of {counts.words:,} tokens, against {word_list}", rows)


def plot_thresholds(scores: Sequence[ThresholdScore]) -> str:
    """Return an SVG plot of precision, recall and F1 against the threshold."""
    low, high = scores[0].threshold, scores[-1].threshold

    def to_x_position(threshold: float) -> float:
        return round(_LEFT + _WIDTH * (threshold - low) / (high - low), 1)

    def to_y_position(fraction: float) -> float:
        return round(_TOP + _HEIGHT * (1 - fraction), 1)

    def format_label(left: float, top: float, text: str, color: str = "black") -> str:
        return f'<text x="{left}" y="{top}" fill="{color}">{text}</text>'

    parts = [format_label(_LEFT + _WIDTH / 2, to_y_position(0) + 40, "similarity threshold")]
    parts += [
        format_label(
            to_x_position(score.threshold),
            to_y_position(0) + 18,
            f"{score.threshold:g}",
        )
        for score in scores
    ]
    for fraction in (0, 0.25, 0.5, 0.75, 1):
        parts.append(f'<path d="M{_LEFT} {to_y_position(fraction)}h{_WIDTH}" stroke="#ddd"/>')
        parts.append(format_label(_LEFT - 25, to_y_position(fraction) + 4, f"{fraction:.0%}"))
    scored_thresholds = [score for score in scores if score.pairs.found]
    for position, (curve, color) in enumerate(_CURVES.items(), 1):
        points = " ".join(
            f"{to_x_position(score.threshold)},{to_y_position(getattr(score.pairs, curve))}"
            for score in scored_thresholds
        )
        parts.append(f'<polyline points="{points}" fill="none" stroke="{color}" stroke-width="2"/>')
        parts.append(format_label(_LEFT + _WIDTH * position / 4, 20, curve.capitalize(), color))
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 600 350" font-family="sans-serif" '
        'font-size="12" text-anchor="middle">\n<rect width="600" height="350" fill="white"/>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )
