"""Error extraction and normalization for TeX's log."""

import re
from dataclasses import dataclass

from transforms.mark.marks import LOGGED_MARK

_ERROR = re.compile(r"^(?:((?:\.?/|ocrpairs-work/)[^:\n]*):(\d+): +|! ?)(.*)$", re.MULTILINE)
_REPAIR = re.compile(r"^ocrpairs repair: (.*)$", re.MULTILINE)
_MAX_REPORTED_ERRORS = 10
_EXCERPT_ERRORS = 3
_EXCERPT_LINES = 5
_EXCERPT_CHARACTERS = 600


@dataclass(frozen=True)
class TexError:
    file: str
    line: int
    message: str
    position: int


def find_errors(log: str) -> list[TexError]:
    return [
        TexError(match[1] or "", int(match[2] or 0), match[3], match.start())
        for match in _ERROR.finditer(log)
    ]


def find_recorded_repairs(log: str) -> list[str]:
    """Return the names of the repairs that the generated TeX files recorded in `log`."""
    return _REPAIR.findall(log)


def normalize_log(log: str) -> str:
    """Replace the file and line prefix of each error with "! "."""
    return _ERROR.sub(r"! \3", log)


def extract_first_errors(normalized_log: str) -> str:
    errors = [line for line in normalized_log.splitlines() if line.startswith("! ")]
    return "\n".join(errors[:_MAX_REPORTED_ERRORS])


def extract_excerpt(log: str) -> str:
    """Return the first and last few errors in `log`, each with its preceding marker log line."""
    errors = find_errors(log)
    excerpts = []
    for error in errors[:1] + errors[1:][-_EXCERPT_ERRORS:]:
        marks = re.finditer(LOGGED_MARK, log[: error.position][-_EXCERPT_CHARACTERS:])
        excerpts += [mark[0] for mark in marks][-1:]
        lines = log[error.position :][:_EXCERPT_CHARACTERS].split("\n")
        excerpts.append("\n".join(filter(str.strip, lines[:_EXCERPT_LINES])))
    return "\n".join(excerpts)
