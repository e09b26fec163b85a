"""The HTML page of `inspect`: scans with bounding boxes, pairs and dropped sentences."""

import base64
import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from PIL import Image

from transforms.align.pairs import PageOcr
from transforms.align.segments import mask_outside_segments
from transforms.align.tasks import PageTask
from transforms.core.edits import ErrorRates
from transforms.core.reasons import explain_reason
from transforms.core.records import Box, Element, Outcome, Pair, PaperResult
from transforms.core.settings import Settings
from transforms.core.stopwatch import Stopwatch
from transforms.core.tables import sort_counts_descending
from transforms.dataset.views import dehyphenate_ocr, get_plain_truth, view_truth
from transforms.process.paper import simulate_page_scan
from transforms.report.counts import get_compared_texts
from transforms.report.differences import find_differences, locate_elements, split_segments
from transforms.report.failures import explain_failure, format_source_position, get_unmarked_log
from transforms.report.funnel import get_failure_reason
from transforms.scan.render import render_page
from transforms.system.html_templates import render_template
from transforms.truth.selection import Drop

MAX_SIDE_PIXELS = 2200
MASKED_TEXT_OPACITY = 0.3


@dataclass(frozen=True)
class PagePreview:
    """A page's OCR result, WebP thumbnail and the boxes of its dropped sentences.

    `size` is the (width, height) of the full-resolution scan in pixels.
    """

    ocr: PageOcr
    image: bytes
    size: tuple[int, int]
    drop_boxes: dict[Drop, list[list[int]]]


def render_preview(
    task: PageTask, page_ocr: PageOcr, drops: Sequence[Drop], settings: Settings
) -> PagePreview:
    """Return a preview of the page in `task`, by rerunning its deterministic scan simulation."""
    scan = simulate_page_scan(task, settings, Stopwatch())
    preview = Image.fromarray(scan.image)
    size = preview.size
    drop_boxes = {
        drop: boxes for drop in drops if (boxes := _select_page_boxes(drop.boxes, task.page))
    }
    if settings.whole_page:
        transformed_boxes = (
            scan.transform_boxes(np.array(boxes, float)).round() for boxes in drop_boxes.values()
        )
        drop_boxes = {
            d: m.astype(int).tolist() for d, m in zip(drop_boxes, transformed_boxes, strict=True)
        }
    else:
        preview = Image.fromarray(np.minimum(scan.image, _render_masked_text(task, settings, size)))
    preview.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
    image = io.BytesIO()
    preview.save(image, "webp", quality=50, method=0)
    return PagePreview(page_ocr, image.getvalue(), size, drop_boxes)


def render_inspection(
    result: PaperResult, drops: Sequence[Drop], pages: Sequence[PagePreview], settings: Settings
) -> bytes:
    outcome = result.outcome
    pages = sorted(pages, key=lambda page: (page.ocr.page, page.ocr.variant))
    sheets = [_serialize_page(page, result, settings) for page in pages]
    displayed_drops = {drop for page in pages for drop in page.drop_boxes}
    if other_drops := [drop for drop in drops if drop not in displayed_drops]:
        sheets.append(
            {
                "name": "other drops" if pages else "drops",
                "note": "The pages of these sentences were not processed by OCR or are unknown.",
                "pairs": [],
                "unpaired_words": [],
                "drops": [_serialize_drop(drop, [], outcome) for drop in other_drops],
            }
        )
    details = {"drops": sort_counts_descending(outcome.drops), "settings": asdict(settings)}
    metadata = (outcome.main_file, outcome.document_class, outcome.typeface, settings.scan.name)
    return render_template(
        __package__,
        "inspect.html",
        title=outcome.paper_id,
        outcome=outcome,
        log="" if _format_failure_cause(outcome) else get_unmarked_log(outcome),
        metadata=list(filter(None, metadata)),
        summary=summarize_paper(result),
        details=json.dumps(details, indent=2, ensure_ascii=False),
        has_masked_text=bool(pages) and not settings.whole_page,
        data={"sheets": sheets, "margin": settings.ocr.dpi / 60},
    )


def summarize_paper(result: PaperResult) -> str:
    """Return one line with the paper's counts and error rates, or its failure reason."""
    outcome = result.outcome
    if not result.pairs:
        return _summarize_failure(outcome)
    rates = ErrorRates()
    for pair in result.pairs:
        rates.add_pair(*get_compared_texts(pair))
    return (
        f"Pairs: {rates.count:,}. Pages read: {outcome.pages_read} of {outcome.pages}. "
        f"Sentences dropped: {sum(outcome.drops.values()):,}. "
        f"CER {rates.cer:.2%}, WER {rates.wer:.2%}."
    )


