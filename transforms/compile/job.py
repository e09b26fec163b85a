"""Job setup: generated TeX files, and the repairs that can be determined before the first pass."""

import posixpath
import re
import shutil
from functools import partial
from pathlib import Path

from transforms.compile.engine import FIRST, JOB_FILE, LAST, WORK, TexEngine
from transforms.compile.sources import (
    INPUT,
    Sources,
    encode_as_source_text,
    read_source,
    write_source,
)
from transforms.compile.stubs import (
    IMPLICIT_PACKAGES,
    LANGUAGES,
    make_missing_input_stub,
    make_overrides,
    make_stub,
)
from transforms.compile.typefaces import Typeface
from transforms.compile.unicode_math import declare_math_characters

# Repairs add lines to this file, which TeX reads just before the paper.
REPAIRS_FILE = f"{FIRST}/ocrpairs-repairs.tex"
_TYPEFACE_FILE = f"{FIRST}/ocrpairs-typeface.tex"
_PRELUDE_FILE = f"{FIRST}/ocrpairs-prelude.tex"
SAFE_NAME = re.compile(r"[\w+-][\w+.-]{0,99}(/[\w+-][\w+.-]{0,99}){0,9}", re.ASCII)


def ensure_safe_main_name(directory: Path, main_file_name: str) -> str:
    """Return `main_file_name`, or the name of a new copy if TeX would misparse that name."""
    if SAFE_NAME.fullmatch(main_file_name) and "." in posixpath.basename(main_file_name):
        return main_file_name
    parent_directory = posixpath.dirname(main_file_name)
    copy = posixpath.join(
        parent_directory if SAFE_NAME.fullmatch(parent_directory) else "", "ocrpairs-main.tex"
    )
    shutil.copyfile(directory / main_file_name, directory / copy)
    return copy


def set_up_job(
    sources: Sources, engine: TexEngine, *, plain: bool, prelude: str, max_pages: int
) -> list[str]:
    """Write the job's files and return the names of the repairs applied."""
    directory = engine.directory
    shutil.rmtree(directory / WORK, ignore_errors=True)
    (directory / WORK).unlink(missing_ok=True)
    files = {f"{FIRST}/{name}": text for name, text in make_overrides(sources.text).items()}
    files |= {f"{LAST}/{name}": text for name, text in _make_stubs(sources, plain).items()}
    files |= {REPAIRS_FILE: "", _TYPEFACE_FILE: "", _PRELUDE_FILE: encode_as_source_text(prelude)}
    files[JOB_FILE] = _make_job(sources, plain, max_pages)
    for name, text in files.items():
        write_source(directory / name, text)
    return _redirect_inputs(sources) + _remove_early_endinput(sources)


def set_typeface(engine: TexEngine, typeface: Typeface | None) -> None:
    text = f"\\AddToHook{{begindocument/end}}{{{typeface.preamble}\n}}\n" if typeface else ""
    write_source(engine.directory / _TYPEFACE_FILE, text)


def _make_job(sources: Sources, plain: bool, max_pages: int) -> str:
    lines = [r"\catcode`\@=11 \input ocrpairs-start.tex"]
    start = ""
    if not plain:
        lines += [r"\input ocrpairs-latex.tex", rf"\opc@limitpages{{{max_pages}}}"]
        if sources.is_utf8:
            lines += [r"\input ocrpairs-unicode.tex", declare_math_characters(sources.text)]
        else:
            lines.append(r"\opc@eightbit")
        undefined = sources.commands - sources.defined_commands
        lines += [
            rf"\opc@want{{{command}}}{{{package}}}"
            for package, commands in IMPLICIT_PACKAGES.items()
            for command in commands.split()
            if command in undefined and package not in sources.packages
        ]
    elif "topmatter" in sources.commands and not re.search(r"\\input\W*amstex", sources.text):
        # Written for a format that has AMS-TeX built in.
        start = r"\input amstex "
    # Terminate a paper that lacks an ending. It is tokenized first, as catcodes may change.
    ending = r"\par\vfill\supereject\pdfprimitive\end" if plain else r"\end{document}"
    lines += [
        r"\input ocrpairs-repairs.tex \input ocrpairs-typeface.tex",
        r"\catcode`\@=12 \input ocrpairs-prelude.tex",
        rf"\def\ocrpairsjob{{{start}\pdfprimitive\input{{\detokenize{{./{encode_as_source_text(sources.main)}}}}}"
        rf"{ending}}}\ocrpairsjob",
    ]
    return "\n".join(lines) + "\n"


