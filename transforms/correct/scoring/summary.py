"""Format an `Evaluation` as text for the terminal."""

from transforms.core.tables import format_percent, format_table
from transforms.correct.scoring.evaluate import Evaluation
from transforms.correct.scoring.metrics import ErrorRate, Score, SentenceMeans

# The rows of the published table, by the view that corresponds to each.
_PUBLISHED_ROW_NAMES = {"words": "words only", "masked": "fixed"}


def format_evaluation(evaluation: Evaluation) -> str:
    score, corrected = evaluation.overall, evaluation.corrected
    sections = [
        f"{score.pairs:,} pairs from {score.documents:,} documents, "
        f"{score.cer.length:,} characters of truth (view: {evaluation.view})",
        _format_pooled_rates(score, corrected),
        _format_pair_outcomes(score) if corrected else "",
        _format_view_scores(evaluation) if len(evaluation.views) > 1 else "",
        _format_detection_metrics(evaluation),
        _format_published_metrics(score, corrected),
        _format_published_rows(evaluation),
    ]
    return "\n\n".join(filter(None, sections))


def _format_percent_with_interval(
    fraction: float | None, interval: tuple[float, float] | None, digits: int
) -> str:
    bounds = " to ".join(f"{100 * bound:.{digits}f}" for bound in interval or ())
    return format_percent(fraction, digits) + (f" ({bounds})" if bounds else "")


def _format_pooled_rates(score: Score, is_corrected: bool) -> str:
    def format_row(name: str, rate: ErrorRate) -> list[str]:
        return [
            name,
            _format_percent_with_interval(rate.before, rate.before_interval, 2),
            _format_percent_with_interval(rate.after, rate.after_interval, 2),
            _format_percent_with_interval(rate.reduction, rate.reduction_interval, 1),
        ]

    rows = [
        ["", "before", "after", "errors removed"],
        format_row("CER", score.cer),
        format_row("WER", score.wer),
    ]
    title = "Pooled error rates"
    if score.documents > 1:
        title += " (95% intervals, resampled by document)"
    return format_table(
        title, rows if is_corrected else [format_row[:2] for format_row in rows[1:]]
    )


def _format_pair_outcomes(score: Score) -> str:
    false_corrections = score.harm
    return (
        f"Pairs: {score.better:,} better, {score.same:,} the same, {score.worse:,} worse\n"
        f"Harm: of {false_corrections.right_before:,} pairs that were right, "
        f"{false_corrections.damaged:,} were damaged; "
        f"their CER is now {format_percent(false_corrections.cer_after, 3)}"
    )


def _format_view_scores(evaluation: Evaluation) -> str:
    rows = [["", "pairs", "CER before", "CER after", "WER before", "WER after"]]
    for view, score in evaluation.views.items():
        rates = score.cer.before, score.cer.after, score.wer.before, score.wer.after
        rows.append([view, f"{score.pairs:,}", *map(format_percent, rates)])
    if not evaluation.corrected:
        rows = [["", "pairs", "CER", "WER"], *([*row[:3], row[4]] for row in rows[1:])]
    return format_table("By view", rows)


def _format_detection_metrics(evaluation: Evaluation) -> str:
    if not evaluation.detection:
        return ""
    rows = [["", "in the truth", "precision", "recall", "F1"]]
    for kind, detection in evaluation.detection.items():
        fractions = (
            format_percent(fraction, 1)
            for fraction in (detection.precision, detection.recall, detection.f1)
        )
        if detection.present or detection.found:
            rows.append([kind, f"{detection.present:,}", *fractions])
    return format_table("Detection", rows)


def _format_published_metrics(score: Score, is_corrected: bool) -> str:
    def format_row(name: str, means: SentenceMeans) -> list[str]:
        fractions = (means.mean_before, means.mean_after, means.mean_improvement)
        return [
            name,
            *map(format_percent, (*fractions, means.share_improved, means.share_not_worse)),
        ]

    header = ["", "mean before", "mean after", "mean improvement", "improved", "not worse"]
    rows = [header, format_row("CER", score.published_cer), format_row("WER", score.published_wer)]
    title = "The published table's figures (means over sentences, not pooled)"
    return format_table(
        title, rows if is_corrected else [format_row[:2] for format_row in rows[1:]]
    )


def _format_published_rows(evaluation: Evaluation) -> str:
    if not evaluation.corrected or not _PUBLISHED_ROW_NAMES.keys() <= evaluation.views.keys():
        return ""
    rows = [["", "CER before", "after", "improvement", "WER before", "after", "improvement"]]
    for view, row_name in _PUBLISHED_ROW_NAMES.items():
        score = evaluation.views[view]
        cells = [
            format_percent(value)
            for means in (score.published_cer, score.published_wer)
            for value in (means.mean_before, means.mean_after, means.mean_improvement)
        ]
        rows.append([f"{row_name} ({view})", *cells])
    return format_table("The published table's rows (and their views), as sentence means", rows)
