"""Parsing and validation of a complete `.traineddata` file."""

from dataclasses import dataclass
from pathlib import Path

from transforms.core.errors import MachineError
from transforms.ocr.model.characters import SPACE, Character, read_characters
from transforms.ocr.model.network import Network, read_network
from transforms.ocr.model.parts import (
    CorruptModelError,
    ModelPart,
    UnsupportedModelError,
    split_parts,
)
from transforms.ocr.model.word_graphs import Dictionary


@dataclass(frozen=True, eq=False)
class TesseractModel:
    """A parsed model. `labels` maps each network output to an index in `characters`."""

    network: Network
    characters: tuple[Character, ...]
    labels: tuple[int, ...]
    dictionary: Dictionary


def read_model(file: Path) -> TesseractModel:
    """Parse the model in `file`.

    Raise `UnsupportedModelError` if only Tesseract can run it, and `MachineError` if it is corrupt
    or unreadable.
    """
    try:
        return _parse_model(split_parts(file.read_bytes()))
    except CorruptModelError as error:
        raise MachineError(
            f"Tesseract's model {file} is corrupt: {error}. Reinstall it."
        ) from error
    except OSError as error:
        raise MachineError(f"Tesseract's model {file} cannot be read: {error.strerror}") from error


def _parse_model(parts: dict[int, bytes]) -> TesseractModel:
    if not {ModelPart.NETWORK, ModelPart.CHARACTERS, ModelPart.RECODER} <= parts.keys():
        raise UnsupportedModelError("it has no LSTM recognizer with a recoder")
    if b"tessedit_load_sublangs" in parts.get(ModelPart.CONFIG, b""):
        raise UnsupportedModelError("it requires the models of other languages")
    network = read_network(parts[ModelPart.NETWORK])
    characters = read_characters(parts[ModelPart.CHARACTERS], parts[ModelPart.RECODER])
    if any(len(character.outputs) != 1 for character in characters):
        raise UnsupportedModelError("it encodes some characters with several outputs")
    if not all(character.in_spaced_left_to_right_script for character in characters):
        raise UnsupportedModelError("its script is right-to-left or has no spaces")
    # If several characters share an output, Tesseract emits the last one.
    by_output = {character.outputs[0]: label for label, character in enumerate(characters)}
    outputs = range(len(network.output.values))
    if by_output.keys() | {network.blank} != set(outputs) or by_output.get(SPACE) != SPACE:
        raise CorruptModelError("its unicharset does not match its network's outputs")
    labels = tuple(by_output.get(output, SPACE) for output in outputs)
    return TesseractModel(network, characters, labels, Dictionary(parts, characters))
