"""Data types for a source repair and for the pdfTeX pass whose errors it addresses."""

from dataclasses import dataclass
from pathlib import Path

from transforms.compile.engine import Pass, TexEngine
from transforms.compile.job import REPAIRS_FILE
from transforms.compile.sources import Sources, read_source, write_source

# Errors on this many lines suggest a common cause, which justifies a trial pass.
MIN_SEVERE_ERROR_LINES = 20


@dataclass(frozen=True)
class Repair:
    """A set of file changes that may fix a TeX error.

    `files` maps each path to its new contents, or to None to delete it. If `is_trial`, the repair
    is reverted unless it improves the next pass.
    """

    name: str
    files: dict[Path, str | None]
    is_trial: bool = False

    def apply_changes(self) -> Repair:
        """Write the changes and return the inverse repair."""
        before = {path: read_source(path) if path.is_file() else None for path in self.files}
        for path, text in self.files.items():
            if text is None:
                path.unlink(missing_ok=True)
            else:
                write_source(path, text)
        return Repair(self.name, before)


@dataclass(frozen=True)
class FinishedPass:
    """The result of one pdfTeX run, with the paper's sources and the TeX engine."""

    result: Pass
    sources: Sources
    engine: TexEngine
    is_last_attempt: bool

    @property
    def has_severe_errors(self) -> bool:
        return self.result.failed or self.result.error_line_count >= MIN_SEVERE_ERROR_LINES

    def get_path(self, name: str) -> Path:
        return self.engine.directory / name

    def make_prelude_change(self, line: str) -> dict[Path, str | None]:
        """Return the file change that executes the TeX `line` before the paper."""
        path = self.get_path(REPAIRS_FILE)
        return {path: f"{read_source(path)}{line}\n"}
