"""Network inference on normalized lines, with 8-bit multiplication as in Tesseract."""

from collections.abc import Sequence

import numpy as np
from more_itertools import chunked

from transforms.ocr.batched.onnx_graph import Graph, InferenceSession
from transforms.ocr.model.network import Lstm, Network, WeightMatrix

BATCH_SIZE = 4
# Activations are in [-1, 1], and are quantized to bytes with this scale and zero point.
_ACTIVATION_SCALE, _ZERO_POINT = np.float32(1 / 127), np.uint8(128)


class NetworkRunner:
    """A runner that evaluates a recognition network on batches of line images.

    `signed` selects int8 weights, which are faster than uint8. By default they are used unless
    their products overflow on this processor.
    """

    def __init__(self, network: Network, signed: bool | None = None) -> None:
        signed = _has_exact_signed_products() if signed is None else signed
        self._columns = _NetworkGraph({"line": "float32"}, signed).build_column_session(network)
        inputs = {"columns": "float32", "lengths": "int32"}
        self._lines = _NetworkGraph(inputs, signed).build_line_session(network)

    def compute_probabilities(self, lines: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return a probability matrix of shape (time steps, outputs) for each image in `lines`.

        Quantization rounding depends on the other images in `lines`, but not on earlier calls.
        """
        results: dict[int, np.ndarray] = {}
        by_width = sorted(range(len(lines)), key=lambda index: -lines[index].shape[1])
        for batch in chunked(by_width, BATCH_SIZE):
            results |= zip(batch, self._run_batch([lines[index] for index in batch]), strict=True)
        return [results[index] for index in range(len(lines))]

    def _run_batch(self, lines: list[np.ndarray]) -> list[np.ndarray]:
        columns = [self._columns.run(None, {"line": line})[0] for line in lines]
        lengths = np.array([len(features) for features in columns], np.int32)
        padded = np.zeros((lengths.max(), len(lines), columns[0].shape[1]), np.float32)
        for index, features in enumerate(columns):
            padded[: len(features), index] = features
        # The lengths make a backward layer skip the padding, which it would otherwise read first.
        (outputs,) = self._lines.run(None, {"columns": padded, "lengths": lengths})
        return [outputs[:length, index] for index, length in enumerate(lengths)]


class _NetworkGraph(Graph):
    def __init__(self, inputs: dict[str, str], signed: bool) -> None:
        super().__init__(inputs)
        self._signed = signed

    def build_column_session(self, network: Network) -> InferenceSession:
        """Build the ONNX session that maps a line image to an array of (time steps, features)."""
        (width, height), pool = network.window, network.pool[::-1]
        kernels = network.convolution.weights.reshape(-1, 1, width, height).swapaxes(2, 3)
        padding = [height // 2, width // 2] * 2
        # onnxruntime uses its fast memory layout for pooling only if this shape is static.
        image = self.add_node("Reshape", "line", np.array([1, 1, network.height, -1]))
        image = self.add_node("Conv", image, kernels, network.convolution.bias, pads=padding)
        # Pooling before the tanh yields the same values with a ninth of the computation.
        image = self.add_node(
            "Tanh", self.add_node("MaxPool", image, kernel_shape=pool, strides=pool)
        )
        image = self.add_node(
            "Transpose", self.add_node("Squeeze", image, np.array([0])), perm=[1, 2, 0]
        )
        image = self._add_quantization(image)
        rows = [
            self.add_node("Gather", image, np.int64(row))
            for row in range(network.height // pool[0])
        ]
        return self.create_session(self._add_unrolled_lstm(rows, network.column_lstm))

    def build_line_session(self, network: Network) -> InferenceSession:
        """Build the ONNX session that maps features to outputs for each time step of each line."""
        features = "columns"
        for lstm in network.line_lstms:
            features = self._add_lstm(features, lstm)
        return self.create_session(
            self.add_node(
                "Softmax", self._add_dense_layer(self._add_quantization(features), network.output)
            )
        )

    def _add_unrolled_lstm(self, rows: list[str], lstm: Lstm) -> str:
        """Add `lstm` to the graph, unrolled over `rows`, and return the name of its last output.

        For short sequences in large batches, this is faster than ONNX's LSTM operator.
        """
        state = output = ""
        for row in rows:
            if output:
                inputs, gates = (
                    self.add_node("Concat", row, self._add_quantization(output), axis=1),
                    lstm.gates,
                )
            else:
                inputs, gates = row, [_remove_recurrent_weights(gate) for gate in lstm.gates]
            cell_input, input_gate, forget_gate, output_gate = (
                self._add_dense_layer(inputs, gate) for gate in gates
            )
            update = self.add_node(
                "Mul", self.add_node("Tanh", cell_input), self.add_node("Sigmoid", input_gate)
            )
            if state:
                state = self.add_node(
                    "Add",
                    update,
                    self.add_node("Mul", state, self.add_node("Sigmoid", forget_gate)),
                )
            else:
                state = update
            output = self.add_node(
                "Mul", self.add_node("Tanh", state), self.add_node("Sigmoid", output_gate)
            )
        return output

    def _add_lstm(self, features: str, lstm: Lstm) -> str:
        gates = (lstm.input_gate, lstm.output_gate, lstm.forget_gate, lstm.cell_input)
        joined = WeightMatrix(*map(np.concatenate, zip(*gates, strict=True)))
        weights, zero_points = self._encode_weights(joined)
        quantization = (joined.scales[None], zero_points[None])
        outputs = self.add_node(
            "DynamicQuantizeLSTM",
            *(features, weights[None, : -lstm.size], weights[None, -lstm.size :]),
            *(np.append(joined.bias, np.zeros_like(joined.bias))[None], "lengths", "", "", ""),
            *quantization * 2,
            hidden_size=lstm.size,
            direction="reverse" if lstm.backward else "forward",
        )
        return self.add_node("Squeeze", outputs, np.array([1]))

    def _add_dense_layer(self, quantized_input: str, matrix: WeightMatrix) -> str:
        weights, zero_points = self._encode_weights(matrix)
        operands = (
            quantized_input,
            weights,
            _ACTIVATION_SCALE,
            matrix.scales,
            _ZERO_POINT,
            zero_points[0],
            matrix.bias,
        )
        return self.add_node("MatMulIntegerToFloat", *operands)

    def _add_quantization(self, values: str) -> str:
        return self.add_node("QuantizeLinear", values, _ACTIVATION_SCALE, _ZERO_POINT)

    def _encode_weights(self, matrix: WeightMatrix) -> tuple[np.ndarray, np.ndarray]:
        """Return `matrix`'s 8-bit weights, shaped (inputs, outputs), and their zero points."""
        weights, zero_points = matrix.values[:, :-1].T, np.zeros(len(matrix.values), np.int8)
        if self._signed:
            return weights, zero_points
        return weights.view(np.uint8) ^ _ZERO_POINT, zero_points.view(np.uint8) ^ _ZERO_POINT


def _remove_recurrent_weights(gate: WeightMatrix) -> WeightMatrix:
    """Remove the recurrent weights, for the first LSTM step, whose previous output is zero."""
    recurrent = slice(-len(gate.values) - 1, -1)
    return WeightMatrix(np.delete(gate.values, recurrent, axis=1), gate.scales)


def _has_exact_signed_products() -> bool:
    """Return whether onnxruntime multiplies int8 weights without overflow on this processor.

    On x86 processors without VNNI, the 16-bit intermediate results overflow.
    """
    inputs, weights = np.full((4, 64), 255, np.uint8), np.full((64, 16), 127, np.int8)
    graph = Graph({"inputs": "uint8"})
    product = graph.add_node(
        "MatMulIntegerToFloat", "inputs", weights, np.float32(1), np.float32(1)
    )
    (results,) = graph.create_session(product).run(None, {"inputs": inputs})
    return np.array_equal(results, inputs.astype(int) @ weights)
