"""Expansion of a paper's files into one token stream, with macros and conditionals resolved."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib.resources import files

from transforms.parse.definitions import DEFINERS
from transforms.parse.files import parse_declared_encoding, read_embedded_file
from transforms.parse.macros import Macro, MacroTable, expand_macro, relocate_tokens
from transforms.parse.stream import TokenStream
from transforms.parse.tokens import WESTERN, Category, Lexer, Token, serialize_tokens
from transforms.parse.vocabulary import COMMANDS, is_conditional

ReadFile = Callable[[str], bytes | None]

_MAX_INCLUDE_DEPTH = 15
_MAX_EXPANSIONS = 5_000
# A file below these limits contains a value, such as a generated number, and acts as a macro.
_VALUE_FILE_BYTES, _VALUE_FILE_WORDS = 200, 3
_INCLUDES = frozenset(
    ["\\input", "\\include", "\\subfile", "\\import", "\\subimport", "\\includefrom"]
)
_STYLE_LOADERS = frozenset(
    ["\\usepackage", "\\RequirePackage", "\\documentclass", "\\documentstyle", "\\LoadClass"]
)
_DEFINITION = re.compile(r"\\(?:[gex]?def|let|(?:re)?newcommand|font)\b")


class Expander:
    def __init__(self, read_file: ReadFile, known_macros: dict[str, Macro]) -> None:
        self.read_file = read_file
        self.stream = TokenStream()
        self.table = MacroTable(known_macros)
        self.sources: dict[str, str] = {}
        self.embedded: dict[str, str] = {}
        self.encoding = WESTERN
        self.in_preamble = False
        self._directories: list[str] = [""]
        self._resolved_conditionals: list[
            bool
        ] = []  # For each open conditional, whether its value is known.
        self._expansion_count = 0
        self._expansion_offset = -1

    @property
    def in_unresolved_conditional(self) -> bool:
        """Whether the current token is inside a conditional whose value is unknown."""
        return not all(self._resolved_conditionals)

    def open_main_file(self, name: str) -> None:
        self._directories.append(posixpath.dirname(name))
        self.sources[name] = (self.read_file(name) or b"").decode("latin-1")
        self.stream.open_file(name, self.sources[name])

    def read_token(self, in_math: bool = False, in_formula: bool = False) -> Token | None:
        """Return the next token after expanding macros and executing definitions and inclusions."""
        while True:
            token = self.stream.read_token()
            if token is None:
                if len(self.stream.lexers) == 1:
                    return None
                self.stream.close_file()
            elif token.category is Category.COMMAND:
                macro = self.table.macros.get(token.text)
                if macro is None:
                    if not self._execute_command(token, in_math):
                        return token
                elif not (in_formula or macro.expands_in_text) or not self.expand_call(
                    macro, token
                ):
                    return token
            elif token.category is Category.VERBATIM_BLOCK:
                if token.text == "filecontents":
                    self._register_embedded_file(token)
                return token
            elif token.category is not Category.BUILTIN or not self._execute_command(
                token, in_math
            ):
                return token

    def expand_call(self, macro: Macro, call: Token) -> bool:
        position = self.stream.lexers[-1].position
        self._expansion_count = (
            self._expansion_count + 1 if position == self._expansion_offset else 0
        )
        self._expansion_offset = position
        return self._expansion_count < _MAX_EXPANSIONS and expand_macro(macro, call, self.stream)

    def _register_embedded_file(self, block: Token) -> None:
        file, start, end, _ = block.span
        job = posixpath.splitext(posixpath.basename(self.stream.lexers[0].file))[0]
        embedded_file = read_embedded_file(self.sources[file][start:end], job)
        if embedded_file and (
            embedded_file.overwrites or self.read_file(embedded_file.name) is None
        ):
            self.embedded[embedded_file.name] = embedded_file.text

    def _execute_command(self, token: Token, in_math: bool) -> bool:
        name = token.text
        if definer := DEFINERS.get(name):
            definer(self.stream, self.table)
        elif name in _INCLUDES:
            return self._include_file(token)
        elif name in _STYLE_LOADERS:
            self._load_styles(name)
        elif name == "\\@ifnextchar":
            self._evaluate_ifnextchar()
        elif name == "\\endinput" and not self.in_unresolved_conditional:
            # In the main file's preamble, \endinput is a remnant of a pasted style file.
            if len(self.stream.lexers) > 1 or not self.in_preamble:
                self.stream.skip_rest_of_file()
        else:
            return self._evaluate_conditional(name, in_math)
        return True

    def _evaluate_ifnextchar(self) -> None:
        expected, if_found, otherwise = (self.stream.read_argument() or [] for _ in range(3))
        is_next = self.stream.is_next_nonspace_token(
            serialize_tokens(expected).replace("\\bgroup", "{")
        )
        self.stream.push_tokens(if_found if is_next else otherwise)

    def _evaluate_conditional(self, name: str, in_math: bool) -> bool:
        """Process a conditional command and return whether it was consumed.

        If the condition's value is unknown, both branches are read.
        """
        switches = self.table.switches
        if name == "\\ifmmode" or name in switches:
            if switches.get(name, in_math) or self._skip_branch() == "\\else":
                self._resolved_conditionals.append(True)
            return True
        if is_conditional(name):
            self._resolved_conditionals.append(False)
        elif name == "\\fi" and self._resolved_conditionals:
            return self._resolved_conditionals.pop()
        elif name == "\\else" and self._resolved_conditionals and self._resolved_conditionals[-1]:
            self._resolved_conditionals.pop()
            self._skip_branch()
            return True
        for value in (True, False):
            switch = "\\if" + name[1:].removesuffix(str(value).lower())
            if switch in switches and len(switch) < len(name) + 2:
                switches[switch] = value
                return True
        return False

    def _skip_branch(self) -> str:
        depth = 0
        while token := self.stream.read_token():
            if depth == 0 and token.text in ("\\else", "\\fi"):
                return token.text
            opens = is_conditional(token.text) and token.text not in self.table.macros
            # Packages' tests, such as \ifentrytype{book}{...}{...}, have no \fi.
            opens &= token.text in self.table.switches or not self.stream.is_next_token("{")
            depth += opens - (token.text == "\\fi")
        return ""

    def _read_file_name(self) -> str:
        """Read a braced or space-terminated file name, expanding parameterless macros."""
        braced = self.stream.accept_token("{")
        name = ""
        while len(name) < 255 and (token := self.stream.read_token()):
            macro = self.table.macros.get(token.text)
            if macro and not macro.delimiters and self.expand_call(macro, token):
                continue
            if token.category in (Category.LETTERS, Category.OTHER) or (
                braced and token.text == " "
            ):
                name += token.text
            elif name or token.text != " ":
                if token.text != ("}" if braced else " "):
                    self.stream.push_tokens([token])
                break
        return name.strip(' "')

    def _find_file(self, name: str, suffixes: tuple[str, ...]) -> tuple[str, str] | None:
        # A subfile's inputs are relative to its own directory.
        for directory in (*self._directories, posixpath.dirname(self.stream.last.file)):
            for suffix in suffixes:
                path = posixpath.normpath(posixpath.join(directory, name + suffix))
                if path in self.embedded:
                    return path, self.embedded[path]
                if (data := self.read_file(path)) is not None:
                    return path, data.decode("latin-1")
        return None

    def _include_file(self, call: Token) -> bool:
        name = self._read_file_name()
        if call.text in ("\\import", "\\subimport", "\\includefrom"):
            self._directories = list(dict.fromkeys([*self._directories, name]))[-20:]
            name = posixpath.join(name, self._read_file_name())
        located_file = self._find_file(name, (".tex", ""))
        if not located_file or len(self.stream.lexers) > _MAX_INCLUDE_DEPTH:
            return False
        path, source = located_file
        if (
            len(source) < _VALUE_FILE_BYTES
            and "\\" not in source
            and len(source.split()) <= _VALUE_FILE_WORDS
        ):
            lexer = Lexer(path, source, set(), at_letter=False)
            span = call.span.extend_to_span(self.stream.last)._replace(literal=False)
            self.stream.push_tokens(relocate_tokens(list(iter(lexer.read_token, None)), span))
        elif path in self.sources:
            return False
        elif _is_macro_file(path, source):
            self.load_definitions(path, source)
        else:
            self.sources[path] = source
            self.stream.open_file(path, source, self.stream.lexers[-1].at_letter)
        return True

    def _load_styles(self, loader: str) -> None:
        options = serialize_tokens(self.stream.read_option() or [])
        names = serialize_tokens(self.stream.read_argument() or [])
        self.stream.read_option()
        if names.strip() == "inputenc":
            self.encoding = parse_declared_encoding(options)
        if loader == "\\documentstyle":
            names += "," + options
        suffixes = (".cls", ".sty") if loader.lower().endswith(("class", "style")) else (".sty",)
        for name in names.split(","):
            located_file = self._find_file(name.strip(), suffixes)
            if located_file and located_file[0] not in self.sources:
                self.load_definitions(*located_file)

    def load_definitions(self, path: str, source: str) -> None:
        """Load the top-level definitions of the style file `source`, ignoring its other content."""
        if len(self.stream.lexers) > _MAX_INCLUDE_DEPTH:
            return
        self.sources[path] = source
        standard = COMMANDS.keys() - self.table.macros.keys()
        self.stream.open_file(path, source, at_letter=True)
        while token := self.stream.read_token():
            if token.category is Category.OPEN:
                self.stream.read_until_delimiter(["}"])
            elif token.text in _STYLE_LOADERS:
                self._load_styles(token.text)
            elif token.text == "\\input":
                located_file = self._find_file(self._read_file_name(), (".tex", ""))
                if located_file and located_file[0] not in self.sources:
                    self.load_definitions(*located_file)
            elif token.text == "\\newif":
                self.stream.read_token()  # Style switches depend on unevaluated options.
            elif token.text != "\\catcode" and (definer := DEFINERS.get(token.text)):
                definer(self.stream, self.table)
        self.stream.close_file()
        # Classes and journal styles redefine standard commands without changing their roles.
        restyled = standard if path.endswith(".cls") else standard & {"\\abstract"}
        for name in restyled:
            self.table.macros.pop(name, None)


def _is_macro_file(path: str, source: str) -> bool:
    if path.endswith((".sty", ".cls")):
        return True
    definition_count = len(_DEFINITION.findall(source))
    return (
        definition_count > 10
        and definition_count * 400 > len(source)
        and "\\begin{doc" not in source
    )


@cache
def load_known_macros(plain: bool) -> dict[str, Macro]:
    expander = Expander(lambda _: None, {})
    for name in ("known.tex", "known_plain.tex")[: 1 + plain]:
        expander.load_definitions(name, (files(__package__) / "data" / name).read_text("utf-8"))
    return {name: replace(m, is_predefined=True) for name, m in expander.table.macros.items()}
