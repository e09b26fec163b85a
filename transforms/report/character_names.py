"""Search aliases for characters in the HTML report, such as `alpha` for `α`."""

import re
import unicodedata

from more_itertools import map_reduce

from transforms.core.notation.symbols import SYMBOLS
from transforms.report.alignment import get_base_character

_GREEK_LETTER = re.compile(r"greek (small|capital) letter (\w+)")
_COMMANDS = map_reduce(SYMBOLS, lambda command: SYMBOLS[command].text, lambda command: command[1:])


def list_character_names(character: str) -> list[str]:
    """Return the character, its base character, their TeX commands, and its Unicode name.

    `character` is an item of `split_characters`. A variant such as `φ` (`\\varphi`) is also `phi`.
    """
    if not character:
        return []
    base = get_base_character(character)
    commands = [command for form in (character, base) for command in _COMMANDS.get(form, ())]
    unicode_name = unicodedata.name(character if len(character) == 1 else base, "").lower()
    names = [
        character,
        base,
        *commands,
        *(command.removeprefix("var") for command in commands),
        unicode_name,
    ]
    if letter := _GREEK_LETTER.fullmatch(unicode_name):  # TeX has no command for `Α` or `ο`.
        names.append(letter[2].title() if letter[1] == "capital" else letter[2])
    return [name for name in dict.fromkeys(names) if name]
