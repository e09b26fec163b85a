"""Tesseract's network as a torch module, with an output for each added symbol."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from transforms.correct.methods.reader.alphabet import Alphabet
from transforms.correct.methods.reader.symbols import BASELINE, Symbol, normalize_style
from transforms.ocr.model.network import Lstm, Network
from transforms.ocr.model.writing import quantize_weights

# An added output copies its baseline form's weights, or the mean, with its bias reduced by this.
_INITIAL_BIAS_PENALTY = 3.0
# This many columns fit in the CPU cache, which doubles the speed of the column LSTM.
_COLUMN_CHUNK_SIZE = 256


class TorchNetwork(nn.Module):
    """The trainable network. The convolution is frozen: it only detects edges, and is costly.

    An output's weights are the sum of per-symbol, per-character and per-level weights, so a rare
    symbol such as superscript `k` shares parameters with every `k` and every superscript.
    """

    def __init__(self, base_network: Network, alphabet: Alphabet) -> None:
        super().__init__()
        self._base = base_network
        kernels = base_network.convolution.weights.reshape(-1, 1, *base_network.window).swapaxes(
            2, 3
        )
        self.register_buffer("kernels", torch.tensor(kernels.copy()))
        self.register_buffer("kernel_bias", torch.tensor(base_network.convolution.bias))
        self.lstms = nn.ModuleList(
            map(_to_torch_lstm, (base_network.column_lstm, *base_network.line_lstms))
        )
        rows = np.column_stack([base_network.output.weights, base_network.output.bias])
        added = [
            _initialize_output_row(symbol, rows, alphabet)
            for symbol in alphabet.symbols[len(rows) :]
        ]
        self.own = nn.Parameter(torch.tensor(np.vstack([rows, *added])))
        for index, name in enumerate(("characters", "levels")):
            values = [symbol[index] for symbol in alphabet.symbols]
            self.register_buffer(name, torch.tensor(np.unique(values, return_inverse=True)[1]))
        self.by_character = nn.Parameter(torch.zeros(int(self.characters.max()) + 1, rows.shape[1]))
        self.by_level = nn.Parameter(torch.zeros(int(self.levels.max()) + 1, rows.shape[1]))

    def forward(self, lines: torch.Tensor) -> torch.Tensor:
        """Map pixels of shape (lines, rows, columns) to logits of shape (steps, lines, outputs)."""
        image = lines[:, None].contiguous(memory_format=torch.channels_last)
        kernels = self.kernels.to(memory_format=torch.channels_last)
        image = nn.functional.conv2d(image, kernels, self.kernel_bias, padding="same")
        image = nn.functional.max_pool2d(image, self._base.pool[::-1]).tanh()
        count, depth, rows, steps = image.shape
        columns = image.permute(2, 3, 0, 1).reshape(rows, steps * count, depth)
        chunks = columns.split(_COLUMN_CHUNK_SIZE, 1) if lines.is_cpu else [columns]
        features = torch.cat([self.lstms[0](chunk)[1][0][0] for chunk in chunks])
        features = features.reshape(steps, count, -1)
        for lstm, layer in zip(self.lstms[1:], self._base.line_lstms, strict=True):
            features = lstm(features.flip(0))[0].flip(0) if layer.backward else lstm(features)[0]
        output = self._compute_output_weights()
        return nn.functional.linear(features, output[:, :-1], output[:, -1])

    def export_network(self) -> Network:
        """Return the network with its weights quantized to 8 bits, as Tesseract stores them."""
        output = _to_numpy(self._compute_output_weights())
        column, *line_lstms = map(
            _from_torch_lstm,
            self.lstms,
            (self._base.column_lstm, *self._base.line_lstms),
            strict=True,
        )
        return replace(
            self._base,
            column_lstm=column,
            line_lstms=tuple(line_lstms),
            output=quantize_weights(output[:, :-1], output[:, -1]),
        )

    def _compute_output_weights(self) -> torch.Tensor:
        return self.own + self.by_character[self.characters] + self.by_level[self.levels]


def _initialize_output_row(symbol: Symbol, rows: np.ndarray, alphabet: Alphabet) -> np.ndarray:
    plain = alphabet.outputs.get(normalize_style(Symbol(symbol.character, BASELINE)), len(rows))
    row = rows[plain].copy() if plain < len(rows) else rows.mean(axis=0)
    row[-1] -= _INITIAL_BIAS_PENALTY
    return row


def _to_torch_lstm(lstm: Lstm) -> nn.LSTM:
    gates = (lstm.input_gate, lstm.forget_gate, lstm.cell_input, lstm.output_gate)
    weights = torch.tensor(np.vstack([gate.weights for gate in gates]))
    bias = torch.tensor(np.concatenate([gate.bias for gate in gates]))
    layer = nn.LSTM(weights.shape[1] - lstm.size, lstm.size)
    layer.load_state_dict(
        {
            "weight_ih_l0": weights[:, : -lstm.size],
            "weight_hh_l0": weights[:, -lstm.size :],
            "bias_ih_l0": bias,
            "bias_hh_l0": torch.zeros_like(bias),
        }
    )
    return layer


def _from_torch_lstm(layer: nn.LSTM, template: Lstm) -> Lstm:
    weights = np.split(_to_numpy(torch.hstack([layer.weight_ih_l0, layer.weight_hh_l0])), 4)
    biases = np.split(_to_numpy(layer.bias_ih_l0 + layer.bias_hh_l0), 4)
    input_gate, forget_gate, cell_input, output_gate = map(
        quantize_weights, weights, biases, strict=True
    )
    return Lstm(cell_input, input_gate, forget_gate, output_gate, template.backward)


def _to_numpy(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
