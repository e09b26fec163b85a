"""File access restricted to a paper's directory."""

import codecs
import os
import posixpath
import re
from pathlib import Path
from typing import NamedTuple

from transforms.core.errors import PaperError
from transforms.parse.tokens import WESTERN

_MAX_SOURCE_BYTES = 20 << 20
_FILECONTENTS = re.compile(
    r"\\begin\s*\{[\w*]+\}\s*(?:\[(?P<options>[^\]]*)\]\s*)?\{(?P<name>[^{}]+)\}[^\r\n]*\s?\n?"
    r"(?P<text>.*)\\end\{",
    re.S,
)
_WRITABLE_NAME = re.compile(r"\w[\w+.-]{0,99}", re.ASCII)
# inputenc encoding names that Python lacks or interprets differently.
_ENCODINGS = {"applemac": "mac_roman", "macce": "mac_latin2", "cp437de": "cp437", "latin1": WESTERN}


class EmbeddedFile(NamedTuple):
    name: str
    text: str
    overwrites: bool


def read_paper_file(directory: Path, name: str) -> bytes | None:
    """Return the bytes of the file `name`, or None if it is missing or outside `directory`."""
    path = directory / name
    # Unlike Path.is_file, this returns False for a name that is too long or contains a NUL.
    if name.startswith(("/", "../")) or not os.path.isfile(path):  # noqa: PTH113
        return None
    if (size := path.stat().st_size) > _MAX_SOURCE_BYTES:
        raise PaperError("parse", "source_too_large", f"{name}: {size} > {_MAX_SOURCE_BYTES} bytes")
    return path.read_bytes()


def read_embedded_file(environment: str, job: str) -> EmbeddedFile | None:
    """Return the file that a `filecontents` environment writes, or None if its name is unsafe."""
    if not (match := _FILECONTENTS.match(environment)):
        return None
    name = re.sub(r"\\jobname\s*", lambda _: job, match["name"]).strip()
    name += "" if posixpath.splitext(name)[1] else ".tex"
    overwrites = bool(re.search("force|overwrite", match["options"] or ""))
    return EmbeddedFile(name, match["text"], overwrites) if _WRITABLE_NAME.fullmatch(name) else None


def parse_declared_encoding(options: str) -> str:
    """Return the Python codec name for the inputenc `options`."""
    name = options.rpartition(",")[2].strip()
    if not re.fullmatch(r"latin\d+|cp\d+|koi8-[ru]", name) or name in _ENCODINGS:
        return _ENCODINGS.get(name, WESTERN)
    try:
        return codecs.lookup(name).name
    except LookupError:
        return WESTERN
