"""Node types of the parse tree, which is built after macro expansion."""

from collections.abc import Mapping
from dataclasses import dataclass

from transforms.parse.tokens import Span, Token


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    span: Span


@dataclass(frozen=True, slots=True)
class Space:
    span: Span


@dataclass(frozen=True, slots=True)
class Math:
    tokens: tuple[Token, ...]
    display: bool
    closed: bool
    span: Span


@dataclass(frozen=True, slots=True)
class Group:
    children: tuple[Node, ...]
    closed: bool
    span: Span


@dataclass(frozen=True, slots=True)
class Environment:
    name: str
    children: tuple[Node, ...]
    closed: bool
    span: Span


@dataclass(frozen=True, slots=True)
class Command:
    """A command and its arguments that may contain prose. `span` covers all arguments."""

    name: str
    arguments: tuple[Group, ...]
    span: Span


Node = Text | Space | Math | Group | Environment | Command


@dataclass(frozen=True)
class Document:
    nodes: tuple[Node, ...]
    sources: Mapping[str, str]
    # Offsets within text that also serves as a label, a key or a file name.
    reserved: frozenset[tuple[str, int]]
    has_preamble: bool
    # Python's name for the encoding that the paper declares for bytes that are not UTF-8.
    encoding: str
    # The files that its `filecontents` environments write.
    embedded: Mapping[str, str]
