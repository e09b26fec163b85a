"""Render offline HTML pages that extend data/page.html. Values are HTML-escaped or JSON."""

from functools import cache
from typing import Any

import jinja2


def render_template(package: str, name: str, /, **values: Any) -> bytes:
    """Render the template `name` from the `data` directory of `package` as UTF-8."""
    # Replace lone surrogates, so that a non-UTF-8 file name does not prevent rendering.
    return _get_environment(package).get_template(name).render(values).encode(errors="replace")


def measure_json_bytes(value: Any) -> int:
    """Return the number of bytes that `value` adds to a list in a page's JSON."""
    return (
        len(_get_environment(__package__).call_filter("tojson", value).encode(errors="replace")) + 1
    )


@cache
def _get_environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader(p, "data") for p in (package, __package__)]
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment
