"""Checks for the system packages that a build needs, and their versions."""

import hashlib
import logging
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from importlib import metadata, resources
from pathlib import Path

from transforms.core.errors import MachineError
from transforms.core.settings import Settings
from transforms.ocr.compatibility import find_incompatibility
from transforms.ocr.tessdata import find_model, find_tessdata
from transforms.system.sandbox import is_sandbox_available
from transforms.system.subprocesses import run_program

_COMMAND_TIMEOUT_SECONDS = 120
# Run in a subprocess, because importing the library changes signal handlers and threading.
_TESSEROCR_VERSION_SCRIPT = "import tesserocr; print(tesserocr.tesseract_version())"
NO_SANDBOX = "bubblewrap cannot run here, so TeX runs unsandboxed, with only its own restrictions"

logger = logging.getLogger(__name__)


class RequirementLevel(StrEnum):
    """A system package's requirement level.

    The other levels in data/system-packages.txt are used only by setup scripts.
    """

    REQUIRED = "required"
    RECOMMENDED = "recommended"
    OPTIONAL = "optional"


@dataclass(frozen=True)
class SystemPackage:
    """A row of data/system-packages.txt. `probe` is a program or TeX file that it installs."""

    name: str
    level: RequirementLevel
    probe: str
    purpose: str


def list_system_packages() -> list[SystemPackage]:
    """Return the required, recommended and optional packages in data/system-packages.txt."""
    text = (resources.files(__package__) / "data/system-packages.txt").read_text("utf-8")
    rows = (line.split(maxsplit=3) for line in text.splitlines() if line and line[0] != "#")
    return [
        SystemPackage(name, RequirementLevel(level), *rest)
        for name, level, *rest in rows
        if level in list(RequirementLevel)
    ]


def find_missing_packages() -> list[SystemPackage]:
    packages = list_system_packages()
    probes = [package.probe for package in packages]
    installed = {name for name in probes if "." not in name and shutil.which(name)}
    if shutil.which("kpsewhich"):
        paths = _run_command(
            ["kpsewhich", *(name for name in probes if "." in name)], ignore_exit_status=True
        )
        installed.update(Path(path).name for path in paths)
    return [package for package in packages if package.probe not in installed]


def format_install_command(packages: Iterable[SystemPackage]) -> str:
    names = " ".join(package.name for package in packages)
    return f"sudo apt-get install --no-install-recommends {names}"


def check_prerequisites(settings: Settings) -> None:
    """Raise `MachineError` if every paper would fail, and log a warning if only some would."""
    missing = find_missing_packages()
    if required := [package for package in missing if package.level == RequirementLevel.REQUIRED]:
        raise MachineError(
            f"missing prerequisites: {', '.join(package.probe for package in required)}. "
            f"On Debian or Ubuntu, run: {format_install_command(required)}"
        )
    find_tessdata(settings.ocr.language)
    is_batched = settings.ocr.engine == "onnxruntime"
    if is_batched and (incompatibility := find_incompatibility(settings.ocr, settings.whole_page)):
        logger.warning("Falling back to tesserocr, which is slower, because %s", incompatibility)
    if recommended := [
        package for package in missing if package.level == RequirementLevel.RECOMMENDED
    ]:
        purposes = "; ".join(package.purpose for package in recommended)
        logger.warning("Not installed: %s. Run: %s", purposes, format_install_command(recommended))
    if shutil.which("bwrap") and not is_sandbox_available():
        logger.warning(NO_SANDBOX)


def get_tool_versions(settings: Settings) -> dict[str, str]:
    """Return the version of each tool that affects the pairs."""
    return {
        "ocrpairs": metadata.version("ocrpairs"),
        "tex": _read_first_line("pdftex", "--version"),
        **_get_ocr_versions(settings),
        "poppler": _read_first_line("pdftoppm", "-v").removeprefix("pdftoppm version "),
        "pypdfium2": metadata.version("pypdfium2"),
    }


def _get_ocr_versions(settings: Settings) -> dict[str, str]:
    ocr, versions = settings.ocr, {}
    if ocr.engine == "onnxruntime":
        if not (incompatibility := find_incompatibility(ocr, settings.whole_page)):
            digest = hashlib.sha256(find_model(ocr.language).read_bytes()).hexdigest()
            return {"onnxruntime": metadata.version("onnxruntime"), "model_sha256": digest}
        versions["engine"] = f"tesserocr, as {incompatibility}"
    is_program = ocr.engine == "pytesseract"
    command = (
        ("tesseract", "--version")
        if is_program
        else (sys.executable, "-c", _TESSEROCR_VERSION_SCRIPT)
    )
    return versions | {"tesseract": _read_first_line(*command).removeprefix("tesseract ")}


@cache
def _read_first_line(*command: str) -> str:
    return next(iter(_run_command(command)), "")


def _run_command(command: Sequence[str], *, ignore_exit_status: bool = False) -> list[str]:
    # Use an empty working directory, so that no file shadows a TeX file or a Python module.
    with tempfile.TemporaryDirectory() as directory:
        result = run_program(
            command, directory=Path(directory), timeout_seconds=_COMMAND_TIMEOUT_SECONDS
        )
    lines = result.output.decode(errors="replace").splitlines()
    if result.timed_out or (result.returncode and not ignore_exit_status):
        raise MachineError(f"`{' '.join(command)}` failed: {' '.join(lines[-1:]) or 'no output'}")
    return lines
