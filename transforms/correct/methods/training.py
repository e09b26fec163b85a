"""Train a corrector of any method."""

from dataclasses import fields
from typing import Any

from transforms.core.errors import UserError
from transforms.core.options import format_flag
from transforms.correct.documents.discovery import Locations
from transforms.correct.documents.inputs import Pairs
from transforms.correct.methods.registry import DEFAULT_METHOD, METHODS, TRAINERS
from transforms.correct.methods.training_data import TrainingData
from transforms.system import storage


def train(
    pairs: Pairs | None,
    output: storage.Location,
    *,
    text: Locations | None = None,
    method: str = DEFAULT_METHOD,
    hold_out: bool = False,
    **options: Any,
) -> None:
    """Train a model and write it to `output`.

    `pairs` accepts the same values as in `evaluate`. `text` names files of uncorrected text.
    """
    _validate_training_options(method, pairs is not None, text is not None, list(options))
    METHODS[method].check_dependencies()
    trainer = TRAINERS[method]
    if trainer.extra:
        trainer.extra.check_dependencies(f"training a {method}")
    settings = trainer.import_settings()(**options)
    trainer.train(TrainingData(pairs, text, hold_out), output, settings)


def _list_options(method: str) -> list[str]:
    return [field.name for field in fields(TRAINERS[method].import_settings())]


def _validate_training_options(
    method: str, has_pairs: bool, has_text: bool, option_names: list[str]
) -> None:
    if method not in TRAINERS:
        *others, last = TRAINERS
        raise UserError(f"--method must be {', '.join(others)} or {last}, not {method!r}")
    for name in option_names:
        owners = [candidate for candidate in sorted(TRAINERS) if name in _list_options(candidate)]
        if method not in owners:
            owner_description = f"--method {' or '.join(owners)}" if owners else "no method"
            raise UserError(f"{format_flag(name)} is an option of {owner_description}")
    accepts_text = TRAINERS[method].accepts_text
    if has_text and not accepts_text:
        owners = [name for name, trainer in TRAINERS.items() if trainer.accepts_text]
        hint = ". For error-free text, use --clean-text" * ("clean_text" in _list_options(method))
        raise UserError(f"--text is an option of --method {' or '.join(owners)}{hint}")
    if not (has_pairs or has_text):
        raise UserError("give PAIRS" + ", --text or both" * accepts_text)
