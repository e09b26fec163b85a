"""Creation and validation of dataset.json, which records a dataset's build settings."""

import json
import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict
from typing import Any

from transforms.core.avro import FORMAT_VERSION
from transforms.core.errors import UserError
from transforms.core.settings import Settings
from transforms.dataset.ledger.commit_log import get_shared_commit_log
from transforms.dataset.ledger.commit_markers import KINDS
from transforms.dataset.legacy_defaults import apply_legacy_defaults, complete_settings
from transforms.dataset.reader import DESCRIPTION_FILE, read_description
from transforms.ingest.metadata import Selection, check_categories
from transforms.system import storage

_LOG = logging.getLogger(__name__)


def open_dataset(
    output: str,
    settings: Settings,
    selection: Selection,
    *,
    typed: Collection[str] = (),
    new_limits: bool = False,
) -> Settings:
    """Create a dataset at `output`, or check that the existing one has the same settings.

    Return the settings to build with (see `resolve_settings`). The parameter `typed` lists the
    explicitly set fields of `settings`. If `new_limits` is true, the resource limits may differ,
    because they only determine whether a paper fails. `selection` may differ if no paper has been
    selected yet. Any other difference raises `UserError`.
    """
    settings = resolve_settings(output, settings, typed)
    # The metadata file's path and version may change between runs.
    selection_values = asdict(selection) | {"metadata": selection.metadata is not None}
    requested = json.loads(
        json.dumps({"settings": asdict(settings), "selection": selection_values})
    )
    file = storage.join_uri(output, DESCRIPTION_FILE)
    if not storage.is_file(file):
        _check_output_unused(output)
        check_categories(selection)
        storage.create_file(
            file,
            _encode_description({"format_version": FORMAT_VERSION, **requested, "versions": {}}),
        )
    stored = read_description(output)
    stored["settings"] = complete_settings(stored.get("settings", {}))
    is_reselected = stored.get("selection") != requested["selection"] and _is_selection_empty(
        output
    )
    if is_reselected:
        check_categories(selection)
        stored["selection"] = requested["selection"]
    differences = [
        text
        for key in requested
        for text in _describe_differences("", stored.get(key), requested[key])
    ]
    only_limits = all(text.startswith("limits.") for text in differences)
    if differences and not (new_limits and only_limits):
        remedy = "Add --retry-failed to change limits" if only_limits else "Choose another --output"
        raise UserError(
            f"{output} was built with different settings: {'; '.join(differences)}. "
            f"{remedy}, or repeat the first run's options."
        )
    if differences or is_reselected:
        storage.update_file(
            file, lambda old_content: _encode_description(json.loads(old_content) | requested)
        )
    return settings


def resolve_settings(
    output_uri: str, settings: Settings, explicit_fields: Collection[str] = ()
) -> Settings:
    """Return `settings` with the defaults that applied when the dataset was created.

    A field is unchanged if it is in `explicit_fields` or differs from the current default. If no
    dataset exists at `output_uri`, `settings` is returned unchanged.
    """
    stored = read_description(output_uri).get("settings")
    return (
        apply_legacy_defaults(settings, complete_settings(stored), explicit_fields)
        if stored
        else settings
    )


def record_versions(output_uri: str, versions: Mapping[str, str]) -> None:
    """Add a build host's tool `versions` to dataset.json, unless they are already recorded."""

    def add_versions(old_content: bytes) -> bytes:
        stored = json.loads(old_content)
        if not stored["versions"]:
            stored["versions"] = versions
        elif versions not in [stored["versions"], *stored.get("other_versions", [])]:
            stored.setdefault("other_versions", []).append(versions)
            changes = "; ".join(_describe_differences("", stored["versions"], versions))
            _LOG.warning("Resuming %s with different tool versions: %s", output_uri, changes)
        return _encode_description(stored)

    storage.update_file(storage.join_uri(output_uri, DESCRIPTION_FILE), add_versions)


def _is_selection_empty(output_uri: str) -> bool:
    commit_log = get_shared_commit_log(output_uri)
    return commit_log.load_new_plans() > 0 and not any(commit_log.shard_sizes.values())


def _check_output_unused(output_uri: str) -> None:
    if storage.is_file(output_uri):
        raise UserError(f"the output {output_uri} is a file, but must be a directory")
    for name in (*KINDS, "ledger"):
        directory_exists = storage.is_directory(storage.join_uri(output_uri, name))
        if directory_exists and not storage.is_file(storage.join_uri(output_uri, DESCRIPTION_FILE)):
            raise UserError(
                f"{output_uri} contains {name}/ but no {DESCRIPTION_FILE}. Choose another --output."
            )


def _describe_differences(name: str, stored: Any, requested: Any) -> Iterator[str]:
    if not (isinstance(stored, Mapping) and isinstance(requested, Mapping)):
        if stored != requested:
            yield f"{name} was {json.dumps(stored)} and is now {json.dumps(requested)}"
    elif stored.get("name") != requested.get("name"):
        yield from _describe_differences(name, stored.get("name"), requested.get("name"))
    else:
        for key in {**stored, **requested}:
            yield from _describe_differences(
                f"{name}.{key}".lstrip("."), stored.get(key), requested.get(key)
            )


def _encode_description(description: Mapping[str, Any]) -> bytes:
    return json.dumps(description, indent=2).encode() + b"\n"
