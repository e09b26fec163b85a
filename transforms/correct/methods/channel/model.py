"""The trained model and its directory: `model.json`, `values.json` and `arrays.npz`."""

import json
import zipfile
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from transforms.core.errors import UserError
from transforms.correct.methods.channel.confusions import Channel
from transforms.correct.methods.channel.language import LanguageModel
from transforms.correct.methods.channel.notation import Notation
from transforms.correct.methods.channel.search import Trie
from transforms.correct.methods.channel.word_lists import build_word_table
from transforms.correct.models.store import MANIFEST, Manifest, read_manifest, write_manifest
from transforms.correct.text.languages import ENGLISH

_VALUES, _ARRAYS = "values.json", "arrays.npz"


@dataclass(frozen=True)
class Model:
    """A trained channel corrector. Nested field names are stored keys, joined by dots.

    Attributes:
        language: The language model.
        channel: The OCR error model.
        trie: The vocabulary, indexed for the beam search.
        notation: The learned notation rules.
        knows_archive: Whether the model was fitted to a large enough uncorrected corpus.
        is_astronomy: Whether that corpus is about astronomy.
    """

    language: LanguageModel
    channel: Channel
    trie: Trie
    notation: Notation
    knows_archive: bool
    is_astronomy: bool


@dataclass(frozen=True, kw_only=True)
class ChannelManifest(Manifest):
    """The contents of `model.json`. `words` is the number of tokens with nonzero probability."""

    method: str = "channel"
    format_version: int = 2
    words: int


def save_model(model: Model, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    flat_fields = _flatten_fields(model)
    arrays: dict[str, Any] = {k: v for k, v in flat_fields.items() if isinstance(v, np.ndarray)}
    np.savez(directory / _ARRAYS, **arrays)
    values = {name: value for name, value in flat_fields.items() if name not in arrays}
    (directory / _VALUES).write_text(json.dumps(values), "utf-8")
    write_manifest(directory, ChannelManifest(words=len(model.language.costs)))


def load_model(directory: Path) -> Model:
    """Load a model of format version 1 or 2. Raise `UserError` if its files are corrupt."""
    try:
        is_first_version = (
            json.loads((directory / MANIFEST).read_bytes()).get("format_version") == 1
        )
        if not is_first_version:
            read_manifest(directory, ChannelManifest)
        flat_fields = json.loads((directory / _VALUES).read_text("utf-8"))
        with (directory / _ARRAYS).open("rb") as file:
            flat_fields |= np.load(file, allow_pickle=False)
        model = _restore_fields(
            Model, _upgrade_version_1(flat_fields) if is_first_version else flat_fields
        )
        _check_array_lengths(model)
    except (FileNotFoundError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise UserError(f"the model in {directory} is corrupt ({error}): train it again") from error
    return model


def _upgrade_version_1(flat_fields: dict[str, Any]) -> dict[str, Any]:
    """Add to `flat_fields` the fields that model format version 1 lacks.

    That version's stored ranker and threshold are ignored.
    """
    table = _flatten_fields(build_word_table({ENGLISH: 1.0}), "language.listed.")
    notation: dict[str, Any] = {f"notation.{field.name}": [] for field in fields(Notation)}
    # `channel.rises` is nonzero only if the model was fitted to a corpus.
    corpus = {"knows_archive": bool(flat_fields["channel.rises"].any()), "is_astronomy": False}
    return flat_fields | table | notation | corpus


def _check_array_lengths(model: Model) -> None:
    language, channel = model.language, model.channel
    for listed, stored in ((language.keys, language.probabilities), (channel.ocr, channel.rates)):
        if len(listed) != len(stored):
            raise ValueError(f"{_VALUES} and {_ARRAYS} are from different models")


def _flatten_fields(record: Any, prefix: str = "") -> dict[str, Any]:
    flat_fields = {}
    for field in fields(record):
        name, value = prefix + field.name, getattr(record, field.name)
        flat_fields.update(
            _flatten_fields(value, name + ".") if is_dataclass(value) else {name: value}
        )
    return flat_fields


def _restore_fields(record_type: Any, flat_fields: dict[str, Any], prefix: str = "") -> Any:
    return record_type(
        *(
            _restore_fields(field.type, flat_fields, f"{prefix}{field.name}.")
            if is_dataclass(field.type)
            else flat_fields[prefix + field.name]
            for field in fields(record_type)
        )
    )
