"""Detection of TeX and non-TeX file formats in a submission."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from transforms.core.records import Status
from transforms.system import storage

HEAD_BYTES = 2048
_MAX_SOURCE_BYTES = 16 << 20
# File types that may contain TeX commands but are never documents.
_NEVER_DOCUMENTS = re.compile(
    r"\.(aux|bbl|bbx|bib|blg|bst|cbx|cfg|clo|cls|def|dtx|eps_tex|fd|html?|idx|ind|ins|ipynb|json"
    r"|ldf|lof|log|lot|md|nb|out|pdf_tex|pgf|pl|pstex_t|py|rst|rtf|rtx|sh|sty|svg|toc|ya?ml)$",
    re.IGNORECASE,
)
_TEX_COMMAND = re.compile(
    rb"\\(?:document(?:class|style)|begin|end|bye|input|def|magnification|centerline|section)"
    rb"(?![a-zA-Z])"
)
_SIGNATURES = {
    Status.WITHDRAWN: re.compile(rb"\s*%auto-ignore"),
    Status.PDF_ONLY: re.compile(rb"\s*%PDF-"),
    # A bare "%!" would also match an editor's "%!TEX root" line.
    Status.POSTSCRIPT: re.compile(rb"[\s\x04]*%!(?:PS|[ \t]*[\r\n]+(?:%%[A-Z]|/))|\xc5\xd0\xd3"),
    Status.DVI: re.compile(rb"\xf7\x02"),
    Status.HTML: re.compile(
        rb"(?:\xef\xbb\xbf)?\s*(?=<).*?<(?:html|body|head|!doctype html)", re.IGNORECASE | re.DOTALL
    ),
}
_SUFFIXES = {
    ".cry": Status.ENCRYPTED,
    ".htm": Status.HTML,
    ".html": Status.HTML,
    ".ps.gz": Status.POSTSCRIPT,
}
_WITHDRAWAL = re.compile(
    rb"(?:paper|article|submission|manuscript|preprint|work)\s+(?:has\s+been|is|was)\s+withdrawn"
    rb"|\A\W*withdrawn",
    re.IGNORECASE,
)
# In priority order, because an HTML paper may include PostScript figures.
_NOT_TEX = (
    Status.ENCRYPTED,
    Status.WITHDRAWN,
    Status.HTML,
    Status.DVI,
    Status.PDF_ONLY,
    Status.POSTSCRIPT,
)


def list_files(directory: Path) -> list[Path]:
    """List the files in `directory` recursively, excluding the ancillary directory `anc/`."""
    files = []
    for parent, subdirectories, names in os.walk(directory):
        if Path(parent) == directory and "anc" in subdirectories:
            subdirectories.remove("anc")
        files += [Path(parent, name) for name in names]
    return sorted(files)


def read_tex(path: Path) -> bytes | None:
    """Return the bytes of `path` if they could be a TeX document or fragment, otherwise None."""
    if _NEVER_DOCUMENTS.search(path.name):
        return None
    head = storage.read_bytes(path, size=HEAD_BYTES)
    if b"\0" in head[:512] or _detect_other_format(path, head):
        return None
    source = storage.read_bytes(path, size=_MAX_SOURCE_BYTES)
    is_tex = _TEX_COMMAND.search(source) or (path.suffix.lower() == ".tex" and b"\\" in source)
    return source if is_tex else None


def is_withdrawal_notice(files: Sequence[Path]) -> bool:
    head = storage.read_bytes(files[0], size=HEAD_BYTES) if len(files) == 1 else b""
    return len(head) < HEAD_BYTES and bool(_WITHDRAWAL.search(head))


def classify_non_tex_files(files: Sequence[Path]) -> Status | None:
    statuses = {
        _detect_other_format(path, storage.read_bytes(path, size=HEAD_BYTES)) for path in files
    }
    return next((status for status in _NOT_TEX if status in statuses), None)


def is_encrypted_gzip(head: bytes) -> bool:
    """Return whether the gzip header in `head` has a file name ending in `.cry` (encrypted)."""
    return bool(re.match(rb"\x1f\x8b\x08\x08.{6}[^\0]*\.cry\0", head, re.DOTALL))


def _detect_other_format(path: Path, head: bytes) -> Status | None:
    for suffix, status in _SUFFIXES.items():
        if path.name.lower().endswith(suffix):
            return status
    return next((status for status, pattern in _SIGNATURES.items() if pattern.match(head)), None)
