"""Format counts and tables for terminal output."""

from collections.abc import Mapping, Sequence
from typing import Any


def sort_counts_descending(counts: Mapping[Any, int]) -> dict[Any, int]:
    """Sort by descending count, then by key, so that the result is independent of shard order."""
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def format_table(title: str, rows: Sequence[Sequence[str]]) -> str:
    """Format `rows` under `title`, left-aligning the first column and right-aligning the rest."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [title]
    for name, *values in rows:
        cells = [name.ljust(widths[0]), *map(str.rjust, values, widths[1:], strict=True)]
        # Cells may contain text from a paper, so replace terminal control characters.
        lines.append("".join(c if c.isprintable() else "?" for c in "  " + "  ".join(cells)))
    return "\n".join(lines)


def format_percent(fraction: float | None, decimal_places: int = 2) -> str:
    return "-" if fraction is None else f"{100 * fraction:.{decimal_places}f}%"
