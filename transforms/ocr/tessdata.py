"""Lookup of the system's Tesseract language models. tesserocr's wheel includes none."""

import os
import shutil
from pathlib import Path

from transforms.core.errors import MachineError

# Debian, Fedora, and conda, Homebrew or Arch.
LAYOUTS = ("share/tesseract-ocr/*/tessdata", "share/tesseract/tessdata", "share/tessdata")


def find_tessdata(language: str) -> Path:
    """Return the directory that has a model for each code in `language`, such as `eng+deu`."""
    models = [f"{part}.traineddata" for part in language.split("+")]
    directories = _list_candidate_directories()
    for directory in directories:
        if all((directory / model).is_file() for model in models):
            return directory
    packages = " ".join(f"tesseract-ocr-{part.replace('_', '-')}" for part in language.split("+"))
    raise MachineError(
        f"Tesseract's model for '{language}' was not found in "
        f"{', '.join(map(str, directories)) or 'any tessdata directory'}: "
        f"install {packages}, or set TESSDATA_PREFIX to the directory with {' and '.join(models)}"
    )


def find_model(language: str) -> Path:
    """Return the path of the `.traineddata` file for a single `language`."""
    return find_tessdata(language) / f"{language}.traineddata"


def _list_candidate_directories() -> list[Path]:
    if override := os.environ.get("TESSDATA_PREFIX"):
        return [Path(override)]
    prefix = Path(shutil.which("tesseract") or "/usr/bin/tesseract").parent.resolve().parent
    return [
        directory for layout in LAYOUTS for directory in sorted(prefix.glob(layout), reverse=True)
    ]
