"""A minimal ONNX model writer. Importing the `onnx` package would add 0.4 s to startup.

The integers passed to `_encode_message` are field numbers from onnx.proto.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from transforms.system.environment import override_environment_variable

# Unless this is set at import, onnxruntime stores a device identifier and reports to Microsoft.
with override_environment_variable("ORT_DISABLE_TELEMETRY", "1"):
    from onnxruntime import InferenceSession, SessionOptions

_IR_VERSION = 8
_CONTRIBUTED = "com.microsoft"
_OPERATOR_SETS = {"": 17, _CONTRIBUTED: 1}
_CONTRIBUTED_OPERATORS = ("DynamicQuantizeLSTM", "MatMulIntegerToFloat")
_ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7}
_INT, _STRING, _INTS = 2, 3, 7
_VARINT, _DELIMITED = 0, 2
_ERRORS_ONLY = 3

# The name of an input or of a node's output, or a constant. "" omits an optional input.
Operand = str | np.ndarray | np.generic
Attribute = int | str | Sequence[int]


class Graph:
    def __init__(self, inputs: Mapping[str, str]) -> None:
        """Declare the graph's `inputs`, which map each name to a numpy dtype."""
        self._fields = [(11, _encode_value_info(name, dtype)) for name, dtype in inputs.items()]

    def add_node(
        self, operator: str, *operands: Operand, output_index: int = 0, **settings: Attribute
    ) -> str:
        """Add a node, and return the name of its output at index `output_index`."""
        inputs = [item if isinstance(item, str) else self._add_constant(item) for item in operands]
        name = f"v{len(self._fields)}"
        node = _encode_message(
            *((1, item) for item in inputs),
            *((2, item) for item in [""] * output_index + [name]),
            (4, operator),
            *((5, _encode_attribute(*item)) for item in settings.items()),
            (7, _CONTRIBUTED if operator in _CONTRIBUTED_OPERATORS else ""),
        )
        self._fields.append((1, node))
        return name

    def create_session(self, output_name: str) -> InferenceSession:
        """Create an inference session. It has no thread pool, so it is fork-safe."""
        graph = _encode_message(
            *self._fields, (2, "graph"), (12, _encode_value_info(output_name, "float32"))
        )
        sets = [
            (8, _encode_message((1, name), (2, number))) for name, number in _OPERATOR_SETS.items()
        ]
        options = SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # It would cache a plan for each line width.
        options.log_severity_level = _ERRORS_ONLY
        model = _encode_message((1, _IR_VERSION), (7, graph), *sets)
        return InferenceSession(model, options, ["CPUExecutionProvider"])

    def _add_constant(self, array: np.ndarray | np.generic) -> str:
        name = f"v{len(self._fields)}"
        data = array.astype(array.dtype.newbyteorder("<")).tobytes()
        shape = [(1, size) for size in array.shape]
        tensor = _encode_message(
            *shape, (2, _ELEMENT_TYPES[array.dtype.name]), (8, name), (9, data)
        )
        self._fields.append((5, tensor))
        return name


def _encode_value_info(name: str, dtype: str) -> bytes:
    return _encode_message(
        (1, name), (2, _encode_message((1, _encode_message((1, _ELEMENT_TYPES[dtype])))))
    )


def _encode_attribute(name: str, value: Attribute) -> bytes:
    if isinstance(value, int):
        return _encode_message((1, name), (3, value), (20, _INT))
    if isinstance(value, str):
        return _encode_message((1, name), (4, value), (20, _STRING))
    return _encode_message((1, name), *((8, item) for item in value), (20, _INTS))


def _encode_message(*fields: tuple[int, int | str | bytes]) -> bytes:
    encoded = []
    for number, value in fields:
        if isinstance(value, int):
            encoded += [_encode_varint(number << 3 | _VARINT), _encode_varint(value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += [_encode_varint(number << 3 | _DELIMITED), _encode_varint(len(data)), data]
    return b"".join(encoded)


def _encode_varint(value: int) -> bytes:
    rest, low = divmod(value, 128)
    return bytes([low | 128]) + _encode_varint(rest) if rest else bytes([low])
