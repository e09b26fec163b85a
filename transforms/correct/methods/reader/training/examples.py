"""Selection of training and validation lines, and the validation error rate."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from transforms.core.errors import UserError
from transforms.core.lines import LineImage
from transforms.core.sampling import Reservoir
from transforms.core.seeds import derive_seed
from transforms.correct.methods.reader.alphabet import Alphabet
from transforms.correct.methods.reader.symbols import SPACE, Symbol, normalize_style, parse_symbols
from transforms.correct.methods.reader.training.segments import decode_image
from transforms.dataset.splits import split_of
from transforms.ocr.batched.lines import normalize_line_image
from transforms.ocr.batched.runner import NetworkRunner
from transforms.ocr.model.network import Network

# A larger dataset is sampled uniformly. This many lines use about a gigabyte.
MAX_TRAINING_LINES = 60_000
_MAX_VALIDATION_LINES = 600
# If no paper is in the validation split, one line in this many is held out.
_HOLDOUT_RATIO = 20


class LineSplit(NamedTuple):
    training: list[LineImage]
    validation: list[LineImage]
    fingerprint: str


def split_lines(lines: Iterable[LineImage], *, hold_out: bool) -> LineSplit:
    training_sample, validation_sample = (
        Reservoir[LineImage](MAX_TRAINING_LINES),
        Reservoir[LineImage](_MAX_VALIDATION_LINES),
    )
    for line in lines:
        split = split_of(line.paper_id)
        if line.variant or (hold_out and split == "test"):
            continue
        priority = derive_seed(line.paper_id, line.index)  # Independent of the input order.
        if split == "validation":
            validation_sample.add_item(line, priority)
        else:
            rendered_line = replace(line, image=line.rendered or line.image, rendered=None)
            training_sample.add_item(rendered_line, priority)
    training, validation = (
        training_sample.list_items_by_priority(),
        validation_sample.list_items_by_priority(),
    )
    if not (training and validation):
        both = training + validation
        count = min(-(-len(both) // _HOLDOUT_RATIO), _MAX_VALIDATION_LINES)
        training, validation = both[count:], both[:count]
    if not training:
        raise UserError(
            "training a reader requires at least two line images in the dataset: "
            "create it with `ocrpairs build --images`"
        )
    digest = hashlib.blake2b(digest_size=12)
    for line in training + validation:
        digest.update(line.truth.encode() + line.image)
    return LineSplit(training, validation, digest.hexdigest())


def compute_error_rate(network: Network, alphabet: Alphabet, lines: Sequence[LineImage]) -> float:
    """Return the symbol error rate of `network` on the scanned images of `lines`."""
    runner, counts = NetworkRunner(network), []
    for line in lines:
        (probabilities,) = runner.compute_probabilities(
            [normalize_line_image(decode_image(line.image), network.height)]
        )
        counts.append(count_errors(alphabet.decode_best_path(probabilities).symbols, line.truth))
    errors, length = map(sum, zip(*counts, strict=True))
    return errors / length


def count_errors(hypothesis: Iterable[Symbol], truth: str) -> tuple[int, int]:
    """Return the edit distance and the length of `truth`, ignoring spaces and punctuation style."""
    actual, expected = (
        [normalize_style(symbol) for symbol in symbols if symbol != SPACE]
        for symbols in (hypothesis, parse_symbols(truth))
    )
    return Levenshtein.distance(actual, expected), len(expected)
