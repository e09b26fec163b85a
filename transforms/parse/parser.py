"""The TeX parser. An unclosed group or environment is flagged and does not affect later nodes."""

from transforms.parse.arguments import skip_argument
from transforms.parse.expander import Expander, ReadFile, load_known_macros
from transforms.parse.macros import Macro
from transforms.parse.tokens import Category, Span, Token, decode_source, serialize_tokens
from transforms.parse.tree import Command, Document, Environment, Group, Math, Node, Space, Text
from transforms.parse.vocabulary import (
    ACCENTS,
    COMMANDS,
    ENVIRONMENTS,
    SYMBOLS,
    Role,
    is_math_group,
)

_MAX_NESTING_DEPTH = 60
_GROUP = "{"
_MATH_ENDS = {"\\(": "\\)", "\\[": "\\]"}
# These commands have different signatures in plain TeX formats than in LaTeX.
_PLAIN_SIGNATURES = {
    "\\footnote": "P",
    "\\item": "P",
    "\\title": "P",
    "\\thanks": "P",
    "\\ref": "tg",
}


def parse_paper(main_file_name: str, read_file: ReadFile, plain: bool = False) -> Document:
    """Parse `main_file_name` and its included files; `read_file` returns None for missing files."""
    return _Parser(main_file_name, read_file, plain).parse_document()


