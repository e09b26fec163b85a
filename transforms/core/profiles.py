"""Scan profiles: the simulated printing and scanning processes and their severity."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import Field, asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from transforms.core.errors import UserError
from transforms.core.format_versions import check_format_version

FORMAT_VERSION = 1
MAX_SEVERITY = 4.0
MAX_FILE_BYTES = 1 << 20
BUILT_IN_DIRECTORY = Path(__file__).with_name("data")
BASES = ("letterpress", "microfilm", "photocopy")
# Each typeface's LaTeX family, and a file used to test whether it is installed. The TeX Gyre
# clones have true small capitals; the standard fonts substitute scaled capitals, which would change
# the PDF's text.
FAMILIES = {
    "century": ("qcs", "ot1qcs.fd"),
    "times": ("qtm", "ot1qtm.fd"),
    "bookman": ("qbk", "ot1qbk.fd"),
    "old-standard": ("OldStandard-TLF", "OT1OldStandard-TLF.fd"),
}


def _declare_numeric_field(default: float, minimum: float, maximum: float) -> Any:
    return field(default=default, metadata={"range": (minimum, maximum)})


@dataclass(frozen=True)
class Process:
    """The parameters of one printing and scanning process, at severity 1.

    Lengths are in pixels at 300 dpi. docs/scans.md describes each effect.
    """

    name: str = "custom"
    weight: float = _declare_numeric_field(1.0, 0.001, 1000)
    spacing: float = _declare_numeric_field(0.0, 0, 1)
    spread: float = _declare_numeric_field(0.0, -1, 1)
    impression: float = _declare_numeric_field(0.0, 0, 1)
    dropout: float = _declare_numeric_field(0.0, 0, 1)
    blur: float = _declare_numeric_field(0.0, 0, 5)
    noise: float = _declare_numeric_field(0.0, 0, 1)
    specks: float = _declare_numeric_field(0.0, 0, 500)
    bleed_through: float = _declare_numeric_field(0.0, 0, 1)
    resolution: float = _declare_numeric_field(1.0, 0.2, 1)
    binarize: bool = False
    skew: float = _declare_numeric_field(0.0, 0, 3)
    warp: float = _declare_numeric_field(0.0, 0, 10)


@dataclass(frozen=True)
class Profile:
    """A weighted mixture of simulated printing and scanning processes.

    A profile with no processes leaves page images undegraded.
    """

    name: str
    severity: float = _declare_numeric_field(1.0, 0, MAX_SEVERITY)
    variation: float = _declare_numeric_field(0.0, 0, 1)
    period_type: float = _declare_numeric_field(0.0, 0, 1)
    typefaces: tuple[str, ...] = ("century", "times", "bookman")
    processes: tuple[Process, ...] = ()


def list_built_in_profiles() -> list[str]:
    return sorted(path.stem for path in BUILT_IN_DIRECTORY.glob("*.toml"))


def load_profile(name_or_path: str | Path) -> Profile:
    """Load a built-in profile by name, or a custom profile from the path of a TOML file."""
    name = str(name_or_path).lower()
    path = (
        BUILT_IN_DIRECTORY / f"{name}.toml"
        if name in list_built_in_profiles()
        else Path(name_or_path)
    )
    if not path.is_file():
        raise UserError(
            f"the scan profile '{name_or_path}' is neither a file nor one of "
            + ", ".join(list_built_in_profiles())
        )
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"file size exceeds {MAX_FILE_BYTES} bytes")
        return _read_profile(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.stem)
    except ValueError as error:
        raise UserError(f"scan profile {path}: {error}") from error


def format_profile(profile: Profile) -> str:
    """Serialize `profile` as TOML that `load_profile` parses to an equal profile."""
    values = asdict(profile)
    tables = [f"\n[[process]]\n{_format_table(process)}" for process in values.pop("processes")]
    return _format_table({"version": FORMAT_VERSION, **values}) + "".join(tables)


def _format_table(values: Mapping[str, object]) -> str:
    return "".join(
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items()
    )


def _read_profile(raw_table: Mapping[str, Any], default_name: str) -> Profile:
    table = _normalize_keys(raw_table)
    version = table.pop("version", None)
    if version is None:
        raise ValueError(f"the line 'version = {FORMAT_VERSION}' must precede the first table")
    check_format_version("the file", version, [FORMAT_VERSION], ValueError)
    tables = table.pop("process", [])
    tables = tables if isinstance(tables, list) else [tables]
    if not all(isinstance(entry, dict) for entry in tables):
        raise ValueError("each process must be a [[process]] table")
    profile = Profile(default_name, processes=tuple(_read_process(entry) for entry in tables))
    return _apply_values(profile, table)


def _read_process(raw_table: Mapping[str, Any]) -> Process:
    table = _normalize_keys(raw_table)
    if "base" not in table:
        return _apply_values(Process(), table)
    base = str(table.pop("base")).lower()
    if base not in BASES:
        raise ValueError(f"base must be one of {', '.join(BASES)}, got '{base}'")
    return _apply_values(load_profile(base).processes[0], table)


def _normalize_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    normalized = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(normalized) < len(table):
        raise ValueError(f"duplicate key (ignoring case and hyphens) among {', '.join(table)}")
    return normalized


def _apply_values[Record: (Process, Profile)](record: Record, table: Mapping[str, Any]) -> Record:
    known_fields = {entry.name: entry for entry in fields(record) if entry.name != "processes"}
    if unknown_keys := sorted(table.keys() - known_fields.keys()):
        kind = type(record).__name__.lower()
        raise ValueError(f"unknown {kind} key '{unknown_keys[0]}'; use {', '.join(known_fields)}")
    return replace(
        record, **{key: _validate_value(known_fields[key], value) for key, value in table.items()}
    )


def _validate_value(setting: Field[Any], value: Any) -> Any:
    if setting.type is float:
        minimum, maximum = setting.metadata["range"]
        if type(value) in (int, float) and minimum <= value <= maximum:
            return float(value)
        expected = f"a number from {minimum:g} to {maximum:g}"
    elif setting.name == "typefaces":
        typefaces = tuple(
            str(typeface).lower() for typeface in (value if type(value) is list else [value])
        )
        if typefaces and set(typefaces) <= FAMILIES.keys():
            return typefaces
        expected = f"a non-empty subset of {', '.join(FAMILIES)}"
    elif type(value) is setting.type and value != "":
        return value
    else:
        expected = "true or false" if setting.type is bool else "a non-empty string"
    raise ValueError(f"{setting.name} must be {expected}, got {value!r}")
