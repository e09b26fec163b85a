"""Explanations of reason codes, parsed from the Markdown tables in data/reasons.md."""

import re
from functools import cache
from importlib.resources import files


def explain_reason(reason: str) -> str:
    """Return the explanation of `reason`, or an empty string if it is unknown.

    `reason` may have a stage prefix, as in `compile: timeout`.
    """
    return _load_explanations().get(reason.rpartition(": ")[2], "")


@cache
def _load_explanations() -> dict[str, str]:
    table = (files(__package__) / "data/reasons.md").read_text("utf-8")
    return {
        code: explanation.replace("`", "")
        for codes, explanation in re.findall(r"^\| (`.*?) \| (.*) \|$", table, re.MULTILINE)
        for code in re.findall(r"\w+", codes)
    }
