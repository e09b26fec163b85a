"""A self-check that builds a minimal paper, to distinguish environment errors from bad input."""

import io
import tarfile
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from transforms.core.edits import compute_edit_distance
from transforms.core.errors import MachineError, PaperError
from transforms.core.profiles import load_profile
from transforms.core.settings import OcrSettings, Settings
from transforms.process import paper

_LINE = "Some 1929 stars lie in 4085 fields."
_MAX_EDIT_DISTANCE = 3
_START, _END = r"\documentclass{article}\begin{document}", r"\end{document}"
_CITING = r"\cite{k} \bibliographystyle{plain}\bibliography{main}"

# Each test paper's files and expected ground truth.
PAPERS = {
    "LaTeX": ({"main.tex": _START + _LINE + _END}, _LINE),
    "plain TeX": ({"main.tex": _LINE + r"\bye"}, _LINE),
    "BibTeX": (
        {"main.tex": f"{_START}{_LINE[:-1]} {_CITING}{_END}", "main.bib": "@misc{k, note={1}}"},
        f"{_LINE[:-1]} [1]",
    ),
}


def check_stages(settings: Settings, kind: str = "LaTeX") -> None:
    """Raise `MachineError` unless the tools in `settings` can typeset and recognize one line."""
    ocr = OcrSettings(settings.ocr.engine, settings.ocr.language)
    settings = replace(Settings(load_profile("clean")), renderer=settings.renderer, ocr=ocr)
    files, line = PAPERS[kind]
    with tempfile.TemporaryDirectory() as directory:
        try:
            prepared = paper.prepare_paper("check", _pack_files(files), settings, Path(directory))
            if not prepared.tasks:
                outcome = prepared.outcome
                causes = ", ".join([outcome.reason, *outcome.drops])
                raise MachineError(f"self-check: cannot typeset {kind} ({causes}): {outcome.log}")
            page_results = [paper.recognize_page(task, settings) for task in prepared.tasks]
        except PaperError as error:
            raise MachineError(f"self-check: cannot recognize a page: {error}") from error
    pair = paper.finish_paper(prepared, page_results).pairs[0]
    if pair.truth != line:
        raise MachineError(f"self-check: {kind} rendered {pair.truth!r}, expected {line!r}")
    # For a non-Latin model, only require non-empty output.
    has_latin_model = "eng" in ocr.language.split("+")
    if not pair.ocr or (
        has_latin_model and compute_edit_distance(line, pair.ocr) > _MAX_EDIT_DISTANCE
    ):
        raise MachineError(
            f"Tesseract's model for '{ocr.language}' read {pair.ocr!r} for {line!r}: reinstall it"
        )


def _pack_files(files: Mapping[str, str]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()
