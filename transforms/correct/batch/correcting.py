"""Correct file parts and whole files in the current process."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from transforms.core.errors import UserError
from transforms.correct.batch.parts import PART_CHARACTERS, LayoutPart, Part, TextPart, read_parts
from transforms.correct.batch.plan import Task
from transforms.correct.batch.totals import Totals
from transforms.correct.changes.change import make_change_key
from transforms.correct.changes.corrector import ConfidenceCorrector, Corrector
from transforms.correct.changes.decisions import Decisions
from transforms.correct.changes.fragments import select_changes_with_fragments
from transforms.correct.changes.page_corrector import (
    NO_SCAN,
    PageCorrector,
    ScanError,
    select_page_changes,
)
from transforms.correct.changes.protected_words import alters_protected_word
from transforms.correct.documents.discovery import LAYOUT_SUFFIXES, split_suffix
from transforms.correct.documents.format_detection import UnsupportedFormatError
from transforms.correct.documents.images import ImageFinder
from transforms.correct.documents.page import Page
from transforms.correct.documents.skipped_files import SkippedFile
from transforms.correct.text.spans import Change
from transforms.system import storage
from transforms.system.garbage_collection import pause_garbage_collection
from transforms.system.text_files import encode_text, open_output, write_outputs

ProgressCallback = Callable[[int], object]


@dataclass(frozen=True)
class CorrectionOptions:
    field: str = "ocr"
    min_confidence: float = 0.0
    keep: frozenset[str] = frozenset()
    decisions: Decisions = Decisions()
    image_finder: ImageFinder = dataclasses.field(default_factory=ImageFinder)


def correct_whole_files(
    corrector: Corrector,
    tasks: Sequence[Task],
    options: CorrectionOptions,
    log: Any | None,
    on_progress: ProgressCallback = int,
) -> Totals:
    """Correct the files of `tasks`, batching small files to amortize per-call overhead."""
    totals = Totals()
    with ExitStack() as exit_stack:
        file = None
        for group in _group_parts(corrector, tasks, options, totals):
            previous_character_count = totals.characters
            outputs = correct_parts(corrector, [part for _, part in group], options, log, totals)
            complete_files = []
            for (task, part), output in zip(group, outputs, strict=True):
                if part.is_last and not file:
                    complete_files.append((task.target, output))
                    continue
                file = file or exit_stack.enter_context(open_output(task.target))
                file.write(output)
                if part.is_last:
                    exit_stack.close()
                    file = None
            write_outputs(complete_files)
            on_progress(totals.characters - previous_character_count)
    return totals


def read_task_parts(
    corrector: Corrector, task: Task, options: CorrectionOptions, totals: Totals
) -> Iterator[Part]:
    """Yield the parts of the task's source file.

    An unreadable file from an input directory yields nothing and is recorded in `totals.skipped`,
    so that it does not abort the run.
    """
    source = task.source
    parts = read_parts(source.location, options.field, options.image_finder)
    try:
        first = next(parts)
        if source.is_in_directory and isinstance(corrector, PageCorrector):
            _require_layout_part(first)
    except UserError as error:
        if not source.is_in_directory:
            raise
        totals.skipped[source.location] = SkippedFile.from_error(error)
        return
    yield first
    yield from parts


def _require_layout_part(part: Part) -> None:
    if isinstance(part, TextPart):
        stem = split_suffix(part.uri)[0]
        is_copy = any(storage.is_file(stem + suffix) for suffix in LAYOUT_SUFFIXES)
        raise UnsupportedFormatError(part.uri, "text, with no boxes for a reader", not is_copy)


def _group_parts(
    corrector: Corrector, tasks: Sequence[Task], options: CorrectionOptions, totals: Totals
) -> Iterator[list[tuple[Task, Part]]]:
    group, size = [], 0
    for task in tasks:
        for part in read_task_parts(corrector, task, options, totals):
            group.append((task, part))
            with pause_garbage_collection():
                size += sum(map(len, part.texts))
            if size >= PART_CHARACTERS or not part.is_last:
                yield group
                group, size = [], 0
    if group:
        yield group


def correct_parts(
    corrector: Corrector,
    parts: Sequence[Part],
    options: CorrectionOptions,
    log: Any | None,
    totals: Totals,
) -> list[bytes]:
    """Return each part's output, recording the applied changes in `log` and `totals`."""
    # Accepted changes are applied regardless of their confidence.
    min_confidence = 0 if options.decisions else options.min_confidence
    proposals = iter(_find_changes(corrector, parts, min_confidence, totals))
    outputs = []
    for part in parts:
        texts = part.texts
        allowed_changes = [
            _filter_changes(part, n, text, next(proposals), options, totals)
            for n, text in enumerate(texts)
        ]
        output, applied_changes = part.write_changes(allowed_changes)
        outputs.append(output)
        totals.files += part.is_last
        for text_index, (text, changes) in enumerate(zip(texts, applied_changes, strict=True)):
            totals.characters += len(text)
            totals.changes += len(changes)
            for start, end, replacement, _ in changes:
                totals.wordings[make_change_key(text[start:end], replacement)] += 1
            if log and changes:
                log.write(
                    encode_text(
                        "".join(
                            e.to_json_line() for e in part.build_log_entries(text_index, changes)
                        )
                    )
                )
    return outputs


