import shutil
import subprocess
from pathlib import Path

import pytest

from beam_pipeline.cli import main
from transforms.core.errors import MachineError
from transforms.core.settings import OcrSettings, Settings
from transforms.process import prerequisites
from transforms.process.prerequisites import (
    RequirementLevel,
    check_prerequisites,
    get_tool_versions,
    list_system_packages,
)

SCRIPTS = Path(__file__).parents[3] / "scripts"
PROGRAMS = ("bibtex", "kpsewhich", "pdflatex", "pdftex", "pdftoppm", "tesseract", "bwrap")


@pytest.fixture
def path_restrictor(tmp_path, monkeypatch):
    """Return a function that restricts PATH to the given programs."""
    monkeypatch.setenv("TESSDATA_PREFIX", str(prerequisites.find_tessdata("eng")))

    def restrict_path(*programs, without=None):
        for name in set(programs) - {without}:
            (tmp_path / name).symlink_to(shutil.which(name))
        monkeypatch.setenv("PATH", str(tmp_path))

    return restrict_path


def test_doctor_passes_with_installed_packages(capsys):
    assert main(["doctor"]) == 0
    assert "pdfTeX 3.14" in capsys.readouterr().out


def test_doctor_prints_install_command(path_restrictor, capsys):
    path_restrictor()
    assert main(["doctor"]) == 1
    required = " ".join(
        p.name for p in list_system_packages() if p.level == RequirementLevel.REQUIRED
    )
    assert f"apt-get install --no-install-recommends {required}\n" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("program", "package"), [("pdftoppm", "poppler-utils"), ("bibtex", "texlive-binaries")]
)
def test_missing_program_aborts_build(path_restrictor, program, package):
    path_restrictor(*PROGRAMS, without=program)
    with pytest.raises(MachineError, match=rf"prerequisites: {program}\. .* {package}$"):
        check_prerequisites(Settings())


def test_missing_sandbox_logs_warning(path_restrictor, caplog):
    path_restrictor(*PROGRAMS, without="bwrap")
    check_prerequisites(Settings())
    assert "bubblewrap" in caplog.text


def test_missing_language_aborts_build():
    with pytest.raises(MachineError, match="tesseract-ocr-xyz"):
        check_prerequisites(Settings(ocr=OcrSettings(language="xyz")))


def test_tool_versions_match_selected_engine():
    program = subprocess.check_output(["tesseract", "--version"], text=True).split()[1]
    assert get_tool_versions(Settings(ocr=OcrSettings("pytesseract")))["tesseract"] == program
    assert get_tool_versions(Settings(ocr=OcrSettings("tesserocr")))["tesseract"].startswith("5.")
    assert {"onnxruntime", "model_sha256"} <= get_tool_versions(Settings()).keys() - {"engine"}


def test_tesserocr_fallback_is_logged_and_recorded(caplog):
    settings = Settings(whole_page=True)
    check_prerequisites(settings)
    assert "Falling back to tesserocr" in caplog.text
    versions = get_tool_versions(settings)
    assert versions["engine"].startswith("tesserocr, as --whole-page")
    assert "tesseract" in versions and "onnxruntime" not in versions


def test_setup_installs_only_missing_packages(path_restrictor, tmp_path):
    path_restrictor(*PROGRAMS, "dirname", "env", without="pdftoppm")
    stubs = {"apt-get": f'echo "$@" >>{tmp_path}/calls', "sudo": '"$@"', "python3": "true"}
    for name, script in stubs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    subprocess.run([SCRIPTS / "install-packages", "recommended"], check=True)
    assert not (tmp_path / "calls").exists()
    subprocess.run([SCRIPTS / "install-packages", "required", "recommended"], check=True)
    assert (tmp_path / "calls").read_text().endswith("--no-install-recommends poppler-utils\n")
