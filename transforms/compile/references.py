"""Comparison of TeX's auxiliary files to decide whether another pass is needed."""

import re
from dataclasses import dataclass
from pathlib import Path

from transforms.compile.sources import Sources, read_source, split_names, write_source
from transforms.mark.marks import MARK

_SUFFIXES = (".aux", ".toc", ".lof", ".lot")
_REFERENCING_COMMAND = re.compile(r"\w*(?:ref|[Cc]ite)\w*|tableofcontents|listof(?:figures|tables)")
_NON_REFERENCING_COMMANDS = {
    "href",
    "refname",
    "reference",
    "references",
    "refstepcounter",
    "thanksref",
}
# Only a label's number is compared: page and title changes do not affect sentences.
_DEFINITION = re.compile(
    r"^\\newlabel\{([^{}]*)\}\{(\{(?:[^{}]|\{[^{}]*\})*\})|^\\bibcite\{([^{}]*)\}(.*)", re.MULTILINE
)


def expects_second_pass(sources: Sources, *, plain: bool) -> bool:
    if plain and not re.search(r"\\input\W*(?:eplain|btxmac)", sources.text):
        return False
    return any(
        _REFERENCING_COMMAND.fullmatch(name)
        for name in sources.commands - _NON_REFERENCING_COMMANDS
    )


@dataclass(frozen=True)
class AuxiliarySnapshot:
    """A snapshot of the .aux and table-of-contents files.

    TeX marker commands are removed, so that the next pass does not emit their IDs twice.
    """

    directory: Path
    files: dict[Path, str]

    @classmethod
    def from_directory(cls, directory: Path) -> AuxiliarySnapshot:
        return cls(
            directory, {path: MARK.sub("", read_source(path)) for path in _find_files(directory)}
        )

    def restore_files(self) -> None:
        for path in _find_files(self.directory):
            path.unlink()
        for path, text in self.files.items():
            write_source(path, text)

    @property
    def citations(self) -> list[str] | None:
        """The citation keys in order, or None if the paper does not use a .bbl file."""
        text = "".join(self.files.values())
        if r"\bibdata" not in text:
            return None
        keys = split_names(",".join(re.findall(r"\\citation\{([^{}]*)\}", text)))
        # REVTeX passes options to its styles by citing synthetic entries.
        return [key for key in keys if not key.endswith("Control")]

    def has_changed_references(
        self, previous_snapshot: AuxiliarySnapshot, log: str, sources: Sources
    ) -> bool:
        """Return whether a reference or citation would render differently in another pass."""
        old = previous_snapshot._find_definitions()
        undefined = set(re.findall(r"(?:Reference|Citation) [`'](.*?)' .*undefined", log))
        # Other packages, such as acronym, also store names in the .aux file.
        others = set(re.findall(r"Warning: \w+ [`'](.*?)' is not defined", log))
        if any(
            self._contains_name(name) and not previous_snapshot._contains_name(name)
            for name in others
        ):
            return True
        return any(
            key in sources.text if (kind, key) in old else key in undefined
            for (kind, key), value in self._find_definitions().items()
            if old.get((kind, key)) != value
        )

    def _contains_name(self, name: str) -> bool:
        return any(f"{{{name}}}" in text for text in self.files.values())

    def _find_definitions(self) -> dict[tuple[str, str], str]:
        return {
            ("label", label) if label else ("citation", key): number or text
            for label, number, key, text in _DEFINITION.findall("\n".join(self.files.values()))
        }


def _find_files(directory: Path) -> list[Path]:
    return sorted(
        path
        for path in directory.rglob("*")
        if path.suffix in _SUFFIXES and not path.name.startswith("ocrpairs-") and path.is_file()
    )
