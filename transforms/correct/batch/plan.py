"""Map input files to output paths, and validate them before anything is written."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from transforms.core.errors import UserError
from transforms.correct.batch.output_checks import (
    check_derived_target,
    check_distinct_files,
    check_log_target,
)
from transforms.correct.documents.discovery import (
    IMAGE_SUFFIXES,
    LAYOUT_SUFFIXES,
    PLAIN_SUFFIXES,
    TABLE_SUFFIXES,
    TEXT_SUFFIXES,
    InputFile,
    Locations,
    expand_uris,
    find_files,
    get_suffix,
    split_suffix,
)
from transforms.system import storage
from transforms.system.file_identity import get_file_identity, resolve_uri
from transforms.system.text_files import STANDARD_STREAM, is_stream


@dataclass(frozen=True, slots=True)
class Task:
    source: InputFile
    target: str


def plan_tasks(
    inputs: Locations, output_uri: str, log_uri: str | None = None, other_inputs: Sequence[str] = ()
) -> list[Task]:
    """Return one `Task` (source file and output path) for each file in `inputs`.

    If `inputs` is a single file, `output_uri` may be its output file. Otherwise `output_uri` is a
    directory that mirrors the input directory structure.
    """
    suffixes = TEXT_SUFFIXES + LAYOUT_SUFFIXES
    files_by_input = {uri: find_files(uri, suffixes) for uri in expand_uris(inputs)}
    directories = [uri for uri in files_by_input if _is_directory(uri)]
    is_directory = output_uri.endswith("/") or Path(storage.to_absolute_uri(output_uri)).is_dir()
    output_uri = (
        output_uri if output_uri == STANDARD_STREAM else storage.to_absolute_uri(output_uri)
    )
    if log_uri:
        check_log_target(log_uri)
    if len(files_by_input) == 1 and not directories and not is_directory:
        [[source]] = files_by_input.values()
        tasks = [Task(source, output_uri)]
    else:
        _check_output_directory(output_uri, list(files_by_input), directories)
        tasks = []
        for uri, files in files_by_input.items():
            needs_subdirectory = uri in directories and len(files_by_input) > 1
            names = [PurePosixPath(storage.to_absolute_uri(uri)).name] if needs_subdirectory else []
            directory = storage.join_uri(output_uri, *names)
            tasks += [
                Task(file, storage.join_uri(directory, _get_output_name(file.name)))
                for file in files
            ]
        tasks = _exclude_log(tasks, log_uri)
    for task in tasks:
        if get_suffix(task.source.location) in TABLE_SUFFIXES:
            raise UserError(
                f"{task.source.location} is a table, but `correct` accepts only text, JSON Lines "
                "and layout files"
            )
        is_pdf = get_suffix(task.source.location) == ".pdf"
        if get_suffix(task.target) in (".pdf", *PLAIN_SUFFIXES * is_pdf):
            raise UserError(f"a PDF's text is written only as hOCR: rename {task.target}")
        if get_suffix(task.target) in IMAGE_SUFFIXES:
            raise UserError(f"--output {task.target} has an image's suffix, but would hold text")
    targets = [(task.target, task.source.location) for task in tasks]
    sources = [*other_inputs, *(task.source.location for task in tasks)]
    check_distinct_files([*targets, (log_uri, "the log")] if log_uri else targets, sources)
    for task in tasks:
        if task.target != output_uri:
            check_derived_target(task.source.location, task.target, output_uri)
    return tasks


def _exclude_log(tasks: list[Task], log_uri: str | None) -> list[Task]:
    """Return `tasks` without the one whose source is the change log at `log_uri`.

    This applies only to a log found in an input directory, and only if other tasks remain.
    """
    if not log_uri or not storage.is_file(log_uri):
        return tasks
    log_identity, log_name = get_file_identity(log_uri), storage.get_basename(log_uri)

    def is_log(file: InputFile) -> bool:
        has_log_name = file.is_in_directory and storage.get_basename(file.location) == log_name
        return has_log_name and get_file_identity(file.location) == log_identity

    return [task for task in tasks if not is_log(task.source)] or tasks


def _get_output_name(name: str) -> str:
    stem, suffix = split_suffix(name)
    return f"{stem}.hocr" if suffix == ".pdf" else name


def _is_directory(uri: str) -> bool:
    return not is_stream(uri) and not storage.is_file(uri)


def _check_output_directory(
    output_uri: str, inputs: Sequence[str], directories: Sequence[str]
) -> None:
    if STANDARD_STREAM in inputs:
        raise UserError("standard input must be the only input, with a file or stdout as --output")
    if output_uri == STANDARD_STREAM or storage.is_file(output_uri):
        raise UserError(
            f"--output must be a directory for a directory or multiple inputs, got {output_uri}"
        )
    for directory in directories:
        if storage.join_uri(resolve_uri(output_uri), "").startswith(
            storage.join_uri(resolve_uri(directory), "")
        ):
            raise UserError(
                f"--output {output_uri} is inside the input {directory}, where corrections would "
                "overwrite or mix with the originals: choose a directory outside it"
            )
