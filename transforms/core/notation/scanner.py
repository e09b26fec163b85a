"""Tokenize the LaTeX of a stored formula."""

import re

# The delimiters that each matrix environment prints.
FENCES = {
    "pmatrix": ("(", ")"),
    "bmatrix": ("[", "]"),
    "Bmatrix": ("{", "}"),
    "vmatrix": ("|", "|"),
    "Vmatrix": ("‖", "‖"),
    "cases": ("{", ""),
}
_TOKEN = re.compile(r"\\[a-zA-Z]+\s*|\\.|.", re.S)
_WHITESPACE = re.compile(r"\s*")
_LENGTH = re.compile(r"(?:\s*(?:to|plus|minus)?\s*([-+]?)\s*[\d.]+\s*(?:true\s*)?[a-z]{2})*")


class FormulaScanner:
    def __init__(self, formula: str) -> None:
        self.formula = formula
        self.position = 0

    def _scan_token(self) -> str:
        match = _TOKEN.match(self.formula, self.position)
        if not match:
            return ""
        self.position = match.end()
        return match[0].rstrip() if match[0][1:2].isalpha() else match[0]

    def _accept_text(self, text: str) -> bool:
        """Consume `text` if it follows optional whitespace, and return whether it matched."""
        whitespace = _WHITESPACE.match(self.formula, self.position)
        assert whitespace
        if is_next := self.formula.startswith(text, whitespace.end()):
            self.position = whitespace.end() + len(text)
        return is_next

    def _skip_length(self) -> bool:
        """Skip a TeX dimension or glue, and return whether it is negative."""
        length = _LENGTH.match(self.formula, self.position)
        assert length
        self.position = length.end()
        return length[1] == "-"
