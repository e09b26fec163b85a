"""Compilation of TeX source to PDF with the fewest passes needed to resolve cross-references."""

from dataclasses import dataclass
from pathlib import Path

from transforms.compile.bibliography import Bibliography
from transforms.compile.engine import STAGE, Pass, TexEngine
from transforms.compile.job import ensure_safe_main_name, set_typeface, set_up_job
from transforms.compile.log import extract_excerpt, find_recorded_repairs, normalize_log
from transforms.compile.references import AuxiliarySnapshot, expects_second_pass
from transforms.compile.repair import FinishedPass, Repair
from transforms.compile.repairs import suggest_repairs
from transforms.compile.sources import Sources
from transforms.compile.typefaces import Typeface
from transforms.core.errors import PaperError
from transforms.core.settings import Settings
from transforms.core.stopwatch import Stopwatch
from transforms.ingest.main_file import MainFile

MAX_REPAIRS = 16
_MAX_RERUNS = 3


@dataclass(frozen=True)
class TypesetResult:
    """A compilation result. `log` is the last pass's log, with each error prefixed by "! "."""

    pdf: Path
    log: str
    repairs: tuple[str, ...]
    typeface: str
    pages: int
    passes: int
    # The contents of the .bbl file, or an empty string.
    bibliography: str


def typeset_paper(
    directory: Path,
    main_file: MainFile,
    *,
    prelude: str,
    settings: Settings,
    typeface: Typeface | None = None,
    stopwatch: Stopwatch | None = None,
) -> TypesetResult:
    """Compile the paper in `directory`, modifying its files in place.

    `prelude` is TeX code that is executed before `main_file`.
    """
    try:
        return _run_passes(directory.resolve(), main_file, prelude, settings, typeface, stopwatch)
    except (IsADirectoryError, NotADirectoryError, FileExistsError) as error:
        raise PaperError(
            STAGE, "name_clash", f"a file and a directory have the same name: {error}"
        ) from None


def _run_passes(
    directory: Path,
    main_file: MainFile,
    prelude: str,
    settings: Settings,
    typeface: Typeface | None,
    stopwatch: Stopwatch | None,
) -> TypesetResult:
    plain = main_file.format == "plain"
    sources = Sources(directory, ensure_safe_main_name(directory, main_file.path))
    engine = TexEngine(
        directory, main_file.path, plain=plain, settings=settings, stopwatch=stopwatch
    )
    setup_repairs = set_up_job(
        sources, engine, plain=plain, prelude=prelude, max_pages=settings.limits.pages
    )
    job = _PassRunner(sources, engine)

    typeface = None if plain else typeface
    # A first pass in the original fonts is the baseline for detecting typeface errors.
    draft = expects_second_pass(sources, plain=plain) or typeface is not None
    result = job.run_repaired_pass(draft=draft)
    if job.has_new_bibliography:
        result = job.run_repaired_pass(draft=True)
    if typeface:
        if typeface_pass := job.try_typeface(typeface, result):
            result = typeface_pass
        else:
            typeface = None
    for _ in range(_MAX_RERUNS):
        if result.draft or job.has_new_references or job.has_new_bibliography:
            result = job.run_repaired_pass(draft=False)

    repairs = (
        setup_repairs + job.repairs + job.bibliography.repairs + find_recorded_repairs(result.log)
    )
    return TypesetResult(
        pdf=engine.get_output_path(".pdf"),
        log=normalize_log(result.log),
        repairs=tuple(dict.fromkeys(repairs)),
        typeface=typeface.name if typeface else "",
        pages=result.pages,
        passes=job.pass_count,
        bibliography=job.bibliography.text,
    )


class _PassRunner:
    """A runner of repeated pdfTeX passes for one paper, which holds the state between passes."""

    def __init__(self, sources: Sources, engine: TexEngine) -> None:
        self._sources = sources
        self._engine = engine
        self._tried: set[str] = set()
        self._auxiliary = AuxiliarySnapshot(engine.directory, {})
        self.repairs: list[str] = []
        self.pass_count = 0
        self.has_new_references = False
        self.has_new_bibliography = False
        self.bibliography = Bibliography(sources, engine)
        self.bibliography.prepare_bbl()

    def run_repaired_pass(self, *, draft: bool) -> Pass:
        result = self._run_pass(draft)
        is_current = True
        while repair := self._choose_repair(result):
            self._tried.add(repair.name)
            inverse_repair = repair.apply_changes()
            attempt = self._run_pass(draft)
            is_current = not repair.is_trial or attempt.improves_on_pass(result)
            if is_current:
                self.repairs.append(repair.name)
                result = attempt
            else:
                inverse_repair.apply_changes()
        if result.failed:
            reason = "tex_stopped" if result.stopped else "no_pages"
            raise PaperError(STAGE, reason, extract_excerpt(result.log))
        if not is_current:
            # The output files on disk are from a reverted trial.
            result = self._run_pass(draft)
        self._accept_pass(result)
        return result

    def try_typeface(self, typeface: Typeface, baseline_pass: Pass) -> Pass | None:
        set_typeface(self._engine, typeface)
        result = self._run_pass(draft=False)
        if result.failed or result.defect_count > baseline_pass.defect_count:
            set_typeface(self._engine, None)
            return None
        self._accept_pass(result)
        return result

    def _choose_repair(self, pass_result: Pass) -> Repair | None:
        if len(self._tried) == MAX_REPAIRS:
            return None
        is_last = len(self._tried) == MAX_REPAIRS - 1
        repairs = suggest_repairs(FinishedPass(pass_result, self._sources, self._engine, is_last))
        return next((repair for repair in repairs if repair.name not in self._tried), None)

    def _run_pass(self, draft: bool) -> Pass:
        """Run one pass, starting from the auxiliary files of the last accepted pass."""
        self._auxiliary.restore_files()
        self.pass_count += 1
        return self._engine.run_tex(draft=draft)

    def _accept_pass(self, pass_result: Pass) -> None:
        before, self._auxiliary = (
            self._auxiliary,
            AuxiliarySnapshot.from_directory(self._engine.directory),
        )
        self.has_new_references = self._auxiliary.has_changed_references(
            before, pass_result.log, self._sources
        )
        self.has_new_bibliography = self.bibliography.update_citations(self._auxiliary.citations)
