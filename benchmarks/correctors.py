"""Measure the error reduction and false corrections of text correctors on real scans.

    python benchmarks/correctors.py DATASET SET.jsonl... [--only CORRECTOR...]

The rows of a set have the fields `document`, `ocr` and `truth`. No model is trained on that ground
truth. A hash of `document` divides each set into a tuning split, on which the configuration was
chosen, and a held-out split. Fields named `system_*` are scored as other systems' output.
"""

import argparse
import hashlib
import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from itertools import compress
from pathlib import Path

from rapidfuzz.distance import LCSseq
from symspellpy import SymSpell, Verbosity

from transforms.core.edits import compute_edit_distance
from transforms.correct.changes.corrector import select_changes
from transforms.correct.documents.inputs import read_text_pairs
from transforms.correct.methods.channel.corrector import ChannelCorrector
from transforms.correct.methods.channel.train import fit_model_to_corpus, learn_pair_statistics
from transforms.correct.text.spans import Change, apply_changes

_HIGH_CONFIDENCE = 0.9
_WORD = re.compile(r"[^\W\d_]+")
_ASCII_PUNCTUATION = str.maketrans(
    {"‘": "'", "’": "'", "“": '"', "”": '"'} | dict.fromkeys("–—¬\xad", "-")
)
_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[;:?!])")
_HYPHEN = re.compile(r"(?<=\w)- ?")

Row = dict[str, str]
Method = Callable[[list[str]], list[list[Change]]]


def is_tuning_row(row: Row) -> bool:
    return hashlib.sha256(row["document"].encode()).digest()[0] % 2 == 0


def normalize_style(text: str) -> str:
    """Normalize hyphens, quotes, dashes and spacing, which vary between transcriptions."""
    collapsed = " ".join(text.split()).translate(_ASCII_PUNCTUATION)
    return _HYPHEN.sub("", _SPACE_BEFORE_PUNCTUATION.sub("", collapsed))


def count_errors(text: str, truth: str) -> int:
    return compute_edit_distance(normalize_style(truth), normalize_style(text))


def count_raw_edits(text: str, truth: str) -> int:
    return compute_edit_distance(" ".join(truth.split()), " ".join(text.split()))


def compute_match_mask(hypothesis: Sequence[str], truth: Sequence[str]) -> list[bool]:
    """Return a mask of the `truth` items in the longest common subsequence with `hypothesis`."""
    mask = [True] * len(truth)
    for edit in LCSseq.editops(hypothesis, truth):
        if edit.tag == "insert":
            mask[edit.dest_pos] = False
    return mask


def count_false_corrections(ocr: str, corrected: str, truth: str) -> tuple[int, int]:
    """Return the number of correct words in `ocr`, and the number of false corrections.

    A false correction is a correct word of which `corrected` changes or deletes a letter.
    """
    *hypotheses, words = (_WORD.findall(normalize_style(text)) for text in (ocr, corrected, truth))
    words_before, words_after = (compute_match_mask(text, words) for text in hypotheses)
    letters_before, letters_after = (
        compute_match_mask("".join(text), "".join(words)) for text in hypotheses
    )
    false_count = offset = 0
    for word, was_correct, is_correct in zip(words, words_before, words_after, strict=True):
        indices = range(offset, offset := offset + len(word))
        if was_correct and not is_correct:
            false_count += any(letters_before[index] > letters_after[index] for index in indices)
    return sum(words_before), false_count


def format_scores(rows: list[Row], corrected_texts: list[str]) -> str:
    ocr, truths = ([row[field] for row in rows] for field in ("ocr", "truth"))
    errors_before, errors_after = (
        sum(map(count_errors, texts, truths, strict=True)) for texts in (ocr, corrected_texts)
    )
    correct_count, false_count = map(
        sum,
        zip(*map(count_false_corrections, ocr, corrected_texts, truths, strict=True), strict=True),
    )
    cer = errors_before / sum(len(normalize_style(truth)) for truth in truths)
    return (
        f"CER {cer:.2%}, error reduction {1 - errors_after / errors_before:.1%}, "
        f"{1e4 * false_count / correct_count:.1f} false corrections per 10,000 correct words"
    )


