"""Sandboxed execution of pdfTeX and BibTeX on one paper, within resource limits."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from transforms.compile.file_access import ENVIRONMENT, check_trace, get_trace_level
from transforms.compile.log import TexError, find_errors
from transforms.compile.stubs import DATA
from transforms.core.errors import MachineError, PaperError
from transforms.core.settings import Settings
from transforms.core.stopwatch import Stopwatch
from transforms.system.disk import compute_paper_quota
from transforms.system.sandbox import is_sandbox_available
from transforms.system.subprocesses import MAX_OUTPUT_BYTES, ProgramResult, run_program

STAGE = "compile"
# Directories of generated files. TeX searches FIRST before the paper's files, and LAST last.
WORK = "ocrpairs-work"
FIRST = f"{WORK}/first"
LAST = f"{WORK}/last"
JOB_FILE = f"{FIRST}/ocrpairs-job.tex"

# Log lines must not wrap. BibTeX is not given this: since TeX Live 2023 it rejects such a value.
_PDFTEX_ENVIRONMENT = {"max_print_line": "1000000"}
_MAX_WRITTEN_BYTES = 512 << 20
_TRACED_OUTPUT_BYTES = 256 << 20


@dataclass(frozen=True)
class Pass:
    """One run of pdfTeX. A draft pass writes no PDF."""

    log: str
    draft: bool
    stopped: bool
    aborted: bool
    pages: int

    @cached_property
    def errors(self) -> list[TexError]:
        return find_errors(self.log)

    @property
    def failed(self) -> bool:
        return self.stopped or not (self.draft or self.pages)

    @cached_property
    def error_line_count(self) -> int:
        """The number of source lines with an error, excluding the bibliography."""
        return len({(e.file, e.line) for e in self.errors if not e.file.endswith(".bbl")})

    @property
    def defect_count(self) -> int:
        return self.error_line_count + self.log.count("\nMissing character: ")

    def improves_on_pass(self, other_pass: Pass) -> bool:
        """Return whether this pass succeeded and is a significant improvement on `other_pass`.

        That requires `other_pass` to have failed or to have at least twice as many lines with
        errors.
        """
        return not self.failed and (
            other_pass.failed or 2 * self.error_line_count <= other_pass.error_line_count
        )


class TexEngine:
    """A runner of TeX programs. `stopwatch` accumulates compile time across a paper's attempts."""

    def __init__(
        self,
        directory: Path,
        main_file_name: str,
        *,
        plain: bool,
        settings: Settings,
        stopwatch: Stopwatch | None = None,
    ) -> None:
        self.directory = directory.resolve()
        self.job = re.sub(r"[^A-Za-z0-9_+-]", "-", Path(main_file_name).stem).lstrip("-") or "paper"
        self.plain = plain
        self._format = "pdftex" if plain else "pdflatex"
        self._limits = settings.limits
        self._stopwatch = stopwatch or Stopwatch()
        self._texmf = [Path(settings.texmf).resolve()] if settings.texmf else []
        main_directory = Path(main_file_name).parent.as_posix()
        # The directory name is untrusted, and Kpathsea expands $, ~ and braces in it.
        paper_directories = [
            ".",
            *(
                [f"./{main_directory}"]
                if re.fullmatch(r"[\w +./-]+", main_directory) and main_directory != "."
                else []
            ),
        ]
        extra = [f"{tree}//" for tree in self._texmf]
        search = ":".join([FIRST, str(DATA), *paper_directories, *extra, "", LAST])
        self._environment = {
            **ENVIRONMENT,
            "KPATHSEA_DEBUG": get_trace_level(),
            **dict.fromkeys(("TEXINPUTS", "BIBINPUTS", "BSTINPUTS"), search),
            "TFMFONTS": ":".join([FIRST, *extra, ""]),
            **dict.fromkeys(
                ("VFFONTS", "T1FONTS", "ENCFONTS", "TEXFONTMAPS"), ":".join([*extra, ""])
            ),
        }

    def get_output_path(self, suffix: str) -> Path:
        return self.directory / f"{self.job}{suffix}"

    def run_tex(self, *, draft: bool) -> Pass:
        for suffix in (".pdf", ".log"):
            self.get_output_path(suffix).unlink(missing_ok=True)
        program_result = self._run_sandboxed_program(
            "pdftex",
            f"-fmt={self._format}",
            f"-progname={self._format}",
            f"-jobname={self.job}",
            "-interaction=batchmode",
            "-no-shell-escape",
            "-no-parse-first-line",
            "-file-line-error",
            *(["-draftmode"] if draft else []),
            JOB_FILE,
            **_PDFTEX_ENVIRONMENT,
        )
        check_trace(program_result.output, JOB_FILE, [self.directory, DATA, *self._texmf])
        if b"fatal: memory exhausted" in program_result.output:
            limit = self._limits.memory_bytes >> 20
            raise PaperError(STAGE, "out_of_memory", f"pdfTeX needs more than {limit} MB")
        if not self.get_output_path(".log").is_file():
            # The log is opened before the paper is.
            raise MachineError(
                "pdfTeX cannot start; try `fmtutil-sys --all`: "
                + _get_output_without_trace(program_result)
            )
        log = self.get_output_path(".log").read_bytes().decode(errors="replace")
        aborted = program_result.returncode > 1
        if aborted:
            # With Kpathsea tracing enabled, pdfTeX aborts on an internal error and truncates the
            # log.
            bitmap = re.search(rb"Running mktexpk .* ([\w-]+)\n", program_result.output)
            cause = f"Font {bitmap[1].decode()} has no outline" if bitmap else "pdfTeX aborted"
            log += f"\n! {cause}.\n"
        ending = log[-4000:]
        written = re.search(r"^Output written on .* \((\d+) pages?, \d+ bytes\)", ending, re.M)
        pages = int(written[1]) if written and self.get_output_path(".pdf").is_file() else 0
        if pages > self._limits.pages or ": Too many pages." in ending:
            raise PaperError(STAGE, "too_many_pages", f"the limit is {self._limits.pages} pages")
        stopped = aborted or "Fatal error occurred" in ending
        return Pass(log, draft, stopped, aborted, pages)

    def run_bibtex(self, job_name: str) -> None:
        """Run BibTeX on `job_name`.aux. Raises `MachineError` if BibTeX itself is broken."""
        log_file = self.directory / f"{job_name}.blg"
        log_file.unlink(missing_ok=True)
        program_result = self._run_sandboxed_program("bibtex", "-terse", job_name)
        # BibTeX opens its log before it reads any of the paper's files.
        if not log_file.is_file():
            raise MachineError(
                f"BibTeX cannot start (exit status {program_result.returncode}): "
                f"{_get_output_without_trace(program_result)}"
            )

    def find_installed_files(self, names: list[str]) -> set[str]:
        """Return the subset of `names` that is installed in TeX Live."""
        command = ["kpsewhich", "-progname=pdflatex", "--", *names]
        program_result = run_program(
            command,
            directory=self.directory,
            timeout_seconds=self._limits.compile_seconds,
            environment=ENVIRONMENT,
            sandboxed=True,
        )
        return {
            Path(line).name for line in program_result.output.decode(errors="replace").splitlines()
        }

    def _run_sandboxed_program(self, *command: str, **variables: str) -> ProgramResult:
        remaining_seconds = self._limits.compile_seconds - self._stopwatch.seconds[STAGE]
        max_output_bytes = MAX_OUTPUT_BYTES if is_sandbox_available() else _TRACED_OUTPUT_BYTES
        with self._stopwatch(STAGE):
            program_result = run_program(
                command,
                directory=self.directory,
                timeout_seconds=remaining_seconds,
                memory_bytes=self._limits.memory_bytes,
                environment=self._environment | variables,
                sandboxed=True,
                readable_paths=[DATA, *self._texmf],
                max_written_bytes=min(_MAX_WRITTEN_BYTES, compute_paper_quota(self.directory)),
                max_output_bytes=max_output_bytes,
            )
        if program_result.timed_out:
            limit = self._limits.compile_seconds
            raise PaperError(STAGE, "timeout", f"{command[0]} exceeded the timeout of {limit} s")
        if program_result.exceeded_write_limit or len(program_result.output) >= max_output_bytes:
            raise PaperError(
                STAGE, "too_much_output", f"{command[0]} exceeded the output size limit"
            )
        return program_result


def _get_output_without_trace(program_result: ProgramResult) -> str:
    """Return program output without the debug lines of Kpathsea, TeX's file search library."""
    return re.sub(rb"kdebug:.*\n", b"", program_result.output).decode(errors="replace").strip()
