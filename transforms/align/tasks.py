"""Splitting of a typeset paper into independent per-page OCR tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from transforms.align.segments import Segment, build_non_sentence_segments, split_into_segments
from transforms.core.settings import Settings
from transforms.scan.render import check_page_size
from transforms.truth.glyphs import PdfGlyphs
from transforms.truth.lines import PrintedLine, find_lines
from transforms.truth.sentences import Sentence


@dataclass(frozen=True)
class PageTask:
    """One simulated scan of one page, with the ground truth segments on that page."""

    paper_id: str
    pdf: Path
    page: int
    variant: int
    segments: tuple[Segment, ...]
    lines: tuple[PrintedLine, ...] = ()

    @property
    def glyph_count(self) -> int:
        return sum(len(segment.text) for segment in self.segments)


def plan_pages(
    paper_id: str,
    pdf: Path,
    pdf_glyphs: PdfGlyphs,
    sentences: Sequence[tuple[int, Sentence]],
    settings: Settings,
) -> tuple[PageTask, ...]:
    """Return one OCR task per simulated scan of each page that contains text of `sentences`."""
    dpi = settings.ocr.dpi
    segments = split_into_segments(sentences, pdf_glyphs.glyphs, dpi)
    for page in sorted(segments):
        check_page_size(page, pdf_glyphs.page_sizes[page - 1], dpi, settings.limits.page_pixels)
    if settings.whole_page:
        others = build_non_sentence_segments(
            (sentence for _, sentence in sentences), pdf_glyphs.glyphs, dpi
        )
        segments = {page: page_segments + others[page] for page, page_segments in segments.items()}
    lines = find_lines((s for _, s in sentences), pdf_glyphs.glyphs, dpi) if settings.images else {}
    return tuple(
        PageTask(paper_id, pdf, page, variant, tuple(page_segments), tuple(lines.get(page, ())))
        for page, page_segments in sorted(segments.items())
        for variant in range(settings.variants)
    )
