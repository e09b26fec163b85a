"""Classification of a paper's research field by its journal class or style."""

import posixpath
import re

from transforms.core.errors import UserError
from transforms.core.settings import JOURNALS
from transforms.ingest.main_file import MainFile

_ASTRONOMY = re.compile(
    r"aastex\d*|aas(?:2?pp|ms)\d?|(?:hack)?emulateapj[\w-]*|apj\w*"  # the AAS journals
    r"|mn|mn2e\w*|mnras\w*|rasti"  # the Royal Astronomical Society
    r"|(?:[lc]p?-)?aa(?:[-_]?(?:v?\d[\d.]*|old|new))?"  # Astronomy & Astrophysics
    r"|(?:new)?pasp(?:conf)?|asp\d{4}|pasj\d*|pasa|iaus?|cjaa|raa|an|jaa|openjournal"
)


def matches_journal_filter(main_file: MainFile, journals: str) -> bool:
    if journals not in JOURNALS:
        raise UserError(f"journals must be one of {', '.join(JOURNALS)}, got {journals!r}")
    names = (
        posixpath.basename(name).lower() for name in (main_file.document_class, *main_file.styles)
    )
    return journals == "all" or any(_ASTRONOMY.fullmatch(name) for name in names)
