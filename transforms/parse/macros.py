"""Macro definitions, their scopes and their expansion."""

from dataclasses import dataclass
from functools import cached_property

from transforms.parse.stream import TokenStream
from transforms.parse.tokens import Category, Span, Token
from transforms.parse.vocabulary import FIXED_COMMANDS, LOW_LEVEL, is_conditional

_STRUCTURAL_COMMANDS = frozenset(
    r"""\begin \end \[ \] \caption \section \subsection \subsubsection
    \footnote""".split()
)


@dataclass(frozen=True)
class Macro:
    body: tuple[Token, ...]
    # The delimiter tokens of each parameter; empty for an undelimited parameter.
    delimiters: tuple[tuple[str, ...], ...] = ()
    prefix: tuple[str, ...] = ()
    default: tuple[Token, ...] | None = None
    is_predefined: bool = False
    takes_star: bool = False

    @cached_property
    def is_low_level(self) -> bool:
        return any(_is_low_level_command(token.text) for token in self.body)

    @property
    def starts_entry(self) -> bool:
        hangs = any(token.text in ("\\par", "\\hangindent", "\\noindent") for token in self.body)
        return hangs and not self.delimiters

    @cached_property
    def may_read_extra_arguments(self) -> bool:
        """Whether the macro body may call another macro that consumes additional arguments."""
        return any("@" in token.text or token.text == "\\futurelet" for token in self.body)

    @cached_property
    def expands_in_text(self) -> bool:
        """Whether the macro can be expanded in text mode; if not, its text is read from the PDF."""
        texts = [token.text for token in self.body]
        if _STRUCTURAL_COMMANDS.intersection(texts) or "$ $" in " ".join(texts):
            return not any("@" in text for text in texts)
        if texts[:1] in (["\\ifmmode"], ["\\ensuremath"]):
            return True
        in_math = False
        for text in texts:
            in_math ^= text == "$"
            if not in_math and _is_low_level_command(text):
                return False
        return True


def _is_low_level_command(text: str) -> bool:
    conditional = is_conditional(text) and text != "\\ifmmode"
    return conditional or text in LOW_LEVEL or (text[0] == "\\" and "@" in text and len(text) > 2)


class MacroTable:
    """A table of macro definitions, scoped to their group unless they are global."""

    def __init__(self, known_macros: dict[str, Macro]) -> None:
        self.macros = dict(known_macros)
        self.switches: dict[str, bool] = {"\\iftrue": True, "\\iffalse": False}
        self._shadowed: list[dict[str, Macro | None]] = []

    def define_macro(self, name: str, macro: Macro, is_global: bool = False) -> None:
        current = self.macros.get(name)
        if name == "\\ref" and macro.starts_entry:  # Manual reference lists often redefine \ref.
            macro = Macro((macro.body[0]._replace(category=Category.BUILTIN, text="\\reference"),))
        elif name in FIXED_COMMANDS or (current and current.is_predefined and macro.is_low_level):
            return
        if self._shadowed and not is_global:
            self._shadowed[-1].setdefault(name, current)
        self.macros[name] = macro

    def enter_group(self) -> None:
        self._shadowed.append({})

    def leave_group(self) -> None:
        for name, macro in self._shadowed.pop().items():
            # Keep a newly defined macro, because an undetected construct may have made it global.
            if macro:
                self.macros[name] = macro


def expand_macro(macro: Macro, call: Token, stream: TokenStream) -> bool:
    """Replace `call` and its arguments with the macro body; return False if they do not match."""
    if stream.budget <= 0 or not all(stream.accept_token(text) for text in macro.prefix):
        return False
    if macro.takes_star:
        stream.accept_token("*")
    arguments: list[list[Token]] = []
    unbraced: set[int] = set()
    for index, delimiter in enumerate(macro.delimiters):
        argument: list[Token] | None
        if index == 0 and macro.default is not None:
            argument = stream.read_option()
            if argument is None:
                argument = list(macro.default)
                unbraced.add(index)
        elif delimiter:
            argument = stream.read_until_delimiter(delimiter)
        else:
            if not stream.is_next_nonspace_token("{"):
                unbraced.add(index)
            argument = stream.read_argument()
        if argument is None:
            return False
        arguments.append(argument)
    span = call.span.extend_to_span(stream.last)._replace(literal=False)
    for index in unbraced:  # A mark before an unbraced argument would become the argument.
        arguments[index] = relocate_tokens(arguments[index], span)
    stream.budget -= 1
    stream.push_tokens(_substitute_arguments(macro.body, arguments, span))
    return True


def relocate_tokens(tokens: list[Token], span: Span) -> list[Token]:
    return [Token(token.category, token.text, span) for token in tokens]


def _substitute_arguments(
    body: tuple[Token, ...], arguments: list[list[Token]], span: Span
) -> list[Token]:
    tokens: list[Token] = []
    after_hash = False
    for category, text, _ in body:
        if after_hash and text in "123456789" and int(text) <= len(arguments):
            tokens.extend(arguments[int(text) - 1])
        elif after_hash or category is not Category.PARAMETER:
            tokens.append(Token(category, text, span))
        after_hash = category is Category.PARAMETER and not after_hash
    return tokens
