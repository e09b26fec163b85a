"""Measure a profile's error rate by building a few pages of some papers."""

import math
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace

from transforms.core.edits import EditCounts
from transforms.core.errors import UserError
from transforms.core.seeds import derive_seed
from transforms.core.settings import Settings
from transforms.ingest.members import Submission
from transforms.process.builder import PaperBuilder
from transforms.process.error_counts import count_prose_errors
from transforms.process.result import BuiltPaper

# Prose characters in a few dense pages: the prior used to size batches before any is measured.
CHARACTERS_PER_PAPER = 8_000
MAX_BATCH_PAPERS = 64
# Calibration aborts after this many consecutive papers without prose.
MAX_PAPERS_WITHOUT_PROSE = 60


class CalibrationTrialRunner:
    """Measures the character error rate of simulated scans at a specified severity.

    It cycles through `submissions`, with a new random seed for scans and fonts on each pass.
    """

    def __init__(
        self,
        submissions: Sequence[Submission],
        settings: Settings,
        builder: PaperBuilder,
        min_characters: int,
    ) -> None:
        self._submissions = sorted(
            submissions, key=lambda submission: derive_seed(settings.seed, submission.paper_id)
        )
        self._settings = settings
        self._builder = builder
        self._min_characters = min_characters
        self._started_count = self._character_count = 0

    def measure_errors(self, severity: float) -> EditCounts:
        counts, no_prose_count = EditCounts(), 0
        while counts.characters < self._min_characters:
            remaining_characters = self._min_characters - counts.characters
            mean_characters = (CHARACTERS_PER_PAPER + self._character_count) / (
                1 + self._started_count
            )
            batch_size = min(math.ceil(remaining_characters / mean_characters), MAX_BATCH_PAPERS)
            futures = [self._submit_next_paper(severity) for _ in range(batch_size)]
            for built_paper in [future.result() for future in futures]:
                paper_counts = count_prose_errors(built_paper.pairs())
                counts.merge_counts(paper_counts)
                self._character_count += paper_counts.characters
                no_prose_count = 0 if paper_counts.characters else no_prose_count + 1
                if no_prose_count >= min(len(self._submissions), MAX_PAPERS_WITHOUT_PROSE):
                    outcome = built_paper.outcome
                    raise UserError(
                        "cannot calibrate: these papers yield no sentence without math; "
                        f"the last, {outcome.paper_id}, ended as {outcome.reason or outcome.status}"
                    )
        return counts

    def _submit_next_paper(self, severity: float) -> Future[BuiltPaper]:
        epoch, index = divmod(self._started_count, len(self._submissions))
        self._started_count += 1
        scan = replace(self._settings.scan, severity=severity)
        settings = replace(self._settings, scan=scan, seed=self._settings.seed + epoch)
        return self._builder.submit_paper(self._submissions[index], settings)
