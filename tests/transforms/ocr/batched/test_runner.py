import numpy as np
import pytest
from PIL import Image, ImageDraw

from transforms.ocr.batched.lines import normalize_line_image
from transforms.ocr.batched.runner import NetworkRunner


@pytest.fixture(scope="module")
def lines(english):
    def render_line(text):
        image = Image.new("L", (22 * len(text), 56), 255)
        ImageDraw.Draw(image).text((4, 2), text, font_size=40)
        return normalize_line_image(np.array(image), english.network.height)

    texts = ["Stars", "The relation appears to be linear.", "and", "More will come.", "1929"]
    return [render_line(text) for text in texts]


def run_reference_network(network, line):
    """Run a floating-point reference implementation of `network`, one time step at a time."""

    def apply_dense_layer(matrix, values):
        return values @ matrix.weights.T + matrix.bias

    def apply_lstm(layer, steps):
        state = output = np.zeros((*steps.shape[1:-1], layer.size))
        outputs = []
        for step in steps[::-1] if layer.backward else steps:
            cell, *gates = (
                apply_dense_layer(gate, np.concatenate([step, output], -1)) for gate in layer.gates
            )
            input_gate, forget_gate, output_gate = 1 / (1 + np.exp(-np.array(gates)))
            state = forget_gate * state + input_gate * np.tanh(cell)
            outputs.append(output := output_gate * np.tanh(state))
        return np.array(outputs[::-1] if layer.backward else outputs)

    windows = np.lib.stride_tricks.sliding_window_view(np.pad(line, 1), (3, 3)).swapaxes(2, 3)
    image = np.tanh(apply_dense_layer(network.convolution, windows.reshape(*line.shape, 9)))
    rows, steps = len(line) // 3, line.shape[1] // 3
    pooled = image[:, : 3 * steps].reshape(rows, 3, steps, 3, -1).max(axis=(1, 3))
    features = apply_lstm(network.column_lstm, pooled)[-1]
    for layer in network.line_lstms:
        features = apply_lstm(layer, features)
    scores = np.exp(apply_dense_layer(network.output, features))
    return scores / scores.sum(axis=1, keepdims=True)


def test_batched_output_matches_reference_implementation(english, lines):
    for line, actual in zip(
        lines, NetworkRunner(english.network).compute_probabilities(lines), strict=True
    ):
        differences = abs(actual - run_reference_network(english.network, line)).max(axis=1)
        assert differences.mean() < 0.02
        assert differences[-3:].max() < 0.15


def test_default_weights_match_unsigned_weights(english, lines):
    """Compare default weights with uint8 weights, whose products never overflow."""
    expected = NetworkRunner(english.network, signed=False).compute_probabilities(lines)
    actual = NetworkRunner(english.network).compute_probabilities(lines)
    for actual_line, expected_line in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(actual_line, expected_line)
