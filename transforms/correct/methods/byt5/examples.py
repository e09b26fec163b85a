"""Training examples, spooled to a temporary file and split by document."""

import hashlib
import os
import random
import re
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO

import numpy as np

from transforms.core.errors import UserError
from transforms.correct.documents.inputs import TextPair
from transforms.correct.methods.byt5.alignment import Segment
from transforms.correct.methods.byt5.pieces import split_pair
from transforms.correct.methods.byt5.settings import TrainSettings
from transforms.dataset.splits import split_of

MAX_VALIDATION_CHUNKS = 4000
_TEXT_BLOCK = re.compile(r".{1,1000}\S*", re.DOTALL)
_SEPARATOR = b"\xff"  # Never occurs in UTF-8.


class ExampleStore:
    """Random access to the records in `file`, with only their offsets in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets = array("q", [0])
        self.digest = hashlib.sha256()

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def append_record(self, ocr: str, truth: str) -> None:
        data = _SEPARATOR.join(text.encode("utf-8", "replace") for text in (ocr, truth))
        self.digest.update(data + _SEPARATOR)
        self._offsets.append(self._offsets[-1] + self._file.write(data))

    def read_record(self, index: int) -> Segment:
        """Read the record at `index` with `pread`: data loader workers share a file offset."""
        self._file.flush()
        start, end = self._offsets[index : index + 2]
        data = os.pread(self._file.fileno(), end - start, start)
        return Segment(*map(bytes.decode, data.split(_SEPARATOR)))


@dataclass(frozen=True)
class Examples:
    """The training and validation examples of one training run.

    `pair_indices` and `text_indices` select the training pairs and the error-free texts in `store`.
    The latter include the ground truth of the training pairs. `chunk_count` estimates the number of
    chunks in one epoch of pairs.
    """

    store: ExampleStore
    pair_indices: np.ndarray
    text_indices: np.ndarray
    chunk_count: int
    validation: list[Segment]
    fingerprint: str


def spool_examples(
    pairs: Iterable[TextPair], clean_texts: Iterable[str], file: IO[bytes], settings: TrainSettings
) -> Examples:
    """Write `pairs` and `clean_texts` to `file`, which must stay open while the result is used."""
    store = ExampleStore(file)
    document_ids: dict[str, int] = {}
    pair_documents, chunk_counts = array("i"), array("i")
    for pair in pairs:
        store.append_record(pair.ocr, pair.truth)
        pair_documents.append(document_ids.setdefault(pair.document, len(document_ids)))
        chunk_counts.append(len(pair.ocr) // settings.piece_bytes + 1)
    is_validation = _select_validation_pairs(list(document_ids), np.array(pair_documents))
    for text in clean_texts:
        for block in _TEXT_BLOCK.findall(text):
            store.append_record("", block)
    pair_indices = np.flatnonzero(~is_validation)
    return Examples(
        store,
        pair_indices,
        np.concatenate([pair_indices, np.arange(len(pair_documents), len(store))]),
        int(np.array(chunk_counts)[pair_indices].sum()),
        _sample_validation_chunks(store, np.flatnonzero(is_validation), settings),
        hashlib.sha256(store.digest.digest() + is_validation.tobytes()).hexdigest(),
    )


def _select_validation_pairs(documents: list[str], pair_documents: np.ndarray) -> np.ndarray:
    """Return a boolean mask of the pairs whose document is in the validation split.

    `pair_documents` holds each pair's index into `documents`. If the split contains none or all of
    `documents`, the document with the fewest pairs is selected instead.
    """
    if len(documents) < 2:
        raise UserError(
            f"byt5 needs pairs from two documents, to train and to validate, got {len(documents)}"
        )
    is_validation = np.array([split_of(document) == "validation" for document in documents])
    if is_validation.all() or not is_validation.any():
        return pair_documents == np.bincount(pair_documents).argmin()
    return is_validation[pair_documents]


def _sample_validation_chunks(
    store: ExampleStore, indices: np.ndarray, settings: TrainSettings
) -> list[Segment]:
    rng = random.Random(settings.seed)
    chunks: list[Segment] = []
    for index in np.random.default_rng(settings.seed).permutation(indices):
        chunks += split_pair(*store.read_record(index), settings.piece_bytes, rng)
        if len(chunks) >= MAX_VALIDATION_CHUNKS:
            break
    if not chunks:
        raise UserError(f"no validation pair has text within --piece-bytes {settings.piece_bytes}")
    return chunks[:MAX_VALIDATION_CHUNKS]
