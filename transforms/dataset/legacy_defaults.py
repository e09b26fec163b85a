"""Reconciliation of settings stored by an earlier release with current fields and defaults."""

import json
from collections.abc import Collection, Mapping
from dataclasses import MISSING, Field, asdict, fields, is_dataclass, replace
from typing import Any

from transforms.core.profiles import Process, Profile, list_built_in_profiles, load_profile
from transforms.core.settings import Settings


def complete_settings(stored_settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return `stored_settings` with each missing field set to its earliest default."""
    completed = _fill_missing_fields(Settings, stored_settings)
    scan = completed["scan"]
    scan["processes"] = [_fill_missing_fields(Process, process) for process in scan["processes"]]
    return json.loads(json.dumps(completed))


def apply_legacy_defaults(
    settings: Settings, stored_settings: Mapping[str, Any], explicit_fields: Collection[str]
) -> Settings:
    """Return `settings` with the earlier defaults under which `stored_settings` was written.

    Fields in `explicit_fields` keep their values. A built-in scan profile is replaced by its stored
    version. `stored_settings` must be a result of `complete_settings`.
    """
    settings = _restore_defaults(settings, stored_settings, explicit_fields)
    name, scan = settings.scan.name, stored_settings["scan"]
    if (
        name == scan["name"]
        and name in list_built_in_profiles()
        and settings.scan == load_profile(name)
    ):
        processes = [_build_record(Process, process) for process in scan["processes"]]
        return replace(settings, scan=_build_record(Profile, scan | {"processes": processes}))
    return settings


def _fill_missing_fields(record_type: Any, stored_settings: Mapping[str, Any]) -> dict[str, Any]:
    completed = dict(stored_settings)
    for field in fields(record_type):
        default: Any = next(iter(_get_legacy_defaults(field)), field.default)
        if is_dataclass(default) and not isinstance(default, type):
            completed[field.name] = _fill_missing_fields(
                type(default), stored_settings.get(field.name, asdict(default))
            )
        elif default is not MISSING:
            completed.setdefault(field.name, default)
    return completed


def _restore_defaults(
    settings: Any, stored_settings: Mapping[str, Any], explicit_fields: Collection[str]
) -> Any:
    changes = {}
    for field in fields(settings):
        value, stored_value = (
            getattr(settings, field.name),
            _freeze_list(stored_settings[field.name]),
        )
        if is_dataclass(value):
            changes[field.name] = _restore_defaults(value, stored_value, explicit_fields)
        elif (
            field.name not in explicit_fields
            and value == field.default
            and stored_value in _get_legacy_defaults(field)
        ):
            changes[field.name] = stored_value
    return replace(settings, **changes)


def _get_legacy_defaults(field: Field[Any]) -> tuple[object, ...]:
    return field.metadata["option"].legacy_defaults if "option" in field.metadata else ()


def _build_record(record_type: Any, stored_settings: Mapping[str, Any]) -> Any:
    return record_type(
        **{field.name: _freeze_list(stored_settings[field.name]) for field in fields(record_type)}
    )


def _freeze_list(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
