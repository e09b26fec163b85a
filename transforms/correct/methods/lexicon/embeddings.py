"""Word embeddings, trained from a temporary file so that the corpus is never held in memory."""

import zipfile
from collections import Counter
from collections.abc import Collection, Container, Iterable
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np
from more_itertools import chunked
from tqdm import tqdm

from transforms.core.errors import UserError
from transforms.core.format_versions import check_format_version
from transforms.correct.documents.discovery import create_temporary_directory
from transforms.correct.methods.lexicon.settings import EmbeddingSettings
from transforms.correct.methods.lexicon.words import extract_keys
from transforms.system import storage

FORMAT_VERSION = 1
WORDS_PER_LINE = 1000
MAX_WORD_LENGTH = 40
# word2vec's rate. fastText's default of 0.05 halves the number of errors that a lexicon corrects.
LEARNING_RATE = 0.025
# fastText's seed is a 32-bit integer, to which it adds the thread index.
_SEED_COUNT = 1 << 30


@dataclass(frozen=True)
class Embeddings:
    """A vocabulary sorted by descending count, with unit vectors for its most frequent words."""

    words: list[str]
    counts: np.ndarray
    vectors: np.ndarray

    def save(self, path: Path) -> None:
        words = np.frombuffer("\n".join(self.words).encode(), np.uint8)
        with storage.open_output_stream(path) as file:
            np.savez(
                file, version=FORMAT_VERSION, words=words, counts=self.counts, vectors=self.vectors
            )

    @classmethod
    def load(cls, path: Path) -> Embeddings:
        try:
            with np.load(path, allow_pickle=False) as stored:
                check_format_version("it", stored["version"].item(), [FORMAT_VERSION], ValueError)
                words = stored["words"].tobytes().decode().split("\n")
                return cls(words, stored["counts"], stored["vectors"])
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(
                f"{path} is not an embeddings file from --save-embeddings: {error}"
            ) from error


def train_embeddings(texts: Iterable[str], settings: EmbeddingSettings) -> Embeddings:
    with create_temporary_directory() as directory:
        corpus = Path(directory, "words.txt")
        counts = _write_corpus(texts, corpus)
        ranked = sorted(counts, key=lambda word: (-counts[word], word))
        top = ranked[: settings.max_vocabulary]
        frequent = {word: counts[word] for word in top if counts[word] >= settings.min_count}
        if len(frequent) < 2:
            raise UserError(
                f"the text has {counts.total():,} words, but fewer than two distinct words "
                f"reach --min-count={settings.min_count}: add text or lower --min-count"
            )
        if len(frequent) < len(counts):
            _filter_corpus(corpus, frequent)
        vectors = _train_vectors(
            corpus, frequent, settings.get_epoch_count(counts.total()), settings
        )
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return Embeddings(ranked, np.array([counts[word] for word in ranked]), vectors)


def _write_corpus(texts: Iterable[str], corpus_path: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    with corpus_path.open("w", encoding="utf-8") as file:
        for text in tqdm(texts, "reading", unit=" texts", disable=None):
            words = [word for word in extract_keys(text) if len(word) <= MAX_WORD_LENGTH]
            counts.update(words)
            file.writelines(" ".join(line) + "\n" for line in chunked(words, WORDS_PER_LINE))
    return counts


def _filter_corpus(corpus_path: Path, vocabulary: Container[str]) -> None:
    """Remove the words outside `vocabulary`, as fastText has no limit on its vocabulary size."""
    filtered = corpus_path.with_suffix(".filtered")
    with corpus_path.open(encoding="utf-8") as lines, filtered.open("w", encoding="utf-8") as file:
        for line in lines:
            if words := [word for word in line.split() if word in vocabulary]:
                file.write(" ".join(words) + "\n")
    filtered.replace(corpus_path)


def _train_vectors(
    corpus_path: Path, vocabulary: Collection[str], epoch_count: int, settings: EmbeddingSettings
) -> np.ndarray:
    """Return a vector for each word of `vocabulary`. Without subwords, fastText is word2vec."""
    # The extension module is called directly, as `fasttext.train_unsupervised` takes no seed.
    import fasttext_pybind as fasttext

    arguments = fasttext.args()
    arguments.input = str(corpus_path)
    arguments.model = fasttext.cbow if settings.architecture == "cbow" else fasttext.skipgram
    arguments.dim = settings.dimensions
    arguments.ws = settings.window
    arguments.epoch = epoch_count
    arguments.lr = LEARNING_RATE
    arguments.neg = settings.negative
    arguments.minCount = 1
    # t=0 would discard every word, whereas sample=0 disables subsampling.
    arguments.t = settings.sample or 1
    # fastText's generator treats the seeds 0 and 1 as equal.
    arguments.seed = settings.seed % _SEED_COUNT + 1
    arguments.thread = settings.workers
    arguments.verbose = 0
    if settings.subwords:
        arguments.bucket = min(10 * len(vocabulary), 2_000_000)
    else:
        arguments.bucket = arguments.minn = arguments.maxn = 0

    model = fasttext.fasttext()
    # Native code defers signals, so it runs in a daemon thread while this one handles Ctrl-C.
    progress = tqdm(desc="training", bar_format="{desc}: {elapsed}", disable=None)
    with ThreadPool(1) as pool, progress:
        training = pool.apply_async(fasttext.train, (model, arguments))
        while not training.ready():
            training.wait(timeout=1)
            progress.refresh()
        training.get()

    vectors = np.empty((len(vocabulary), settings.dimensions), np.float32)
    vector = fasttext.Vector(settings.dimensions)
    for index, word in enumerate(vocabulary):
        model.getWordVector(vector, word)
        vectors[index] = vector
    return vectors
