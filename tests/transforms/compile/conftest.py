import re
from dataclasses import dataclass

import pypdfium2
import pytest

from transforms.compile.typeset import TypesetResult, typeset_paper
from transforms.core.settings import Settings
from transforms.ingest.main_file import rank_main_files
from transforms.mark.marks import load_prelude


@dataclass(frozen=True)
class CompiledTestPaper:
    result: TypesetResult
    text: str
    errors: list[str]


@pytest.fixture
def compile_paper(tmp_path):
    """Return a function that compiles a main file's text, or a dict of files, with pdfTeX."""

    def compile_files(files, *, typeface=None, name="paper", **settings):
        directory = tmp_path / name
        for path, text in (files if isinstance(files, dict) else {"main.tex": files}).items():
            (directory / path).parent.mkdir(parents=True, exist_ok=True)
            (directory / path).write_bytes(text if isinstance(text, bytes) else text.encode())
        main = rank_main_files(directory)[0]
        result = typeset_paper(
            directory,
            main,
            prelude=load_prelude(),
            settings=Settings(**settings),
            typeface=typeface,
        )
        pages = pypdfium2.PdfDocument(result.pdf.read_bytes())
        text = " ".join(page.get_textpage().get_text_bounded() for page in pages)
        errors = re.findall(r"^! .*\n.*", result.log, re.MULTILINE)
        return CompiledTestPaper(result, " ".join(text.split()), errors)

    return compile_files


@pytest.fixture
def article():
    def make_article(body, preamble=""):
        lines = [r"\documentclass{article}", preamble, r"\begin{document}", body, r"\end{document}"]
        return "\n".join(lines)

    return make_article
