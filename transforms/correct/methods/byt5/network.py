"""Create, load and save the network. A model's files are read as data, never as code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import ByT5Tokenizer, T5Config, T5ForConditionalGeneration
from transformers.utils import cached_file, logging

from transforms.core.errors import UserError
from transforms.correct.methods.byt5.settings import SIZES
from transforms.correct.methods.byt5.tokens import FIRST_BYTE, PAD, VOCABULARY_SIZE

_MIN_VOCABULARY_SIZE, _MAX_BYTE_VOCABULARY_SIZE = FIRST_BYTE + 256, 512
_SIZE_KEYS = ("d_model", "d_ff", "num_heads", "d_kv", "num_layers", "num_decoder_layers")
# Other keys of a configuration can name code to download, such as an attention kernel.
_ARCHITECTURE_KEYS = (
    *_SIZE_KEYS,
    *("relative_attention_num_buckets", "relative_attention_max_distance", "layer_norm_epsilon"),
    *("vocab_size", "feed_forward_proj", "tie_word_embeddings", "scale_decoder_outputs"),
)


def create_network(size: str, dropout: float = 0.0) -> Any:
    architecture: dict[str, Any] = dict(zip(_SIZE_KEYS, SIZES[size], strict=True))
    architecture |= {"vocab_size": VOCABULARY_SIZE, "feed_forward_proj": "gated-gelu"}
    return T5ForConditionalGeneration(_create_config(architecture, dropout))


def load_network(source: str, dropout: float = 0.0, *, is_base: bool = False) -> Any:
    """Load a ByT5 network from `source`, a directory or a model name.

    If `is_base` is true, also accept a subword T5 and pickled weights, which are loaded with
    `weights_only`.
    """
    try:
        stored = json.loads(Path(cached_file(source, "config.json") or source).read_text("utf-8"))
        architecture = {key: stored[key] for key in _ARCHITECTURE_KEYS if key in stored}
        if stored.get("model_type") != "t5" or stored.get("vocab_size", 0) < _MIN_VOCABULARY_SIZE:
            raise UserError(f"{source} is not a ByT5 or T5 model")
        config = _create_config(architecture, dropout)
        if has_subword_vocabulary(config) and not is_base:
            raise UserError(f"{source} is not a ByT5 model: vocab_size is {config.vocab_size}")
        with _suppress_logging():
            network, loading_info = T5ForConditionalGeneration.from_pretrained(
                source,
                config=config,
                use_safetensors=None if is_base else True,
                weights_only=True,
                trust_remote_code=False,
                dtype=torch.float32,
                output_loading_info=True,
            )
    except (OSError, ValueError, RuntimeError, SafetensorError, UnpicklingError) as error:
        raise UserError(f"the model {source} could not be loaded: {error}") from error
    if loading_info["missing_keys"]:
        raise UserError(f"{source} has missing weights, e.g. {min(loading_info['missing_keys'])}")
    return network


def has_subword_vocabulary(config: Any) -> bool:
    return config.vocab_size > _MAX_BYTE_VOCABULARY_SIZE


def convert_to_byte_vocabulary(network: Any) -> None:
    """Truncate a subword T5's embeddings and output layer to the byte vocabulary, in place."""
    # `resize_token_embeddings` would replace an untied output layer with the input embeddings.
    embeddings = network.shared, network.encoder.embed_tokens, network.decoder.embed_tokens
    for layer in (*embeddings, network.lm_head):
        layer.weight.data = layer.weight.data[:VOCABULARY_SIZE].clone()
    network.config.vocab_size = VOCABULARY_SIZE


def compile_layers(network: Any) -> None:
    """Compile each layer of `network` separately, so layers of one type share compiled code."""
    for block in (*network.encoder.block, *network.decoder.block):
        for layer in block.layer:
            layer.compile(dynamic=True)


def save_network(network: Any, directory: Path) -> None:
    """Save `network` with a tokenizer, so that transformers can load it without ocrpairs."""
    with _suppress_logging():
        network.save_pretrained(directory)
        ByT5Tokenizer().save_pretrained(directory)


def autocast_bfloat16(device: torch.device) -> Any:
    """Use bfloat16 if `device` supports it. There is no float16 fallback: T5 overflows in it."""
    enabled = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast("cuda" if enabled else "cpu", torch.bfloat16, enabled=enabled)


def _create_config(architecture: dict[str, Any], dropout: float) -> Any:
    # Eager attention applies T5's position bias identically on every device.
    return T5Config(
        **architecture,
        dropout_rate=dropout,
        decoder_start_token_id=PAD,
        attn_implementation="eager",
    )


@contextmanager
def _suppress_logging() -> Iterator[None]:
    """Suppress transformers' progress bars, and its warning about ByT5's untied embeddings."""
    verbosity, had_progress_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bar:
            logging.enable_progress_bar()
