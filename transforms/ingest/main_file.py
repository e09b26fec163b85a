"""Selection of the main file that TeX compiles."""

import math
import posixpath
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from transforms.core.errors import PaperError
from transforms.core.records import Status
from transforms.ingest import contents
from transforms.ingest.directives import read_directives
from transforms.ingest.outline import Outline, outline_source

STAGE = "main_file"
_MAX_CANDIDATES = 100
_MIN_FALLBACK_WORD_FRACTION = 0.3
_PDF_WRAPPER_WORDS = 50
_PART_CLASSES = frozenset({"subfiles", "standalone"})
_TALK_AND_LETTER_CLASSES = frozenset({"beamer", "slides", "letter", "scrlttr2"})
_COMMON_STEMS = frozenset({"main", "ms", "paper", "manuscript", "article", "arxiv"})
_ATTACHMENT_NAME = re.compile(
    r"referee|rebuttal|cover[_-]?letter|supplement|supporting|suppmat"
    r"|(?<![a-z])(?:(?:cover|suppl?)s?(?![a-z])|e?s[im]\.tex$)"
)
_EXTRA_NAME = re.compile(
    rf"{_ATTACHMENT_NAME.pattern}|template|symbols|instruct|readme|natbib|natnotes"
    r"|(?<![a-z])(?:(?:aps|aip|aas)?(?:sample|samp|guide|doc)|example|demo|reply|response|letter"
    r"|diff)s?(?![a-z])"
)
_BACKUP_NAME = re.compile(r"(?<![a-z])(?:old|bak|backup|orig|copy|save|prev)(?![a-z])|[~#]$")


@dataclass(frozen=True)
class MainFile:
    r"""A main file with its TeX format, document class and dependencies.

    `styles` lists its packages or LaTeX 2.09 style options, followed by its `\input` files.
    `missing_inputs` lists the directly or indirectly included files absent from the submission.
    """

    path: str
    format: str
    document_class: str = ""
    styles: tuple[str, ...] = ()
    missing_inputs: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class _MainFileCandidate:
    main: MainFile
    is_complete: bool
    # Plain TeX with no visible \bye or \end, which a macro may supply.
    is_unterminated: bool
    is_attachment: bool
    word_count: int
    wraps_pdf: bool


def rank_main_files(directory: Path) -> list[MainFile]:
    """Return the most likely main file in `directory`, followed by the fallback candidates."""
    files = {
        path.relative_to(directory).as_posix(): path for path in contents.list_files(directory)
    }
    sources = ((name, contents.read_tex(path)) for name, path in files.items())
    outlines = {name: outline_source(source) for name, source in sources if source}
    if not outlines:
        raise PaperError(STAGE, "no_tex_file")
    graph, missing_inputs = _build_include_graph(outlines, list(files))
    included = {part for name, parts in graph.items() for part in parts if part != name}
    directives = read_directives(directory)

    def is_allowed_file(name: str) -> bool:
        return name.lower() not in directives.not_top_level

    def get_declared_rank(name: str) -> tuple[bool, bool, bool, int]:
        """Return a sort key for `name` that follows 00README order, with supplements last."""
        if name.lower() not in directives.top_level:
            return False, is_allowed_file(name), False, 0
        is_attachment = outlines[name].is_supplementary or _ATTACHMENT_NAME.search(name.lower())
        return (
            True,
            is_allowed_file(name),
            not is_attachment,
            -directives.top_level.index(name.lower()),
        )

    def estimate_rank(name: str) -> tuple[object, ...]:
        outline = outlines[name]
        return (
            get_declared_rank(name),
            outline.begins_document,
            len(graph[name]),
            outline.word_count,
        )

    def compute_rank(candidate: _MainFileCandidate) -> tuple[object, ...]:
        name = candidate.main.path
        return get_declared_rank(name), _compute_score(candidate, files, name in included)

    names = sorted(outlines, key=estimate_rank, reverse=True)[:_MAX_CANDIDATES]
    candidates = [_make_candidate(name, outlines, graph, missing_inputs) for name in names]
    best, *others = sorted(candidates, key=compute_rank, reverse=True)
    if best.wraps_pdf:
        raise PaperError(STAGE, "tex_wraps_pdf", status=Status.PDF_ONLY)
    fallbacks = [
        other for other in others if is_allowed_file(other.main.path) and _is_fallback(other, best)
    ]
    return [candidate.main for candidate in (best, *fallbacks)]


