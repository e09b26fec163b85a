"""Extraction of bibliography entries from PDF glyphs.

Bibliography styles wrap each field in custom macros, so marker commands are inserted only at an
entry's start and end. The source text determines whether a line break replaces a hyphen or a space.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from transforms.core.records import Kind, Region
from transforms.mark.log import MarkError, MarkLog
from transforms.mark.marks import FIRST_ENTRY_TAG
from transforms.mark.passages import Gap
from transforms.parse.tokens import Span
from transforms.truth.elements import CheckedElement, Run
from transforms.truth.glyph_reader import GlyphReader, PrintedWord
from transforms.truth.glyphs import UNREADABLE, Glyph, is_same_size
from transforms.truth.joins import is_line_wrap
from transforms.truth.locate import GlyphLocator
from transforms.truth.transcription import has_word_space, transcribe_glyphs

_EMPTY_SPAN = Span("", 0, 0)
_MARKUP = re.compile(r"%\r?\n\s*|\\penalty0\s?|\\[a-zA-Z@]+\s*|\\[`'^\"~=.\-/]|[{}$\\]")
_URL = re.compile(r"(?i)https?:|ftp:|www\.|doi:.|arxiv:.|10\.\d{4,}/")
_CITING_PAGE = re.compile(r"\d{1,3},?")  # page numbers added by backref
_URL_BREAK_CHARACTERS = "./:_-=?&#"
_CONTEXT_LENGTH = 8  # characters on either side of a break
_ENTRY_PATTERN = re.compile(r"\d|[^\W\d]{2},|[^\W\d]{2}\. .*\.")
_MAX_HEADING_WORDS = 4
_MIN_ITEM_COUNT = 3  # A list of plain paragraphs may start with an empty item.
_BIBITEM = re.compile(r"^[^%\n]*?\\bibitem\b", re.M)


class _Entry(NamedTuple):
    """A bibliography entry's marker IDs (`tags`) and glyph index range (`run`).

    `is_complete` is False if the entry continues on another page outside that range.
    """

    tags: list[int]
    run: range
    is_complete: bool = True


class _SourceText:
    """The source files as lowercase ASCII without TeX markup, for substring lookups."""

    def __init__(self, sources: Iterable[str]) -> None:
        self._sources = sources

    @cached_property
    def _text(self) -> str:
        text = _MARKUP.sub("", "\n".join(self._sources)).replace("~", " ")
        return " ".join(text.encode("ascii", "ignore").decode().lower().split())

    def __contains__(self, text: str) -> bool:
        letters = unicodedata.normalize("NFKD", text.replace("–", "--"))
        return letters.encode("ascii", "ignore").decode().lower() in self._text

    def is_explicit_hyphen(self, preceding_text: str, following_text: str) -> bool:
        """Return whether the line-end hyphen between the two texts is in the source."""
        left, right = (
            re.search(r"(\S+ )?([^\W\d]*)$", preceding_text),
            re.match(r"[^\W\d]*", following_text),
        )
        assert left
        assert right
        if not (left[2] and right[0]) or (left[2][-1].islower() and right[0][0].isupper()):
            return True
        if f"{left[2]}-{right[0]}" not in self:
            return False
        # The hyphenated form occurs in the source. Keep it unless this phrase occurs only
        # unhyphenated.
        return f"{left[0]}-{right[0]}" in self or left[0] + right[0] not in self or not left[1]

    def is_url_continuation(self, url: str, following_text: str, at_line_end: bool) -> bool:
        """Return whether `following_text`, which follows a space or line break, continues `url`."""
        tail, head = url[-_CONTEXT_LENGTH:], following_text[:_CONTEXT_LENGTH]
        if tail + head in self:
            return True
        if not at_line_end or _CITING_PAGE.fullmatch(following_text):
            return False
        # A style may add a prefix that is not in the source.
        is_open = url[-1] in _URL_BREAK_CHARACTERS and not (url[-1] == "." and head[0].isupper())
        return is_open and f"{tail} {head}" not in self and not _URL.match(following_text)


def read_entries(
    locator: GlyphLocator, reader: GlyphReader, log: MarkLog, sources: Sequence[str]
) -> Iterator[Run]:
    """Yield one `Run` of words per bibliography entry, with `problem` set if it is unusable."""
    source_text, glyphs = _SourceText(sources), reader.glyphs
    has_items = len(log.items) >= _MIN_ITEM_COUNT or (
        bool(log.items) and any(map(_BIBITEM.search, sources))
    )
    for tags, run, is_complete in _find_entries(locator, glyphs, log, has_items):
        text = reader.read_flat_text(run, ())
        if not _ENTRY_PATTERN.search(text) and len(text.split()) <= _MAX_HEADING_WORDS:
            continue
        words = reader.read_words(run, *_resolve_line_breaks(run, glyphs, source_text))
        problem = next((log.problems[tag] for tag in tags if tag in log.problems), None)
        if (
            not is_complete
            or tags[-1] + 1 not in log.executed_tags
            or glyphs[run[0]].page != glyphs[run[-1]].page
        ):
            problem = problem or MarkError("broken_across_pages", "")
        elif UNREADABLE in text or words is None:
            problem = problem or MarkError(
                "macro_not_text" if UNREADABLE not in text else "unreadable_glyph", ""
            )
        words = words or [PrintedWord(Kind.WORD, text, text, list(run), False)]
        elements = tuple(_build_element(word, problem or MarkError("", "")) for word in words)
        yield Run(Region.BIBLIOGRAPHY, elements, False, False)


def _find_entries(
    locator: GlyphLocator, glyphs: Sequence[Glyph], log: MarkLog, has_items: bool
) -> list[_Entry]:
    r"""Return the bibliography entries in order of marker ID.

    If `has_items`, a paragraph that does not start with `\item` is not a new entry, but may
    continue the previous one.
    """
    entries: list[_Entry] = []
    for tag in sorted(tag for tag in log.executed_tags if tag > FIRST_ENTRY_TAG and tag % 2 == 0):
        if not (run := locator.get_first_run(tag)):
            continue
        if tag in log.items or not has_items:
            entries.append(_Entry([tag], run))
        elif entries:
            tags, above, is_complete = entries[-1]
            last, first = glyphs[above[-1]], glyphs[run.start]
            crosses_break = first.page > last.page or first.baseline < last.baseline
            is_next = crosses_break and tag == tags[-1] + 2 and is_same_size(last, first)
            if above.stop == run.start and (is_line_wrap(last, first) or is_next):
                entries[-1] = _Entry([*tags, tag], range(above.start, run.stop), is_complete)
            elif is_next:
                entries[-1] = _Entry(tags, above, is_complete=False)
    return entries


def _build_element(word: PrintedWord, drop_reason: MarkError) -> CheckedElement:
    kind, truth, printed, glyphs, spaced = word
    gap = Gap.SPACE if spaced else Gap.NONE
    return CheckedElement(
        kind,
        truth,
        printed,
        "",
        glyphs,
        gap,
        _EMPTY_SPAN,
        drop_reason.reason,
        detail=drop_reason.detail,
    )


def _resolve_line_breaks(
    run: range, glyphs: Sequence[Glyph], source_text: _SourceText
) -> tuple[set[int], dict[int, str]]:
    """Determine hyphenation and spacing at line breaks and within URLs in the glyph range `run`.

    Return the indices of hyphens inserted by TeX, and a map from glyph index to the separator (" "
    or "") that precedes the glyph.
    """
    starts = [
        index
        for index in run[1:]
        if glyphs[index].line != glyphs[index - 1].line
        or has_word_space(glyphs[index - 1], glyphs[index])
    ]
    hyphens: set[int] = set()
    separators: dict[int, str] = {}
    previous, word = "", transcribe_glyphs(glyphs[run.start : [*starts, run.stop][0]])
    for start, stop in zip(starts, [*starts[1:], run.stop], strict=False):
        last, first = glyphs[start - 1], glyphs[start]
        after = transcribe_glyphs(glyphs[start:stop]) or " "
        is_url = bool(_URL.search(word))
        if is_url and word:
            separators[start] = (
                "" if source_text.is_url_continuation(word, after, last.line != first.line) else " "
            )
        elif last.line != first.line:
            separators[start] = " " if has_word_space(last, first) or len(word) == 1 else ""
            if last.text == ":" or first.text == "(":  # Styles let `12(3):45` break.
                separators[start] = (
                    "" if word[-_CONTEXT_LENGTH:] + after[:_CONTEXT_LENGTH] in source_text else " "
                )
            is_hyphen = last.text == "-" and not separators[start]
            if is_hyphen and not source_text.is_explicit_hyphen(f"{previous} {word[:-1]}", after):
                hyphens.add(start - 1)
                word = word[:-1]
        if separators.get(start, " ") == " ":
            previous, word = word, after
        else:
            word += separators[start] + after
    return hyphens, separators
