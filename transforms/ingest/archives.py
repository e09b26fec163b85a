"""Resolution of paths, directories and glob patterns into input files and paper directories."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from transforms.core.errors import UserError
from transforms.core.identifiers import parse_arxiv_id
from transforms.ingest import names
from transforms.system import storage
from transforms.system.globs import expand_glob
from transforms.system.storage import FileInfo

MIN_INPUT_AGE_SECONDS = 3
BATCH_INPUTS = 1000
BATCH_BYTES = 400 << 20
_HEAD_BYTES = 1 << 20
_SUBDIRECTORY_INPUT = re.compile(rb"\\(input|include|import|subfile)\s*\{[\w.-]+/")
_DOCUMENT_START = re.compile(rb"(^|\r)[^%\r\n]*\\(document(class|style)|bye\b)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Input:
    """An input file or paper directory, identified by its URI, size and modification time."""

    location: str
    size: int
    modified_ns: int
    is_folder: bool = False


def list_inputs(
    patterns: Iterable[str | Input], *, output: str | None = None, watching: bool = False
) -> list[Input]:
    """Return the distinct inputs matching `patterns`, in order, excluding paths under `output`.

    With `watching`, a directory in `patterns` is treated as a possibly empty collection of papers,
    and inputs modified in the last `MIN_INPUT_AGE_SECONDS` are omitted until a later poll. `Input`
    objects in `patterns` are returned unchanged.
    """
    unique_inputs: dict[Input, None] = {}
    for pattern in patterns:
        if isinstance(pattern, Input):
            unique_inputs[pattern] = None
            continue
        uri = storage.to_absolute_uri(pattern)
        inputs = list(_find_inputs(uri, output, is_watched=watching))
        if not inputs:
            inputs = [item for match in expand_glob(uri) for item in _find_inputs(match, output)]
        if not (inputs or watching):
            problem = "contains no papers" if storage.is_directory(uri) else "matches no file"
            raise UserError(f"{pattern} {problem}")
        unique_inputs.update(
            (item, None) for item in inputs if not (watching and _is_recent_input(item))
        )
    return [*unique_inputs]


def batch_inputs(inputs: Iterable[Input]) -> Iterator[tuple[Input, ...]]:
    """Group `inputs` into batches for indexing and planning, bounded by count and total size."""
    batch: list[Input] = []
    size = 0
    for item in inputs:
        batch.append(item)
        size += item.size
        if len(batch) >= BATCH_INPUTS or size >= BATCH_BYTES:
            yield tuple(batch)
            batch, size = [], 0
    if batch:
        yield tuple(batch)


def is_input_unchanged(input_file: Input) -> bool:
    if input_file.is_folder:
        return _make_directory_input(input_file.location) == input_file
    file = storage.stat_file(input_file.location)
    return file is not None and _make_file_input(file) == input_file


def iter_parent_directories(uri: str) -> Iterator[str]:
    while (uri := uri.rpartition("/")[0]).partition("/")[2]:
        yield uri


def contains_multiple_papers(directory: str) -> bool:
    """Return whether `directory`, previously a single paper, now contains several papers."""
    files, subdirectories = _list_papers(directory)
    papers = [
        file
        for file in files
        if names.is_tex_path(file.location) or names.is_packed_paper(file.location)
    ]
    return len(papers) + len(subdirectories) > 1 and not _is_single_paper(
        directory, files, subdirectories
    )


def is_tex_fragment(source: str) -> bool:
    r"""Return whether the TeX file `source` has no LaTeX class declaration or plain TeX `\bye`."""
    with suppress(FileNotFoundError):
        return not _DOCUMENT_START.search(storage.read_bytes(source, 0, _HEAD_BYTES))
    return False


def list_paper_files(directory: str) -> list[FileInfo]:
    """List the files in `directory`, excluding hidden files and symlinks that point outside it."""
    if storage.is_remote_uri(directory):
        files = storage.list_files(directory)
        return [file for file in files if "/." not in file.location.removeprefix(directory)]
    root = Path(directory).resolve()

    def walk_directory(parent: str) -> Iterator[FileInfo]:
        files, subdirectories = storage.list_directory(parent)
        for file in files:
            path = Path(file.location)
            if not path.name.startswith(".") and path.resolve().is_relative_to(root):
                yield file
        for subdirectory in map(Path, subdirectories):
            if not (subdirectory.name.startswith(".") or subdirectory.is_symlink()):
                yield from walk_directory(str(subdirectory))

    return list(walk_directory(directory))


def _find_inputs(uri: str, output: str | None, *, is_watched: bool = False) -> Iterator[Input]:
    if output and f"{uri}/".startswith(f"{output}/"):
        return
    if file := storage.stat_file(uri):
        yield _make_file_input(file)
    else:
        yield from _find_directory_inputs(uri, output, is_watched, frozenset())


def _find_directory_inputs(
    directory: str, output: str | None, is_watched: bool, ancestors: frozenset[str]
) -> Iterator[Input]:
    real_path = directory if storage.is_remote_uri(directory) else str(Path(directory).resolve())
    if directory == output or real_path in ancestors:
        return
    files, subdirectories = _list_papers(directory)
    if not is_watched and _is_single_paper(directory, files, subdirectories):
        if output and output.startswith(f"{directory}/"):
            raise UserError(f"output {output} must be outside the paper directory {directory}")
        yield _make_directory_input(directory)
        return
    yield from (
        _make_file_input(file) for file in files if not names.is_tex_dependency(file.location)
    )
    for subdirectory in subdirectories:
        yield from _find_directory_inputs(subdirectory, output, False, ancestors | {real_path})


def _list_papers(directory: str) -> tuple[list[FileInfo], list[str]]:
    files, subdirectories = storage.list_directory(directory)
    files = [
        file for file in files if not names.is_ignored_path(storage.get_basename(file.location))
    ]
    return files, [
        subdirectory
        for subdirectory in subdirectories
        if not names.is_ignored_path(storage.get_basename(subdirectory))
    ]


def _is_single_paper(
    directory: str, files: Sequence[FileInfo], subdirectories: Sequence[str]
) -> bool:
    """Return whether `directory` is one unpacked paper rather than a collection of papers."""
    paths = [file.location for file in files]
    sources = [path for path in paths if names.is_tex_path(path)]
    if not sources:
        return bool(parse_arxiv_id(directory)) and not any(map(names.is_packed_paper, paths))
    if parse_arxiv_id(directory):
        return True
    if sum(parse_arxiv_id(path) is not None for path in [*paths, *subdirectories]) > len(sources):
        return False
    papers = {*sources, *filter(names.is_packed_paper, paths)}
    if len(papers) == 1 or any(map(names.is_tex_dependency, paths)):
        return True
    if len(papers) > 2 * len(sources):
        return False
    heads = (storage.read_bytes(source, 0, _HEAD_BYTES) for source in sources)
    return any(
        not _DOCUMENT_START.search(head) or _SUBDIRECTORY_INPUT.search(head) for head in heads
    )


def _make_file_input(file: FileInfo) -> Input:
    return Input(file.location, file.size, file.modified_ns)


def _make_directory_input(directory: str) -> Input:
    files = list_paper_files(directory)
    newest = max((file.modified_ns for file in files), default=0)
    return Input(directory, sum(file.size for file in files), newest, is_folder=True)


def _is_recent_input(input_file: Input) -> bool:
    return abs(time.time() - input_file.modified_ns / 1e9) < MIN_INPUT_AGE_SECONDS
