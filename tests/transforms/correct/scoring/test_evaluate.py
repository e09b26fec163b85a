import json

import jiwer
import pytest

from beam_pipeline.cli import main
from tests.lexicons import write_lexicon, write_rows
from tests.synthetic_pairs import make_all_kinds_pair, make_random_pairs, write_dataset
from transforms.core.errors import UserError
from transforms.correct.scoring.evaluate import evaluate
from transforms.correct.scoring.summary import format_evaluation
from transforms.correct.text.spans import Change
from transforms.dataset.splits import split_of

ROWS = [
    {"document": "a", "ocr": "tbe  cat\nsat", "truth": "the cat sat", "corrected": "the cat sat"},
    {"document": "a", "ocr": "on tbe mal", "truth": "on the mat", "corrected": "on tbe mal"},
    {"document": "b", "ocr": "right", "truth": "right", "corrected": "night"},
    {"document": "b", "ocr": "so", "truth": "so", "corrected": "so"},
]


def test_pooled_rates_match_jiwer(tmp_path):
    pairs = make_random_pairs()
    truths, ocrs = [p.truth for p in pairs], [" ".join(p.ocr.split()) for p in pairs]
    score = evaluate(write_dataset(tmp_path, pairs)).views["latex"]
    assert score.cer.before == pytest.approx(jiwer.cer(truths, ocrs))
    assert score.wer.before == pytest.approx(jiwer.wer(truths, ocrs))
    assert 0 < score.cer.before_interval[0] < score.cer.before < score.cer.before_interval[1]


def test_metrics_match_expected_values(tmp_path):
    score = evaluate(write_rows(tmp_path / "a.jsonl", ROWS)).overall
    assert (score.cer.length, score.cer.edits_before, score.cer.edits_after) == (28, 3, 3)
    assert (score.better, score.same, score.worse) == (1, 2, 1)
    assert (score.harm.right_before, score.harm.damaged, score.harm.cer_after) == (2, 1, 1 / 7)
    means = score.published_cer
    assert means.mean_before == pytest.approx((1 / 11 + 2 / 10) / 4)
    assert means.mean_after == pytest.approx((2 / 10 + 1 / 5) / 4)
    assert (means.mean_improvement, means.share_improved, means.share_not_worse) == (
        0.5,
        0.25,
        0.75,
    )


def test_interval_resamples_by_document(tmp_path):
    rows = [{"document": d, "ocr": ocr, "truth": "ab"} for d, ocr in [(1, "ab"), (2, "ax")]] * 200
    assert evaluate(write_rows(tmp_path / "a.jsonl", rows)).overall.cer.before_interval == (0, 0.5)
    assert evaluate(write_rows(tmp_path / "b.jsonl", rows[:1])).overall.cer.before_interval is None


def test_split_filters_papers(tmp_path):
    pairs = make_random_pairs(papers=60, sentences=1, variants=1)
    expected_count = sum(split_of(pair.paper_id) == "test" for pair in pairs)
    assert (
        0 < evaluate(write_dataset(tmp_path, pairs), split="test").overall.pairs == expected_count
    )


class StubMaskingCorrector:
    """A corrector that masks the formula and misclassifies `Table 3` as a citation."""

    view = "masked"

    def find_masking_changes(self, texts):
        replacements = [("Tne", "The"), ("a-rich", "Ⓜ-rich"), ("3.", "Ⓒ.")]
        return [
            [
                Change(text.index(old), text.index(old) + len(old), new, 1)
                for old, new in replacements
                if old in text
            ]
            for text in texts
        ]


def test_masked_model_is_scored_on_detection_and_unmasked_output(tmp_path):
    evaluation = evaluate(write_dataset(tmp_path, [make_all_kinds_pair()]), StubMaskingCorrector())
    counts = {kind: (d.present, d.found, d.right) for kind, d in evaluation.detection.items()}
    assert counts == {"math": (1, 1, 1), "citation": (1, 1, 0), "reference": (1, 0, 0)}
    assert evaluation.view == "plain"
    assert evaluation.overall.cer.edits_before - evaluation.overall.cer.edits_after == 1


def test_summary_ends_with_published_rows(tmp_path):
    evaluation = evaluate(write_dataset(tmp_path, [make_all_kinds_pair()]), StubMaskingCorrector())
    *_, words_row, masked_row = format_evaluation(evaluation).splitlines()
    for row, name, view in ((words_row, "words only", "words"), (masked_row, "fixed", "masked")):
        assert row.strip().startswith(f"{name} ({view})")
        assert row.split()[-4] == f"{evaluation.views[view].published_cer.mean_improvement:.2%}"


def test_masked_truth_rows_use_masked_view(tmp_path):
    rows = write_rows(tmp_path / "a.jsonl", [{"ocr": "Tne a-rich", "truth": "The Ⓜ-rich"}])
    evaluation = evaluate(rows, StubMaskingCorrector())
    assert (evaluation.view, evaluation.overall.cer.after) == ("masked", 0)


def test_masks_are_ignored_for_unmasked_truth(tmp_path):
    rows = write_rows(tmp_path / "a.jsonl", [{"ocr": "Tne a-rich", "truth": "The a-rich"}])
    evaluation = evaluate(rows, StubMaskingCorrector())
    assert evaluation.overall.cer.after == 0
    assert (list(evaluation.views), evaluation.detection) == (["as given"], None)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"ocr": "a", "truth": " "}], "no pair has ground truth"),
        ([ROWS[0], {"ocr": "a", "truth": "a"}], "only some rows have a `corrected` field"),
    ],
)
def test_unscorable_rows_are_rejected(rows, message, tmp_path):
    with pytest.raises(UserError, match=message):
        evaluate(write_rows(tmp_path / "a.jsonl", rows))


def test_command_scores_model_or_field(tmp_path, capsys):
    rows, model = write_rows(tmp_path / "a.jsonl", ROWS), write_lexicon(tmp_path / "model")
    assert main(["evaluate", rows, "--model", model]) == 0
    assert "2 better, 2 the same, 0 worse" in capsys.readouterr().out
    assert main(["evaluate", rows, "--field", "truth", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["overall"]["cer"]["reduction"] == 1


def test_cer_ignores_script_markup_and_counts_missing_subscript():
    rows = [{"ocr": "Mb", "corrected": "M_{b}", "truth": "M_{b}"}]
    rate = evaluate(rows).overall.cer
    assert (rate.length, rate.edits_before, rate.edits_after) == (2, 1, 0)
