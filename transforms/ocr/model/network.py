"""The layers and weights of a line recognition network."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from transforms.ocr.model.parts import CorruptModelError, Cursor, UnsupportedModelError

# The number of matrices and of size fields that follow the header of each leaf layer type.
_LEAVES = {
    "Input": (0, 5),
    "Convolve": (0, 2),
    "Maxpool": (0, 2),
    "Tanh": (1, 0),
    "Softmax": (1, 0),
    "LSTM": (4, 1),
    "SummLSTM": (4, 1),
}
_CONTAINERS = ("Series", "XYTranspose", "RTLReversed")
_MAX_DEPTH = 8
_HAS_LEARNING_RATES = 64
_INTEGER_WEIGHTS, _DOUBLE_SCALES = 1, 128
_KNOWN_LAYOUT = re.compile(
    r"Input Convolve Tanh Maxpool XYTranspose/SummLSTM( (RTLReversed/)?LSTM)+ Softmax"
)


class WeightMatrix(NamedTuple):
    """A quantized weight matrix.

    `values` has one int8 row per output, with the bias in the last column. `scales` has the
    dequantization factor of each row.
    """

    values: np.ndarray
    scales: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        return self.values[:, :-1] * self.scales[:, None]

    @property
    def bias(self) -> np.ndarray:
        return self.values[:, -1] * self.scales


class Lstm(NamedTuple):
    """An LSTM layer. Each gate has the input weights first, then the recurrent weights."""

    cell_input: WeightMatrix
    input_gate: WeightMatrix
    forget_gate: WeightMatrix
    output_gate: WeightMatrix
    backward: bool = False

    @property
    def gates(self) -> list[WeightMatrix]:
        return [self.cell_input, self.input_gate, self.forget_gate, self.output_gate]

    @property
    def size(self) -> int:
        return len(self.cell_input.values)


@dataclass(frozen=True, eq=False)
class Network:
    """A line recognition network: convolution, pooling, column LSTM, line LSTMs and softmax.

    `window` and `pool` are (width, height). The window's inputs are in column-major order.
    """

    height: int
    window: tuple[int, int]
    convolution: WeightMatrix
    pool: tuple[int, int]
    column_lstm: Lstm
    line_lstms: tuple[Lstm, ...]
    output: WeightMatrix
    blank: int

    @property
    def step(self) -> int:
        """The width of one output time step, in pixels of the normalized line."""
        return self.pool[0]


class _LeafLayer(NamedTuple):
    """A leaf layer. `path` is its type, prefixed by the layers that transpose or reverse it."""

    path: str
    sizes: tuple[int, ...]
    matrices: tuple[WeightMatrix, ...]


def read_network(component_bytes: bytes) -> Network:
    cursor = Cursor(component_bytes, "network")
    leaves = list(_read_layer(cursor, ()))
    specification = cursor.read_string()
    _flags, _iteration, _sample, blank = cursor.read_values("4i")
    if not _KNOWN_LAYOUT.fullmatch(" ".join(leaf.path for leaf in leaves)):
        raise UnsupportedModelError(f"its network is {specification}")
    image, window, convolution, pool, column, *line, output = leaves
    _batch, height, width, depth, _loss = image.sizes
    if width or depth != 1:
        raise UnsupportedModelError("its network does not accept grayscale lines of variable width")
    network = Network(
        height,
        (2 * window.sizes[0] + 1, 2 * window.sizes[1] + 1),
        convolution.matrices[0],
        (pool.sizes[0], pool.sizes[1]),
        _build_lstm(column),
        tuple(map(_build_lstm, line)),
        output.matrices[0],
        blank,
    )
    if not _has_consistent_shapes(network):
        raise CorruptModelError("its network's layer sizes are inconsistent")
    return network


def _read_layer(cursor: Cursor, parent_layer_types: tuple[str, ...]) -> Iterator[_LeafLayer]:
    (number,) = cursor.read_values("b")
    kind = f"number {number}" if number else cursor.read_string()
    if kind not in (*_LEAVES, *_CONTAINERS):
        raise UnsupportedModelError(f"its network has a layer of kind {kind[:40]!r}")
    if len(parent_layer_types) > _MAX_DEPTH:
        raise CorruptModelError("its network's layers exceed the maximum nesting depth")
    _training, _backpropagates, flags, _inputs, _outputs, _weights = cursor.read_values("2b4i")
    cursor.read_string()
    if kind in _LEAVES:
        matrices, sizes = _LEAVES[kind]
        path = "/".join(name for name in (*parent_layer_types, kind) if name != "Series")
        yield _LeafLayer(
            path,
            cursor.read_values(f"{sizes}i"),
            tuple(_read_matrix(cursor) for _ in range(matrices)),
        )
        return
    for _ in range(*cursor.read_values("I")):
        yield from _read_layer(cursor, (*parent_layer_types, kind))
    if flags & _HAS_LEARNING_RATES:
        cursor.read_array("<f4", *cursor.read_values("I"))


def _read_matrix(cursor: Cursor) -> WeightMatrix:
    (mode,) = cursor.read_values("B")
    if not (mode & _INTEGER_WEIGHTS and mode & _DOUBLE_SCALES):
        raise UnsupportedModelError("its weights are not 8-bit integers")
    rows, columns, _filler = cursor.read_values("2Ib")
    values = cursor.read_array("i1", rows * columns)
    # Some versions pad the scales to the width of their vector registers.
    scales = cursor.read_array("<f8", *cursor.read_values("I"))[:rows]
    if not values.size or len(scales) < rows or not (abs(scales) < np.finfo("f2").max).all():
        raise CorruptModelError("a matrix of its network has missing weights or invalid scales")
    return WeightMatrix(values.reshape(rows, columns), scales.astype(np.float32))


def _build_lstm(leaf: _LeafLayer) -> Lstm:
    cell_input, input_gate, forget_gate, output_gate = leaf.matrices
    return Lstm(cell_input, input_gate, forget_gate, output_gate, "RTLReversed" in leaf.path)


def _has_consistent_shapes(network: Network) -> bool:
    features, columns = network.convolution.values.shape
    if min(*network.window, *network.pool) < 1 or columns != np.prod(network.window) + 1:
        return False
    for lstm in (network.column_lstm, *network.line_lstms):
        if any(gate.values.shape != (lstm.size, features + lstm.size + 1) for gate in lstm.gates):
            return False
        features = lstm.size
    outputs, columns = network.output.values.shape
    is_valid_height = max(network.pool) <= network.height <= np.iinfo("u1").max
    return columns == features + 1 and 0 <= network.blank < outputs and is_valid_height
