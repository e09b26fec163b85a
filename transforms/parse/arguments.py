"""Skipping of non-prose command arguments, whose type codes are defined in vocabulary.toml."""

from transforms.parse.stream import TokenStream
from transforms.parse.tokens import Token

_MAX_COORDINATE_TOKENS, _MAX_NOTE_TOKENS, _MAX_PATH_TOKENS = 40, 100, 1000


def skip_argument(stream: TokenStream, argument_type: str) -> list[Token] | None:
    """Consume one argument of type `argument_type` (a type code in vocabulary.toml) from `stream`.

    Return its tokens if it may be a label, citation key or path, otherwise None.
    """
    match argument_type:
        case "s":
            stream.accept_token("*")
        case "e" if stream.is_next_nonspace_token("="):
            stream.read_token()
        case "o":
            return stream.read_option()
        case "m" | "a":
            return stream.read_argument()
        case "g" if stream.is_next_token("{"):
            return stream.read_argument()
        case "G":
            tokens: list[Token] = []
            while (
                argument := stream.read_argument()
                if stream.is_next_token("{")
                else _read_adjacent_option(stream)
            ) is not None:
                tokens += argument
            return tokens
        case "n" if stream.accept_token("*"):
            return skip_argument(stream, "g")
        case "t":
            stream.accept_token(" ")
            if not stream.is_next_token("}"):
                stream.read_single_token()
        case "d":
            stream.skip_quantity()
        case "c" if stream.accept_token("("):
            stream.read_until_delimiter([")"], _MAX_COORDINATE_TOKENS)
        case "l" if stream.accept_token("<"):
            stream.read_until_delimiter([">"], _MAX_NOTE_TOKENS)
        case "z":
            stream.read_until_delimiter([";"], _MAX_PATH_TOKENS)
    return None


def _read_adjacent_option(stream: TokenStream) -> list[Token] | None:
    return stream.read_option() if stream.is_next_token("[") else None
