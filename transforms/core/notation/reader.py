"""Parse a formula's LaTeX into atoms."""

import re

from transforms.core.notation.atoms import (
    add_accent,
    format_operand,
    join_atoms,
    make_fraction,
    make_stacked_atom,
)
from transforms.core.notation.scanner import FENCES, FormulaScanner
from transforms.core.notation.scripts import format_superscript
from transforms.core.notation.symbols import (
    ACCENTS,
    CHARACTERS,
    ROLES,
    SPACE,
    SYMBOLS,
    Atom,
    apply_ligatures,
)


class FormulaReader(FormulaScanner):
    """A recursive-descent parser from LaTeX to atoms."""

    def __init__(self, formula: str) -> None:
        super().__init__(formula)
        self.in_script = False

    def read_atoms(self, end_token: str, *, in_math: bool) -> list[Atom]:
        """Parse and return the atoms up to `end_token`."""
        atoms: list[Atom] = []
        while (token := self._scan_token()) not in ("", end_token):
            role = ROLES.get(token)
            if role in ("over", "choose"):
                above, below = (
                    self._format_atoms(atoms),
                    self._format_atoms(self.read_atoms(end_token, in_math=in_math)),
                )
                return [
                    make_fraction(above, below) if role == "over" else Atom(f"({above} {below})")
                ]
            if token in ("^", "_", "'") and in_math:
                self._attach_script(token, atoms)
            else:
                atoms += self._read_token(token, in_math)
        if in_math:
            return atoms
        return [Atom(apply_ligatures("".join(atom.text for atom in atoms)))]

    def _format_atoms(self, atoms: list[Atom]) -> str:
        return join_atoms(atoms, in_script=self.in_script)

    def _attach_script(self, token: str, atoms: list[Atom]) -> None:
        script = "′" if token == "'" else self._read_script()
        base = atoms.pop() if atoms and atoms[-1] is not SPACE else Atom("")
        if token == "_":
            atoms.append(base._replace(below=base.below + script))
        else:
            atoms.append(base._replace(above=base.above + script))

    def _read_script(self, *, in_math: bool = True, end_token: str = "") -> str:
        was_in_script, self.in_script = self.in_script, True
        atom = self._read_group(end_token, in_math) if end_token else self._read_argument(in_math)
        self.in_script = was_in_script
        return atom.text

    def _read_group(self, end_token: str, in_math: bool) -> Atom:
        atoms = self.read_atoms(end_token, in_math=in_math)
        is_fraction = len(atoms) == 1 and atoms[0].kind == "fraction" and not atoms[0].above
        return atoms[0] if is_fraction and not atoms[0].below else Atom(self._format_atoms(atoms))

    def _read_argument(self, in_math: bool = True) -> Atom:
        while token := self._scan_token():
            if not token.isspace() and (atoms := self._read_token(token, in_math)):
                return atoms[0]
        return Atom("")

    def _read_option(self) -> str:
        return self._read_script(end_token="]") if self._accept_text("[") else ""

    def _read_token(self, token: str, in_math: bool) -> list[Atom]:
        if token == "{":
            return [self._read_group("}", in_math)]
        if token == "$":
            return [self._read_group("$", not in_math)]
        if token.isspace():
            return [] if in_math else [SPACE]
        if atom := SYMBOLS.get(token) or (
            CHARACTERS.get(token) if in_math or token[0] in "\\~" else None
        ):
            return [atom]
        if role := ROLES.get(token):
            return self._read_command(token[1:], role, in_math)
        if mark := ACCENTS.get(token) or ACCENTS.get(token.lower()):
            base = self._read_argument(in_math)
            kind = base.kind if token == "\\not" else "ordinary"
            return [Atom(add_accent(base.text, mark), kind)]
        return [] if token == "}" else [Atom(token.removeprefix("\\"))]

    def _read_command(self, name: str, role: str, in_math: bool) -> list[Atom]:
        match role:
            case "function":
                return [Atom(re.sub(r"^lim(?=.)", "lim ", name), "operator")]
            case "space":
                return [SPACE]
            case "skip":
                return [] if self._skip_length() else [SPACE]
            case "shift":
                self._skip_length()
                return []
            case "hidden":
                self._accept_text("*")
                self._read_option()
                lengths = [self._read_argument().text for _ in range(1 + (name == "rule"))]
                return [SPACE] * (name.endswith("space") and not lengths[0].startswith("−"))
            case "delimiter":
                atom = self._read_argument()
                kind = "opening" if name == "left" or name.endswith("l") else atom.kind
                kind = "closing" if name == "right" or name.endswith("r") else kind
                text = {"<": "⟨", ">": "⟩", ".": ""}.get(atom.text, atom.text)
                return [Atom(text, "ordinary" if kind == "relation" else kind)]
            case "face":
                return [Atom(self._read_argument(in_math).text)]
            case "box":
                self._skip_length()
                self._read_option()
                return [Atom(self._read_argument(in_math=False).text)]
            case "operator" | "relation" | "binary" | "opening" | "closing" | "punctuation":
                self._accept_text("*")
                return [Atom(self._read_argument().text, role)]
            case "construction":
                return self._read_compound_command(name)
        return []

    def _read_compound_command(self, name: str) -> list[Atom]:
        match name:
            case "frac" | "dfrac" | "tfrac" | "cfrac":
                return [make_fraction(self._read_argument().text, self._read_argument().text)]
            case "binom" | "dbinom" | "tbinom":
                return [Atom(f"({self._read_argument().text} {self._read_argument().text})")]
            case "sqrt" | "root":
                degree = (
                    self._read_option() if name == "sqrt" else self._read_script(end_token="\\of")
                )
                return [
                    Atom(
                        f"{format_superscript(degree)}√{format_operand(self._read_argument().text)}",
                        "root",
                    )
                ]
            case "stackrel" | "overset" | "buildrel":
                above = self._read_script(end_token="\\over" if name == "buildrel" else "")
                base = self._read_argument()
                return [
                    make_stacked_atom(
                        base if name == "overset" else base._replace(kind="relation"), above
                    )
                ]
            case "underset":
                below = self._read_script()
                return [make_stacked_atom(self._read_argument(), below=below)]
            case "xrightarrow" | "xleftarrow":
                arrow = "→" if name == "xrightarrow" else "←"
                return [Atom(arrow, "relation", self._read_option(), self._read_script())]
            case "textsuperscript":
                return [Atom(format_superscript(self._read_script(in_math=False)))]
            case "pmod" | "pod":
                return [SPACE, Atom(f"({'mod ' * (name == 'pmod')}{self._read_argument().text})")]
            case "bmod" | "mod":
                return [SPACE, Atom("mod", "opening"), SPACE]
            case "mathchoice":
                return [[self._read_argument() for _ in range(4)][1]]
            case "raisebox":
                self._read_argument()
                return [self._read_argument(in_math=False)]
        return self._read_environment(is_begin=name == "begin")

    def _read_environment(self, *, is_begin: bool) -> list[Atom]:
        name = self._read_argument().text
        if is_begin and name.endswith("array"):
            self._read_option()
            self._read_argument()
        opening, closing = FENCES.get(name, ("", ""))
        return [Atom(opening, "opening") if is_begin else Atom(closing, "closing")]
