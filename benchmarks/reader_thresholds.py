"""Measure a fine-tuned OCR model's sensitivity to each threshold, on validation line images.

    python benchmarks/reader_thresholds.py MODEL DATASET...

Each line is corrected twice. The input text is first the base model's hypothesis, and then the
ground truth, which simulates accurate OCR from another engine.
"""

import argparse
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from transforms.core.lines import LineImage
from transforms.core.settings import OcrSettings
from transforms.correct.documents.page import Line, Page, Rectangle, Word
from transforms.correct.methods.reader.alphabet import Alphabet
from transforms.correct.methods.reader.change_filter import ChangeFilter, Thresholds
from transforms.correct.methods.reader.corrector import MODEL_FILE
from transforms.correct.methods.reader.differences import DifferenceScorer, SymbolDifference
from transforms.correct.methods.reader.input_line import InputLine
from transforms.correct.methods.reader.page_lines import prepare_page_lines
from transforms.correct.methods.reader.symbols import parse_symbols
from transforms.correct.methods.reader.training.examples import count_errors
from transforms.correct.methods.reader.training.segments import decode_image
from transforms.correct.text.spans import apply_changes
from transforms.dataset.reader import read_lines
from transforms.dataset.splits import split_of
from transforms.ocr.batched.runner import NetworkRunner
from transforms.ocr.engines import read_words
from transforms.ocr.model.traineddata import TesseractModel, read_model

PADDING_PIXELS = 30
SCALE_FACTORS = (0, 0.5, 2)
CONFIDENCE_BINS = (0.5, 0.7, 0.9)


class LineCase(NamedTuple):
    truth: str
    input_line: InputLine
    differences: list[SymbolDifference]


def create_line_cases(
    model: TesseractModel, lines: Sequence[LineImage]
) -> Iterator[tuple[LineCase, LineCase]]:
    """Yield two cases per line, whose inputs are the base model's OCR and the ground truth."""
    runner, scorer = NetworkRunner(model.network), DifferenceScorer(Alphabet.from_model(model))
    for line in lines:
        image = np.pad(decode_image(line.image), PADDING_PIXELS, constant_values=255)
        height, width = image.shape
        box = [PADDING_PIXELS, PADDING_PIXELS, width - PADDING_PIXELS, height - PADDING_PIXELS]
        words = [
            Word(word.text, Rectangle(*word.box), word.confidence / 100, None)
            for word in read_words(image, OcrSettings(), [np.array(box)])
        ]
        ocr_line = Line(words, None, None)
        truth_line = Line([Word(line.truth, None, None, None)], None, None)
        prepared = prepare_page_lines(Page([ocr_line], None), image, model.network.height)
        for probabilities in runner.compute_probabilities(list(prepared.values())):
            ocr_case, truth_case = (
                LineCase(
                    line.truth, text, list(scorer.find_differences(text.symbols, probabilities))
                )
                for text in map(InputLine, (ocr_line, truth_line))
            )
            yield ocr_case, truth_case


def count_remaining_errors(change_filter: ChangeFilter | None, cases: Sequence[LineCase]) -> int:
    """Count character errors after correction, or before it if `change_filter` is None."""
    total = 0
    for truth, input_line, differences in cases:
        changes = (
            input_line.create_changes(change_filter.select_differences(input_line, differences))
            if change_filter
            else ()
        )
        total += count_errors(parse_symbols(apply_changes(input_line.text, changes)), truth)[0]
    return total


def count_change_outcomes(
    change_filter: ChangeFilter, cases: Sequence[LineCase]
) -> Counter[tuple[float, int]]:
    """Count changes by confidence bin and by the sign of the change in the error count."""
    effects = Counter[tuple[float, int]]()
    for truth, input_line, differences in cases:
        errors_before = count_errors(input_line.symbols, truth)[0]
        for change in input_line.create_changes(
            change_filter.select_differences(input_line, differences)
        ):
            corrected = apply_changes(input_line.text, [change])
            errors_after = count_errors(parse_symbols(corrected), truth)[0]
            lower_bound = max(bound for bound in CONFIDENCE_BINS if change.confidence >= bound)
            effects[lower_bound, int(np.sign(errors_after - errors_before))] += 1
    return effects


def main() -> None:
    os.environ["OMP_THREAD_LIMIT"] = "1"  # Tesseract is slower with OpenMP threads.
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("datasets", nargs="+")
    arguments = parser.parse_args()
    model = read_model(arguments.model / MODEL_FILE)
    is_known = DifferenceScorer(Alphabet.from_model(model)).is_known_symbol
    all_lines = (line for dataset in arguments.datasets for line in read_lines(dataset))
    lines = [line for line in all_lines if split_of(line.paper_id) == "validation"]
    ocr_cases, truth_cases = zip(*create_line_cases(model, lines), strict=True)
    character_count = sum(count_errors([], case.truth)[1] for case in ocr_cases)
    error_count = count_remaining_errors(None, ocr_cases)
    print(f"{len(ocr_cases):,} lines, {character_count:,} characters, {error_count:,} errors")

    effects = count_change_outcomes(ChangeFilter(model, is_known), ocr_cases)
    for bound in CONFIDENCE_BINS:
        better, same, worse = (effects[bound, sign] for sign in (-1, 0, 1))
        print(f"Confidence from {bound}: {better:,} better, {worse:,} worse, {same:,} neutral")

    def format_errors(thresholds: Thresholds) -> str:
        change_filter = ChangeFilter(model, is_known, thresholds)
        remaining = count_remaining_errors(change_filter, ocr_cases)
        introduced = count_remaining_errors(change_filter, truth_cases)
        return f"{remaining:6,} /{introduced:4,}"

    defaults = Thresholds()
    print("Errors remaining in the OCR / introduced in the ground truth:", format_errors(defaults))
    print(f"{'scale factor':22}", *(f"{factor:12}" for factor in SCALE_FACTORS))
    for name, value in asdict(defaults).items():
        if name != "temperature":
            scaled = (replace(defaults, **{name: value * factor}) for factor in SCALE_FACTORS)
            print(f"{name:16}{value:6}", *map(format_errors, scaled))


if __name__ == "__main__":
    main()
