"""Declare settings as dataclass fields, from which the CLI generates its options."""

from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields
from typing import Any, Self

from transforms.core.errors import UserError


@dataclass(frozen=True)
class Option:
    """The command-line metadata of a settings field.

    `minimum` and `maximum` are inclusive bounds, in multiples of `unit`. `parse` converts the
    argument string to the value. `implicit_value` is the argument used when the flag is passed
    without one. An option of tuple type may be repeated.

    `legacy_defaults` lists the earlier defaults, oldest first; a resumed build keeps the
    default stored in its dataset. The oldest also applies to datasets that predate the option.
    """

    help: str
    flag: str = ""
    metavar: str = ""
    choices: tuple[str | int, ...] = ()
    minimum: float | None = None
    maximum: float | None = None
    unit: int = 1
    implicit_value: str = ""
    parse: Callable[[Any], object] | None = None
    legacy_defaults: tuple[object, ...] = ()


class ExplicitFields:
    """Base of a dataclass that records which fields were passed, even with their default values."""

    explicit_fields: frozenset[str]

    def __new__(cls, *arguments: object, **keywords: object) -> Self:
        instance = super().__new__(cls)
        positional = [field.name for field in fields(cls)][: len(arguments)]  # type: ignore[arg-type]
        object.__setattr__(instance, "explicit_fields", frozenset([*positional, *keywords]))
        return instance


def declare_option(default: Any, help: str, **details: Any) -> Any:
    """Return a dataclass field with `Option` metadata. `details` are the other `Option` fields."""
    return field(default=default, metadata={"option": Option(help, **details)})


def list_declared_options(settings: Any) -> list[tuple[Field[Any], Option]]:
    return [
        (setting, setting.metadata["option"]) for setting in fields(settings) if setting.metadata
    ]


def format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def check_options(settings: Any) -> None:
    for setting, declaration in list_declared_options(settings):
        if (value := getattr(settings, setting.name)) != setting.default:
            check_option(
                setting.name,
                declaration,
                value / declaration.unit if declaration.unit > 1 else value,
            )


def check_option(name: str, declaration: Option, value: Any) -> None:
    if declaration.choices and value not in declaration.choices:
        rule = f"one of {', '.join(map(str, declaration.choices))}"
    elif declaration.minimum is not None and not value >= declaration.minimum:
        rule = f"at least {declaration.minimum}"
    elif declaration.maximum is not None and not value <= declaration.maximum:
        rule = f"at most {declaration.maximum}"
    else:
        return
    raise UserError(f"{declaration.flag or format_flag(name)} must be {rule}, got {value!r}")
