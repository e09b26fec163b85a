"""Text for synthetic lines: words from the dataset, interleaved with synthetic notation."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from importlib.resources import files
from random import Random

ROMAN, ITALIC, BOLD, SMALL_CAPITALS = STYLES = "\ue000\ue001\ue002\ue003"

_SWITCHES = {r"\r": ROMAN, r"\i": ITALIC, r"\b": BOLD, r"\s": SMALL_CAPITALS}
_NAME = re.compile(r"<([a-zA-Z]+)>")
_CAPITALIZED = re.compile(r"\b[A-Z][a-z]{2,11}\b")
_OPTIONAL_SPACE = "␣"
# Fractions of the lines. The rest alternate a few of the dataset's words with a phrase.
_REFERENCE_FRACTION, _PROSE_FRACTION = 0.13, 0.3
_STYLED_PROSE_FRACTION = 0.2
_SPACED_FRACTION = 0.65
_MAX_WORDS_BETWEEN_PHRASES = 3


class PhraseSampler:
    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        table = tomllib.loads(read_data_file("phrases.toml"))
        self._entries = {
            name: [
                _replace_style_escapes(entry)
                for entry in (value.split() if isinstance(value, str) else value)
            ]
            for name, value in table.items()
        }
        names = sorted({name for text in texts for name in _CAPITALIZED.findall(text)})
        accented = self._entries["name"]
        self._entries["name"] = names + accented * (1 + len(names) // (10 * len(accented)))
        self._entries["NAME"] = [name.upper() for name in self._entries["name"]]

    def sample_words(self, rng: Random) -> Iterator[str]:
        """Yield words indefinitely. They may contain the control characters in STYLES."""
        kind, space = rng.random(), " " * (rng.random() < _SPACED_FRACTION)
        if kind < _REFERENCE_FRACTION:
            first = self._expand_template("reference", rng).replace(_OPTIONAL_SPACE, space).split()
            yield from first[rng.randrange(len(first)) * (rng.random() < 0.5) :]
        while True:
            if kind < _REFERENCE_FRACTION:
                text = self._expand_template("reference", rng)
            elif kind < _REFERENCE_FRACTION + _PROSE_FRACTION:
                text = self._sample_prose(rng)
            else:
                words = self._sample_prose(rng).split()[
                    : rng.randint(0, _MAX_WORDS_BETWEEN_PHRASES)
                ]
                text = " ".join([*words, ROMAN + self._expand_template("phrase", rng)])
            yield from text.replace(_OPTIONAL_SPACE, space).split()

    def _sample_prose(self, rng: Random) -> str:
        words = rng.choice(self._texts).split()
        text = " ".join(words[rng.randrange(len(words)) :])
        if rng.random() > _STYLED_PROSE_FRACTION:
            return ROMAN + text
        style = rng.choice((ITALIC, ITALIC, ITALIC, ITALIC, BOLD, SMALL_CAPITALS, ROMAN))
        is_capitals = style in (SMALL_CAPITALS, ROMAN) and text.isascii()
        return style + (text.upper() if is_capitals else text)

    def _expand_template(self, template_name: str, rng: Random) -> str:
        entry = rng.choice(self._entries[template_name])
        return _NAME.sub(lambda match: self._expand_template(match[1], rng), entry)


def read_data_file(name: str) -> str:
    return (files("transforms.correct.methods.reader") / "data" / name).read_text("utf-8")


def _replace_style_escapes(entry: str) -> str:
    return re.sub(r"\\[ribs]", lambda match: _SWITCHES[match[0]], entry)
