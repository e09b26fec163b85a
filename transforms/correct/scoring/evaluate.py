"""Compute the error rates of OCR/ground truth pairs, optionally after correction."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

from more_itertools import chunked

from transforms.core.errors import UserError
from transforms.correct.changes.corrector import (
    Corrector,
    ViewCorrector,
    correct_texts,
    drop_mask_changes,
)
from transforms.correct.changes.detection import DetectionMetrics
from transforms.correct.documents.discovery import Locations
from transforms.correct.documents.images import check_image_directory
from transforms.correct.documents.inputs import AS_GIVEN, Pairs, TextPair, read_views, select_view
from transforms.correct.models.leakage import check_no_leakage
from transforms.correct.scoring.masks import MaskCounts
from transforms.correct.scoring.metrics import Score, ScoreAccumulator, count_edits
from transforms.correct.scoring.transcribed import read_transcribed_rows
from transforms.correct.text.spans import apply_changes
from transforms.dataset.splits import split_of
from transforms.dataset.views import View

BATCH_SIZE = 512


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`. `overall` is the score for the ground truth format `view`.

    For rows with a single ground truth format, `overall` is their score regardless of `view`. If
    neither a corrector nor a field with corrected text was given, `corrected` is false and the
    error rates before and after correction are equal.
    """

    corrected: bool
    view: str
    overall: Score
    views: dict[str, Score]
    detection: dict[str, DetectionMetrics] | None


class _CorrectorOutput(NamedTuple):
    text: str
    with_masks: str


def evaluate(
    pairs: Pairs,
    corrector: Corrector | None = None,
    *,
    view: str | None = None,
    field: str | None = None,
    split: str | None = None,
    truth: Locations | None = None,
    images: str | None = None,
    allow_mismatch: bool = False,
) -> Evaluation:
    """Compute the error rates of `pairs` before and after correction.

    Every ground truth format is scored, unless `view` selects one. `pairs` are paths, URIs or
    in-memory rows: dicts with `ocr` and `truth`, or Pairs. `field` is the row field that contains
    corrected text, as an alternative to `corrector`. If `truth` specifies transcription files,
    `pairs` specifies the OCR files, and a model of the `reader` method loads their scans from the
    directory `images`. Files that cover different pages raise UserError, unless `allow_mismatch` is
    set.
    """
    if corrector and field:
        raise UserError("--model and --field are mutually exclusive")
    if truth:
        ocr, images = cast(Locations, pairs), check_image_directory(images)
        pairs, corrector = (
            read_transcribed_rows(ocr, truth, corrector, images, allow_mismatch),
            None,
        )
    examples: Iterable[dict[str, TextPair]] = read_views(
        pairs, [view] if view else [member.value for member in View], field
    )
    if split:
        examples = (
            views for views in examples if split_of(_get_first_pair(views).document) == split
        )
    training_view = corrector.view if isinstance(corrector, ViewCorrector) else "plain"
    # Replacing a formula with a mask is not a correction, and `correct` writes `plain`.
    primary_view = view or ("plain" if training_view == "masked" else training_view)
    overall, masks = ScoreAccumulator(), MaskCounts()
    accumulators: defaultdict[str, ScoreAccumulator] = defaultdict(ScoreAccumulator)
    corrected_flags = set()
    for views, outputs in _attach_outputs(examples, corrector):
        if split == "test":
            check_no_leakage(corrector, _get_first_pair(views).document)
        corrected_flags.add(corrector is not None or _get_first_pair(views).corrected is not None)
        if training_view == "masked" and AS_GIVEN in views:
            views = {**views, "masked": replace(views[AS_GIVEN])}  # An export may be masked.
        primary_pair = views.get(AS_GIVEN) or select_view(views, primary_view)
        for name, pair in views.items():
            if not pair.truth and name != AS_GIVEN:
                continue
            output = outputs.get(pair.ocr) or _get_stored_output(pair)
            after = output.with_masks if name == "masked" else output.text
            edits = count_edits(pair.ocr, after, pair.truth, is_latex=name == View.LATEX)
            accumulators[name].add_pair(pair.document, *edits)
            if pair is primary_pair:
                overall.add_pair(pair.document, *edits)
            if name == training_view == "masked":
                masks.add_pair(" ".join(pair.truth.split()), " ".join(after.split()))
    if not overall.has_truth:
        raise UserError(
            f"no pair{f' of the {split} split' if split else ''} has ground truth to score"
        )
    if len(corrected_flags) > 1:
        raise UserError(
            "only some rows have a `corrected` field: evaluate rows with and without it separately"
        )
    if AS_GIVEN in accumulators and not masks.has_masks:
        accumulators.pop("masked", None)
    elif accumulators.keys() == {AS_GIVEN, "masked"}:
        overall = accumulators["masked"]
        del accumulators[AS_GIVEN]
    return Evaluation(
        corrected_flags.pop(),
        primary_view if primary_view in accumulators else next(iter(accumulators)),
        overall.compute_score(),
        {
            name: accumulator.compute_score()
            for name, accumulator in accumulators.items()
            if accumulator.has_truth
        },
        masks.compute_scores() if masks.has_masks else None,
    )


def _get_first_pair(views: dict[str, TextPair]) -> TextPair:
    return next(iter(views.values()))


def _get_stored_output(pair: TextPair) -> _CorrectorOutput:
    text = pair.ocr if pair.corrected is None else pair.corrected
    return _CorrectorOutput(text, text)


def _attach_outputs(
    examples: Iterable[dict[str, TextPair]], corrector: Corrector | None
) -> Iterator[tuple[dict[str, TextPair], dict[str, _CorrectorOutput]]]:
    """Yield each example with a dict from OCR text to corrector output, computed in batches."""
    for batch in chunked(examples, BATCH_SIZE):
        texts = list(dict.fromkeys(pair.ocr for views in batch for pair in views.values()))
        outputs = (
            dict(zip(texts, _compute_outputs(corrector, texts), strict=True)) if corrector else {}
        )
        for views in batch:
            yield views, outputs


def _compute_outputs(corrector: Corrector, texts: list[str]) -> Iterator[_CorrectorOutput]:
    if isinstance(corrector, ViewCorrector) and corrector.view == "masked":
        text_changes = zip(texts, corrector.find_masking_changes(texts), strict=True)
        outputs = [
            (apply_changes(t, drop_mask_changes(c)), apply_changes(t, c)) for t, c in text_changes
        ]
    else:
        outputs = [(text, text) for text in correct_texts(corrector, texts)]
    for output in outputs:
        yield _CorrectorOutput(*(unicodedata.normalize("NFC", text) for text in output))
