"""Checks that prevent a correction run from overwriting inputs or unrelated files."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from pathlib import Path

from transforms.core.errors import UserError
from transforms.correct.changes.log import is_change_log
from transforms.correct.documents.discovery import get_suffix
from transforms.system import storage
from transforms.system.file_identity import get_file_identity, resolve_uri
from transforms.system.text_files import STANDARD_STREAM, is_stream

# The start of the `ocr-system` element in the hOCR that is written for a PDF.
_GENERATOR_MARKER = b'name="ocr-system" content="ocrpairs'
_HEADER_BYTES = 4096


def check_distinct_files(targets: Sequence[tuple[str, str]], inputs: Iterable[str]) -> None:
    """Raise `UserError` if two `targets` are the same file, or if one is among `inputs`.

    Each target is an (output path, description of its source) pair.
    """
    resolve_directory = cache(resolve_uri)
    input_identities = {get_file_identity(uri, resolve_directory) for uri in inputs}
    origins: dict[Hashable, str] = {}
    for target, origin in targets:
        if target == STANDARD_STREAM:
            continue
        identity = get_file_identity(target, resolve_directory)
        if identity in input_identities:
            raise UserError(f"{target} is an input, which is never overwritten")
        if identity in origins:
            raise UserError(
                f"both {origins[identity]} and {origin} would be written to {target}: "
                "pass the parent directory of the inputs, or choose another name"
            )
        origins[identity] = origin


def check_log_target(log_uri: str) -> None:
    """Raise `UserError` unless `log_uri` is a stream, a new file or an existing change log."""
    if log_uri == STANDARD_STREAM or Path(log_uri).is_dir():
        raise UserError(f"--log must be a file path, got {log_uri}")
    if not is_stream(log_uri) and storage.is_file(log_uri) and not is_change_log(log_uri):
        raise UserError(f"--log {log_uri} exists and is not a change log, so it is not overwritten")


def check_derived_target(source: str, target: str, output_directory: str) -> None:
    """Raise `UserError` if writing the output file `target` would overwrite an unrelated file.

    This applies if `target` is a symlink to a file outside `output_directory`, or if `source` is a
    PDF and `target` is an existing file that ocrpairs did not write.
    """
    if Path(target).is_symlink():
        linked_file = Path(resolve_uri(target))
        if linked_file.exists() and not linked_file.is_relative_to(resolve_uri(output_directory)):
            raise UserError(
                f"{target} links to {linked_file}, which is outside --output and is not "
                "overwritten: remove the link, or choose another --output"
            )
    if get_suffix(source) == ".pdf" and storage.is_file(target):
        header = storage.read_bytes(target, size=_HEADER_BYTES)
        if _GENERATOR_MARKER not in header:
            raise UserError(
                f"the text of {source} would overwrite {target}, which ocrpairs did not write: "
                "move that file, or choose another --output"
            )
