"""Edit operations between ground truth and OCR text, and the resulting error rates."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from typing import Any, NamedTuple

from rapidfuzz.distance import Levenshtein

from transforms.core.characters import split_characters

OPERATIONS = ("replacement", "deletion", "insertion")
SPACING = "spacing"

_LINE_END = re.compile(r"(?<=\S)([-‐\u00ad–—¬])\s+(?=\S)")
_CONTEXT_CHARACTERS = 12


class Edit(NamedTuple):
    """A single-character OCR error. `truth` is empty for an insertion, `ocr` for a deletion."""

    truth: str
    ocr: str
    truth_offset: int
    ocr_offset: int


def compute_edit_distance(truth: Sequence[str], ocr: Sequence[str]) -> int:
    """Return the Levenshtein distance: in characters for strings, in words for word lists."""
    # With `score_hint`, time grows with the edit count instead of quadratically with length.
    return Levenshtein.distance(truth, ocr, score_hint=64)


def count_character_errors(truth: str, ocr: str) -> tuple[int, int]:
    """Return the edit distance and the length of `truth`, both in rendered characters.

    The markup `_{ }` and `^{ }` is not counted. A subscript or superscript that is recognized as
    a baseline character is an error.
    """
    characters = split_characters(truth)
    edit_count = 0 if truth == ocr else compute_edit_distance(characters, split_characters(ocr))
    return edit_count, len(characters)


def compute_error_rate(edit_count: int, truth_length: int) -> float:
    """Return the CER or WER. To pool several texts, sum both arguments over them first."""
    return edit_count / (truth_length or 1)


def find_edits(truth: Sequence[str], ocr: Sequence[str]) -> list[Edit]:
    """Return a minimal list of edits that transforms `truth` into `ocr`, in reading order."""
    operations: list[Any] = Levenshtein.editops(truth, ocr).as_list()
    return [
        Edit("" if tag == "insert" else truth[i], "" if tag == "delete" else ocr[j], i, j)
        for tag, i, j in operations
    ]


def join_line_ends(truth: str, ocr: str) -> tuple[str, int]:
    """Rejoin the words of `ocr` hyphenated at line ends; return the text and the join count.

    Each word takes the spelling closest to `truth`: `atmo- sphere` becomes `atmosphere`,
    `non- thermal` becomes `non-thermal`, and `pre- and post-` is unchanged.
    """
    breaks = list(_LINE_END.finditer(ocr))
    if not breaks:
        return ocr, 0
    if len(breaks) == 1 and truth == ocr[: breaks[0].start()] + ocr[breaks[0].end() :]:
        return truth, 1  # The usual case needs no alignment.
    blocks = Levenshtein.opcodes(truth, ocr).as_list()
    starts = [block[3] for block in blocks]

    def to_truth_offset(offset: int) -> int:
        if offset in (0, len(ocr)):
            return len(truth) if offset else 0
        _, truth_start, truth_end, ocr_start, _ = blocks[bisect_right(starts, offset) - 1]
        return min(truth_start + offset - ocr_start, truth_end)

    segments, end_offset, joined_count = [], 0, 0
    for match in breaks:
        left, right = (
            max(match.start() - _CONTEXT_CHARACTERS, 0),
            min(match.end() + _CONTEXT_CHARACTERS, len(ocr)),
        )
        expected = truth[to_truth_offset(left) : to_truth_offset(right)]
        before, after = ocr[left : match.start()], ocr[match.end() : right]
        choices = (match[0], "", match[1])
        costs = [Levenshtein.distance(expected, before + choice + after) for choice in choices]
        best_choice = choices[costs.index(min(costs))]
        segments += [ocr[end_offset : match.start()], best_choice]
        end_offset = match.end()
        joined_count += best_choice != match[0]
    return "".join(segments) + ocr[end_offset:], joined_count


@dataclass
class EditCounts:
    """Edit counts summed over texts. `confusions` is keyed by (truth, OCR) character pair."""

    characters: int = 0
    hyphens: int = 0
    confusions: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add_pair(self, truth: str, ocr: str) -> None:
        """Count the edits of one pair, after rejoining words hyphenated at line ends."""
        self.characters += len(truth)
        if truth != ocr:
            ocr, hyphen_count = join_line_ends(truth, ocr)
            self.hyphens += hyphen_count
            self.confusions.update([edit[:2] for edit in find_edits(truth, ocr)])

    def merge_counts(self, other_counts: EditCounts) -> None:
        self.characters += other_counts.characters
        self.hyphens += other_counts.hyphens
        self.confusions.update(other_counts.confusions)

    @property
    def edits(self) -> int:
        return self.confusions.total()

    @property
    def cer(self) -> float:
        return compute_error_rate(self.edits, self.characters)

    def count_edits_by_operation(self, *, separate_spacing: bool = False) -> dict[str, int]:
        """Return the edit count for each of `OPERATIONS`.

        With `separate_spacing`, a deleted or inserted space is counted under `SPACING` instead.
        """
        counts = dict.fromkeys((*OPERATIONS, SPACING) if separate_spacing else OPERATIONS, 0)
        for (truth, ocr), count in self.confusions.items():
            is_spacing = separate_spacing and truth + ocr == " "
            operation = "insertion" if not truth else "replacement" if ocr else "deletion"
            counts[SPACING if is_spacing else operation] += count
        return counts

    def compute_fractions(self, *, separate_spacing: bool = False) -> dict[str, float]:
        edit_count = self.edits or 1
        counts = self.count_edits_by_operation(separate_spacing=separate_spacing)
        return {name: count / edit_count for name, count in counts.items()}


@dataclass(slots=True)
class ErrorRates:
    """Error counts and rates accumulated over sentences or elements."""

    count: int = 0
    exact: int = 0
    characters: int = 0
    character_edits: int = 0
    words: int = 0
    word_edits: int = 0

    def add_pair(self, truth: str, ocr: str, repeat_count: int = 1) -> None:
        words = truth.split()
        edit_count, character_count = count_character_errors(truth, ocr)
        self.count += repeat_count
        self.characters += character_count * repeat_count
        self.words += len(words) * repeat_count
        if truth == ocr:
            self.exact += repeat_count
        else:
            self.character_edits += edit_count * repeat_count
            self.word_edits += compute_edit_distance(words, ocr.split()) * repeat_count

    @property
    def cer(self) -> float:
        return compute_error_rate(self.character_edits, self.characters)

    @property
    def wer(self) -> float:
        return compute_error_rate(self.word_edits, self.words)

    def __add__(self, other: ErrorRates) -> ErrorRates:
        return ErrorRates(*map(sum, zip(astuple(self), astuple(other), strict=True)))


def align_segments(first_text: str, second_text: str) -> list[tuple[str, str]]:
    """Split both texts at their aligned spaces and return the pairs of segments.

    Most segments are one word. Joining either side's segments with spaces restores its text.
    """
    segments = []
    first_start = second_start = 0
    blocks = Levenshtein.opcodes(first_text, second_text, score_hint=64).as_list()
    for tag, start, end, other_start, _ in blocks:
        offset = first_text.find(" ", start, end) if tag == "equal" else -1
        while offset >= 0:
            other_offset = offset - start + other_start
            segments.append(
                (first_text[first_start:offset], second_text[second_start:other_offset])
            )
            first_start, second_start = offset + 1, other_offset + 1
            offset = first_text.find(" ", first_start, end)
    return [*segments, (first_text[first_start:], second_text[second_start:])]
