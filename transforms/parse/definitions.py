"""Parsing of \\def, \\newcommand, \\let and related commands into a macro table."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from transforms.parse.macros import Macro, MacroTable
from transforms.parse.stream import TokenStream
from transforms.parse.tokens import Category, Token, serialize_tokens

_MAX_PARAMETER_TOKENS = 60
# Symbols are matched by name or by their slots in the Computer Modern fonts.
_SIM = re.compile(r'\\sim\b|\\mathchar"\d?218')
_RELATIONS = {
    "\\lesssim": re.compile(r'<|\\mathchar"\d?13C|\\char\'074'),
    "\\gtrsim": re.compile(r'>|\\mathchar"\d?13E|\\char\'076'),
}
_XPARSE_VERBS = ("New", "Renew", "Provide", "Declare")
_XPARSE_SIGNATURE = re.compile(r"(?P<default>\+?O\{[^{}]*\})?(?P<required>(?:\+?m)*)")

Definer = Callable[[TokenStream, MacroTable], None]


def _read_command_name(stream: TokenStream) -> Token | None:
    tokens = [token for token in stream.read_argument() or [] if token.text != " "]
    return tokens[0] if len(tokens) == 1 and tokens[0].category is Category.COMMAND else None


def _make_builtin_token(name: str, origin: Token) -> Token:
    return Token(Category.BUILTIN, name, origin.span)


def _make_braced_macro(command: str, contents: list[Token], origin: Token) -> Macro:
    opening, closing = (
        Token(Category.OPEN, "{", origin.span),
        Token(Category.CLOSE, "}", origin.span),
    )
    return Macro((_make_builtin_token(command, origin), opening, *contents, closing))


def _simplify_macro(macro: Macro, name: Token) -> Macro:
    r"""Return a macro for the standard symbol if `macro` builds one from `<` or `>` and `\sim`."""
    if (
        macro.delimiters
        or not macro.is_low_level
        or not _SIM.search(body := serialize_tokens(macro.body))
    ):
        return macro
    relations = [symbol for symbol, sign in _RELATIONS.items() if sign.search(body)]
    if len(relations) != 1 or re.search(r"(?<![a-zA-Z\\\d.\"])[a-zA-Z](?![a-zA-Z])", body):
        return macro
    symbol = _make_builtin_token(relations[0], name)
    return replace(_make_braced_macro("\\ensuremath", [symbol], name), is_predefined=True)


def _read_def(stream: TokenStream, table: MacroTable, is_global: bool = False) -> None:
    name = stream.read_single_token()
    delimiters: list[list[str]] = [[]]
    for _ in range(_MAX_PARAMETER_TOKENS):
        if (
            stream.is_next_token("{")
            or stream.is_next_token("}")
            or not (token := stream.read_token())
        ):
            break
        if token.category is not Category.PARAMETER:
            delimiters[-1].append("\n\n" if token.text == "\\par" else token.text)
        elif not stream.is_next_token("{"):
            stream.read_token()
            delimiters.append([])
    body = stream.read_argument() if stream.is_next_token("{") else None
    if name and name.category is Category.COMMAND and body is not None:
        macro = Macro(tuple(body), tuple(map(tuple, delimiters[1:])), tuple(delimiters[0]))
        table.define_macro(name.text, _simplify_macro(macro, name), is_global)


def _read_latex_macro(stream: TokenStream) -> Macro | None:
    count = serialize_tokens(stream.read_option() or []).strip()
    default = stream.read_option()
    body = stream.read_argument()
    if body is None:
        return None
    parameters = ((),) * (int(count) if count in set("123456789") else 0)
    return Macro(tuple(body), parameters, default=None if default is None else tuple(default))


def _read_newcommand(stream: TokenStream, table: MacroTable, replaces: bool = True) -> None:
    stream.accept_token("*")
    name, macro = _read_command_name(stream), _read_latex_macro(stream)
    if name and macro:
        current = table.macros.get(name.text)
        if replaces or current is None or current.is_predefined:
            table.define_macro(name.text, _simplify_macro(macro, name))


def _read_define(stream: TokenStream, table: MacroTable) -> None:
    (_read_newcommand if stream.is_next_token("{") else _read_def)(stream, table)


def _read_environment(stream: TokenStream, table: MacroTable) -> None:
    stream.accept_token("*")
    name = serialize_tokens(stream.read_argument() or [])
    opening, closing = _read_latex_macro(stream), stream.read_argument()
    if opening and closing is not None:
        table.define_macro(f"begin {name}", opening)
        table.define_macro(f"end {name}", Macro(tuple(closing)))


def _read_xparse_macro(stream: TokenStream, name: Token) -> Macro | None:
    r"""Parse an xparse definition from `stream`.

    Return a non-expandable macro if \newcommand cannot express it.
    """
    signature, body = stream.read_argument(), stream.read_argument()
    if signature is None or body is None:
        return None
    match = _XPARSE_SIGNATURE.fullmatch(serialize_tokens(signature).replace(" ", ""))
    if not match or any(token.text.startswith("\\If") for token in body):
        return Macro((_make_builtin_token("\\futurelet", name),))
    texts = [token.text for token in signature]
    default = None
    if match["default"]:
        default = tuple(signature[texts.index("{") + 1 : len(texts) - texts[::-1].index("}") - 1])
    count = match["required"].count("m") + (default is not None)
    return Macro(tuple(body), ((),) * count, default=default)


def _read_xparse_command(stream: TokenStream, table: MacroTable) -> None:
    if (name := _read_command_name(stream)) and (macro := _read_xparse_macro(stream, name)):
        table.define_macro(name.text, macro)


def _read_xparse_environment(stream: TokenStream, table: MacroTable) -> None:
    if name := stream.read_argument():
        opening, closing = _read_xparse_macro(stream, name[0]), stream.read_argument()
        if opening and closing is not None and not opening.may_read_extra_arguments:
            table.define_macro(f"begin {serialize_tokens(name)}", opening)
            table.define_macro(f"end {serialize_tokens(name)}", Macro(tuple(closing)))


def _read_box_environment(stream: TokenStream, table: MacroTable) -> None:
    stream.read_option()
    name = serialize_tokens(stream.read_argument() or [])
    if opening := _read_latex_macro(stream):
        table.define_macro(f"begin {name}", replace(opening, body=()))


def _read_minted_name(stream: TokenStream, table: MacroTable, inline: bool) -> None:
    explicit_name, language, _ = (
        stream.read_option(),
        stream.read_argument() or [],
        stream.read_argument(),
    )
    name = (
        serialize_tokens(explicit_name)
        if explicit_name
        else serialize_tokens(language) + ("inline" if inline else "code")
    )
    if not inline:
        stream.verbatim.add(name)
    elif language:
        table.define_macro(f"\\{name}", Macro((_make_builtin_token("\\verb", language[0]),)))


def _read_let(stream: TokenStream, table: MacroTable) -> None:
    name = stream.read_single_token()
    if stream.is_next_nonspace_token("="):
        stream.read_token()
    stream.accept_token(" ")
    meaning = stream.read_single_token()
    if not name or not meaning or name.category is not Category.COMMAND:
        return
    if meaning.text in table.switches:
        table.switches[name.text] = table.switches[meaning.text]
    elif meaning.category is Category.COMMAND:
        alias = Macro((_make_builtin_token(meaning.text, name),))
        table.define_macro(name.text, table.macros.get(meaning.text, alias))
    elif meaning.category in (Category.LETTERS, Category.OTHER):
        table.define_macro(name.text, Macro((meaning,)))


def _read_operator(stream: TokenStream, table: MacroTable) -> None:
    stream.accept_token("*")
    name, text = _read_command_name(stream), stream.read_argument()
    if name and text:
        table.define_macro(name.text, _make_braced_macro("\\operatorname", text, name))


def _read_paired_delimiter(stream: TokenStream, table: MacroTable) -> None:
    r"""Parse a `\DeclarePairedDelimiter` definition from `stream` and add the macro to `table`.

    The macro ignores its star and optional argument, which only select the delimiter size.
    """
    name, opening, closing = (
        _read_command_name(stream),
        stream.read_argument(),
        stream.read_argument(),
    )
    if name and opening and closing:
        inside = Token(Category.PARAMETER, "#", name.span), Token(Category.OTHER, "2", name.span)
        body = (*opening, *inside, *closing)
        table.define_macro(name.text, Macro(body, ((), ()), default=(), takes_star=True))


def _read_newif(stream: TokenStream, table: MacroTable) -> None:
    if name := stream.read_single_token():
        table.switches[name.text] = False


def _read_font(stream: TokenStream, table: MacroTable) -> None:
    name = stream.read_single_token()
    while stream.accept_token(" ") or stream.accept_token("="):
        pass
    while (token := stream.peek_token()) and token.category in (Category.LETTERS, Category.OTHER):
        stream.read_token()
    stream.skip_quantity()
    if name and name.category is Category.COMMAND:
        table.define_macro(name.text, Macro((_make_builtin_token("\\rm", name),)))


def _read_catcode(stream: TokenStream, _table: MacroTable) -> None:
    character = stream.read_single_token() if stream.accept_token("`") else None
    while stream.accept_token(" ") or stream.accept_token("="):
        pass
    digits = ""
    while (token := stream.peek_token()) and (
        token.text.isdigit() or token.text in ("\\active", "=")
    ):
        digits += token.text
        stream.read_token()
    if character and character.text.endswith("@"):
        stream.lexers[-1].at_letter = digits == "11"


def _set_at_letter(stream: TokenStream, _table: MacroTable, value: bool) -> None:
    stream.lexers[-1].at_letter = value


def _read_verbatim_name(stream: TokenStream, _table: MacroTable) -> None:
    stream.verbatim.add(serialize_tokens(stream.read_argument() or []))


DEFINERS: dict[str, Definer] = {
    "\\def": _read_def,
    "\\edef": _read_def,
    "\\gdef": partial(_read_def, is_global=True),
    "\\xdef": partial(_read_def, is_global=True),
    "\\define": _read_define,
    "\\redefine": _read_define,
    "\\newcommand": partial(_read_newcommand, replaces=False),
    "\\providecommand": partial(_read_newcommand, replaces=False),
    "\\renewcommand": _read_newcommand,
    "\\DeclareRobustCommand": _read_newcommand,
    "\\newrobustcmd": _read_newcommand,
    **{f"\\{verb}DocumentCommand": _read_xparse_command for verb in _XPARSE_VERBS},
    **{f"\\{verb}ExpandableDocumentCommand": _read_xparse_command for verb in _XPARSE_VERBS},
    **{f"\\{verb}DocumentEnvironment": _read_xparse_environment for verb in _XPARSE_VERBS},
    "\\newtcolorbox": _read_box_environment,
    "\\newminted": partial(_read_minted_name, inline=False),
    "\\newmintinline": partial(_read_minted_name, inline=True),
    "\\newenvironment": _read_environment,
    "\\renewenvironment": _read_environment,
    "\\let": _read_let,
    "\\DeclareMathOperator": _read_operator,
    "\\DeclarePairedDelimiter": _read_paired_delimiter,
    "\\newif": _read_newif,
    "\\font": _read_font,
    "\\catcode": _read_catcode,
    "\\makeatletter": partial(_set_at_letter, value=True),
    "\\makeatother": partial(_set_at_letter, value=False),
    "\\lstnewenvironment": _read_verbatim_name,
    "\\DefineVerbatimEnvironment": _read_verbatim_name,
    "\\excludecomment": _read_verbatim_name,
}