def format_precision(rows: list[Row], changes: list[list[Change]]) -> str:
    """Summarize whether each high-confidence change, applied alone, reduces the error count.

    Errors are counted after `normalize_style`; ties use the unnormalized edit distance.
    """
    gains, style_gains = [], []
    for row, row_changes in zip(rows, changes, strict=True):
        ocr, truth = row["ocr"], row["truth"]
        errors_before, edits_before = count_errors(ocr, truth), count_raw_edits(ocr, truth)
        for change in row_changes:
            if change.confidence > _HIGH_CONFIDENCE:
                text = apply_changes(ocr, [change])
                gains.append(errors_before - count_errors(text, truth))
                style_gains.append(0 if gains[-1] else edits_before - count_raw_edits(text, truth))
    reducing_count = sum(gain > 0 for gain in gains)
    better_count = reducing_count + sum(gain > 0 for gain in style_gains)
    worse_count = sum(gain < 0 for gain in gains + style_gains)
    total = max(len(gains), 1)
    return (
        f"{len(gains)} changes with confidence above {_HIGH_CONFIDENCE}: "
        f"{better_count / total:.1%} better ({reducing_count / total:.1%} reduce errors), "
        f"{worse_count / total:.1%} worse"
    )


def create_rewrite_method(rewrite: Callable[[str], str]) -> Method:
    return lambda texts: [[Change(0, len(text), rewrite(text), 0)] for text in texts]


def normalize_nfkc(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def correct_text_with_symspell(text: str) -> str:
    """Correct `text` word by word, with far fewer false corrections than `lookup_compound`."""
    return re.sub(r"[A-Za-z]{3,}", lambda match: _correct_word(match[0]), text)


@cache
def _correct_word(word: str) -> str:
    symspell = _load_symspell()
    best = symspell.lookup(word, Verbosity.TOP, include_unknown=True, transfer_casing=True)[0]
    return best.term if best.distance else word


@cache
def _load_symspell() -> SymSpell:
    symspell = SymSpell()
    symspell.load_dictionary(str(files("symspellpy") / "frequency_dictionary_en_82_765.txt"), 0, 1)
    return symspell


def create_methods(dataset: str) -> dict[str, Method]:
    """Return correction methods by name: baselines, the noisy channel model and its ablations.

    The ablations omit training on the input text or on the pairs in `dataset`.
    """
    pair_statistics = learn_pair_statistics(read_text_pairs(dataset))
    empty_statistics = learn_pair_statistics([])
    pairs_only = ChannelCorrector(fit_model_to_corpus(pair_statistics, []))
    return {
        "nfkc": create_rewrite_method(normalize_nfkc),
        "symspellpy": create_rewrite_method(correct_text_with_symspell),
        "channel": lambda ocr: select_changes(
            ChannelCorrector(fit_model_to_corpus(pair_statistics, ocr)), ocr
        ),
        "no-text": lambda ocr: select_changes(pairs_only, ocr),
        "no-pairs": lambda ocr: select_changes(
            ChannelCorrector(fit_model_to_corpus(empty_statistics, ocr)), ocr
        ),
    }


def print_scores(label: str, rows: list[Row], corrected_texts: list[str]) -> None:
    tuning_mask = list(map(is_tuning_row, rows))
    masks = {
        "tuning": tuning_mask,
        "held-out": [not is_tuning for is_tuning in tuning_mask],
        "all": [True] * len(rows),
    }
    for split, mask in masks.items():
        if any(mask):
            scores = format_scores(
                list(compress(rows, mask)), list(compress(corrected_texts, mask))
            )
            print(f"{label}, {split}: {scores}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dataset")
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--only", nargs="+", metavar="CORRECTOR")
    arguments = parser.parse_args()

    methods = create_methods(arguments.dataset)
    for path in arguments.sets:
        rows = list(map(json.loads, path.read_text("utf-8").splitlines()))
        ocr = [row["ocr"] for row in rows]
        for name in arguments.only or methods:
            changes = methods[name](ocr)
            corrected = list(map(apply_changes, ocr, changes, strict=True))
            print_scores(f"{path.stem}, {name}", rows, corrected)
            if name == "channel":
                print(f"{path.stem}, {name}: {format_precision(rows, changes)}", flush=True)
        for system in (field for field in rows[0] if field.startswith("system_")):
            print_scores(f"{path.stem}, {system}", rows, [row[system] for row in rows])


if __name__ == "__main__":
    main()
