"""Record and report the files skipped in an input directory."""

import sys
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from transforms.core.errors import UserError
from transforms.correct.documents.format_detection import UnsupportedFormatError

MAX_REPORTED_NAMES = 20


class SkippedFile(NamedTuple):
    """The reason that an input file was skipped.

    `reason` is an error message if `may_hold_ocr` is true, and otherwise the file's format name.
    """

    reason: str
    may_hold_ocr: bool

    @classmethod
    def from_error(cls, error: UserError) -> SkippedFile:
        if not isinstance(error, UnsupportedFormatError):
            return cls(str(error), True)
        if error.may_hold_ocr:
            return cls(f"{error.location} is {error.kind}, which is not read", True)
        return cls(error.kind, False)


def report_skipped_files(files: Mapping[str, SkippedFile]) -> int:
    """Print a summary of `files`, keyed by URI, and return how many may contain OCR text."""
    non_ocr_files = {uri: file.reason for uri, file in files.items() if not file.may_hold_ocr}
    examples = {kind: uri for uri, kind in reversed(non_ocr_files.items())}
    lines = [
        f"Skipped {count:,} file(s) like {examples[kind]}, which is {kind}"
        for kind, count in Counter(non_ocr_files.values()).most_common()
    ]
    if reasons := [file.reason for file in files.values() if file.may_hold_ocr]:
        lines.append(f"Skipped {len(reasons):,} file(s) that may hold OCR text:")
        lines += [f"  {reason}" for reason in reasons[:MAX_REPORTED_NAMES]]
        if len(reasons) > MAX_REPORTED_NAMES:
            lines.append(f"  and {len(reasons) - MAX_REPORTED_NAMES:,} more")
    if lines:
        print("\n".join(lines), file=sys.stderr)
    return len(reasons)
