"""The build settings that determine which pairs a paper produces."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transforms.core.errors import UserError
from transforms.core.options import ExplicitFields, declare_option
from transforms.core.profiles import Profile, list_built_in_profiles, load_profile

MEGABYTE = 1 << 20
JOURNALS = ("all", "astro")


def _declare_limit(default: int, name: str, help_text: str, unit: int = 1) -> Any:
    return declare_option(
        default * unit, help_text, flag=f"--limit-{name}", minimum=1, maximum=400_000, unit=unit
    )


def _parse_texmf_directory(text: str) -> str | None:
    directory = Path(text).expanduser().absolute()
    if not directory.is_dir():
        raise UserError(f"--texmf {text} is not a directory")
    return str(directory) if text else None


@dataclass(frozen=True)
class Limits(ExplicitFields):
    """Resource limits. A paper that exceeds one fails with a reason code, and the run continues."""

    archive_bytes: int = _declare_limit(
        1024, "archive-mb", "maximum archive size of a paper", MEGABYTE
    )
    unpacked_bytes: int = _declare_limit(
        2048, "unpacked-mb", "maximum unpacked size of a paper", MEGABYTE
    )
    members: int = _declare_limit(20_000, "members", "maximum file count of a paper")
    pages: int = _declare_limit(2_000, "pages", "maximum page count of a compiled paper")
    page_pixels: int = _declare_limit(
        100, "megapixels", "maximum size of a rendered page", 1_000_000
    )
    memory_bytes: int = _declare_limit(4096, "memory-mb", "maximum memory per process", MEGABYTE)
    compile_seconds: int = _declare_limit(180, "compile-seconds", "timeout for compiling a paper")
    page_seconds: int = _declare_limit(180, "page-seconds", "timeout for OCR of a page")
    like_failures: int = _declare_limit(
        5, "like-failures", "consecutive identical internal errors or crashes that abort the build"
    )


@dataclass(frozen=True)
class OcrSettings(ExplicitFields):
    engine: str = declare_option(
        "onnxruntime",
        "OCR engine: Tesseract's network in batches, its library, or its installed executable",
        choices=("onnxruntime", "tesserocr", "pytesseract"),
        legacy_defaults=("tesserocr",),
    )
    language: str = declare_option("eng", "Tesseract language code, such as eng+deu")
    dpi: int = declare_option(300, "resolution of the scan", minimum=70, maximum=1200)
    page_segmentation: int = declare_option(
        3, "Tesseract's page segmentation mode", flag="--psm", choices=(1, 3, 4, 6, 11, 12)
    )


@dataclass(frozen=True)
class Settings(ExplicitFields):
    scan: Profile = declare_option(
        load_profile("archive"),
        f"{', '.join(list_built_in_profiles())}, or a profile file (default: archive)",
        metavar="PROFILE",
        parse=load_profile,
    )
    variants: int = declare_option(1, "number of simulated scans per page", minimum=1, maximum=100)
    seed: int = declare_option(
        0, "random seed of the simulated scans (default: 0)", minimum=0, maximum=2**32 - 1
    )
    max_pages: int | None = declare_option(
        None, "run OCR on at most N pages of each paper, chosen among those with prose", minimum=1
    )
    whole_page: bool = declare_option(
        False, "also run OCR on page regions that produce no pairs (slower)"
    )
    bibliography: bool = declare_option(
        True, "also produce pairs for bibliographies (default: yes)", legacy_defaults=(False,)
    )
    images: bool = declare_option(
        False, "also store each line's image and ground truth", legacy_defaults=(False,)
    )
    renderer: str = declare_option(
        "pdfium", "PDF rendering library", choices=("pdfium", "pdf2image")
    )
    journals: str = declare_option(
        "all", "select papers by document class or style", choices=JOURNALS
    )
    texmf: str | None = declare_option(
        None,
        "directory of additional TeX classes and styles",
        metavar="DIR",
        parse=_parse_texmf_directory,
    )
    ocr: OcrSettings = OcrSettings()
    limits: Limits = Limits()
