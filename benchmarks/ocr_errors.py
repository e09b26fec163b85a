"""Compare the OCR errors of the default engine with Tesseract's, or with those of real scans.

    python benchmarks/ocr_errors.py engines INPUT... [--scan PROFILE] [--with-pytesseract]
    python benchmarks/ocr_errors.py realism DATASET... [--real PAIRS.jsonl...]

`engines` runs the default engine and tesserocr on the same images, and compares the sentences
for which both produce a pair. `--with-pytesseract` adds the installed executable, on whole pages
that pdf2image renders. `realism` compares the errors in built datasets with those of real scans.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import mean

from beam_pipeline.settings import add_settings_arguments, parse_settings
from transforms.core.edits import EditCounts
from transforms.core.records import Pair
from transforms.core.settings import Settings
from transforms.correct.documents.inputs import read_text_pairs
from transforms.dataset.reader import read_pairs
from transforms.dataset.views import view_ocr, view_truth
from transforms.ingest.archives import list_inputs
from transforms.ingest.members import Submission, index_inputs, read_submission
from transforms.process import paper as stages
from transforms.process.error_counts import (
    count_ocr_errors,
    count_prose_errors,
    format_counts,
)

PairsByKey = dict[tuple[str, int, int], Pair]


def build_pairs(
    submission: Submission, settings: Settings, engines: list[str]
) -> dict[str, PairsByKey]:
    """Typeset `submission` once, and return its pairs for each of `engines`."""
    archive = read_submission(submission, settings.limits)
    pairs_by_engine = {}
    with tempfile.TemporaryDirectory() as temp_directory:
        prepared = stages.prepare_paper(
            submission.paper_id, archive, settings, Path(temp_directory)
        )
        for engine in engines:
            engine_settings = replace(settings, ocr=replace(settings.ocr, engine=engine))
            pages = [stages.recognize_page(task, engine_settings) for task in prepared.tasks]
            pairs_by_engine[engine] = {
                (pair.paper_id, pair.index, pair.variant): pair
                for pair in stages.finish_paper(prepared, pages).pairs
            }
    return pairs_by_engine


def count_plain_view_errors(pairs: list[Pair]) -> EditCounts:
    return count_ocr_errors((view_truth(pair, "plain"), view_ocr(pair, "plain")) for pair in pairs)


def compute_dice_overlap(first_counts: EditCounts, second_counts: EditCounts) -> float:
    """Return the Dice coefficient of two multisets of confusions."""
    return (
        2
        * (first_counts.confusions & second_counts.confusions).total()
        / (first_counts.edits + second_counts.edits or 1)
    )


def compare_engines(inputs: list[str], settings: Settings, *, with_pytesseract: bool) -> None:
    runs = [(settings, ["onnxruntime", "tesserocr"])]
    if with_pytesseract:
        runs.append((replace(settings, whole_page=True, renderer="pdf2image"), ["pytesseract"]))

    pairs_by_engine: dict[str, PairsByKey] = defaultdict(dict)
    for submission in index_inputs(list_inputs(inputs)).submissions:
        if submission.is_resolved:
            continue
        for run_settings, engines in runs:
            for engine, pairs_by_key in build_pairs(submission, run_settings, engines).items():
                pairs_by_engine[engine] |= pairs_by_key

    common_keys = sorted(set.intersection(*(set(pairs) for pairs in pairs_by_engine.values())))
    reference = count_plain_view_errors([pairs_by_engine["tesserocr"][key] for key in common_keys])
    for engine, pairs_by_key in pairs_by_engine.items():
        pairs = [pairs_by_key[key] for key in common_keys]
        counts = count_plain_view_errors(pairs)
        elements = [element for pair in pairs for element in pair.elements]
        print(f"{engine}: {len(pairs_by_key):,} pairs, of which {len(pairs):,} are compared")
        print(f"  sentences without math: {format_counts(count_prose_errors(pairs))}")
        print(f"  all sentences: {format_counts(counts)}")
        print(f"  unrecognized elements: {sum(not element.ocr for element in elements)}")
        print(f"  mean confidence: {mean(element.confidence for element in elements):.1f}")
        print(
            f"  confusions in common with tesserocr: {compute_dice_overlap(counts, reference):.0%}"
        )


def compute_coverage(real_counts: EditCounts, simulated_counts: EditCounts) -> float:
    """Return the fraction of real errors whose confusion also occurs in `simulated_counts`."""
    covered = (
        count for key, count in real_counts.confusions.items() if key in simulated_counts.confusions
    )
    return sum(covered) / real_counts.edits


def compute_distribution_distance(first_counts: EditCounts, second_counts: EditCounts) -> float:
    """Return the total variation distance between two distributions of error types."""
    left, right = (
        first_counts.compute_fractions(separate_spacing=True),
        second_counts.compute_fractions(separate_spacing=True),
    )
    return sum(abs(left[error_type] - right[error_type]) for error_type in left) / 2


def compare_simulated_and_real_errors(datasets: list[str], real_paths: list[str]) -> None:
    real_counts_by_name = {
        Path(path).stem: count_ocr_errors(
            (pair.truth, pair.ocr) for pair in read_text_pairs([path])
        )
        for path in real_paths
    }
    for name, real_counts in real_counts_by_name.items():
        print(f"{name}: {format_counts(real_counts)}")
    for dataset in datasets:
        pairs = list(read_pairs(dataset, boxes=False))
        counts = count_prose_errors(pairs)
        pair_counts = (count_prose_errors([pair]) for pair in pairs)
        error_free = mean(not count.edits for count in pair_counts if count.characters)
        print(f"{dataset}: {len(pairs):,} pairs, {format_counts(counts)}")
        print(f"  error-free sentences: {error_free:.0%}")
        for name, real_counts in real_counts_by_name.items():
            print(
                f"  {name}: confusions covered {compute_coverage(real_counts, counts):.0%}, "
                f"error type distance {compute_distribution_distance(real_counts, counts):.2f}"
            )


def main() -> None:
    os.environ["OMP_THREAD_LIMIT"] = "1"  # Tesseract is slower with OpenMP threads.
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    subparsers = parser.add_subparsers(dest="benchmark", required=True)
    engines_parser, realism_parser = map(subparsers.add_parser, ("engines", "realism"))
    engines_parser.add_argument("inputs", nargs="+", metavar="INPUT")
    engines_parser.add_argument("--with-pytesseract", action="store_true")
    add_settings_arguments(engines_parser)
    realism_parser.add_argument("datasets", nargs="+", metavar="DATASET")
    realism_parser.add_argument("--real", nargs="+", default=[], metavar="PAIRS")
    arguments = parser.parse_args()
    if arguments.benchmark == "engines":
        settings = parse_settings(arguments)
        compare_engines(arguments.inputs, settings, with_pytesseract=arguments.with_pytesseract)
    else:
        compare_simulated_and_real_errors(arguments.datasets, arguments.real)


if __name__ == "__main__":
    main()
