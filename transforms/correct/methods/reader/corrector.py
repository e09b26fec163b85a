"""A corrector that re-recognizes each line, and proposes changes where the result differs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from transforms.core.errors import UserError
from transforms.correct.documents.page import Line, Page
from transforms.correct.methods.reader.alphabet import Alphabet
from transforms.correct.methods.reader.change_filter import ChangeFilter
from transforms.correct.methods.reader.differences import DifferenceScorer
from transforms.correct.methods.reader.input_line import InputLine
from transforms.correct.methods.reader.line_kinds import SkipReason, classify_line
from transforms.correct.methods.reader.page_lines import prepare_page_lines
from transforms.correct.methods.reader.symbols import format_symbols
from transforms.correct.models.store import Manifest, read_manifest
from transforms.correct.text.spans import Change
from transforms.ocr.batched.runner import NetworkRunner
from transforms.ocr.model.traineddata import TesseractModel, read_model

MODEL_FILE = "reader.traineddata"


@dataclass(frozen=True, kw_only=True)
class ReaderManifest(Manifest):
    method: str = "reader"
    run: dict[str, Any] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)


class ReaderCorrector:
    def __init__(self, model: TesseractModel) -> None:
        self._height = model.network.height
        self._runner = NetworkRunner(model.network)
        self._alphabet = Alphabet.from_model(model)
        self._scorer = DifferenceScorer(self._alphabet)
        self._change_filter = ChangeFilter(model, self._scorer.is_known_symbol)

    @classmethod
    def from_directory(cls, directory: Path) -> ReaderCorrector:
        read_manifest(directory, ReaderManifest)
        return cls(read_model(directory / MODEL_FILE))

    def find_changes(self, texts: Sequence[str]) -> list[list[Change]]:
        raise UserError(
            "a reader needs a scan, and plain text has none: pass hOCR, ALTO, PAGE or DjVu "
            "XML with the pages' images, or a scanned PDF"
        )

    def find_page_changes(
        self, page: Page, image: np.ndarray, unread: Counter[str]
    ) -> list[Change]:
        prepared = prepare_page_lines(page, image, self._height)
        outputs = dict(
            zip(prepared, self._runner.compute_probabilities(list(prepared.values())), strict=True)
        )
        changes, previous = [], None
        for index, (line, offset) in enumerate(zip(page.lines, page.line_starts, strict=True)):
            result: SkipReason | list[Change] = SkipReason.NO_FOREGROUND
            if index in prepared:
                result = self._correct_line(line, previous, prepared[index], outputs[index])
            if isinstance(result, SkipReason):
                unread[result.value] += 1
                previous = None
            else:
                changes += [c._replace(start=offset + c.start, end=offset + c.end) for c in result]
                previous = line
        return changes

    def _correct_line(
        self, line: Line, previous_line: Line | None, pixels: np.ndarray, probabilities: np.ndarray
    ) -> SkipReason | list[Change]:
        hypothesis = format_symbols(self._alphabet.decode_best_path(probabilities).symbols)
        if reason := classify_line(line, hypothesis, pixels, previous_line):
            return reason
        input_line = InputLine(line)
        differences = list(self._scorer.find_differences(input_line.symbols, probabilities))
        if not self._change_filter.is_legible_line(input_line, differences):
            return SkipReason.ILLEGIBLE
        return list(
            input_line.create_changes(
                self._change_filter.select_differences(input_line, differences)
            )
        )
