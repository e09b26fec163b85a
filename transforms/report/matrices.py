"""OCR errors by character and word, and the rows and columns of the confusion matrices."""

import string
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from transforms.core.tables import sort_counts_descending
from transforms.report.counts import Confusion, Example, PairCounts

MAX_ROWS = 40
MAX_EXTRA_COLUMNS = 16
# ASCII punctuation, plus TeX's typographic quotes and dashes.
PUNCTUATION = " " + string.punctuation + "‘’“”–—"
CHARACTER, WORD = "character", "word"


@dataclass(frozen=True)
class OcrErrors:
    """The OCR errors of one character or word, in descending order of frequency.

    An empty `truth` denotes insertions, and an empty key of `error_counts` denotes deletions.
    """

    unit: str
    truth: str
    occurrence_count: int
    error_counts: dict[str, int]
    examples: Mapping[Confusion, list[Example]]


@dataclass(frozen=True)
class ConfusionMatrix:
    """Axis labels of a confusion matrix: ground truth in `rows`, OCR output in `columns`."""

    name: str
    unit: str
    rows: list[str]
    columns: list[str]


def collect_ocr_errors(pair_counts: PairCounts) -> dict[tuple[str, str], OcrErrors]:
    """Return errors keyed by (unit, truth): characters, then words, by descending frequency."""
    words: Counter[str] = Counter()
    for (truth, _), count in pair_counts.word_confusions.items():
        words[truth] += count
    characters = pair_counts.truth_characters + Counter({"": pair_counts.edits.characters})
    ocr_errors = {}
    for unit, truth_counts, confusions, examples in (
        (CHARACTER, characters, pair_counts.edits.confusions, pair_counts.character_examples),
        (WORD, words, pair_counts.word_confusions, pair_counts.word_examples),
    ):
        error_counts: dict[str, dict[str, int]] = defaultdict(dict)
        for (truth, ocr), count in confusions.items():
            if truth != ocr:
                error_counts[truth][ocr] = count
        for truth, count in sort_counts_descending(truth_counts).items():
            ocr_errors[unit, truth] = OcrErrors(
                unit, truth, count, sort_counts_descending(error_counts[truth]), examples
            )
    return ocr_errors


def build_confusion_matrices(
    ocr_errors: Mapping[tuple[str, str], OcrErrors], frequent_words: Sequence[str]
) -> list[ConfusionMatrix]:
    """Return a matrix for each non-empty character class, and one for `frequent_words`."""
    classes = {
        "Letters": string.ascii_lowercase + string.ascii_uppercase,
        "Digits": string.digits,
        "Punctuation": PUNCTUATION,
    }
    classified = {"", *"".join(classes.values())}
    symbols = [truth for unit, truth in ocr_errors if unit == CHARACTER and truth not in classified]
    groups = [(name, CHARACTER, list(members)) for name, members in classes.items()]
    groups.append(("Other symbols", CHARACTER, symbols[:MAX_ROWS]))
    groups.append(("Frequent words", WORD, list(frequent_words)))
    return [
        _build_matrix(name, rows, ocr_errors.get((unit, "")))
        for name, unit, members in groups
        if (
            rows := [ocr_errors[unit, member] for member in members if (unit, member) in ocr_errors]
        )
    ]


def _build_matrix(
    name: str, rows: list[OcrErrors], insertions: OcrErrors | None
) -> ConfusionMatrix:
    """Build a confusion matrix for `rows`, with a column for each row's most frequent error."""
    unit, truths = rows[0].unit, [row.truth for row in rows]
    ocr_counts: Counter[str] = Counter()
    for row in rows:
        ocr_counts.update(row.error_counts)
    inserted = [truth for truth in truths if insertions and truth in insertions.error_counts]
    diagonal = [truth for truth in truths if truth in ocr_counts or truth in inserted]
    top_errors = [next(iter(row.error_counts)) for row in rows if row.error_counts]
    columns = dict.fromkeys([*diagonal * (unit == CHARACTER), *top_errors])
    extra_columns = [ocr for ocr in sort_counts_descending(ocr_counts) if ocr not in columns][
        :MAX_EXTRA_COLUMNS
    ]
    sorted_columns = sorted([*columns, *extra_columns], key=lambda ocr: not ocr)
    return ConfusionMatrix(name, unit, truths + [""] * bool(inserted), sorted_columns)
