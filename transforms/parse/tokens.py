"""The TeX lexer. Sources are decoded as Latin-1, so character offsets equal byte offsets."""

import re
from enum import Enum, auto
from typing import NamedTuple


class Span(NamedTuple):
    """An offset range in a source file.

    Tokens produced by macro expansion have the span of the whole macro call, and `literal` is
    False.
    """

    file: str
    start: int
    end: int
    literal: bool = True

    def extend_to_span(self, last_span: Span) -> Span:
        if last_span.file != self.file:
            return self._replace(literal=False)
        start, end = min(self.start, last_span.start), max(self.end, last_span.end)
        return Span(self.file, start, end, self.literal and last_span.literal)


class Category(Enum):
    LETTERS = auto()
    OTHER = auto()
    SPACE = auto()
    PARAGRAPH = auto()
    COMMAND = auto()
    BUILTIN = auto()  # a command captured by \let, which later definitions do not change
    OPEN = auto()
    CLOSE = auto()
    DOLLAR = auto()
    PARAMETER = auto()
    VERBATIM = auto()  # \verb or \url with its text
    VERBATIM_BLOCK = auto()


class Token(NamedTuple):
    category: Category
    text: str
    span: Span


VERBATIM_ENVIRONMENTS = frozenset(
    """verbatim Verbatim BVerbatim LVerbatim lstlisting minted comment alltt
    filecontents spverbatim boxedverbatim verbatimtab CCSXML""".split()
)

WESTERN = "cp1252"

_LINE_END = r"(?:\r\n|\r(?!\n)|\n)"
_COMMENT = rf"%[^\r\n]*{_LINE_END}?"
_BLANKS = re.compile(rf"(?:[ \t\x0c\0]+|{_LINE_END}|{_COMMENT})+")
_BLANK_LINE = re.compile(rf"{_LINE_END}[ \t]*{_LINE_END}")
_OPTION = r"(?:\[[^\]\r\n]{0,200}\])?"
_CODE = rf"lstinline{_OPTION}|mint(?:inline)?{_OPTION}\{{[\w+#-]{{1,40}}\}}"
_INLINE_VERBATIM = re.compile(
    rf"\\(?:verb\*?|path|{_CODE})([^a-zA-Z\s\\{{\[*#])[^\r\n]{{0,500}}?\1"
    rf"|\\(?:url|nolinkurl|path|{_CODE})\s*\{{(?!#\d)(?:[^{{}}\r\n]|\{{[^{{}}\r\n]*\}}){{0,500}}\}}"
    r"|\\verb\*?#[^\r\n]{0,500}?#"
)
_LINK_TARGET = re.compile(r"\\href\s*\{(?!#\d)[^{}\r\n]{0,500}\}")
_BEGIN = re.compile(r"\\begin\s*\{([a-zA-Z]+)(\*?)\}")
_SINGLE = {"{": Category.OPEN, "}": Category.CLOSE, "$": Category.DOLLAR, "#": Category.PARAMETER}


def _compile_token_pattern(letters: str) -> re.Pattern[str]:
    return re.compile(
        r"([a-zA-Z\x80-\xff]+)|([ \t\x0c\0\r\n%])"
        rf"|(\\[{letters}]+)|(\\(?:\r\n|.))|.",
        re.S,
    )


_PATTERNS = {False: _compile_token_pattern("a-zA-Z"), True: _compile_token_pattern("a-zA-Z@")}


class Lexer:
    """A tokenizer for one file. It is lazy because commands can change how later text is lexed."""

    def __init__(self, file: str, source: str, verbatim: set[str], at_letter: bool) -> None:
        self.file = file
        self.source = source
        self.verbatim = verbatim
        self.at_letter = at_letter
        self.position = 0
        self._after_control_word = False

    def read_token(self) -> Token | None:
        while match := _PATTERNS[self.at_letter].match(self.source, self.position):
            start, self.position = match.span()
            skips_space, self._after_control_word = self._after_control_word, False
            text = match.group()
            if match.lastindex == 1:
                return self._make_token(Category.LETTERS, text, start)
            if match.lastindex == 2:
                if token := self._read_whitespace(start, skips_space):
                    return token
            elif match.lastindex == 3:
                return self._read_control_word(text, start)
            elif match.lastindex == 4:
                return self._read_control_symbol(text, start)
            else:
                return self._make_token(_SINGLE.get(text, Category.OTHER), text, start)
        return None

    def _make_token(self, category: Category, text: str, start_offset: int) -> Token:
        return Token(category, text, Span(self.file, start_offset, self.position))

    def _read_whitespace(self, start_offset: int, skips_space: bool) -> Token | None:
        match = _BLANKS.match(self.source, start_offset)
        assert match
        self.position = match.end()
        blanks = match.group()
        if len(blanks) > 1 and _BLANK_LINE.search(blanks):
            return self._make_token(Category.PARAGRAPH, "\n\n", start_offset)
        if skips_space or blanks[0] == "%":
            return None
        return self._make_token(Category.SPACE, " ", start_offset)

    def _read_control_symbol(self, text: str, start_offset: int) -> Token:
        if not text[1].isspace():
            return self._make_token(Category.COMMAND, text, start_offset)
        if text[1] in "\r\n":
            self.position = start_offset + 1  # The line ending may start a blank line.
        self._after_control_word = True
        return self._make_token(Category.COMMAND, "\\ ", start_offset)

    def _read_control_word(self, name: str, start_offset: int) -> Token:
        if name == "\\begin":
            match = _BEGIN.match(self.source, start_offset)
            if match and match[1] in self.verbatim:
                closing = f"\\end{{{match[1]}{match[2]}}}"
                end = self.source.find(closing, start_offset)
                self.position = len(self.source) if end < 0 else end + len(closing)
                return self._make_token(Category.VERBATIM_BLOCK, match[1], start_offset)
        elif match := _INLINE_VERBATIM.match(self.source, start_offset):
            self.position = match.end()
            return self._make_token(Category.VERBATIM, match.group(), start_offset)
        elif match := _LINK_TARGET.match(self.source, start_offset):
            self.position = match.end()
            return self._make_token(Category.BUILTIN, "\\textnormal", start_offset)
        self._after_control_word = True
        return self._make_token(Category.COMMAND, name, start_offset)


def serialize_tokens(tokens: list[Token] | tuple[Token, ...]) -> str:
    """Return the TeX source for `tokens`, preserving the original spacing."""
    chunks: list[str] = []
    control_word: Span | None = None
    for category, text, span in tokens:
        if control_word:
            was_spaced = span.file == control_word.file and span.start > control_word.end
            if category is Category.LETTERS or (was_spaced and text not in "{}^_ "):
                chunks.append(" ")
        chunks.append(text)
        control_word = span if text[0] == "\\" and text[-1].isalpha() else None
    return "".join(chunks)


def decode_source(latin1_text: str, encoding: str = WESTERN) -> str:
    """Decode the bytes held in `latin1_text` as UTF-8 if valid, otherwise as `encoding`."""
    if latin1_text.isascii():
        return latin1_text
    try:
        return latin1_text.encode("latin-1").decode()
    except UnicodeError:
        return latin1_text.encode("latin-1").decode(encoding, "replace")
