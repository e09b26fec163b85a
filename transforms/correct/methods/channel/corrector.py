"""The corrector that applies a trained channel model."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from transforms.correct.methods.channel.candidates import find_candidates
from transforms.correct.methods.channel.confidence import estimate_confidences, meets_threshold
from transforms.correct.methods.channel.engine_ranks import EngineRanks
from transforms.correct.methods.channel.model import Model, load_model
from transforms.correct.methods.channel.proposals import HypothesisProposer
from transforms.correct.methods.channel.typography import (
    find_soft_hyphens,
    find_typographic_changes,
)
from transforms.correct.text.spans import Change, WordConfidence

# A lattice takes about 100 bytes per character, so texts are decoded in batches of this size.
_BATCH_CHARACTERS = 300_000
# Where a long text may be split: whitespace between two words, never after a hyphen.
_SPLIT_POINT = re.compile(r"(?<=[^\W_]{4})\s(?=[^\W_]{4})")

_Batch = list[tuple[int, int, str]]  # (text index, offset in the text, passage)


class ChannelCorrector:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._proposer = HypothesisProposer(model.language, model.channel, model.trie)

    @classmethod
    def load(cls, path: Path) -> ChannelCorrector:
        return cls(load_model(Path(path)))

    def find_changes(self, texts: Sequence[str]) -> list[list[Change]]:
        return self.find_changes_given(texts, [()] * len(texts))

    def find_changes_given(
        self, texts: Sequence[str], confidences: Sequence[Sequence[WordConfidence]]
    ) -> list[list[Change]]:
        engine_ranks = list(map(EngineRanks, confidences))
        changes: list[list[Change]] = [[] for _ in texts]
        for batch in _split_batches(texts):
            decoded = self._decode_batch(batch, engine_ranks)
            for (text_index, offset, passage), decoded_changes in zip(batch, decoded, strict=True):
                ranked = chain(
                    find_soft_hyphens(passage),
                    self._model.notation.find_changes(
                        passage, is_astronomy=self._model.is_astronomy
                    ),
                    decoded_changes,
                    find_typographic_changes(passage),
                )
                changes[text_index] += [
                    change._replace(start=change.start + offset, end=change.end + offset)
                    for change in _remove_overlaps(ranked, len(passage))
                ]
        return changes

    def _decode_batch(self, batch: _Batch, engine_ranks: list[EngineRanks]) -> list[list[Change]]:
        """Return each passage's changes that meet the threshold, by descending confidence."""
        text_indices, offsets, texts = zip(*batch, strict=True)
        candidates = find_candidates(texts, self._proposer, self._model.channel)
        ranks = [
            engine_ranks[text_indices[index]].get_min_rank(
                offsets[index] + start, offsets[index] + end
            )
            for index, start, end in zip(
                candidates.texts, candidates.starts, candidates.ends, strict=True
            )
        ]
        noise = self._model.channel.noise if self._model.knows_archive else None
        confidences = estimate_confidences(candidates.evidence, np.array(ranks), noise)
        order = np.argsort(-confidences, kind="stable")
        changes: list[list[Change]] = [[] for _ in texts]
        for row in order[meets_threshold(candidates.evidence, confidences)[order]].tolist():
            span = candidates.starts[row], candidates.ends[row]
            changes[candidates.texts[row]].append(
                Change(*span, candidates.replacements[row], float(confidences[row]))
            )
        return changes


def _remove_overlaps(changes: Iterable[Change], text_length: int) -> list[Change]:
    """Drop each change that overlaps an earlier one, and sort the rest by offset."""
    selected, occupied = [], bytearray(text_length + 1)
    for change in changes:
        stop = max(change.end, change.start + 1)  # Insertions at the same offset also overlap.
        if occupied.find(1, change.start, stop) < 0:
            occupied[change.start : stop] = b"\1" * (stop - change.start)
            selected.append(change)
    return sorted(selected)


def _split_batches(texts: Sequence[str]) -> Iterator[_Batch]:
    batch, size = [], 0
    for text_index, text in enumerate(texts):
        for offset, passage in split_passages(text, _BATCH_CHARACTERS // 30):
            batch.append((text_index, offset, passage))
            size += len(passage) + 1
            if size >= _BATCH_CHARACTERS:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def split_passages(text: str, passage_length: int) -> Iterator[tuple[int, str]]:
    """Yield (offset, passage) pairs that partition `text`.

    A passage ends at the first `_SPLIT_POINT` after `passage_length` characters, or at twice
    that length.
    """
    start = 0
    while start < len(text):
        split_point = _SPLIT_POINT.search(text, start + passage_length, start + 2 * passage_length)
        end = split_point.start() if split_point else start + 2 * passage_length
        yield start, text[start:end]
        start = end
