"""Temporary changes to the environment variables of this process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def override_environment_variable(name: str, value: str) -> Iterator[None]:
    """Set the variable `name` to `value`, and restore its previous state on exit."""
    previous_value = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if previous_value is None:
            del os.environ[name]
        else:
            os.environ[name] = previous_value
