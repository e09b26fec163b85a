"""The ground truth stage, which extracts verified sentences from a typeset paper."""

from collections.abc import Sequence

from transforms.compile.marked import MarkedPdf
from transforms.core.settings import Settings
from transforms.parse.tree import Document
from transforms.truth.adjacent_text import attach_adjacent_text
from transforms.truth.checker import PassageChecker
from transforms.truth.continuations import join_continuations
from transforms.truth.entries import read_entries
from transforms.truth.glyphs import Glyph
from transforms.truth.omissions import flag_omissions
from transforms.truth.selection import Drop, select_sentences
from transforms.truth.sentences import Sentence, split_sentences
from transforms.truth.unmarked import find_unmarked_prose


def extract_ground_truth(
    document: Document, marked_pdf: MarkedPdf, glyphs: Sequence[Glyph], settings: Settings
) -> tuple[list[tuple[int, Sentence]], list[Drop]]:
    """Return the (index, sentence) tuples selected for OCR, and the dropped sentences."""
    checker = PassageChecker(glyphs, marked_pdf.log, document)
    runs = [run for passage in marked_pdf.passages for run in checker.build_runs(passage)]
    sources = [*document.sources.values(), marked_pdf.typeset.bibliography]
    entries = list(read_entries(checker.locator, checker.reader, marked_pdf.log, sources))
    runs = join_continuations(runs, checker.reader, marked_pdf.log)
    runs = attach_adjacent_text(runs, entries, checker.reader, marked_pdf.log)
    sentences = split_sentences(runs + entries if settings.bibliography else runs)
    sentences = flag_omissions(sentences, runs + entries, glyphs, marked_pdf.log)
    sentences += find_unmarked_prose(runs + entries, glyphs)
    dpi = settings.ocr.dpi
    return select_sentences(sentences, glyphs, document.sources, settings.max_pages, dpi)
