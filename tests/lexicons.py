"""Test utilities that write JSON Lines files and dictionary-based correction models."""

import json

from transforms.correct.methods.lexicon.job import save_lexicon
from transforms.correct.methods.lexicon.rules import LexiconEntry

ENTRIES = {"tbe": ("the", 0.9), "wbich": ("which", 0.6), "cafè": ("café", 0.8)}


def write_lexicon(directory, entries=ENTRIES):
    directory.mkdir()
    save_lexicon(
        [LexiconEntry(variant, *entry, 1, 1, 50) for variant, entry in entries.items()], directory
    )
    return str(directory)


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)
