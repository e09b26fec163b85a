"""Training of the channel corrector from pairs and from an uncorrected corpus."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from transforms.core.errors import UserError
from transforms.core.sampling import Reservoir
from transforms.correct.documents.inputs import TextPair
from transforms.correct.methods.channel.adapt import adapt_models_to_corpus
from transforms.correct.methods.channel.confusions import Channel
from transforms.correct.methods.channel.conventions import is_astronomy
from transforms.correct.methods.channel.corrector import split_passages
from transforms.correct.methods.channel.counts import TextCounts, count_texts
from transforms.correct.methods.channel.learn import learn_channel
from transforms.correct.methods.channel.learn_notation import learn_notation
from transforms.correct.methods.channel.model import Model, save_model
from transforms.correct.methods.channel.notation import Notation
from transforms.correct.methods.channel.tokens import normalize_text
from transforms.correct.models.leakage import LeakageRecorder
from transforms.correct.models.store import stage_model
from transforms.system import storage

# All text is counted. These bound what is held in memory to be aligned and decoded.
_MAX_PAIR_CHARACTERS = 15_000_000
_MAX_SAMPLE_CHARACTERS = 1_500_000
_PASSAGE_LENGTH = 2000
_MIN_CORPUS_FORMS = 5000  # A smaller corpus gives unreliable error rates.


@dataclass(frozen=True)
class PairStatistics:
    """The statistics learned from training pairs, reusable for any number of corpora."""

    truth: TextCounts
    channel: Channel
    notation: Notation


def write_channel_model(
    pairs: Iterable[TextPair], texts: Iterable[str], output_uri: storage.Location
) -> None:
    """Train a model on `pairs` and `texts`, and write it to `output_uri`.

    Digests of the test-split documents in `pairs` are stored with it to detect data leakage.
    """
    seen_documents = LeakageRecorder()
    with stage_model(output_uri, "channel") as directory:
        train_channel(seen_documents.record_pairs(pairs), texts, directory)
        seen_documents.write_digests(directory)


def train_channel(pairs: Iterable[TextPair], texts: Iterable[str], output: Path) -> None:
    """Train a model and save it in `output`. Either `pairs` or `texts` may be empty."""
    save_model(fit_model_to_corpus(learn_pair_statistics(pairs), texts), output)


def learn_pair_statistics(pairs: Iterable[TextPair]) -> PairStatistics:
    sample, rng = Reservoir[TextPair](_MAX_PAIR_CHARACTERS), random.Random(0)

    def iter_truths() -> Iterator[str]:
        for pair in pairs:
            ocr, truth = normalize_text(f" {pair.ocr} "), normalize_text(f" {pair.truth} ")
            size = max(len(ocr), len(truth))
            sample.add_item(TextPair(ocr, truth, pair.document), rng.random(), size)
            yield truth

    truth = count_texts(iter_truths())
    sampled_pairs = sample.list_items_by_insertion()
    if sampled_pairs and not truth.counts.any():
        raise UserError("the ground truth of the training pairs contains no text")
    channel = learn_channel([(pair.ocr, pair.truth) for pair in sampled_pairs])
    return PairStatistics(truth, channel, learn_notation(sampled_pairs))


def fit_model_to_corpus(statistics: PairStatistics, texts: Iterable[str]) -> Model:
    """Return a model adapted to the uncorrected `texts`, which may be empty."""
    sample, rng = Reservoir[str](_MAX_SAMPLE_CHARACTERS), random.Random(0)

    def iter_passages() -> Iterator[str]:
        for text in texts:
            for _, passage in split_passages(text, _PASSAGE_LENGTH):
                sample.add_item(passage, rng.random(), len(passage))
                yield passage

    corpus = count_texts(iter_passages())
    if not (corpus.counts.any() or statistics.truth.counts.any()):
        raise UserError("no text to train on: pass training pairs or a non-empty --text corpus")
    sampled = sample.list_items_by_insertion()
    fitted = adapt_models_to_corpus(statistics.truth, corpus, sampled, statistics.channel)
    return Model(
        *fitted,
        statistics.notation,
        knows_archive=bool(corpus.counts.sum() >= _MIN_CORPUS_FORMS),
        is_astronomy=is_astronomy(sampled),
    )
