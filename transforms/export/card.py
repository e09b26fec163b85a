"""The dataset card, which states an export's contents, build settings and licenses."""

import json
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any

import jinja2

from transforms.core.lines import LineImage
from transforms.core.records import Pair
from transforms.dataset.splits import SPLITS
from transforms.dataset.views import MASKS
from transforms.export.options import EXTRAS, ExportOptions
from transforms.export.rows import Columns, get_columns

CARD_FILE = "README.md"
UNSPLIT = "pairs"
LINES_DIRECTORY = "lines"


@dataclass
class ExportCounts:
    """Exported `pairs`, `lines` and `papers` counts by split; `left_out` counts by filter name."""

    pairs: Counter[str] = field(default_factory=Counter)
    lines: Counter[str] = field(default_factory=Counter)
    papers: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    licenses: Counter[str | None] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)

    def count_record(self, split: str, record: Pair | LineImage) -> None:
        (self.pairs if isinstance(record, Pair) else self.lines)[split] += 1
        self.papers[split].add(record.paper_id)
        self.licenses[record.license] += 1

    def merge_counts(self, other_counts: ExportCounts) -> None:
        self.pairs.update(other_counts.pairs)
        self.lines.update(other_counts.lines)
        for split, papers in other_counts.papers.items():
            self.papers[split] |= papers
        self.licenses.update(other_counts.licenses)
        self.left_out.update(other_counts.left_out)

    def format_reasons(self) -> str:
        return ", ".join(f"{reason}: {count:,}" for reason, count in self.left_out.most_common())


def _build_features(columns: Columns, *, is_flat: bool) -> list[dict[str, Any]]:
    """Return the Hugging Face feature types of `columns`.

    If `is_flat` is true (CSV), list columns are strings. So is the year, because it may be empty.
    """
    if is_flat:
        columns = {name: "string" if name in EXTRAS else type for name, type in columns.items()}
    return [
        {"name": name, "list": _build_features(type[0], is_flat=False)}
        if isinstance(type, list)
        else {"name": name, "dtype": type}
        for name, type in columns.items()
    ]


def get_line_group(split: str) -> str:
    """Return the file name prefix or directory name for the line images of `split`."""
    return LINES_DIRECTORY if split == UNSPLIT else split


def render_card(
    export_counts: ExportCounts, options: ExportOptions, description: dict[str, Any]
) -> str:
    """Render the card as Markdown, with the splits and types in a Hugging Face YAML header."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("transforms.export", "data"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    # Untrusted text appears only in indented JSON, where it cannot close the code fence.
    environment.filters["block"] = lambda value: json.dumps(value, indent=2, ensure_ascii=False)
    return environment.get_template("lines.md" if options.format == "lines" else "card.md").render(
        export_counts=export_counts,
        options=options,
        splits=[split for split in (UNSPLIT, *SPLITS) if split in export_counts.pairs],
        features=_build_features(get_columns(options), is_flat=options.format == "csv"),
        line_splits={
            split: (get_line_group(split), export_counts.lines[split])
            for split in (UNSPLIT, *SPLITS)
            if split in export_counts.lines
        },
        exclusion_reasons=export_counts.format_reasons(),
        masks=MASKS,
        licenses={name or "unknown": count for name, count in export_counts.licenses.most_common()},
        made_with={
            "export": {"ocrpairs": version("ocrpairs")} | asdict(options),
            "build": description,
        },
    )
