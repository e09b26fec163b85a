"""Parsing and lookup of the accept/reject decisions that `ocrpairs review` saves."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from unicodedata import normalize

from more_itertools import ilen, map_reduce

from transforms.core.errors import UserError
from transforms.core.format_versions import check_format_version
from transforms.correct.changes.change import make_change_key
from transforms.correct.changes.log import LogEntry
from transforms.system import storage
from transforms.system.file_identity import resolve_uri
from transforms.system.text_files import open_text

FORMAT_VERSION = 1

_IS_ACCEPTED = {"accept": True, "reject": False}
_GROUP_FIELDS = "strings for `before` and `after`, and `accept` or `reject` for `decision`"
_CHANGE_FIELDS = f"a `file`, integers for `page`, `line` and `start`, {_GROUP_FIELDS}"

ChangeKey = tuple[str, str]


class ChangePosition(NamedTuple):
    file: str
    page: int
    line: int
    start: int


class ChangeDecision(NamedTuple):
    """The decision on one change. `context` is the text to its left and right, if stored."""

    is_accepted: bool
    context: tuple[str, str] | None


@dataclass(frozen=True)
class Decisions:
    groups: Mapping[ChangeKey, bool] = field(default_factory=dict)
    changes: Mapping[tuple[ChangeKey, ChangePosition], ChangeDecision] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.groups or self.changes)

    def is_accepted(self, entry: LogEntry) -> bool | None:
        """Return whether the reviewer accepted the change in `entry`, or None if undecided.

        A decision on an individual change overrides the decision on its group of identical changes.
        """
        change_key = _make_nfc_change_key(entry.before, entry.after)
        decision = self.changes.get(
            (change_key, ChangePosition(entry.file, entry.page, entry.line, entry.start))
        )
        if decision and decision.context in (None, (entry.left, entry.right)):
            return decision.is_accepted
        return self.groups.get(change_key)

    def match_inputs(self, inputs: Iterable[str]) -> Decisions:
        """Return a copy with file paths resolved against `inputs`; warn about unmatched ones."""
        by_name = map_reduce(inputs if self.changes else (), storage.get_basename)
        files = dict.fromkeys(position.file for _, position in self.changes)
        matches = {
            file: _find_input(file, by_name.get(storage.get_basename(file), [])) for file in files
        }
        if unmatched_files := [
            position.file for _, position in self.changes if not matches[position.file]
        ]:
            print(
                f"{len(unmatched_files):,} decision(s) on single changes are not used, as "
                f"their files are not among the inputs, such as {unmatched_files[0]}",
                file=sys.stderr,
            )
        changes = {
            (change_key, position._replace(file=file)): decision
            for (change_key, position), decision in self.changes.items()
            if (file := matches[position.file])
        }
        return replace(self, changes=changes)


def _find_input(recorded_path: str, candidates: Sequence[str]) -> str | None:
    """Return the path in `candidates` that refers to the file `recorded_path`, or None.

    If the file was moved, return the unique candidate with the longest common path suffix.
    """
    if not candidates or recorded_path in candidates:
        return recorded_path if candidates else None
    parts = PurePosixPath(recorded_path).parts
    if not recorded_path.startswith("/") and not storage.is_remote_uri(recorded_path):
        matches = [
            path for path in candidates if _count_common_suffix_parts(parts, path) == len(parts)
        ]
        if len(matches) > 1:
            raise UserError(
                f"a decision names {recorded_path}, which may be {matches[0]} or {matches[1]}: "
                "include its directory in the path"
            )
        return matches[0] if matches else None
    if storage.is_file(recorded_path):
        real_path = resolve_uri(recorded_path)
        return next((path for path in candidates if resolve_uri(path) == real_path), None)
    by_suffix_length = map_reduce(candidates, lambda path: _count_common_suffix_parts(parts, path))
    best = by_suffix_length[max(by_suffix_length)]
    return best[0] if len(best) == 1 else None


def _count_common_suffix_parts(parts: Sequence[str], uri: str) -> int:
    pairs = zip(reversed(parts), reversed(PurePosixPath(uri).parts), strict=False)
    return ilen(takewhile(lambda pair: pair[0] == pair[1], pairs))


def read_decisions(uri: str) -> Decisions:
    if not storage.is_file(uri):
        raise UserError(f"{uri} does not exist")
    try:
        with open_text(uri) as file:
            stored = json.load(file)
        check_format_version(uri, int(str(stored["format_version"])), [FORMAT_VERSION])
        groups, changes = ([*stored.get(name, ())] for name in ("groups", "changes"))
    except (ValueError, KeyError, TypeError) as error:
        cause = error if isinstance(error, ValueError) else "`format_version` or a list is invalid"
        raise UserError(f"{uri} is not a decisions file from `ocrpairs review`: {cause}") from error
    return Decisions(
        dict(_parse_decision_records(_parse_group_decision, groups, _GROUP_FIELDS, uri)),
        dict(_parse_decision_records(_parse_change_decision, changes, _CHANGE_FIELDS, uri)),
    )


def _parse_decision_records[Item](
    parse_record: Callable[[Any], Item], records: Iterable[Any], fields_description: str, uri: str
) -> Iterator[Item]:
    for item in records:
        try:
            yield parse_record(item)
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
            raise UserError(
                f"{uri}: {json.dumps(item, ensure_ascii=False)[:200]} needs {fields_description}"
            ) from error


def _parse_group_decision(record: Mapping[str, Any]) -> tuple[ChangeKey, bool]:
    is_accepted = _IS_ACCEPTED[record["decision"].strip().lower()]
    return _make_nfc_change_key(record["before"], record["after"]), is_accepted


def _parse_change_decision(
    record: Mapping[str, Any],
) -> tuple[tuple[ChangeKey, ChangePosition], ChangeDecision]:
    change_key, is_accepted = _parse_group_decision(record)
    numbers = int(record.get("page", 0)), int(record["line"]), int(record["start"])
    context = (record["left"], record["right"]) if "left" in record else None
    return (change_key, ChangePosition(os.fspath(record["file"]), *numbers)), ChangeDecision(
        is_accepted, context
    )


def _make_nfc_change_key(before: str, after: str) -> ChangeKey:
    return make_change_key(normalize("NFC", before), normalize("NFC", after))
