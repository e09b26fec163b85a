"""Lookup and replacement of the source paragraph that contains a TeX error."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from transforms.compile.log import TexError
from transforms.compile.sources import read_source

_BOUNDARY = re.compile(r"\s*$|.*\\(?:(?:begin|end)\s*\{document|document[cs])")
_FLOAT = re.compile(r"[^%]*\\(begin|end)\s*\{(?:figure|table)\*?\}")
# Comments and escaped characters are matched first, so that their contents are skipped.
_STRUCTURE = re.compile(
    r"%.*|\\(?P<side>begin|end)\s*\{(?P<name>[\w*]+)\}(?:(?:\[[^\]\n]*\]|\{[^{}\n]*\}))*"
    r"|\\label\{[^{}\\]*\}|\\.|(?P<brace>[{}])"
)


@dataclass(frozen=True)
class Paragraph:
    path: Path
    lines: list[str]
    start: int
    end: int

    @property
    def text(self) -> str:
        return "\n".join(self.lines[self.start : self.end])

    @property
    def skeleton(self) -> str:
        r"""The TeX commands to keep if this paragraph is removed.

        These are `\label` commands, and braces, `\begin` and `\end` whose matching delimiter is
        outside the paragraph.
        """
        imbalance = Counter[str]()
        for match in _STRUCTURE.finditer("\n".join(self.lines)):
            name, step = _parse_nesting(match)
            imbalance[name] += step
        retained: list[re.Match[str]] = []
        for match in _STRUCTURE.finditer(self.text):
            name, step = _parse_nesting(match)
            opened = [other for other in retained if _parse_nesting(other) == (name, 1)]
            if step < 0 and opened:
                retained.remove(opened[-1])
            elif (step and not imbalance[name]) or match[0].startswith("\\label"):
                retained.append(match)
        return "".join(match[0] for match in retained)

    def make_replacement(self, text: str) -> dict[Path, str | None]:
        """Return the file change that replaces this paragraph with `text`, keeping line numbers."""
        padding = "\n%" * (self.text.count("\n") - text.count("\n"))
        lines = [*self.lines[: self.start], text + padding, *self.lines[self.end :]]
        return {self.path: "\n".join(lines)}


def _parse_nesting(match: re.Match[str]) -> tuple[str, int]:
    """Return the matched group or environment name and its depth change: 1, -1 or 0."""
    if match["brace"]:
        return "{", 1 if match["brace"] == "{" else -1
    return match["name"] or "", {"begin": 1, "end": -1}.get(match["side"], 0)


def find_paragraph(directory: Path, error: TexError) -> Paragraph | None:
    """Return the paragraph containing `error`, or None if it is not in the paper's files."""
    path = (directory / error.file).resolve()
    if not (path.is_relative_to(directory) and path.is_file()):
        return None
    lines = re.split(r"\r\n?|\n", read_source(path))
    # TeX may have stopped on the blank line that ends the paragraph.
    start = end = max(0, min(error.line, len(lines)) - 1)
    while start > 0 and not _BOUNDARY.match(lines[start - 1]):
        start -= 1
    while end < len(lines) and not _BOUNDARY.match(lines[end]):
        end += 1
    return Paragraph(path, lines, *_extend_to_float(lines, start, end)) if start < end else None


def _extend_to_float(lines: list[str], start_index: int, end_index: int) -> tuple[int, int]:
    """Extend the line range to cover any overlapping figure or table environment completely."""
    opened = None
    for number, line in enumerate(lines):
        if match := _FLOAT.match(line):
            if (
                match[1] == "end"
                and opened is not None
                and opened < end_index
                and number >= start_index
            ):
                start_index, end_index = min(start_index, opened), max(end_index, number + 1)
            opened = number if match[1] == "begin" else None
    return start_index, end_index
