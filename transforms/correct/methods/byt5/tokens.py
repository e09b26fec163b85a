"""ByT5's tokenization. Its own tokenizer is not used, because that parses `</s>` in the text."""

from collections.abc import Sequence

import numpy as np

PAD, END, FIRST_BYTE = 0, 1, 3
VOCABULARY_SIZE = 384
# Matrix multiplication on a GPU is fastest when every dimension is a multiple of this.
_LENGTH_MULTIPLE = 8


def encode_texts(texts: Sequence[str]) -> np.ndarray:
    """Return one row of tokens for each text, terminated by END and padded with PAD."""
    encoded = [text.encode("utf-8", "replace") for text in texts]
    width = (max(map(len, encoded)) // _LENGTH_MULTIPLE + 1) * _LENGTH_MULTIPLE
    tokens = np.full((len(texts), width), PAD, np.int16)
    for row, data in zip(tokens, encoded, strict=True):
        row[: len(data)] = np.frombuffer(data, np.uint8)
        row[: len(data)] += FIRST_BYTE
        row[len(data)] = END
    return tokens


def decode_tokens(tokens: Sequence[int]) -> str | None:
    """Return the text of `tokens`, or None unless they are valid UTF-8 terminated by END."""
    try:
        return bytes(token - FIRST_BYTE for token in tokens[: tokens.index(END)]).decode()
    except ValueError:
        return None