def _is_fallback(candidate: _MainFileCandidate, best_candidate: _MainFileCandidate) -> bool:
    """Return whether to compile `candidate` if `best_candidate` fails to compile.

    Templates and short documents are excluded, because compiling one would report the paper as
    successful without its real text.
    """
    return (
        candidate.is_complete
        and not candidate.is_attachment
        and candidate.word_count >= best_candidate.word_count * _MIN_FALLBACK_WORD_FRACTION
    )


def _compute_score(
    candidate: _MainFileCandidate, files: Container[str], is_included: bool
) -> float:
    """Return a score that is higher the more likely `candidate` is to be the main file.

    The score is the base-2 logarithm of the word count plus heuristic bonuses and penalties.
    """
    path = PurePosixPath(candidate.main.path.lower())
    return (
        math.log2(candidate.word_count + 10)
        + 12 * candidate.is_complete
        + 10 * (candidate.is_unterminated and not is_included)
        + 2 * (candidate.main.format != "plain")
        + 3 * (posixpath.splitext(candidate.main.path)[0] + ".bbl" in files)
        + 1 * (candidate.main.document_class + ".cls" in files)
        + 1 * (path.stem in _COMMON_STEMS)
        + 1 * (path.suffix in (".tex", ".ltx", ".latex"))
        - 4 * is_included
        - 5 * candidate.is_attachment
        - 2 * bool(_BACKUP_NAME.search(str(path)))
        - 1.5 * (len(path.parts) > 1)
    )


def _build_include_graph(
    outlines: Mapping[str, Outline], files: Sequence[str]
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Return two maps by file name: its included TeX files, and its missing included files."""
    # Match case-insensitively, as the file systems of Windows and macOS do.
    by_lower_case = {name.lower(): name for name in files}

    def resolve_include(include_name: str, includer: str) -> str | None:
        for base in ("", posixpath.dirname(includer)):
            stem = posixpath.normpath(posixpath.join(base, include_name))
            for name in (stem + ".tex", stem):
                if resolved_name := name if name in outlines else by_lower_case.get(name.lower()):
                    return resolved_name
        return None

    graph, missing_inputs = {}, {}
    for name, outline in outlines.items():
        parts = [(target, resolve_include(target, name)) for target in outline.includes]
        graph[name] = [part for _, part in parts if part and part in outlines]
        missing_inputs[name] = [target for target, part in parts if not part]
    return graph, missing_inputs


def _make_candidate(
    file_name: str,
    outlines: Mapping[str, Outline],
    include_graph: Mapping[str, Sequence[str]],
    missing_inputs: Mapping[str, Sequence[str]],
) -> _MainFileCandidate:
    reached, seen = [file_name], {file_name}
    for includer in reached:
        unvisited = [part for part in dict.fromkeys(include_graph[includer]) if part not in seen]
        reached += unvisited
        seen.update(unvisited)
    parts = [outlines[part] for part in reached]
    missing = dict.fromkeys(target for part in reached for target in missing_inputs[part])
    main = replace(_make_main_file(file_name, parts), missing_inputs=tuple(missing))
    if main.format == "plain":
        complete = any(part.ends_plain_job for part in parts) and not any(
            part.begins_document for part in parts
        )
    else:
        complete = any(part.begins_document for part in parts) and (
            main.document_class not in _PART_CLASSES
        )
    open_ended = not (
        complete or main.format != "plain" or any(part.uses_latex_commands for part in parts)
    )
    word_count = sum(part.word_count for part in parts)
    extra = (
        outlines[file_name].is_supplementary
        or main.document_class in _TALK_AND_LETTER_CLASSES
        or bool(_EXTRA_NAME.search(file_name.lower()))
    )
    wraps_pdf = outlines[file_name].includes_pdf and word_count < _PDF_WRAPPER_WORDS
    return _MainFileCandidate(main, complete, open_ended, extra, word_count, wraps_pdf)


def _make_main_file(name: str, parts: Sequence[Outline]) -> MainFile:
    inputs = [re.sub(r"\.(tex|sty)$", "", include_name) for include_name in parts[0].includes]
    styles = tuple(dict.fromkeys([*(style for part in parts for style in part.styles), *inputs]))
    header = next((part for part in parts if part.document_class or part.document_style), None)
    begins_document = any(part.begins_document for part in parts)
    if header is None:
        # The class declaration may be inside a macro, or in a file missing from the submission.
        return MainFile(name, "latex2e" if begins_document else "plain", "", styles)
    if header.document_class:
        return MainFile(name, "latex2e", header.document_class, styles)
    # AMS-TeX has a \documentstyle too.
    is_amstex = not begins_document and any(part.ends_plain_job for part in parts)
    return MainFile(name, "plain" if is_amstex else "latex209", header.document_style, styles)
