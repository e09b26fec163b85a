"""Serialization of a `.traineddata` file from a base model, a network and added characters."""

import struct
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from transforms.ocr.model.network import Lstm, Network, WeightMatrix
from transforms.ocr.model.parts import ModelPart

_MAX_WEIGHT = 127
_INTEGER_MATRIX = 1 | 128
_INTEGER_NETWORK_WITH_RECODER = 1 | 64
# Adam's beta, the learning rate and the momentum, which only Tesseract's own training reads.
_TRAINING_RATES = (0.999, 0.001, 0.5)
_ANY_METRICS = "0,255,0,255,0,0,0,0,0,0"
_FLAGS = {"Ll": 0x3, "Lu": 0x5, "Lo": 0x1}
_LEFT_TO_RIGHT, _NEUTRAL = 0, 10


class _Layer(NamedTuple):
    inputs: int
    outputs: int
    data: bytes


def quantize_weights(weights: np.ndarray, bias: np.ndarray) -> WeightMatrix:
    rows = np.column_stack([weights, bias])
    scales = np.maximum(abs(rows).max(axis=1), np.finfo("f2").tiny) / _MAX_WEIGHT
    return WeightMatrix((rows / scales[:, None]).round().astype(np.int8), scales.astype(np.float32))


def write_model(
    base_parts: Mapping[int, bytes], network: Network, added_characters: Sequence[str]
) -> bytes:
    """Return the `.traineddata` bytes for `network` and the base model's `base_parts`.

    `added_characters` holds the text of each of the network's last outputs.
    """
    count, *rows = base_parts[ModelPart.CHARACTERS].decode().rstrip("\n").split("\n")
    rows += [
        _format_unicharset_row(text, label)
        for label, text in enumerate(added_characters, int(count))
    ]
    outputs = len(network.output.values)
    codes = (
        struct.pack("<bii", 1, 1, output)
        for output in range(outputs - len(added_characters), outputs)
    )
    parts = {
        **base_parts,
        ModelPart.NETWORK: _encode_network(network),
        ModelPart.CHARACTERS: "\n".join([str(len(rows)), *rows, ""]).encode(),
        ModelPart.RECODER: struct.pack("<I", len(rows))
        + base_parts[ModelPart.RECODER][4:]
        + b"".join(codes),
    }
    indexes = range(max(parts) + 1)
    sizes = (len(parts.get(index, b"")) for index in indexes)
    starts = accumulate(sizes, initial=struct.calcsize(f"<i{len(indexes)}q"))
    table = [start if index in parts else -1 for index, start in zip(indexes, starts, strict=False)]
    header = struct.pack(f"<i{len(table)}q", len(table), *table)
    return header + b"".join(parts[index] for index in sorted(parts))


def _format_unicharset_row(text: str, label: int) -> str:
    """Return a unicharset row whose other-case and mirror fields refer to `label` itself."""
    flags = _FLAGS.get(unicodedata.category(text[0]), 0)
    name = unicodedata.name(text[0], "")
    script = name.split()[0].title() if flags and name.startswith(("LATIN", "GREEK")) else "Common"
    direction = _LEFT_TO_RIGHT if flags else _NEUTRAL
    return f"{text} {flags:x} {_ANY_METRICS} {script} {label} {direction} {label} {text}"


def _encode_network(network: Network) -> bytes:
    (width, height), features = network.window, len(network.convolution.values)
    layers = [
        _encode_layer("Input", network.height, 1, struct.pack("<5i", 1, network.height, 0, 1, 0)),
        _encode_layer("Convolve", 1, width * height, struct.pack("<2i", width // 2, height // 2)),
        _encode_dense_layer("Tanh", network.convolution),
        _encode_layer("Maxpool", features, features, struct.pack("<2i", *network.pool)),
        _encode_container("XYTranspose", [_encode_lstm("SummLSTM", network.column_lstm)]),
        *(
            _encode_container("RTLReversed", [_encode_lstm("LSTM", lstm)])
            if lstm.backward
            else _encode_lstm("LSTM", lstm)
            for lstm in network.line_lstms
        ),
        _encode_dense_layer("Softmax", network.output),
    ]
    line_specification = "".join(
        f"L{'fr'[lstm.backward]}x{lstm.size}" for lstm in network.line_lstms
    )
    specification = (
        f"[1,{network.height},0,1Ct{height},{width},{features}Mp{network.pool[1]},{network.pool[0]}"
        f"Lfys{network.column_lstm.size}{line_specification}O1c{len(network.output.values)}]"
    )
    trailer = (_INTEGER_NETWORK_WITH_RECODER, 0, 0, network.blank, *_TRAINING_RATES)
    return (
        _encode_container("Series", layers).data
        + _encode_string(specification)
        + struct.pack("<4i3f", *trailer)
    )


def _encode_layer(kind: str, input_count: int, output_count: int, body: bytes) -> _Layer:
    header = (
        b"\0"
        + _encode_string(kind)
        + struct.pack("<2b4i", 0, 0, 0, input_count, output_count, 0)
        + _encode_string(kind)
    )
    return _Layer(input_count, output_count, header + body)


def _encode_container(kind: str, layers: Sequence[_Layer]) -> _Layer:
    body = struct.pack("<I", len(layers)) + b"".join(layer.data for layer in layers)
    return _encode_layer(kind, layers[0].inputs, layers[-1].outputs, body)


def _encode_dense_layer(kind: str, matrix: WeightMatrix) -> _Layer:
    rows, columns = matrix.values.shape
    return _encode_layer(kind, columns - 1, rows, _encode_matrix(matrix))


def _encode_lstm(kind: str, lstm: Lstm) -> _Layer:
    input_count = lstm.cell_input.values.shape[1] - 1
    body = struct.pack("<i", input_count) + b"".join(map(_encode_matrix, lstm.gates))
    return _encode_layer(kind, input_count - lstm.size, lstm.size, body)


def _encode_matrix(matrix: WeightMatrix) -> bytes:
    header = struct.pack("<B2Ib", _INTEGER_MATRIX, *matrix.values.shape, 0)
    scales = struct.pack("<I", len(matrix.scales)) + matrix.scales.astype("<f8").tobytes()
    return header + matrix.values.tobytes() + scales


def _encode_string(text: str) -> bytes:
    return struct.pack("<I", len(text)) + text.encode("ascii")
