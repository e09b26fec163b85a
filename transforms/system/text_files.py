"""Read and write text files, gzipped or not, and the standard streams."""

import gzip
import io
import os
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO

from transforms.core.errors import UserError
from transforms.system import storage
from transforms.system.batch_writes import write_files

STANDARD_STREAM = "-"
PEEK_BUFFER_BYTES = 1 << 16
_GZIP_LEVEL = 6


def has_gzip_suffix(uri: str) -> bool:
    return uri.lower().endswith(".gz")


def is_stream(uri: str) -> bool:
    """Return whether `uri` is a standard stream, a pipe or a device.

    A stream cannot be replaced atomically or shared between workers.
    """
    if uri in (STANDARD_STREAM, "/dev/stdout", "/dev/stderr"):
        return True
    try:
        mode = os.stat(uri).st_mode  # noqa: PTH116 (this runs for each of many small files)
    except OSError:
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


@contextmanager
def open_bytes(uri: str) -> Iterator[Any]:
    """Open `uri`, decompressing gzip, as a stream with a `PEEK_BUFFER_BYTES` peek buffer."""
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if uri == STANDARD_STREAM else None
        stream = stream or stack.enter_context(storage.open_input_stream(uri))
        if has_gzip_suffix(uri):
            stream = stack.enter_context(gzip.open(stream))
        stream = io.BufferedReader(stream, PEEK_BUFFER_BYTES)
        stack.callback(stream.detach)
        try:
            yield stream
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise UserError(f"{uri} is a truncated or corrupt gzip file: {error}") from error


@contextmanager
def open_text(uri: str) -> Iterator[IO[str]]:
    """Open `uri` as UTF-8 text, decompressing gzip and preserving line endings."""
    with open_bytes(uri) as stream, decode_stream(stream, uri, "utf-8-sig") as text:
        yield text


@contextmanager
def decode_stream(stream: Any, uri: str, encoding: str) -> Iterator[IO[str]]:
    def make_encoding_error(reason: str) -> UserError:
        return UserError(f"{uri} is not UTF-8 text ({reason}): convert it, with iconv for example")

    if b"\0" in stream.peek(1):
        raise make_encoding_error("it contains a NUL byte")
    text = io.TextIOWrapper(stream, encoding, newline="")
    try:
        yield text
    except UnicodeDecodeError as error:
        raise make_encoding_error(error.reason) from error
    finally:
        text.detach()


def encode_text(text: str) -> bytes:
    # JSON input can contain lone surrogates, which are written back as escape sequences.
    return text.encode("utf-8", "backslashreplace")


@contextmanager
def open_output(uri: str) -> Iterator[BinaryIO | gzip.GzipFile]:
    """Open `uri` for writing, with gzip compression if its name ends in `.gz`.

    If the block raises, an existing file is unchanged.
    """
    if uri == STANDARD_STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if is_stream(uri):
        with Path(uri).open("ab") as stream:
            yield stream
        return
    with storage.open_output_stream(_resolve_symlink(uri)) as file:
        if has_gzip_suffix(uri):
            with gzip.GzipFile("", "wb", _GZIP_LEVEL, file) as compressed:
                yield compressed
        else:
            yield file


def write_outputs(outputs: Iterable[tuple[str, bytes]]) -> None:
    """Write each `(uri, content)` of `outputs` as `open_output` does, in one batch."""
    files = []
    for uri, data in outputs:
        if is_stream(uri):
            with open_output(uri) as file:
                file.write(data)
        else:
            compressed = gzip.compress(data, _GZIP_LEVEL) if has_gzip_suffix(uri) else data
            files.append((_resolve_symlink(uri), compressed))
    write_files(files)


def _resolve_symlink(uri: str) -> str:
    """Resolve a symbolic link, so that a write replaces its target and preserves the link."""
    return os.path.realpath(uri) if os.path.islink(uri) else uri  # noqa: PTH114
