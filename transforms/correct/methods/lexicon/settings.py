"""The settings of a lexicon. Each is an option of `ocrpairs lexicon`, described by its `help`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transforms.core.options import check_options, declare_option
from transforms.system.pool import count_cores

_PUBLISHED: dict[str, Any] = {"threshold": 0.65, "min_ratio": 1.0, "any_edit": True}


@dataclass(frozen=True)
class EmbeddingSettings:
    architecture: str = declare_option(
        "cbow", "word2vec's objective", choices=("cbow", "skip-gram")
    )
    subwords: bool = declare_option(
        False, "add character n-grams, so that vectors reflect spelling"
    )
    dimensions: int = declare_option(100, "dimensionality of the word vectors", minimum=1)
    window: int = declare_option(2, "context window, in words on each side", minimum=1)
    epochs: int = declare_option(0, "training epochs (default: 5 to 15, by corpus size)", minimum=0)
    min_count: int = declare_option(
        1, "minimum count for a word to get a vector and an entry", minimum=1
    )
    max_vocabulary: int = declare_option(
        500_000, "maximum number of words with a vector", minimum=2
    )
    negative: int = declare_option(5, "negative samples for each word", minimum=1)
    sample: float = declare_option(
        0.001, "subsample words above this relative frequency", minimum=0
    )
    seed: int = declare_option(0, "random seed", minimum=0)
    workers: int = declare_option(
        count_cores(), "training threads; only 1 is deterministic", minimum=1
    )

    def __post_init__(self) -> None:
        check_options(self)

    def get_epoch_count(self, word_count: int) -> int:
        """Return `epochs`, or if it is 0, a default that is higher for a lower `word_count`."""
        return self.epochs or min(max(round(50_000_000 / word_count), 5), 15)


@dataclass(frozen=True)
class RuleSettings:
    published: bool = declare_option(
        False, "use the published method's exact rules, which protect no real word"
    )
    threshold: float = declare_option(
        0.5, "minimum cosine similarity; 0.65 with --published", minimum=0, maximum=1
    )
    neighbours: int = declare_option(
        100, "number of nearest neighbors to search for variants", minimum=1
    )
    distance: int = declare_option(2, "maximum edit distance", minimum=1, maximum=3)
    short_distance: int = declare_option(
        1, "maximum edit distance for a short word", minimum=0, maximum=3
    )
    short_length: int = declare_option(6, "length below which --short-distance applies", minimum=0)
    min_ratio: float = declare_option(
        10.0, "minimum frequency ratio of a word to its variant", minimum=1
    )
    look_alikes: str = declare_option("", "file of confusable character groups (default: Latin)")
    any_edit: bool = declare_option(False, "allow edits between non-confusable characters")

    def __post_init__(self) -> None:
        check_options(self)

    @classmethod
    def from_options(cls, **options: Any) -> RuleSettings:
        """Create settings from `options`, with the published defaults if `published` is set."""
        return cls(**_PUBLISHED | options) if options.get("published") else cls(**options)

    def get_max_distance(self, word: str) -> int:
        return self.short_distance if len(word) < self.short_length else self.distance


@dataclass(frozen=True)
class LexiconJob:
    texts: Sequence[str] = ()
    field: str = declare_option("ocr", "name of the field that contains the text")
    where: tuple[str, ...] = declare_option(
        (), "keep only matching rows, e.g. year=1945..1995", metavar="FIELD=RANGE"
    )
    word_lists: tuple[str, ...] = declare_option(
        (), "list of real words, which are never changed", flag="--words"
    )
    count_against: tuple[str, ...] = declare_option(
        (), "count non-words against this list of words"
    )
    reference: Sequence[str] = ()
    embeddings: Path | None = declare_option(
        None, "load vectors from this file instead of training on TEXT", parse=Path
    )
    save_embeddings: Path | None = declare_option(None, "save the vectors to this file", parse=Path)
    learning: EmbeddingSettings = EmbeddingSettings()
    rules: RuleSettings = RuleSettings()
