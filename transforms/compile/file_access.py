"""Restriction of TeX's file access to the paper's files, with or without bubblewrap."""

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from transforms.compile.stubs import DATA
from transforms.core.errors import PaperError
from transforms.system.sandbox import is_sandbox_available
from transforms.system.subprocesses import run_program

# Kpathsea reports these on a stream that the paper cannot rewrite.
_TRACE_OPENS, _TRACE_SEARCHES = 4, 32
_OPENED = re.compile(rb"kdebug:fopen\((.*), r\w*\) => 0x")
_SEARCHED = re.compile(rb"kdebug: absolute_search\((/.*)")
_NONEXISTENT_PATH = "/nonexistent"
ENVIRONMENT = {
    "shell_escape": "f",
    "openin_any": "p",
    "openout_any": "p",
    # Never load formats, fonts or maps from the paper's directory or the home directory.
    "TEXMFDOTDIR": _NONEXISTENT_PATH,
    "TEXMFHOME": _NONEXISTENT_PATH,
    "TEXMFVAR": _NONEXISTENT_PATH,
    "TEXMFCONFIG": _NONEXISTENT_PATH,
    "PKFONTS": _NONEXISTENT_PATH,
    **dict.fromkeys(("MKTEXTFM", "MKTEXMF", "MKTEXTEX", "MKTEXFMT"), "0"),
    # Kpathsea logs the name of a font without outlines when it calls mktexpk, which is not on PATH.
    "MKTEXPK": "1",
    "PATH": _NONEXISTENT_PATH,
    "KPATHSEA_DEBUG": "0",
    "extra_mem_top": "10000000",
    "buf_size": "2000000",
    "SOURCE_DATE_EPOCH": "946684800",
    "FORCE_SOURCE_DATE": "1",
}


def get_trace_level() -> str:
    r"""Return the KPATHSEA_DEBUG value that makes TeX log each file that it opens.

    Without a sandbox, file searches are also logged, because `\pdffilesize` reads a file's size
    without opening it.
    """
    return str(_TRACE_OPENS if is_sandbox_available() else _TRACE_OPENS | _TRACE_SEARCHES)


def check_trace(trace: bytes, job_file: str, readable_directories: Sequence[Path]) -> None:
    """Raise `PaperError` if `trace` shows file access outside the allowed directories.

    Allowed are `readable_directories`, of which the first is the paper's directory, and the TeX
    installation. This check is needed because Kpathsea's restricted mode (`openin_any=p`) does not
    cover some TeX primitives, nor file names that it expands after validating them.
    """
    # Skip the configuration lookups that precede the job file.
    trace = trace[max(trace.find(job_file.encode()), 0) :]
    allowed = (*(f"{root}/" for root in readable_directories), *_find_tex_trees())
    for name in {*_OPENED.findall(trace), *_SEARCHED.findall(trace)}:
        path = str(readable_directories[0] / os.fsdecode(name).partition(") => ")[0])
        if not path.startswith(allowed):
            raise PaperError(
                "compile", "outside_read", f"the paper accessed the outside path {path}"
            )
    # Search the whole trace, because a directory name could imitate the end of a trace line.
    if b"/../" in trace or b"(../" in trace:
        raise PaperError("compile", "outside_read", "the paper accessed a path containing ..")


@cache
def _find_tex_trees() -> tuple[str, ...]:
    program_result = run_program(
        ["kpsewhich", "-expand-braces=$TEXMF:$TEXMFCNF"],
        directory=DATA,
        timeout_seconds=60,
        environment=ENVIRONMENT,
    )
    trees = os.fsdecode(program_result.output).strip().replace("!!", "").split(":")
    return tuple(f"{os.path.normpath(tree)}/" for tree in trees if tree.startswith("/"))
