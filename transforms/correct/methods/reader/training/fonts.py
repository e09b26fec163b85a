"""Font lookup and glyph rasterization for synthetic lines."""

import shutil
import tomllib
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import freetype
import numpy as np

from transforms.core.errors import MachineError
from transforms.correct.methods.reader.training.phrases import read_data_file
from transforms.system.subprocesses import run_program

_DIGITS = "zero one two three four five six seven eight nine".split()
_OLD_STYLE_SUFFIXES = (".taboldstyle", ".oldstyle", "oldstyle", ".tosf", ".osf", ".onum")
# Older fonts identify these characters only by glyph name.
_GLYPH_NAMES = {"μ": "mu", "Δ": "Delta", "Ω": "Omega", "ϵ": "epsilon1", "ϕ": "phi1"}
_SUBPIXELS = 64
_GLYPH_CACHE_SIZE = 1 << 17
_SEARCH_TIMEOUT_SECONDS = 60


class FontFamily(NamedTuple):
    """A font family and its sampling `weight`. `roman`, `italic` and `bold` are file paths."""

    weight: int
    roman: str
    italic: str
    bold: str
    is_typewritten: bool


class Fonts(NamedTuple):
    families: list[FontFamily]
    greek: list[str]
    signs: list[str]
    missing_family_count: int


class GlyphBitmap(NamedTuple):
    """A glyph bitmap. `left` and `top` are its bearings from the pen position, in pixels."""

    pixels: np.ndarray
    left: int
    top: int
    advance: float


def find_fonts() -> Fonts:
    table = tomllib.loads(read_data_file("faces.toml"))
    rows: list[Any] = [
        (*row, kind == "typewritten") for kind in ("printed", "typewritten") for row in table[kind]
    ]
    paths = _find_files([*table["greek"], *table["signs"], *(n for row in rows for n in row[1:4])])
    families = [
        FontFamily(weight, paths[roman], paths[italic], paths[bold], is_typewritten)
        for weight, roman, italic, bold, is_typewritten in rows
        if {roman, italic, bold} <= paths.keys()
    ]
    if not families or table["signs"][-1] not in paths:
        raise MachineError(
            "synthetic lines require TeX Live's fonts: install tex-gyre and lmodern "
            "(`ocrpairs doctor` lists the command), or pass --generated 0"
        )
    greek, signs = ([paths[n] for n in table[kind] if n in paths] for kind in ("greek", "signs"))
    return Fonts(families, greek, signs, len(rows) - len(families))


def _find_files(names: list[str]) -> dict[str, str]:
    if not shutil.which("kpsewhich"):
        return {}
    result = run_program(
        ["kpsewhich", "--", *names], directory=Path("/"), timeout_seconds=_SEARCH_TIMEOUT_SECONDS
    )
    return {Path(line).name: line for line in result.output.decode().splitlines()}


@cache
def find_glyph_index(font_path: str, character: str, old_style: bool = False) -> int:
    """Return the glyph index of `character` in `font_path`, or 0 if it has none."""
    face = _open_font(font_path)
    if old_style and "0" <= character <= "9":
        names = (_DIGITS[int(character)] + suffix for suffix in _OLD_STYLE_SUFFIXES)
        if index := next(filter(None, (face.get_name_index(n.encode()) for n in names)), 0):
            return index
    index = face.get_char_index(ord(character))
    return index or face.get_name_index(_GLYPH_NAMES.get(character, ".notdef").encode())


@lru_cache(_GLYPH_CACHE_SIZE)
def rasterize_glyph(font_path: str, glyph_index: int, width: int, height: int) -> GlyphBitmap:
    """Rasterize the glyph at `glyph_index`. `width` and `height` are the em size in pixels."""
    face = _open_font(font_path)
    face.set_pixel_sizes(width, height)
    face.load_glyph(glyph_index, freetype.FT_LOAD_RENDER | freetype.FT_LOAD_NO_HINTING)
    slot, bitmap = face.glyph, face.glyph.bitmap
    pixels = np.array(bitmap.buffer, np.uint8).reshape(bitmap.rows, bitmap.pitch)
    return GlyphBitmap(pixels, slot.bitmap_left, slot.bitmap_top, slot.advance.x / _SUBPIXELS)


@cache
def _open_font(font_path: str) -> Any:
    with Path(font_path).open("rb") as file:  # Forked processes must not share a file offset.
        return freetype.Face(file)
