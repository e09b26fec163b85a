"""Repair strategies for a pass with errors. Register new ones in REPAIR_FINDERS."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from transforms.compile.engine import FIRST
from transforms.compile.excisions import (
    clear_display_formulas,
    skip_fatal_paragraph,
    skip_runaway_paragraph,
)
from transforms.compile.job import SAFE_NAME
from transforms.compile.repair import FinishedPass, Repair
from transforms.compile.sources import read_source
from transforms.compile.stubs import make_missing_input_stub, make_stub

# Outline font substitutes by font name pattern. The first match is used.
_FONTS = {
    r"msx|msa": "msam10",
    r"msy|msb|bbm|bbold": "msbm10",
    r"[ac]m+ib": "cmmib10",
    r"[ac]mmi": "cmmi10",
    r"[ac]mb?sy": "cmsy10",
    r"[ac]mex": "cmex10",
    r"[acde][mc].*csc|[de]c[cx]c": "cmcsc10",
    r"[acde][mc].*tt|.*cour": "cmtt10",
    r"[acde][mc]ss|.*helv": "cmss10",
    r"[acde][mc].*(ti|sl)|.*ital": "cmti10",
    r"[acde][mc]b|.*bold": "cmbx10",
    r"[acde][mc]|.*times|.*roman": "cmr10",
}


def _stub_missing_inputs(last_pass: FinishedPass) -> Iterator[Repair]:
    for name in re.findall(r"I can't find file `\"?(?:\./)?(.*?)\"?'", last_pass.result.log):
        name = name if "." in Path(name).name else f"{name}.tex"
        if SAFE_NAME.fullmatch(name):
            text = make_stub(name, plain=last_pass.engine.plain) or make_missing_input_stub(name)
            yield Repair(f"missing_input:{name}", {last_pass.get_path(name): text})


def _find_outline_font(name: str) -> str | None:
    return next((font for start, font in _FONTS.items() if re.match(start, name, re.I)), None)


def _replace_missing_fonts(last_pass: FinishedPass) -> Iterator[Repair]:
    pattern = r"Font \S+?=([\w-]+)(?: at \S+| scaled \d+)? not loadable: Metric"
    names = sorted(set(re.findall(pattern, last_pass.result.log)))
    fonts = {name: font for name in names if (font := _find_outline_font(name))}
    use = re.compile(rf"(\\font\s*\\[A-Za-z@]+\s*=?\s*)({'|'.join(fonts)})(?![\w-])")
    changes: dict[Path, str | None] = {}
    for name in last_pass.sources.text_by_file if fonts else ():
        path = last_pass.sources.files[name]
        text, count = use.subn(lambda match: match[1] + fonts[match[2]], read_source(path))
        if count:
            changes[path] = text
    if changes:
        yield Repair(f"missing_font:{','.join(fonts)}", changes)


def _replace_bitmap_font(last_pass: FinishedPass) -> Iterator[Repair]:
    for name in re.findall(r"! Font ([\w-]+) has no outline", last_pass.result.log[-2000:]):
        if font := _find_outline_font(name):
            changes = last_pass.make_prelude_change(
                rf"\pdfmapline{{+{name} {font.upper()} <{font}.pfb}}"
            )
        else:
            # No substitute is known. An empty metrics file makes each use an error.
            changes = {last_pass.get_path(f"{FIRST}/{name}.tfm"): ""}
        yield Repair(f"bitmap_font:{name}", changes)


def _prefer_installed_styles(last_pass: FinishedPass) -> Iterator[Repair]:
    """Yield a repair that deletes bundled copies of installed packages, which may be outdated."""
    bundled = last_pass.sources.list_files_by_suffix(".sty", ".cls", ".clo", ".def", ".rtx", ".cfg")
    loaded = [path for path in bundled if f"/{path.name}" in last_pass.result.log]
    if last_pass.has_severe_errors and loaded:
        installed = last_pass.engine.find_installed_files([path.name for path in loaded])
        if stale := [path for path in loaded if path.name in installed]:
            yield Repair("installed_styles", dict.fromkeys(stale), is_trial=True)


def _replace_class(last_pass: FinishedPass) -> Iterator[Repair]:
    """Yield a repair that replaces the class and any bundled journal styles with stubs."""
    sources = last_pass.sources
    if not last_pass.has_severe_errors or last_pass.engine.plain or not sources.classes:
        return
    main = sources.classes[0]
    names = [
        f"{name}.sty" for name in sorted(sources.packages) if sources.locate_file(f"{name}.sty")
    ]
    is_bundled = sources.locate_file(f"{main}.cls") or sources.locate_file(f"{main}.sty")
    fails_in_class = any(error.file.endswith(f"{main}.cls") for error in last_pass.result.errors)
    if is_bundled or fails_in_class or (last_pass.result.failed and main != "article"):
        names.append(f"{main}.cls")
    changes: dict[Path, str | None] = {
        last_pass.get_path(f"{FIRST}/{name}"): text
        for name in names
        if SAFE_NAME.fullmatch(name) and (text := make_stub(name))
    }
    if changes:
        yield Repair("replaced_class", changes, is_trial=True)


def _disable_compatibility_mode(last_pass: FinishedPass) -> Iterator[Repair]:
    """Yield a repair that disables LaTeX 2.09 emulation, for papers that load LaTeX2e packages."""
    if last_pass.has_severe_errors and "COMPATIBILITY MODE" in last_pass.result.log:
        yield Repair(
            "native_mode", last_pass.make_prelude_change(r"\opc@nativemode"), is_trial=True
        )


def _drop_failing_package(last_pass: FinishedPass) -> Iterator[Repair]:
    if last_pass.has_severe_errors and not last_pass.engine.plain:
        error_files = (Path(error.file).name for error in reversed(last_pass.result.errors))
        for name in dict.fromkeys(error_files):
            if name.endswith(".sty") and SAFE_NAME.fullmatch(name):
                changes: dict[Path, str | None] = {
                    last_pass.get_path(f"{FIRST}/{name}"): r"\opc@once{general}\opc@anyoptions"
                }
                yield Repair(f"dropped_package:{name}", changes, is_trial=True)


def _load_legacy_siunitx(last_pass: FinishedPass) -> Iterator[Repair]:
    """Yield a repair that loads siunitx 2, because version 3 rejects some of its syntax."""
    if any("siunitx" in error.message for error in last_pass.result.errors):
        changes: dict[Path, str | None] = {
            last_pass.get_path(f"{FIRST}/siunitx.sty"): r"\input siunitx-v2.sty "
        }
        if not last_pass.sources.commands & {"qty", "unit", "qtyrange"}:
            yield Repair("earlier_siunitx", changes, is_trial=True)


# In priority order: deterministic repairs, then heuristics, then repairs that remove text.
REPAIR_FINDERS: tuple[Callable[[FinishedPass], Iterator[Repair]], ...] = (
    _stub_missing_inputs,
    _replace_missing_fonts,
    _replace_bitmap_font,
    _load_legacy_siunitx,
    _prefer_installed_styles,
    _replace_class,
    _disable_compatibility_mode,
    _drop_failing_package,
    clear_display_formulas,
    skip_runaway_paragraph,
    skip_fatal_paragraph,
)


def suggest_repairs(last_pass: FinishedPass) -> Iterator[Repair]:
    for find_repairs in REPAIR_FINDERS:
        yield from find_repairs(last_pass)