class _Parser:
    def __init__(self, main_file_name: str, read_file: ReadFile, plain: bool) -> None:
        self.expander = Expander(read_file, load_known_macros(plain))
        self.expander.open_main_file(main_file_name)
        self.expander.in_preamble = not plain
        self.stream = self.expander.stream
        self.table = self.expander.table
        self.plain = plain
        self.open: list[str] = []
        self.closing: str | None = None  # the group or environment whose end has just been read
        self.reserved: set[tuple[str, int]] = set()
        self.document_depth = 0
        self.finished = False

    def parse_document(self) -> Document:
        nodes = self._parse_nodes()
        expander, reserved = self.expander, frozenset(self.reserved)
        return Document(
            nodes, expander.sources, reserved, not self.plain, expander.encoding, expander.embedded
        )

    def _parse_nodes(self) -> tuple[Node, ...]:
        nodes: list[Node] = []
        while not (self.closing or self.finished) and (token := self.expander.read_token()):
            if node := self._parse_node(token):
                nodes.append(node)
        return tuple(nodes)

    def _parse_node(self, token: Token) -> Node | None:
        match token.category:
            case Category.LETTERS:
                return Text(decode_source(token.text, self.expander.encoding), token.span)
            case Category.SPACE:
                return Space(token.span)
            case Category.OTHER | Category.PARAMETER:
                return Space(token.span) if token.text == "~" else Text(token.text, token.span)
            case Category.PARAGRAPH:
                return Command("\\par", (), token.span)
            case Category.OPEN:
                return self._parse_group(token.span)
            case Category.CLOSE:
                self._close_scope(_GROUP)
                return None
            case Category.DOLLAR:
                return self._parse_math(token.span, "$$" if self.stream.accept_token("$") else "$")
            case Category.VERBATIM:
                return Command("\\url" if "url" in token.text[:10] else "\\verb", (), token.span)
            case Category.VERBATIM_BLOCK:
                hidden = token.text in ("comment", "filecontents")
                return None if hidden else Environment("tabbing", (), True, token.span)
        return self._parse_command(token)

    def _parse_children(self, name: str) -> tuple[tuple[Node, ...], bool]:
        if len(self.open) >= _MAX_NESTING_DEPTH:
            return (), False
        self.open.append(name)
        self.table.enter_group()
        children = self._parse_nodes()
        self.table.leave_group()
        self.open.pop()
        closed = self.closing == name
        if closed:
            self.closing = None
        return children, closed

    def _close_scope(self, name: str) -> None:
        if name in self.open:
            self.closing = name

    def _parse_group(self, start_span: Span) -> Group:
        children, closed = self._parse_children(_GROUP)
        return Group(children, closed, start_span.extend_to_span(self.stream.last))

    def _parse_command(self, token: Token) -> Node | None:
        name, span = token.text, token.span
        if token.category is Category.COMMAND and name in self.table.macros:
            return self._parse_opaque_command(token, self.table.macros[name])
        if name == "\\bye" or (name == "\\end" and not self.stream.is_next_token("{")):
            self.finished = self.plain and not self.open
            return Command("\\par", (), span)
        if name in ("\\begin", "\\end"):
            environment = serialize_tokens(self.stream.read_argument() or []).strip()
            handle = self._begin_environment if name == "\\begin" else self._end_environment
            return handle(environment, token._replace(span=span.extend_to_span(self.stream.last)))
        if name in _MATH_ENDS:
            return self._parse_math(span, _MATH_ENDS[name])
        if name == "\\ensuremath":
            self._brace_argument()
            return self._parse_math(span, "}")
        if name in SYMBOLS:
            return Text(SYMBOLS[name], span._replace(literal=False))
        if name in ACCENTS:
            return self._parse_accent(token)
        if name not in COMMANDS:
            return self._parse_opaque_command(token, None)
        signature = COMMANDS[name].signature
        if self.plain:
            signature = _PLAIN_SIGNATURES.get(name, signature)
        arguments = self._parse_arguments(signature)
        return Command(name, arguments, span.extend_to_span(self.stream.last))

    def _parse_opaque_command(self, token: Token, macro: Macro | None) -> Command:
        """Parse a command that cannot be expanded, together with its probable arguments."""
        self.stream.last = token.span
        if self.stream.is_next_token("="):
            self.stream.skip_quantity()
            return Command("\\relax", (), token.span.extend_to_span(self.stream.last))
        count = len(macro.delimiters) if macro and not any(macro.delimiters) else None
        if macro and count is not None:
            optional = macro.default is not None
            signature = "o" * optional + "a" * (count - optional)
            signature = signature or ("U" if macro.may_read_extra_arguments else "")
        else:
            signature = "U"
        arguments = self._parse_arguments(signature)
        name = token.text if token.text not in COMMANDS else token.text + "'"
        return Command(name, arguments, token.span.extend_to_span(self.stream.last))

    def _parse_accent(self, token: Token) -> Text:
        base = self.stream.read_argument() or []
        letters = "".join(SYMBOLS.get(t.text, t.text) for t in base if t.text not in "{ }\\ ")
        letters = letters.replace("ı", "i").replace("ȷ", "j")
        text = letters[0] + ACCENTS[token.text] + letters[1:] if letters else token.text[1]
        return Text(text, token.span.extend_to_span(self.stream.last)._replace(literal=False))

    def _parse_arguments(self, signature: str) -> tuple[Group, ...]:
        """Parse a command's arguments according to `signature`, a string of argument type codes.

        In addition to the codes in vocabulary.toml, `a` is an argument that may be prose, and `U`
        matches all arguments that follow an unknown command without a space.
        """
        stream = self.stream
        groups: list[Group] = []
        for letter in signature:
            if letter in "PU":
                groups += self._parse_following_groups(across_spaces=letter == "P")
            elif letter in "pa" and stream.is_next_nonspace_token("{"):
                groups.append(self._parse_next_group())
            else:
                self._reserve_offsets(skip_argument(stream, letter))
        return tuple(groups)

    def _parse_following_groups(self, across_spaces: bool) -> list[Group]:
        stream = self.stream
        groups: list[Group] = []
        stream.accept_token("*")
        while not self.closing:
            if stream.is_next_token("[") and (option := stream.read_option()) is not None:
                self._reserve_offsets(option)
            elif stream.is_next_nonspace_token("{") if across_spaces else stream.is_next_token("{"):
                groups.append(self._parse_next_group())
            else:
                break
        return groups

    def _parse_next_group(self) -> Group:
        self.stream.read_token()
        return self._parse_group(self.stream.last)

    def _reserve_offsets(self, tokens: list[Token] | None) -> None:
        for token in tokens or []:
            if token.span.literal:
                file, start, end, _ = token.span
                self.reserved.update(((file, start), (file, end)))

    def _brace_argument(self) -> None:
        """Consume the next argument's `{`, or insert a `}` after the argument if it is unbraced."""
        if not self.stream.accept_token("{"):
            argument = self.stream.read_argument() or []
            self.stream.push_tokens([*argument, Token(Category.CLOSE, "}", self.stream.last)])

    def _find_wrapper_macros(self, name: str) -> tuple[Macro, Macro] | None:
        """Return the begin and end macros of environment `name` if it opens another one or math."""
        opening, closing = (self.table.macros.get(f"{end} {name}") for end in ("begin", "end"))
        if not opening or not closing or name.rstrip("*") in ENVIRONMENTS:
            return None
        wraps = any(token.text in ("\\begin", "$", "\\[") for token in opening.body)
        return (opening, closing) if wraps and opening.expands_in_text else None

    def _begin_environment(self, name: str, token: Token) -> Node | None:
        if name == "document":
            self.document_depth += 1
            self.expander.in_preamble = False
            return Environment(name, (), True, token.span)
        if (wrapper := self._find_wrapper_macros(name)) and self.expander.expand_call(
            wrapper[0], token
        ):
            return None
        usage = ENVIRONMENTS.get(name.rstrip("*"))
        if usage and usage.role in (Role.MATH, Role.DISPLAY):
            return self._parse_math(token.span, name)
        definition = self.table.macros.get(f"begin {name}")
        optional = definition is None or definition.default is not None
        required = len(definition.delimiters) - optional if definition else 0
        self._parse_arguments(usage.signature if usage else "o" * optional + "m" * required)
        children, closed = self._parse_children(name)
        return Environment(
            name.rstrip("*"), children, closed, token.span.extend_to_span(self.stream.last)
        )

    def _end_environment(self, name: str, token: Token) -> Node | None:
        if name == "document":
            self.document_depth -= 1
            self.finished = self.document_depth <= 0 and not self.expander.in_unresolved_conditional
        elif not (
            (wrapper := self._find_wrapper_macros(name))
            and self.expander.expand_call(wrapper[1], token)
        ):
            self._close_scope(name)
        return None

    def _parse_math(self, start_span: Span, end_delimiter: str) -> Math:
        """Parse a formula up to `end_delimiter`, which is a delimiter or an environment name."""
        display = end_delimiter not in ("$", "\\)", "}", "math")
        tokens: list[Token] = []
        modes = [True]  # For each open brace, whether it is in math mode.
        closed = False
        while token := self.expander.read_token(in_math=modes[-1], in_formula=True):
            text = token.text
            if text == "\\end" and (name := self._read_ending_environment()):
                closed = name == end_delimiter or name not in self.open
                if closed:
                    break
                self._close_scope(name)
                break
            if len(modes) == 1 and (text == end_delimiter or text in ("$", "\\]", "\\)")):
                closed = True
                if display and text == "$":
                    self.stream.accept_token("$")
                break
            if token.category is Category.PARAGRAPH or (text == "}" and len(modes) == 1):
                self.stream.push_tokens([token])
                break
            if text == "{":
                modes.append(is_math_group(tokens, modes[-1]))
            elif text == "}":
                modes.pop()
            elif text == "$":
                modes[-1] = not modes[-1]
            tokens.append(token)
        return Math(tuple(tokens), display, closed, start_span.extend_to_span(self.stream.last))

    def _read_ending_environment(self) -> str | None:
        r"""Read the environment name after `\end` in math mode.

        Return None if that environment is nested inside the formula (e.g. `array`).
        """
        last = self.stream.last
        argument = self.stream.read_argument() or []
        name = serialize_tokens(argument)
        usage = ENVIRONMENTS.get(name.rstrip("*"))
        if usage and usage.role in (Role.MATH, Role.DISPLAY):
            return name
        if self._find_wrapper_macros(name) is None and name in self.open and name != "array":
            return name
        call = Token(Category.COMMAND, "\\end", last)
        if (wrapper := self._find_wrapper_macros(name)) and self.expander.expand_call(
            wrapper[1], call
        ):
            return None
        braces = Token(Category.OPEN, "{", last), Token(Category.CLOSE, "}", self.stream.last)
        self.stream.push_tokens([braces[0], *argument, braces[1]])
        return None
