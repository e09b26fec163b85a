"""Length-bucketed training batches, determined by the seed and step so that runs can resume."""

import os
import random
from collections.abc import Iterator
from itertools import chain, islice, pairwise

import numpy as np
import torch
from torch.utils.data import DataLoader

from transforms.core.errors import UserError
from transforms.correct.methods.byt5.alignment import Segment
from transforms.correct.methods.byt5.corruption import learn_confusions
from transforms.correct.methods.byt5.examples import Examples
from transforms.correct.methods.byt5.pieces import count_bytes, split_pair, split_text
from transforms.correct.methods.byt5.settings import TrainSettings
from transforms.correct.methods.byt5.tokens import encode_texts

# The chunks of this many batches are sampled and sorted by length together.
BATCHES_PER_GROUP = 32
# After pre-training, this fraction of the chunks stays synthetic, to limit forgetting.
SYNTHETIC_FRACTION = 0.5
# This fraction of the pairs is split into short chunks, since OCR input is often a single line.
_FRAGMENT_FRACTION = 0.15
_MAX_CONFUSION_PAIRS = 100_000
_MAX_CONSECUTIVE_EMPTY_SAMPLES = 10_000
_MAX_WORKER_COUNT = 8


class BatchGroups:
    """A map-style dataset of batch groups. Each batch holds source and target token tensors."""

    def __init__(self, examples: Examples, settings: TrainSettings) -> None:
        self._examples, self._settings = examples, settings
        self._confusion_tables = []
        if settings.pretrain_steps:
            indices = np.random.default_rng(settings.seed).permutation(examples.pair_indices)
            sample = map(examples.store.read_record, indices[:_MAX_CONFUSION_PAIRS])
            self._confusion_tables = learn_confusions(sample)

    def __getitem__(self, group_index: int) -> list[np.ndarray]:
        settings = self._settings
        rng = random.Random(f"{settings.seed} {group_index}")
        chunk_count = BATCHES_PER_GROUP * settings.batch_size
        synthetic_count = int(SYNTHETIC_FRACTION * chunk_count) if settings.pretrain_steps else 0
        if group_index * BATCHES_PER_GROUP < settings.pretrain_steps:
            synthetic_count = chunk_count
        batches = bucket_chunks_by_length(
            [
                *islice(self._sample_chunks(rng, is_synthetic=True), synthetic_count),
                *islice(
                    self._sample_chunks(rng, is_synthetic=False), chunk_count - synthetic_count
                ),
            ]
        )
        rng.shuffle(batches)
        return [
            encode_texts([*chain(*zip(*batch, strict=True))]).reshape(2, len(batch), -1)
            for batch in batches
        ]

    def _sample_chunks(self, rng: random.Random, *, is_synthetic: bool) -> Iterator[Segment]:
        piece_bytes, empty_count = self._settings.piece_bytes, 0
        while empty_count < _MAX_CONSECUTIVE_EMPTY_SAMPLES:
            empty_count += 1
            for pair in self._sample_pairs(rng, is_synthetic=is_synthetic):
                is_fragmented = rng.random() < _FRAGMENT_FRACTION
                max_bytes = piece_bytes // 3 if is_fragmented else piece_bytes
                for chunk in split_pair(*pair, max_bytes, rng):
                    empty_count = 0
                    yield chunk
        raise UserError(f"too few training pairs have text within --piece-bytes {piece_bytes}")

    def _sample_pairs(self, rng: random.Random, *, is_synthetic: bool) -> list[Segment]:
        examples = self._examples
        indices = examples.text_indices if is_synthetic else examples.pair_indices
        record = examples.store.read_record(indices[rng.randrange(len(indices))])
        if not is_synthetic:
            return [record]
        return [
            Segment(rng.choice(self._confusion_tables).corrupt_text(truth, rng), truth)
            for truth, _ in split_text(record.target, self._settings.piece_bytes)
        ]


def bucket_chunks_by_length(chunks: list[Segment]) -> list[list[Segment]]:
    """Sort `chunks` by length into BATCHES_PER_GROUP non-empty batches of similar token count."""
    lengths = np.array([max(map(count_bytes, chunk)) + 1 for chunk in chunks])
    order = lengths.argsort(kind="stable")
    token_bounds = np.linspace(0, lengths.sum(), BATCHES_PER_GROUP + 1)
    bounds = np.searchsorted(lengths[order].cumsum(), token_bounds, side="right")
    for index in reversed(range(1, BATCHES_PER_GROUP)):
        bounds[index] = max(min(bounds[index], bounds[index + 1] - 1), index)
    return [[chunks[index] for index in order[start:end]] for start, end in pairwise(bounds)]


def load_batches(groups: BatchGroups, steps: range, device: torch.device) -> Iterator[torch.Tensor]:
    """Yield the batch of each zero-based step. For a GPU, worker processes prepare them."""
    first_group, skipped_count = divmod(steps.start, BATCHES_PER_GROUP)
    worker_count = min(os.process_cpu_count() or 1, _MAX_WORKER_COUNT) * (device.type == "cuda")
    loader = DataLoader(
        groups,
        batch_size=None,
        sampler=range(first_group, steps.stop // BATCHES_PER_GROUP + 1),
        collate_fn=list,
        num_workers=worker_count,
        # Workers inherit the examples' file descriptor.
        multiprocessing_context="fork" if worker_count else None,
    )
    for batch in islice(chain.from_iterable(loader), skipped_count, skipped_count + len(steps)):
        yield torch.from_numpy(batch).to(device, non_blocking=True).long()
