"""Detection of reference lists written as plain paragraphs under a heading."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from transforms.core.records import Region
from transforms.mark.passages import Part, Passage

_HEADING = re.compile(
    r"(?i)([\dIVX]+\.? )?(references?( and (foot)?notes| cited)?|bibliograph(y|ie)"
    r"|literatur(e|e cited|verzeichnis)?|r[eé]\W?f[eé]\W?rences)[.:]?"
)
_YEAR = re.compile(r"(?<!\d)(1[6-9]|20)\d\d(?!\d)")
_LABEL = re.compile(r"\[[^\]]{1,12}\]|\(?\d{1,3}[.)]")
_UNDATED = re.compile(
    r"(?i)preprint|in press|to appear|in prep|submitted|communication|unpublished"
)
_CAPTION = re.compile(r"(?i)(fig(ure)?|table|plate)\b")
_LINE_BREAK = re.compile(r"\\(newline|break|linebreak|\\)")
_MAX_ENTRY_WORDS = 60
_MAX_LABEL_WORDS = 2
# The list ends after this many consecutive paragraphs that do not resemble entries.
_MAX_NON_ENTRIES = 2


class ManualReferenceDetector:
    """A state machine that classifies consecutive passages as prose or reference entries."""

    def __init__(self, sources: Mapping[str, str]) -> None:
        self._sources = sources
        self._follows_label = False
        self._non_entry_count = _MAX_NON_ENTRIES

    def begin_list(self) -> None:
        self._non_entry_count = 0

    def end_list(self) -> None:
        self._non_entry_count = _MAX_NON_ENTRIES

    def classify_passage(self, passage: Passage) -> list[Passage]:
        """Return the bibliography entries in `passage`, or `passage` unchanged if it has none."""
        parts = passage.parts
        is_short = len(parts) <= _MAX_LABEL_WORDS
        if len(parts) <= len("1. References and notes".split()) and _HEADING.fullmatch(
            _join_text(parts)
        ):
            self.begin_list()
        elif passage.region is Region.HEADING:
            self.end_list()
        elif passage.region is Region.BODY and self._non_entry_count < _MAX_NON_ENTRIES:
            if is_short and _LABEL.fullmatch(_join_text(parts)):
                self._follows_label = True
                return []
            follows_label, self._follows_label = self._follows_label, False
            if follows_label or _resembles_entries(parts):
                self.begin_list()
                return [Passage(Region.BIBLIOGRAPHY, entry) for entry in self._split_entries(parts)]
            self._non_entry_count += 1
        return [passage]

    def _split_entries(self, parts: Sequence[Part]) -> Iterator[tuple[Part, ...]]:
        """Split `parts` into entries at line breaks, for lists written as one paragraph."""
        entry = [parts[0]]
        for before, part in pairwise(parts):
            between = self._sources[part.span.file][before.span.end : part.span.start]
            if before.span.file == part.span.file and _LINE_BREAK.search(between):
                is_next = part.text[:1].isupper() and _YEAR.search(_join_text(entry))
                if is_next or _LABEL.match(part.text):
                    yield tuple(entry)
                    entry = []
            entry.append(part)
        yield tuple(entry)


def _join_text(parts: Sequence[Part]) -> str:
    return "".join(" " * bool(part.gap) + part.text for part in parts).strip()


def _resembles_entries(parts: Sequence[Part]) -> bool:
    text = _join_text(parts)
    indicator_count = len(_YEAR.findall(text)) or bool(_LABEL.match(text) or _UNDATED.search(text))
    return len(parts) <= _MAX_ENTRY_WORDS * indicator_count and not _CAPTION.match(text)
