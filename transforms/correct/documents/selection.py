"""Filter rows by a field, as in `--where year=1945..1995`."""

from dataclasses import dataclass

from transforms.core.errors import UserError
from transforms.system.rows import Row


@dataclass(frozen=True)
class Condition:
    """A row filter that matches if the value of `field` is between `low` and `high`, inclusive.

    An empty `low` or `high` means no limit on that side. `low == high` tests for equality.
    """

    field: str
    low: str
    high: str

    @classmethod
    def from_string(cls, text: str) -> Condition:
        field, _, value = (part.strip() for part in text.partition("="))
        low, dots, high = (part.strip() for part in value.partition(".."))
        if not field or not (low or high) or field[-1] in "<>!":
            raise UserError(f"--where must be FIELD=VALUE or FIELD=FROM..TO, got {text!r}")
        return cls(field, low, high if dots else low)

    def matches_row(self, row: Row) -> bool:
        if (value := row.get_value(self.field)) is None:
            return False
        text = str(value).strip().casefold()
        if self.low == self.high:
            return _compare_values(text, self.low) == 0
        above = not self.low or _compare_values(text, self.low) >= 0
        return above and (not self.high or _compare_values(text, self.high) <= 0)


def _compare_values(value: str, bound: str) -> int:
    """Return -1, 0 or 1 if `value` is less than, equal to or greater than `bound`.

    Numbers are compared numerically, and other values as strings. The date `1995-03-01` compares
    equal to the bounds `1995` and `1995-03`.
    """
    try:
        number, limit = float(value), float(bound)
    except ValueError:
        bound = bound.casefold()
        if bound[:4].isdigit() and value.startswith(f"{bound}-"):
            return 0
        return (value > bound) - (value < bound)
    return (number > limit) - (number < limit)