def _make_stubs(sources: Sources, plain: bool) -> dict[str, str]:
    """Return stub contents by file name. TeX uses a stub only if the real file is missing."""
    names = [f"{name}.sty" for name in sources.packages | sources.indirect_packages]
    # The main style of LaTeX 2.09 is first looked up as a class.
    is_latex209 = "documentstyle" in sources.commands
    names += [
        f"{n}.cls" for n in sources.classes if not (is_latex209 and sources.locate_file(f"{n}.sty"))
    ]
    stubs = {name: make_stub(name) for name in names}
    stubs |= LANGUAGES if "german" in sources.text + sources.styles_text else {}
    for match in INPUT.finditer(sources.text):
        name = _strip_unsafe_directories(match["braced"] or match["bare"])
        name = name if "." in posixpath.basename(name) else f"{name}.tex"
        # A missing file is fatal for the primitive \input, but not for LaTeX's braced form.
        missing = make_missing_input_stub(name) if plain or match["bare"] else None
        stubs[name] = stubs.get(name) or make_stub(name, plain=plain) or missing
    return {
        name: text
        for name, text in stubs.items()
        if text and SAFE_NAME.fullmatch(name) and not sources.locate_file(name)
    }


def _strip_unsafe_directories(name: str) -> str:
    return name if SAFE_NAME.fullmatch(name) else posixpath.basename(name)


def _remove_early_endinput(sources: Sources) -> list[str]:
    """Comment out `\\endinput` lines in the preamble and return the names of repairs applied."""
    main = encode_as_source_text(sources.main)
    preamble, begins, _ = sources.text_by_file[main].partition(r"\begin{document}")
    if not (begins and r"\endinput" in preamble):
        return []
    preamble, begins, body = read_source(sources.files[main]).rpartition(begins)
    preamble, count = re.subn(r"(?m)^[ \t]*\\endinput\b", "%", preamble)
    write_source(sources.files[main], preamble + begins + body)
    return ["early_endinput"] * bool(count)


def _redirect_inputs(sources: Sources) -> list[str]:
    """Rewrite unresolvable input paths to bundled or installed files; return the repair names."""
    repairs = []

    def redirect_input(parent_directory: str, match: re.Match[str]) -> str:
        name = match["braced"] or match["bare"]
        if (
            sources.packages & {"subfiles", "import"}
            and "../" not in name
            and sources.locate_file(f"{parent_directory}/{name}")
        ):
            return match[0]  # These packages search the including file's directory.
        escapes_directory = name.startswith(("/", "~", "$")) or "../" in name
        if not escapes_directory and (sources.locate_file(name) or "/" not in name):
            return match[0]
        target = sources.locate_file_by_basename(name) or (
            escapes_directory and posixpath.basename(name)
        )
        if not target:
            return match[0]
        repairs.append(f"moved_input:{posixpath.basename(name)}")
        return match[0][: match[0].rindex(name)] + target + ("}" if match["braced"] else "")

    for name, visible in sources.text_by_file.items():
        if any("/" in match[0] for match in INPUT.finditer(visible)):
            path = sources.files[name]
            write_source(
                path, INPUT.sub(partial(redirect_input, posixpath.dirname(name)), read_source(path))
            )
    return repairs
