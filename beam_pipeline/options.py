"""Command-line options generated from dataclass fields."""

import argparse
from collections.abc import Callable
from typing import Any

from transforms.core.options import check_option, format_flag, list_declared_options


def add_options(
    parser: argparse.ArgumentParser, title: str, settings_class: Any, previous_class: Any = None
) -> None:
    """Add an argument group `title` with the options that `settings_class` declares.

    An option that `previous_class` already added appears only in the group's description.
    """
    group = parser.add_argument_group(title)
    shared_names = (
        {field.name for field, _ in list_declared_options(previous_class)}
        if previous_class
        else set()
    )
    for field, option in list_declared_options(settings_class):
        name, text = option.flag or format_flag(field.name), option.help
        default: Any = field.default
        if field.type is bool:
            action: Any = argparse.BooleanOptionalAction if default else "store_true"
            group.add_argument(name, action=action, default=None, help=text)
            continue
        value_type: Any = (
            str if option.parse or default == () else int if default is None else type(default)
        )
        if default and not option.parse:
            text += f" (default: {default // option.unit if value_type is int else default})"
        if field.name in shared_names:
            group.description = f"{group.description or ''} {name}: {text}."
            continue
        metavar = option.metavar or ("NAME" if value_type is str else "N")
        group.add_argument(
            *name.split(),
            action="append" if default == () else "store",
            nargs="?" if option.implicit_value else None,
            const=option.implicit_value or None,
            dest=field.name,
            type=str.lower if option.choices and value_type is str else value_type,
            choices=option.choices or None,
            metavar=None if option.choices else metavar,
            help=text,
        )


def get_explicit_options(arguments: argparse.Namespace, settings_class: Any) -> dict[str, Any]:
    """Return the validated values of the options set in `arguments`, keyed by field name.

    Each value is multiplied by its option's `unit`, as `settings_class` declares it.
    """
    values = {}
    for field, option in list_declared_options(settings_class):
        if (value := getattr(arguments, field.name)) is not None:
            check_option(field.name, option, value)
            value = value * option.unit if option.unit > 1 else value
            value = tuple(value) if field.default == () else value
            values[field.name] = option.parse(value) if option.parse else value
    return values


def add_workers_argument(
    parser: argparse.ArgumentParser, help_text: str, default: int | None = None
) -> None:
    parser.add_argument(
        "--workers", type=make_integer_parser(1, 1024), metavar="N", default=default, help=help_text
    )


def make_integer_parser(min_value: int, max_value: int = 1_000_000) -> Callable[[str], int]:
    def parse_integer(text: str) -> int:
        if not (text.isdecimal() and min_value <= int(text) <= max_value):
            raise argparse.ArgumentTypeError(
                f"must be an integer in [{min_value}, {max_value}], got '{text}'"
            )
        return int(text)

    return parse_integer
