"""Reversible escaping of CSV cells, so that a spreadsheet never runs one as a formula."""

import re

# Text that already starts with an escape is escaped again, so that unescaping is unambiguous.
_NEEDS_ESCAPE = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")


def escape_cell(text: str) -> str:
    return "'" + text if _NEEDS_ESCAPE.match(text) else text


def unescape_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NEEDS_ESCAPE.match(cell) else cell
