"""A model's character set (unicharset) and its mapping to network outputs (recoder)."""

from typing import NamedTuple

from transforms.ocr.model.parts import CorruptModelError, Cursor

SPACE = 0
_DIGIT = 0x8
# ICU's codes for the two bidirectional classes of right-to-left letters.
_RIGHT_TO_LEFT = ("1", "13")
_SCRIPTS_WITHOUT_SPACES = ("Han", "Hangul", "Hiragana", "Katakana", "Thai")


class Character(NamedTuple):
    """A unicharset entry. Its index in the unicharset is its label in the word graphs."""

    text: str
    outputs: tuple[int, ...]
    is_digit: bool
    in_spaced_left_to_right_script: bool


def read_characters(unicharset: bytes, recoder: bytes) -> tuple[Character, ...]:
    output_sequences = _read_output_sequences(Cursor(recoder, "recoder"))
    try:
        count, *rows = unicharset.decode().rstrip("\n").split("\n")
        if int(count) != len(rows):
            raise ValueError(count)
        return tuple(_parse_row(*fields) for fields in zip(rows, output_sequences, strict=True))
    except ValueError as error:
        raise CorruptModelError("its unicharset cannot be parsed") from error


def _read_output_sequences(cursor: Cursor) -> list[tuple[int, ...]]:
    output_sequences = []
    for _ in range(*cursor.read_values("I")):
        _is_normalized, length = cursor.read_values("bi")
        output_sequences.append(tuple(cursor.read_array("<i4", length).tolist()))
    return output_sequences


def _parse_row(row: str, outputs: tuple[int, ...]) -> Character:
    """Parse a unicharset row: text, flags, metrics, script, other case and direction.

    The row for the space character has fewer fields.
    """
    text, flags, *rest = row.split("\t")[0].split(" ")
    script, _other_case, direction = rest[1:4] if len(rest) > 3 else ("", "", "")
    return Character(
        " " if text == "NULL" else text,
        outputs,
        bool(int(flags, 16) & _DIGIT),
        script not in _SCRIPTS_WITHOUT_SPACES and direction not in _RIGHT_TO_LEFT,
    )