def _summarize_failure(outcome: Outcome) -> str:
    compiled = f" It compiled to {outcome.pages} pages." if outcome.pages else ""
    explanation = " ".join(filter(None, (explain_failure(outcome), _format_failure_cause(outcome))))
    return f"This paper gives no pairs ({get_failure_reason(outcome)}). {explanation}{compiled}"


def _format_failure_cause(outcome: Outcome) -> str:
    """Return the log as a sentence if it is a one-line message, such as a missing file's name."""
    log = get_unmarked_log(outcome).strip()
    return f"Cause: {log.rstrip('.')}." if log and log.isprintable() and not outcome.pairs else ""


def _render_masked_text(task: PageTask, settings: Settings, size: tuple[int, int]) -> np.ndarray:
    """Return a light gray image of the page content that was erased before scan simulation."""
    page = render_page(task.pdf, task.page, settings.ocr.dpi, settings.renderer)
    removed = mask_outside_segments(page.copy(), task.segments) - page
    faded = (
        Image.fromarray(removed)
        .resize(size)
        .point(lambda coverage: 255 - round(coverage * MASKED_TEXT_OPACITY))
    )
    return np.asarray(faded)


def _serialize_page(
    preview: PagePreview, result: PaperResult, settings: Settings
) -> dict[str, Any]:
    page_number, variant = preview.ocr.page, preview.ocr.variant
    page_pairs = [
        pair
        for pair in result.pairs
        if pair.variant == variant
        and any(_select_page_boxes(e.boxes, page_number) for e in pair.elements)
    ]
    paired_boxes = {box[1:] for segment in preview.ocr.segments for box in segment.ocr_boxes}
    unpaired_words = [word for word in preview.ocr.words if tuple(word.box) not in paired_boxes]
    return {
        "name": f"p. {page_number}" + (f", scan {variant}" if settings.variants > 1 else ""),
        "note": f"Scanned as {preview.ocr.profile}. Click a box, or use the arrow keys."
        + " Drops are listed below the pairs." * bool(preview.drop_boxes),
        "image": "data:image/webp;base64," + base64.b64encode(preview.image).decode(),
        "size": preview.size,
        "pairs": [_serialize_pair(pair, page_number) for pair in page_pairs],
        "unpaired_words": [{"text": word.text, "box": word.box} for word in unpaired_words],
        "drops": [
            _serialize_drop(drop, boxes, result.outcome)
            for drop, boxes in preview.drop_boxes.items()
        ],
    }


def _serialize_pair(pair: Pair, page_number: int) -> dict[str, Any]:
    rates = ErrorRates()
    rates.add_pair(*get_compared_texts(pair))
    truth = view_truth(pair, "plain")
    metadata = [
        f"#{pair.index}",
        pair.region,
        *["fragment"] * pair.fragment,
        f"CER {rates.cer:.1%}",
    ]
    truth_differences, ocr_differences = find_differences(truth, pair.ocr)
    truth_spans = locate_elements(truth, map(get_plain_truth, pair.elements))
    ocr_spans = locate_elements(pair.ocr, (element.ocr for element in pair.elements))
    latex_spans = locate_elements(pair.truth, (element.truth for element in pair.elements))
    return {
        "metadata": " · ".join(metadata),
        "truth": split_segments(truth, truth_differences, truth_spans),
        "ocr": split_segments(pair.ocr, ocr_differences, ocr_spans),
        "latex": split_segments(pair.truth, (), latex_spans) if pair.truth != truth else [],
        "elements": [_serialize_element(element, page_number) for element in pair.elements],
    }


def _serialize_element(element: Element, page_number: int) -> dict[str, Any]:
    return asdict(element) | {
        "boxes": _select_page_boxes(element.boxes, page_number),
        "ocr_boxes": _select_page_boxes(element.ocr_boxes, page_number),
        "confidence": round(element.confidence),
        "has_error": dehyphenate_ocr(element) != get_plain_truth(element),
    }


def _serialize_drop(drop: Drop, boxes: list[list[int]], outcome: Outcome) -> dict[str, Any]:
    metadata = [
        format_source_position(outcome, drop.file, drop.line),
        drop.region,
        f"page {drop.page}" * bool(drop.page),
    ]
    return {
        "reason": drop.reason,
        "meaning": explain_reason(drop.reason),
        "detail": drop.detail,
        "text": drop.text,
        "metadata": " · ".join(filter(None, metadata)),
        "boxes": boxes,
    }


def _select_page_boxes(boxes: Iterable[Box], page_number: int) -> list[list[int]]:
    return [list(box[1:]) for box in boxes if box.page == page_number]
