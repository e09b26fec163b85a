"""Parsing of the main file directives in a submission's 00README files."""

import json
import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from transforms.system import storage

_README_BYTES = 1 << 20
# BaseLoader keeps every scalar a string, so file names such as `1` or `no` are preserved.
_load_yaml = partial(yaml.load, Loader=yaml.BaseLoader)
_LOADERS: dict[str, Callable[[str], Any]] = {
    ".json": json.loads,
    ".yaml": _load_yaml,
    ".yml": _load_yaml,
}


@dataclass(frozen=True)
class Directives:
    """The paths that 00README files declare as main files or not, lowercased, in file order."""

    top_level: tuple[str, ...]
    not_top_level: tuple[str, ...]


def read_directives(directory: Path) -> Directives:
    usages: list[tuple[str, str]] = []
    for path in directory.iterdir():
        suffix = path.suffix.lower()
        if path.stem.lower() == "00readme" and suffix in ("", ".xxx", *_LOADERS) and path.is_file():
            text = storage.read_bytes(path, size=_README_BYTES).decode(
                "utf-8-sig", errors="replace"
            )
            usages += (
                _parse_source_usages(text, _LOADERS[suffix])
                if suffix in _LOADERS
                else _parse_line_usages(text)
            )

    def select_files(*accepted_usages: str) -> tuple[str, ...]:
        names = (name for name, usage in usages if usage.lower() in accepted_usages)
        return tuple(posixpath.normpath(name).lower() for name in names)

    return Directives(select_files("toplevel", "toplevelfile"), select_files("ignore", "include"))


def _parse_line_usages(text: str) -> list[tuple[str, str]]:
    rows = (line.strip().rsplit(maxsplit=1) for line in text.splitlines())
    return [(row[0], row[1]) for row in rows if len(row) == 2]


def _parse_source_usages(text: str, parse_document: Callable[[str], Any]) -> list[tuple[str, str]]:
    try:
        rows = [
            (row["filename"], row.get("usage", "toplevel"))
            for row in parse_document(text)["sources"]
        ]
    except ValueError, LookupError, TypeError, RecursionError, yaml.YAMLError:
        # Directives are optional hints, so a malformed file is ignored.
        return []
    return [row for row in rows if all(isinstance(cell, str) for cell in row)]