def _find_changes(
    corrector: Corrector, parts: Sequence[Part], min_confidence: float, totals: Totals
) -> list[list[Change]]:
    """Return the proposed changes for each text of each part."""
    layouts = [part for part in parts if isinstance(part, LayoutPart)]
    if isinstance(corrector, PageCorrector) and len(layouts) == len(parts):
        return [
            _find_page_changes(corrector, part, page, min_confidence, totals)
            for part in layouts
            for page in part.pages
        ]
    with pause_garbage_collection():
        texts = [text for part in parts for text in part.texts]
        uses_confidences = isinstance(corrector, ConfidenceCorrector)
        confidences = [
            item for part in parts if uses_confidences for item in part.get_confidences()
        ]
        fragments = [item for part in parts for item in part.find_fragments()]
    return select_changes_with_fragments(corrector, texts, min_confidence, confidences, fragments)


def _find_page_changes(
    corrector: PageCorrector, part: LayoutPart, page: Page, min_confidence: float, totals: Totals
) -> list[Change]:
    """Return the changes for `page`, or an empty list if its scanned image is unusable.

    On a file's first page, raise `ScanError` instead, because --images is then probably wrong.
    """
    unrecognized_counts, name = Counter[str](), f"page {page.number} of {part.uri}"
    try:
        changes = select_page_changes(
            corrector, page, part.uri, part.image_finder, unrecognized_counts, min_confidence
        )
    except ScanError as error:
        if page.number == 1:
            raise
        changes, unrecognized_counts[NO_SCAN], name = [], 1, str(error)
    totals.add_counts(
        Totals(
            unread=unrecognized_counts,
            unread_pages={reason: [name] for reason in unrecognized_counts},
        )
    )
    return changes


def _filter_changes(
    part: Part,
    text_index: int,
    text: str,
    proposals: list[Change],
    options: CorrectionOptions,
    totals: Totals,
) -> list[Change]:
    changes = proposals
    if options.decisions:
        verdicts = list(
            map(options.decisions.is_accepted, part.build_log_entries(text_index, proposals))
        )
        totals.withheld += verdicts.count(False)
        changes = [
            change
            for change, verdict in zip(proposals, verdicts, strict=True)
            if verdict or (verdict is None and change.confidence >= options.min_confidence)
        ]
    if options.keep:
        permitted_changes = [
            candidate
            for candidate in changes
            if not alters_protected_word(text, candidate, options.keep)
        ]
        totals.withheld += len(changes) - len(permitted_changes)
        return permitted_changes
    return changes
