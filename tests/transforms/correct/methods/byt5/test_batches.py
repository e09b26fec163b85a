import tempfile
import tracemalloc
from dataclasses import replace
from itertools import chain

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from transforms.core.errors import UserError
from transforms.correct.documents.inputs import TextPair
from transforms.correct.methods.byt5.alignment import Segment
from transforms.correct.methods.byt5.batches import (
    BATCHES_PER_GROUP,
    BatchGroups,
    bucket_chunks_by_length,
    load_batches,
)
from transforms.correct.methods.byt5.examples import spool_examples
from transforms.correct.methods.byt5.settings import TrainSettings
from transforms.correct.methods.byt5.tokens import decode_tokens

PAIRS = [TextPair(f"tbe {n}", f"the {n}", f"paper{n % 7}") for n in range(70)]
SETTINGS = TrainSettings(batch_size=8)


@pytest.fixture
def file():
    with tempfile.TemporaryFile() as file:
        yield file


def load_chunks(examples, settings, steps):
    batches = load_batches(BatchGroups(examples, settings), steps, torch.device("cpu"))
    return [
        Segment(*map(decode_tokens, rows))
        for batch in batches
        for rows in batch.transpose(0, 1).tolist()
    ]


def test_pretraining_corrupts_clean_text_and_fine_tuning_adds_pairs(file):
    settings = replace(SETTINGS, pretrain_steps=32)
    pairs = [*PAIRS, *(replace(pair, ocr="a + b", truth="Ⓜ,") for pair in PAIRS)]
    examples = spool_examples(pairs, ["a hat"] * 50, file, settings)
    pretraining, fine_tuning = (load_chunks(examples, settings, range(n, n + 32)) for n in (0, 32))
    assert ("a bat", "a hat") in pretraining
    assert ("a + b", "Ⓜ,") not in pretraining
    assert {("a bat", "a hat"), ("a + b", "Ⓜ,")} <= set(fine_tuning)


def test_training_excludes_validation_documents(file):
    settings = replace(SETTINGS, pretrain_steps=32)
    examples = spool_examples(PAIRS, [], file, settings)
    documents = {pair.truth: pair.document for pair in PAIRS}
    validated = {documents[truth] for _, truth in examples.validation}
    trained = {documents[truth] for _, truth in load_chunks(examples, settings, range(64))}
    assert validated
    assert trained == set(documents.values()) - validated


def test_batch_depends_only_on_its_step(file):
    examples = spool_examples(PAIRS, [], file, SETTINGS)
    parts = [load_chunks(examples, SETTINGS, steps) for steps in (range(40), range(40, 70))]
    assert parts[0] + parts[1] == load_chunks(examples, SETTINGS, range(70))


def test_examples_are_not_held_in_memory(file):
    pairs = (TextPair(f"{n} " * 999, f"{n} " * 999, f"paper{n % 2}") for n in range(1000))
    tracemalloc.start()
    spool_examples(chain([TextPair("a", "a", "paper2")], pairs), [], file, SETTINGS)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < file.tell() / 5


def test_training_pairs_without_usable_text_are_rejected(file):
    pairs = [TextPair("a", "a", "paper0"), *[TextPair("", "a", "paper1")] * 2]
    with pytest.raises(UserError, match="too few training pairs"):
        load_chunks(spool_examples(pairs, [], file, SETTINGS), SETTINGS, range(1))


@given(st.lists(st.integers(1, 300), min_size=BATCHES_PER_GROUP, max_size=100))
def test_buckets_are_non_empty_and_partition_chunks_by_length(lengths):
    batches = bucket_chunks_by_length([Segment("a" * length, "a") for length in lengths])
    assert len(batches) == BATCHES_PER_GROUP
    assert all(batches)
    assert [len(source) for batch in batches for source, _ in batch] == sorted(lengths)


def test_buckets_have_similar_token_counts():
    batches = bucket_chunks_by_length([Segment("a" * (n % 200), "") for n in range(6400)])
    token_counts = [sum(len(source) + 1 for source, _ in batch) for batch in batches]
    assert max(token_counts) < 1.05 * min(token_counts)
