import subprocess

import pytest

from transforms.mark import formulas
from transforms.parse.tokens import Lexer


def rewrite_formula(source):
    return formulas.serialize_formula(list(iter(Lexer("f", source, set(), False).read_token, None)))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a +\n b % why\n", "a + b"),
        (r"\alpha x\relax y\label{k}", r"\alpha xy"),
        (r"\rho = \alpha+1", r"\rho = \alpha+1"),
        (r"x_\ensuremath{^\circ}", r"x_{^\circ}"),
        (r"\ensuremath{^\circ}^2", r"{^\circ}^2"),
        (r"1\ensuremath{^\circ}", r"1^\circ"),
        (r"\ensuremath{\rm km}s", r"{\rm km}s"),
        (r"\mbox{in \ensuremath{x}}", r"\mbox{in $x$}"),
        (r"{\fam\msbfam R}^d", r"\mathbb{R}^d"),
    ],
)
def test_write_formula_simplifies_source(source, expected):
    assert rewrite_formula(source) == expected


def test_write_formula_is_linear_in_brace_depth():
    class CountingList(list):
        read_count = 0

        def __getitem__(self, index):
            item = super().__getitem__(index)
            self.read_count += len(item) if isinstance(index, slice) else 1
            return item

    source = r"\ensuremath{" * 500 + "x" + "}" * 500 + r"\label{" * 500
    tokens = CountingList(iter(Lexer("f", source, set(), False).read_token, None))
    assert formulas.serialize_formula(tokens).startswith("x")
    assert tokens.read_count < 5 * len(tokens)


def test_nonportable_commands_are_listed():
    assert formulas.find_nonportable_commands(r"\own{\alpha}\begin{CD}\,") == ["own", "CD"]


def test_portable_commands_are_defined_in_minimal_document(tmp_path):
    names = formulas.FUNCTIONS | formulas.SYMBOLS | formulas.LAYOUT | formulas.ENVIRONMENTS
    probes = "\n".join(
        rf"\ifcsname {name}\endcsname\else\typeout{{NO {name}}}\fi" for name in names
    )
    source = r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}"
    (tmp_path / "a.tex").write_text(source + probes + r"\typeout{DONE}\end{document}")
    command = ["pdflatex", "-interaction=nonstopmode", "a.tex"]
    lines = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.split("\n")
    assert "DONE" in lines
    # \of has a meaning only as the delimiter of \root.
    assert [line for line in lines if line.startswith("NO ")] == ["NO of"]
