"""A token stream over nested files, with TeX's argument parsing rules."""

import re
from collections.abc import Sequence

from transforms.parse.tokens import VERBATIM_ENVIRONMENTS, Category, Lexer, Span, Token

MAX_ARGUMENT_TOKENS = 30_000
MAX_OPTION_TOKENS = 400
_WORK_PER_BYTE = 20
_UNITS = re.compile(r"(true)?(pt|pc|in|bp|cm|mm|dd|cc|sp|em|ex|mu|fil{1,3})", re.I)
_KEYWORDS = frozenset(
    ["plus", "minus", "true", "to", "spread", "width", "height", "depth", "by", "at", "scaled"]
)
_REGISTER = re.compile(
    r"\\(\w*(width|height|size|skip|indent|sep|amount|length|margin|offset|dimen)"
    r"|magstep\w*|p@|z@|wd|ht|dp|fill)"
)


class TokenStream:
    """A token stream with pushback. `budget` limits pushed-back tokens for linear parse time."""

    def __init__(self) -> None:
        self.lexers: list[Lexer] = []
        self.verbatim = set(VERBATIM_ENVIRONMENTS)
        self.budget = 100_000
        self.last = Span("", 0, 0)
        self._pending: list[Token] = []
        self._suspended: list[list[Token]] = []

    def open_file(self, file: str, source: str, at_letter: bool = False) -> None:
        self.lexers.append(Lexer(file, source, self.verbatim, at_letter))
        self._suspended.append(self._pending)
        self._pending = []
        self.budget += _WORK_PER_BYTE * len(source)

    def close_file(self) -> None:
        self.lexers.pop()
        self._pending = self._suspended.pop()

    def skip_rest_of_file(self) -> None:
        self._pending.clear()
        self.lexers[-1].position = len(self.lexers[-1].source)

    def read_token(self) -> Token | None:
        """Return the next token, or None at the end of the innermost file."""
        token = self._pending.pop() if self._pending else self.lexers[-1].read_token()
        if token:
            self.last = token.span
        return token

    def peek_token(self) -> Token | None:
        if not self._pending and (token := self.lexers[-1].read_token()):
            self._pending.append(token)
        return self._pending[-1] if self._pending else None

    def push_tokens(self, tokens: Sequence[Token]) -> None:
        self.budget -= len(tokens)
        self._pending.extend(reversed(tokens))

    def is_next_token(self, text: str) -> bool:
        token = self.peek_token()
        return token is not None and token.text == text

    def accept_token(self, text: str) -> bool:
        return self.is_next_token(text) and self.read_token() is not None

    def is_next_nonspace_token(self, text: str) -> bool:
        """Return whether `text` follows an optional space, consuming the space only on a match."""
        last = self.last
        space = self.read_token() if self.is_next_token(" ") else None
        is_match = self.is_next_token(text)
        if space and not is_match:
            self._pending.append(space)
        self.last = last
        return is_match

    def read_single_token(self) -> Token | None:
        """Read one TeX token, splitting the first letter from a run of letters."""
        token = self.read_token()
        if token is None or token.category is not Category.LETTERS or len(token.text) == 1:
            return token
        head = tail = token.span
        if head.literal:
            head, tail = head._replace(end=head.start + 1), tail._replace(start=head.start + 1)
        self._pending.append(Token(Category.LETTERS, token.text[1:], tail))
        self.last = head
        return Token(Category.LETTERS, token.text[0], head)

    def read_until_delimiter(
        self, delimiter: Sequence[str], max_tokens: int = MAX_ARGUMENT_TOKENS
    ) -> list[Token] | None:
        """Read the tokens before `delimiter` outside braces; if it is absent, consume nothing."""
        last, depth, size = self.last, 0, len(delimiter)
        tokens: list[Token] = []
        while len(tokens) < min(max_tokens, self.budget) and (token := self.read_token()):
            tokens.append(token)
            is_delimiter_end = depth == 0 and token.text == delimiter[-1]
            if is_delimiter_end and all(
                t.text == d for t, d in zip(tokens[-size:], delimiter, strict=False)
            ):
                return tokens[:-size]
            depth += (token.category is Category.OPEN) - (token.category is Category.CLOSE)
            if depth < 0:
                break
        self.push_tokens(tokens)
        self.last = last
        return None

    def read_argument(self) -> list[Token] | None:
        """Read the contents of a braced group, or a single token."""
        self.accept_token(" ")
        token = self.peek_token()
        if token is None or token.category in (Category.CLOSE, Category.PARAGRAPH):
            return None
        if token.category is Category.OPEN:
            return self._read_enclosed_tokens("}", MAX_ARGUMENT_TOKENS)
        single = self.read_single_token()
        return [single] if single else None

    def read_option(self) -> list[Token] | None:
        return (
            self._read_enclosed_tokens("]", MAX_OPTION_TOKENS)
            if self.is_next_nonspace_token("[")
            else None
        )

    def _read_enclosed_tokens(self, closing: str, max_tokens: int) -> list[Token] | None:
        last, opening = self.last, self.read_token()
        tokens = self.read_until_delimiter([closing], max_tokens)
        if tokens is None and opening:
            self._pending.append(opening)
            self.last = last
        return tokens

    def skip_quantity(self) -> None:
        """Skip a number, dimension or glue specification, such as `= -1.5 true cm plus 1fil`."""
        complete = False
        while True:
            last = self.last
            self.accept_token(" ")
            token = self.peek_token()
            text = token.text if token else "?"
            unit = None if complete else _UNITS.match(text)
            if text in _KEYWORDS and (not complete or text not in ("to", "at", "by", "true")):
                complete = False
            elif unit:
                for _ in range(unit.end() - 1):
                    self.read_single_token()
                self.read_single_token()
                complete = True
                continue
            elif not complete and _REGISTER.fullmatch(text):
                complete = True
            elif complete or not (text.isdigit() or text in "=+-.,"):
                self.last = last  # TeX consumes one space as the terminator.
                return
            self.read_token()
