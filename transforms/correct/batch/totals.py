"""Serializable, mergeable counts for a correction run."""

import json
from collections import Counter
from dataclasses import dataclass, field

from transforms.correct.changes.decisions import ChangeKey
from transforms.correct.documents.skipped_files import MAX_REPORTED_NAMES, SkippedFile

# Above this many distinct changes, the less frequent half is discarded.
_MAX_WORDINGS = 400_000


@dataclass
class Totals:
    """Counts for a correction run or a subset of its input.

    `skipped` maps the URI of each skipped input file to the reason. `unread` counts, by reason, the
    pages and lines that an image-based corrector could not recognize. `unread_pages` lists the
    first affected pages for each reason.
    """

    files: int = 0
    characters: int = 0
    changes: int = 0
    withheld: int = 0
    wordings: Counter[ChangeKey] = field(default_factory=Counter)
    skipped: dict[str, SkippedFile] = field(default_factory=dict)
    unread: Counter[str] = field(default_factory=Counter)
    unread_pages: dict[str, list[str]] = field(default_factory=dict)

    def add_counts(self, other_totals: Totals) -> None:
        self.files += other_totals.files
        self.characters += other_totals.characters
        self.changes += other_totals.changes
        self.withheld += other_totals.withheld
        self.wordings.update(other_totals.wordings)
        self.skipped |= other_totals.skipped
        self.unread.update(other_totals.unread)
        for reason, names in other_totals.unread_pages.items():
            self.unread_pages[reason] = [*self.unread_pages.get(reason, []), *names][
                :MAX_REPORTED_NAMES
            ]
        if len(self.wordings) > _MAX_WORDINGS:
            self.wordings = Counter(dict(self.wordings.most_common(_MAX_WORDINGS // 2)))

    def to_json_line(self) -> bytes:
        return json.dumps(vars(self) | {"wordings": [*self.wordings.items()]}).encode() + b"\n"

    @classmethod
    def from_json_line(cls, line: bytes) -> Totals:
        stored = json.loads(line)
        wordings = Counter({tuple(words): count for words, count in stored["wordings"]})
        skipped = {uri: SkippedFile(*values) for uri, values in stored["skipped"].items()}
        unread = Counter(stored.get("unread"))
        return cls(**stored | {"wordings": wordings, "skipped": skipped, "unread": unread})
