"""Export options: format, view, columns, filters and split."""

import math
import re
from dataclasses import dataclass, field

from transforms.core.errors import UserError
from transforms.core.options import check_options, declare_option
from transforms.core.records import Region
from transforms.dataset.splits import DEFAULT_FRACTIONS
from transforms.dataset.views import View

EXTRAS = ("year", "elements")


def _parse_rate(text: str) -> float:
    try:
        rate = float(text.removesuffix("%"))
    except ValueError:
        raise UserError(f"a rate must be a number such as 0.05 or 5%, got {text!r}") from None
    if rate > 1 and not text.endswith("%"):
        raise UserError(f"a rate without % must be at most 1: write {rate / 100:g} or {text}%")
    return rate / 100 if text.endswith("%") else rate


def _parse_fractions(text: str) -> tuple[float, ...]:
    try:
        return tuple(float(fraction.strip(" %")) for fraction in re.split("[,/:;]", text))
    except ValueError:
        raise UserError(f"--split must be numbers such as 90,5,5, got {text!r}") from None


def _parse_names(texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip() for name in ",".join(texts).lower().split(","))


@dataclass(frozen=True)
class Filters:
    """Row filters with inclusive bounds.

    Character error rates are fractions. Lengths are the number of ground truth characters in the
    exported format (view).
    """

    min_cer: float | None = declare_option(
        None, "minimum character error rate, as 0.01 or 1%%", metavar="RATE", parse=_parse_rate
    )
    max_cer: float | None = declare_option(
        None, "maximum character error rate", metavar="RATE", parse=_parse_rate
    )
    min_length: int | None = declare_option(
        None, "minimum ground-truth characters, in the chosen view"
    )
    max_length: int | None = declare_option(
        None, "maximum ground-truth characters, in the chosen view"
    )
    regions: tuple[str, ...] = declare_option(
        (), ", ".join(Region), flag="--region", parse=_parse_names
    )
    licenses: tuple[str, ...] = declare_option(
        (), "cc-by, cc-by-sa, cc0, arxiv, or a URL", flag="--license --licence", parse=_parse_names
    )
    no_fragments: bool = declare_option(
        False, "exclude sentences interrupted by a display, list or table"
    )

    def __post_init__(self) -> None:
        _check_range("CER", self.min_cer, self.max_cer)
        _check_range("length", self.min_length, self.max_length)
        if unknown := set(self.regions).difference(Region):
            raise UserError(f"--region must be one of {', '.join(Region)}, got {min(unknown)!r}")


@dataclass(frozen=True)
class ExportOptions:
    """The options of `export_dataset` and `ocrpairs export`."""

    format: str = declare_option(
        "jsonl",
        "file format; lines writes a PNG and a .gt.txt for each line of a build with --images",
        choices=("jsonl", "csv", "parquet", "lines"),
    )
    view: str = declare_option(
        "latex",
        "ground truth with LaTeX math, with Unicode math, with masks, or plain words only",
        choices=tuple(map(str, View)),
    )
    join_hyphens: bool = declare_option(False, "rejoin OCR words hyphenated at line breaks")
    published_columns: bool = declare_option(False, "write the published dataset's eight columns")
    split: tuple[float, float, float] | None = declare_option(
        None,
        "split by paper, in these proportions (90,5,5 if omitted)",
        metavar="TRAIN,VALIDATION,TEST",
        implicit_value=",".join(map(str, DEFAULT_FRACTIONS)),
        parse=_parse_fractions,
    )
    filters: Filters = field(default_factory=Filters)
    extras: tuple[str, ...] = declare_option(
        (),
        "extra columns: year, and elements with their kinds, confidences and boxes",
        flag="--with",
        parse=_parse_names,
    )

    def __post_init__(self) -> None:
        check_options(self)
        if unknown := set(self.extras).difference(EXTRAS):
            raise UserError(f"--with takes {' and '.join(EXTRAS)}, got {min(unknown)!r}")
        if self.format == "lines":
            self._reject_pair_options()
        fractions = self.split
        if fractions is not None and not (
            len(fractions) == 3 and min(fractions) >= 0 and 0 < sum(fractions) < math.inf
        ):
            raise UserError(
                "--split must be three non-negative weights (train, validation, test) with a "
                f"positive finite sum, such as 90,5,5, got {fractions}"
            )

    def _reject_pair_options(self) -> None:
        pair_options = {
            "--view": self.view not in ("latex", "plain"),
            "--with": self.extras,
            "--join-hyphens": self.join_hyphens,
            "--published-columns": self.published_columns,
            "--min-cer": self.filters.min_cer is not None,
            "--max-cer": self.filters.max_cer is not None,
            "--no-fragments": self.filters.no_fragments,
        }
        if name := next(filter(pair_options.get, pair_options), None):
            raise UserError(f"{name} applies only to pairs, not to --format lines")


def _check_range(name: str, minimum: float | None, maximum: float | None) -> None:
    if invalid := [bound for bound in (minimum, maximum) if bound is not None and not bound >= 0]:
        raise UserError(f"a {name} bound must be at least 0, got {invalid[0]}")
    if minimum is not None and maximum is not None and minimum > maximum:
        raise UserError(f"minimum {name} ({minimum}) exceeds maximum {name} ({maximum})")
