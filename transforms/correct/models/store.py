"""Reading and writing of model directories: a `model.json` manifest and data files, no code."""

import atexit
import hashlib
import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

from transforms.core.errors import UserError
from transforms.core.format_versions import check_format_version
from transforms.correct.documents.discovery import create_temporary_directory, list_visible_files
from transforms.system import storage
from transforms.system.temporary_directories import LockedTemporaryDirectory

MANIFEST = "model.json"
REPLACEMENT = ".replacement"


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """A model's `model.json`. Each method adds its own fields in a subclass."""

    method: str
    format_version: int = 1


def fetch_model(uri: storage.Location) -> Path:
    """Return a local directory with the model at `uri`, after verifying its checksums."""
    directory = _download_model_if_remote(_resolve_model_directory(uri))
    _verify_checksums(directory, uri)
    return directory


def get_model_version(uri: storage.Location) -> tuple[storage.FileInfo, ...]:
    """Return the metadata of the model's files, which changes whenever the model changes."""
    return tuple(
        list_visible_files(_resolve_model_directory(storage.to_absolute_uri(uri))).values()
    )


def list_model_files(uri: storage.Location) -> list[str]:
    """Return the paths of the files that make up the model at `uri`."""
    directory = _resolve_model_directory(uri)
    return [storage.join_uri(directory, name) for name in [MANIFEST, *_read_file_names(directory)]]


def _read_file_names(directory: storage.Location) -> list[str]:
    """Return the file names in the manifest, or all non-hidden files if it lists none."""
    manifest = _read_json(directory)
    return list(manifest.get("sha256") or manifest.get("files") or list_visible_files(directory))


def write_manifest(directory: Path, manifest: Manifest) -> None:
    _write_json(directory, asdict(manifest))


def _write_json(directory: Path, manifest: dict[str, Any]) -> None:
    storage.write_bytes(directory / MANIFEST, json.dumps(manifest, indent=2).encode() + b"\n")


def read_method_name(directory: storage.Location) -> str:
    return _read_json(_resolve_model_directory(directory))["method"]


def read_manifest[MethodManifest: Manifest](
    directory: storage.Location, manifest_class: type[MethodManifest]
) -> MethodManifest:
    """Parse `model.json` as `manifest_class`, rejecting any other format version."""
    stored = _read_json(directory)
    subject = f"the {stored['method']} model in {directory}"
    check_format_version(subject, stored.get("format_version"), [manifest_class.format_version])
    _check_manifest_types(
        directory, stored, {field.name: field.type for field in fields(manifest_class)}
    )
    try:
        return manifest_class(
            **{
                manifest_field.name: stored[manifest_field.name]
                for manifest_field in fields(manifest_class)
                if manifest_field.name in stored
            }
        )
    except (TypeError, ValueError) as error:
        raise UserError(f"{storage.join_uri(directory, MANIFEST)} is corrupt: {error}") from error


def _read_json(directory: storage.Location) -> dict[str, Any]:
    uri = storage.join_uri(directory, MANIFEST)
    if not storage.is_file(uri):
        raise UserError(
            f"{directory} is not a model directory: it has no {MANIFEST}. "
            "`ocrpairs train` and `ocrpairs lexicon` write one"
        )
    try:
        manifest = json.loads(storage.read_bytes(uri))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{uri} is corrupt: {error}") from error
    method = manifest.get("method") if isinstance(manifest, dict) else None
    if not isinstance(method, str):
        raise UserError(f"{uri} is corrupt: `method` must be a string, not {method!r}")
    _check_manifest_types(directory, manifest, {"sha256": dict[str, str], "files": list[str]})
    return manifest


def _check_manifest_types(
    directory: storage.Location, manifest: dict[str, Any], field_types: dict[str, Any]
) -> None:
    for name, expected_type in field_types.items():
        if name in manifest and not _has_type(manifest[name], expected_type):
            raise UserError(
                f"{storage.join_uri(directory, MANIFEST)} is corrupt: `{name}` has a value "
                f"of the wrong type, {json.dumps(manifest[name])[:80]}"
            )


def _has_type(value: object, expected_type: Any) -> bool:
    """Return whether the JSON `value` is an instance of the annotation `expected_type`.

    The items of a list or dict are checked only if their annotated type is `str`.
    """
    arguments = get_args(expected_type)
    if isinstance(expected_type, UnionType):
        return any(_has_type(value, option) for option in arguments)
    if isinstance(value, list | dict) and arguments[-1:] == (str,):
        items = value.values() if isinstance(value, dict) else value
        if not all(isinstance(item, str) for item in items):
            return False
    if expected_type is float:
        return isinstance(value, int | float)
    return expected_type is Any or isinstance(value, get_origin(expected_type) or expected_type)


