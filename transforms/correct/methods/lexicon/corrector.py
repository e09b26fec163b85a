"""Correction by dictionary lookup."""

import re
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from transforms.core.errors import UserError
from transforms.correct.methods.lexicon.words import match_case, to_key
from transforms.correct.models.store import Manifest, read_manifest
from transforms.correct.text.spans import Change
from transforms.correct.text.words import HYPHENS, WORD

DATABASE = "lexicon.sqlite"

_BREAK_AFTER = re.compile(rf"[{HYPHENS}]\s")
_BREAK_BEFORE = re.compile(rf"\w[{HYPHENS}]\s+\Z")
_MAX_BREAK_LENGTH = 100


@dataclass(frozen=True, kw_only=True)
class LexiconManifest(Manifest):
    """A lexicon's manifest. `rules` and `embeddings` record its training options."""

    method: str = "lexicon"
    format_version: int = 1
    entries: int
    rules: Mapping[str, object] | None = None
    embeddings: Mapping[str, object] | None = None


class LexiconCorrector:
    """A dictionary corrector. `entries` maps each misspelling to (word, cosine similarity)."""

    def __init__(self, entries: Mapping[str, tuple[str, float]]) -> None:
        self.entries = entries

    @classmethod
    def load(cls, path: Path) -> LexiconCorrector:
        read_manifest(path, LexiconManifest)
        uri = (path / DATABASE).resolve().as_uri() + "?mode=ro"
        try:
            with closing(sqlite3.connect(uri, uri=True)) as database:
                database.execute("PRAGMA trusted_schema = OFF")
                rows = database.execute("SELECT variant, word, similarity FROM entries")
                return cls(
                    {
                        to_key(variant): (word, float(similarity))
                        for variant, word, similarity in rows
                    }
                )
        except (sqlite3.Error, TypeError, ValueError, AttributeError) as error:
            raise UserError(f"{path / DATABASE} is corrupt: {error}") from error

    def find_changes(self, texts: Sequence[str]) -> list[list[Change]]:
        return [self._find_text_changes(text) for text in texts]

    def _find_text_changes(self, text: str) -> list[Change]:
        entries = self.entries
        key = str.lower if text.isascii() else to_key
        changes = []
        for match in [match for match in WORD.finditer(text) if key(match[0]) in entries]:
            start, end = match.span()
            # Skip the halves of a hyphenated word: `neigh- bouring` must not become
            # `neigh- boring`.
            if _BREAK_AFTER.match(text, end):
                continue
            if _BREAK_BEFORE.search(text, max(start - _MAX_BREAK_LENGTH, 0), start):
                continue
            word, similarity = entries[key(match[0])]
            changes.append(Change(start, end, match_case(match[0], word), min(similarity, 1.0)))
        return changes
