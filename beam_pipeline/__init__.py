"""Entry points: the command-line interface, its options, runner setup and pipeline graphs."""

from typing import TYPE_CHECKING, Any

__all__ = ["build"]

if TYPE_CHECKING:
    from beam_pipeline.building import build


def __getattr__(name: str) -> Any:
    """Import `build` lazily, so that other commands avoid its import time."""
    if name != "build":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from beam_pipeline import building

    return building.build
