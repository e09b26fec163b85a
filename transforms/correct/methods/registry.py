"""The registry of correction methods. Each method's modules are imported lazily."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from transforms.core.errors import UserError

if TYPE_CHECKING:
    from transforms.correct.changes.corrector import Corrector
    from transforms.correct.methods.training_data import TrainingData
    from transforms.system.storage import Location


@dataclass(frozen=True)
class OptionalDependencyGroup:
    """An optional dependency group of this package, and the modules that it provides."""

    name: str
    modules: tuple[str, ...]

    def check_dependencies(self, purpose: str) -> None:
        if not all(map(find_spec, self.modules)):
            raise UserError(
                f"{purpose} needs {' and '.join(self.modules)}: pip install 'ocrpairs[{self.name}]'"
            )


@dataclass(frozen=True)
class NoSettings:
    """The settings of a trainer that has no options."""


@dataclass(frozen=True)
class Trainer:
    """The training function, options and requirements of a method, for `ocrpairs train`."""

    train: Callable[[TrainingData, Location, Any], None]
    # Follows the method's name in the help of --method.
    summary: str
    # Returns the dataclass of the options, of which `train` receives an instance.
    import_settings: Callable[[], type] = lambda: NoSettings
    # Required for training, in addition to the method's own extra.
    extra: OptionalDependencyGroup | None = None
    # Whether it learns from uncorrected text, with or without pairs.
    accepts_text: bool = False


@dataclass(frozen=True)
class Method:
    # The value of `method` in a model's manifest.
    name: str
    load: Callable[[Path], Corrector]
    trainer: Trainer | None = None
    extra: OptionalDependencyGroup | None = None
    # The cost of correcting one character, relative to a text model. It scales the work units.
    relative_cost: int = 1
    # The input size from which using all cores outweighs the startup of Beam. None means never.
    min_parallel_characters: int | None = None

    def check_dependencies(self) -> None:
        if self.extra:
            self.extra.check_dependencies(self.name)


def _load_channel(directory: Path) -> Corrector:
    from transforms.correct.methods.channel.corrector import ChannelCorrector

    return ChannelCorrector.load(directory)


def _train_channel(data: TrainingData, output_uri: Location, settings: Any) -> None:
    from transforms.correct.methods.channel.train import write_channel_model

    write_channel_model(data.read_pairs("plain"), data.read_texts(), output_uri)


def _load_reader(directory: Path) -> Corrector:
    from transforms.correct.methods.reader.corrector import ReaderCorrector

    return ReaderCorrector.from_directory(directory)


def _import_reader_settings() -> type:
    from transforms.correct.methods.reader.settings import ReaderSettings

    return ReaderSettings


def _train_reader(data: TrainingData, output_uri: Location, settings: Any) -> None:
    from transforms.correct.methods.reader.training.train import train_reader

    train_reader(data.read_lines(), output_uri, settings, data.hold_out)


def _load_byt5(directory: Path) -> Corrector:
    from transforms.correct.methods.byt5.corrector import Byt5Corrector

    return Byt5Corrector.from_directory(directory)


def _import_byt5_settings() -> type:
    from transforms.correct.methods.byt5.settings import TrainSettings

    return TrainSettings


def _train_byt5(data: TrainingData, output_uri: Location, settings: Any) -> None:
    from transforms.correct.methods.byt5.train import train_byt5

    train_byt5(data.read_pairs(settings.view), output_uri, settings)


def _load_lexicon(directory: Path) -> Corrector:
    from transforms.correct.methods.lexicon.corrector import LexiconCorrector

    return LexiconCorrector.load(directory)


_ENTRIES = (
    Method(
        "channel",
        _load_channel,
        Trainer(_train_channel, "corrects text", accepts_text=True),
        min_parallel_characters=2 << 20,
    ),
    Method(
        "reader",
        _load_reader,
        Trainer(
            _train_reader,
            "reads notation off the scan, and needs a dataset built with --images",
            _import_reader_settings,
            OptionalDependencyGroup("reader", ("torch", "freetype")),
        ),
        relative_cost=16,
        min_parallel_characters=400_000,
    ),
    Method(
        "byt5",
        _load_byt5,
        Trainer(_train_byt5, "is the published baseline", _import_byt5_settings),
        OptionalDependencyGroup("byt5", ("torch", "transformers")),
    ),
    # Its models are built by `ocrpairs lexicon`.
    Method("lexicon", _load_lexicon, min_parallel_characters=256 << 20),
)

METHODS = {method.name: method for method in _ENTRIES}
TRAINERS = {method.name: method.trainer for method in _ENTRIES if method.trainer}
DEFAULT_METHOD = "channel"
