"""Failure explanations that refer to files and lines in the user's source."""

import re

from transforms.core.reasons import explain_reason
from transforms.core.records import Outcome
from transforms.ingest.names import is_tex_path
from transforms.ingest.unpack import BARE_NAME
from transforms.mark.marks import LOGGED_MARK, MARK
from transforms.report.funnel import get_failure_reason
from transforms.system import storage

_SOURCE_ERROR = re.compile(r"^\./(?!ocrpairs-)([^:\n]+):(\d+): +(.*)", re.MULTILINE)
# TeX breaks the context line directly after the undefined command.
_UNDEFINED = re.compile(r"Undefined control sequence\.\n.*(\\[A-Za-z@]+) *$", re.MULTILINE)


def explain_failure(outcome: Outcome) -> str:
    """Return the failure reason's description and the first TeX error in a source file."""
    sentence = explain_reason(get_failure_reason(outcome) or "")
    log = get_unmarked_log(outcome)
    if error := _SOURCE_ERROR.search(log):
        undefined = _UNDEFINED.match(log, error.start(3))
        message = f"{undefined[1]} is not defined." if undefined else error[3]
        return f"{sentence} {format_source_position(outcome, error[1], int(error[2]))}: {message}"
    return sentence


def get_unmarked_log(outcome: Outcome) -> str:
    """Return the TeX log of `outcome` without the position markers that ocrpairs inserted."""
    return re.sub(rf"{LOGGED_MARK}\n?", "", MARK.sub("", outcome.log))


def format_source_position(outcome: Outcome, file: str, line: int) -> str:
    """Return "FILE, line N" with the user's file name, or "" if `file` is empty."""
    if file == BARE_NAME and is_tex_path(outcome.source):
        file = storage.get_basename(outcome.source)
    return f"{file}, line {line}" if file else ""
