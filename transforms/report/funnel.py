"""Paper counts by pipeline step and failure reason, computed from outcomes only."""

from collections import Counter
from dataclasses import dataclass, field

from transforms.core.reasons import explain_reason
from transforms.core.records import Outcome, Status
from transforms.core.tables import format_table, sort_counts_descending

STEPS = ("submissions", "with TeX source", "selected", "compiled", "gave pairs")


def count_completed_steps(outcome: Outcome) -> int:
    """Return the number of `STEPS` that the paper completed."""
    if outcome.status is Status.OK:
        return 5 if outcome.pairs else 4
    if outcome.status is Status.NOT_SELECTED:
        return 2
    if outcome.status is not Status.FAILED:
        return 1
    if outcome.pages:
        return 4
    return 3 if outcome.main_file else 1


def get_failure_reason(outcome: Outcome) -> str | None:
    """Return the failure category of `outcome` for reports, or None if the paper has pairs."""
    if outcome.status is Status.OK:
        return None if outcome.pairs else "no_pairs"
    if outcome.status is Status.FAILED:
        return f"{outcome.stage}: {outcome.reason}"
    return outcome.status.value


@dataclass
class Funnel:
    """Paper counts by pipeline step and failure reason.

    `by_year` maps each year to a list with one paper count for each of `STEPS`.
    """

    by_year: dict[int | None, list[int]] = field(default_factory=dict)
    statuses: Counter[str] = field(default_factory=Counter)
    failure_counts: Counter[str] = field(default_factory=Counter)
    drops: Counter[str] = field(default_factory=Counter)
    pages: int = 0
    pages_read: int = 0
    pairs: int = 0

    def add_outcome(self, outcome: Outcome) -> None:
        counts = self.by_year.setdefault(outcome.year, [0] * len(STEPS))
        for step in range(count_completed_steps(outcome)):
            counts[step] += 1
        self.statuses[outcome.status.value] += 1
        if reason := get_failure_reason(outcome):
            self.failure_counts[reason] += 1
        self.drops.update(outcome.drops)
        self.pages += outcome.pages
        self.pages_read += outcome.pages_read
        self.pairs += outcome.pairs

    @property
    def steps(self) -> dict[str, int]:
        years = self.by_year.values()
        return {name: sum(year[step] for year in years) for step, name in enumerate(STEPS)}


def format_funnel(funnel: Funnel, *, max_reasons: int | None = 5) -> str:
    """Format the paper count per step, and the top `max_reasons` causes of discarded data.

    Failed papers and dropped sentences are listed separately.
    """
    steps = funnel.steps
    total = steps[STEPS[0]] or 1
    rows = [(name, f"{count:,}", f"{count / total:.1%}") for name, count in steps.items()]
    sections = [
        format_table("Papers", rows),
        _format_reasons("Papers lost", funnel.failure_counts, max_reasons),
        _format_reasons("Sentences dropped", funnel.drops, max_reasons),
        f"{funnel.pairs:,} pairs from {funnel.pages_read:,} pages read",
    ]
    return "\n\n".join(filter(None, sections))


def _format_reasons(title: str, counts: Counter[str], max_reasons: int | None) -> str:
    if not counts:
        return ""
    reasons = list(sort_counts_descending(counts).items())
    listed_reasons = reasons[:max_reasons]
    if other_reasons := reasons[len(listed_reasons) :]:
        listed_reasons.append(
            (f"other reasons ({len(other_reasons)})", sum(count for _, count in other_reasons))
        )
    rows = [(reason, f"{count:,}") for reason, count in listed_reasons]
    heading, *lines = format_table(f"{title}: {counts.total():,}", rows).split("\n")
    explained_lines = (
        f"{line}  {explain_reason(row[0])}" for line, row in zip(lines, rows, strict=True)
    )
    return "\n".join([heading, *map(str.rstrip, explained_lines)])