@contextmanager
def stage_model(
    output_uri: storage.Location,
    method: str,
    optional_files: Sequence[str] = (),
    *,
    is_editable: bool = False,
) -> Iterator[Path]:
    """Yield an empty directory that atomically replaces the model at `output_uri` on success.

    The new model is first copied to the subdirectory `REPLACEMENT`, from which it is loaded while
    the old files are overwritten. The old model's `optional_files` are deleted even if the new
    model has none. If `is_editable` is true, no checksums are recorded, so users may edit the
    files.
    """
    output_uri = storage.to_absolute_uri(output_uri)
    check_model_output(output_uri, method)
    _check_optional_files(output_uri, optional_files)
    replacement = storage.join_uri(output_uri, REPLACEMENT)
    with create_temporary_directory() as directory:
        yield directory
        _record_files_in_manifest(directory, has_checksums=not is_editable)
        if storage.is_file(storage.join_uri(replacement, MANIFEST)):  # An earlier run was stopped.
            _overwrite_model(output_uri, replacement, optional_files)
        storage.delete_directory(replacement)
        _copy_model(directory, replacement)
        _overwrite_model(output_uri, directory, optional_files)
    storage.delete_abandoned_files(output_uri)


def _check_optional_files(output_uri: str, optional_files: Sequence[str]) -> None:
    """Raise `UserError` if one of `optional_files` is in `output_uri` but not in its manifest."""
    if (
        _resolve_model_directory(output_uri) == output_uri
    ):  # Else an interrupted replacement has checked them.
        for name in optional_files:
            uri = storage.join_uri(output_uri, name)
            if storage.is_file(uri) and name not in _read_file_names(output_uri):
                raise UserError(
                    f"{uri} is not part of the model in {output_uri}, and training would "
                    "replace it: move it, or choose another --output"
                )


def _overwrite_model(
    output_uri: storage.Location, model: storage.Location, optional_files: Sequence[str]
) -> None:
    _copy_model(model, output_uri)
    for stale in set(optional_files) - list_visible_files(model).keys():
        storage.delete_file(storage.join_uri(output_uri, stale))
    storage.delete_file(storage.join_uri(output_uri, REPLACEMENT, MANIFEST))
    storage.delete_directory(storage.join_uri(output_uri, REPLACEMENT))


def _copy_model(source: storage.Location, target: storage.Location) -> None:
    for name in sorted(list_visible_files(source), key=lambda name: name == MANIFEST):
        with (
            storage.open_input_stream(storage.join_uri(source, name)) as original,
            storage.open_output_stream(storage.join_uri(target, name)) as copy,
        ):
            shutil.copyfileobj(original, copy)


def _resolve_model_directory(uri: storage.Location) -> storage.Location:
    replacement = storage.join_uri(uri, REPLACEMENT)
    return replacement if storage.is_file(storage.join_uri(replacement, MANIFEST)) else uri


def _record_files_in_manifest(directory: Path, *, has_checksums: bool) -> None:
    """Add the names of the model's files to its manifest."""
    manifest, names = (
        _read_json(directory),
        sorted(list_visible_files(directory).keys() - {MANIFEST}),
    )
    if has_checksums:
        manifest["sha256"] = {name: _compute_checksum(directory / name) for name in names}
    else:
        manifest["files"] = names
    _write_json(directory, manifest)


def _verify_checksums(directory: Path, uri: storage.Location) -> None:
    for name, checksum in _read_json(directory).get("sha256", {}).items():
        if not (directory / name).is_file() or _compute_checksum(directory / name) != checksum:
            raise UserError(
                f"{storage.join_uri(uri, name)} is corrupt, missing, or from another "
                f"model than its {MANIFEST}: copy the model again into an empty directory, or "
                "retrain it"
            )


def _compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_model_output(output_uri: storage.Location, method: str) -> None:
    if storage.is_file(output_uri):
        raise UserError(f"{output_uri} is a file, but --output must be a model directory")
    if storage.is_file(storage.join_uri(_resolve_model_directory(output_uri), MANIFEST)):
        existing_method = read_method_name(output_uri)
        if existing_method != method:
            raise UserError(
                f"{output_uri} contains a {existing_method} model: choose another --output"
            )
    elif list_visible_files(output_uri):
        raise UserError(f"{output_uri} contains non-model files: choose a new or empty directory")


def _download_model_if_remote(uri: storage.Location) -> Path:
    if not storage.is_remote_uri(uri):
        return Path(uri)
    temporary_directory = LockedTemporaryDirectory()
    atexit.register(temporary_directory.remove_directory)
    _copy_model(uri, temporary_directory.path)
    return temporary_directory.path
