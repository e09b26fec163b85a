"""Static analysis of a paper's source before compilation.

Text is decoded as Latin-1, which maps bytes to characters one to one. The regex searches are
heuristic: a false negative causes an extra pass or a repair.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from transforms.mark.marks import MARK

INPUT = re.compile(
    r"\\(?:input|include|subfile)(?![A-Za-z@])\s*"
    r"(?:\{\s*(?P<braced>[^{}\\#\n]+?)\s*\}|(?P<bare>[^\s{}\\#%]+))"
)
_IMPORT = r"\\(?:sub)?(?:import|inputfrom|includefrom)\*?\s*\{(?P<at>[^{}]*)\}\s*\{(?P<of>[^{}]*)\}"
_INCLUSION = re.compile(f"{INPUT.pattern}|{_IMPORT}")
_COMMENT = re.compile(r"(\\.)|%[^\r\n]*(?:\r\n?|\n)?")
_OPTIONS = r"(?:\[([^\[\]]*)\]\s*)?"
_PACKAGES = re.compile(rf"\\(?:usepackage|RequirePackage)\s*{_OPTIONS}\{{([^{{}}]*)\}}")
_CLASS = re.compile(rf"\\(?:document(?:class|style)|LoadClass\w*)\s*{_OPTIONS}\{{([^{{}}]*)\}}")
_MAX_INPUT_DEPTH = 15  # TeX's own limit
_MAX_SOURCE_BYTES = 32 << 20


def read_source(path: Path) -> str:
    return path.read_bytes().decode("latin-1")


def write_source(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode("latin-1"))


def encode_as_source_text(name: str) -> str:
    """Return the UTF-8 bytes of `name` decoded as Latin-1, to match source text."""
    return name.encode(errors="surrogateescape").decode("latin-1")


def split_names(comma_separated_names: str) -> list[str]:
    return [name for part in comma_separated_names.split(",") if (name := part.strip())]


@dataclass
class Sources:
    """A paper's files, and its text in reading order without marker commands or comments."""

    directory: Path
    main: str

    def __post_init__(self) -> None:
        paths = sorted(path for path in self.directory.rglob("*") if path.is_file())
        self.files = {
            encode_as_source_text(path.relative_to(self.directory).as_posix()): path
            for path in paths
        }
        self._by_lower_case = {name.lower(): name for name in self.files}
        self.main_directory = posixpath.dirname(encode_as_source_text(self.main))
        self.text_by_file: dict[str, str] = {}
        self.text = "".join(self._expand_inputs(encode_as_source_text(self.main), 0))

    def locate_file(self, name: str, suffix: str = ".tex") -> str | None:
        """Return the file that `name` resolves to from the root or the main file's directory."""
        for base in ("", self.main_directory):
            path = posixpath.normpath(posixpath.join(base, name)).lower()
            if file_name := self._by_lower_case.get(path + suffix) or self._by_lower_case.get(path):
                return file_name
        return None

    def locate_file_by_basename(self, name: str, suffix: str = ".tex") -> str | None:
        """Return the result of `locate_file`, or else any file with the same base name."""
        leaf = posixpath.basename(name).lower()
        basename_matches = (
            file_name
            for lower, file_name in self._by_lower_case.items()
            if posixpath.basename(lower) in (leaf, leaf + suffix)
        )
        return self.locate_file(name, suffix) or next(basename_matches, None)

    def list_files_by_suffix(self, *suffixes: str) -> list[Path]:
        return [path for name, path in self.files.items() if name.lower().endswith(suffixes)]

    @cached_property
    def styles_text(self) -> str:
        """The source text of the paper's own class and package files, which may load others."""
        return "\n".join(map(_read_stripped_source, self.list_files_by_suffix(".sty", ".cls")))

    @cached_property
    def classes(self) -> list[str]:
        return [match[2].strip() for match in _CLASS.finditer(self.text + self.styles_text)]

    @cached_property
    def packages(self) -> set[str]:
        """The packages that the paper loads directly, including LaTeX 2.09 style options."""
        lists = [match[2] for match in _PACKAGES.finditer(self.text)]
        lists += [
            match[1] or "" for match in _CLASS.finditer(self.text) if "style" in match[0][:14]
        ]
        return set(split_names(",".join(lists)))

    @cached_property
    def indirect_packages(self) -> set[str]:
        return set(split_names(",".join(m[2] for m in _PACKAGES.finditer(self.styles_text))))

    @cached_property
    def commands(self) -> set[str]:
        """The names of the commands and environments that occur in the text."""
        matches = re.findall(r"\\begin\s*\{([A-Za-z]+)|\\([A-Za-z]+)", self.text)
        return {environment or command for environment, command in matches}

    @cached_property
    def defined_commands(self) -> set[str]:
        definition = r"\\(?:[egx]?def|let|newcommand|providecommand|newenvironment)\*?[\s{\\]+"
        text = "".join([self.text, *map(_read_stripped_source, self.list_files_by_suffix(".sty"))])
        return set(re.findall(definition + "([A-Za-z]+)", text))

    @cached_property
    def is_utf8(self) -> bool:
        # If the text is ASCII, detect the encoding from the .bbl files.
        text = (
            "".join(map(_read_stripped_source, self.list_files_by_suffix(".bbl")))
            if self.text.isascii()
            else self.text
        )
        try:
            text.encode("latin-1").decode()
        except UnicodeDecodeError:
            return False
        return True

    def _expand_inputs(self, name: str, depth: int) -> Iterator[str]:
        text = self.text_by_file[name] = _read_stripped_source(self.files[name])
        position = 0
        for match in _INCLUSION.finditer(text):
            yield text[position : match.end()] + " "
            position = match.end()
            input_name = (
                match["braced"] or match["bare"] or posixpath.join(match["at"], match["of"])
            )
            child = self.locate_file(input_name) or self.locate_file(
                f"{posixpath.dirname(name)}/{input_name}"
            )
            if child and child not in self.text_by_file and depth < _MAX_INPUT_DEPTH:
                yield from self._expand_inputs(child, depth + 1)
        yield text[position:] + "\n"


def _read_stripped_source(path: Path) -> str:
    if path.stat().st_size > _MAX_SOURCE_BYTES:
        return ""
    return _COMMENT.sub(r"\1", MARK.sub("", read_source(path)))
