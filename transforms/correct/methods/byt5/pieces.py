"""Split texts and pairs into chunks that fit the network's input length."""

import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from transforms.correct.methods.byt5.alignment import Segment, align_words, join_segments

_WORD = re.compile(r"\S+")
_PARAGRAPH_BREAK = re.compile(r"(?:(?:\r\n|\r(?!\n)|\n)[ \t]*){2}|\f|\t")


class TextChunk(NamedTuple):
    """Words joined by single spaces, and the span of each word in the original text."""

    text: str
    spans: list[tuple[int, int]]


def count_bytes(text: str) -> int:
    return len(text.encode("utf-8", "replace"))


def split_text(text: str, max_bytes: int) -> Iterator[TextChunk]:
    """Split at sentence ends and at `max_bytes`. Words longer than `max_bytes` are skipped."""
    words: list[re.Match[str]] = []
    size = -1
    for word in _WORD.finditer(text):
        length = count_bytes(word[0])
        if words and (size + 1 + length > max_bytes or _is_sentence_boundary(words[-1], word)):
            yield _create_chunk(words)
            words, size = [], -1
        if length <= max_bytes:
            words.append(word)
            size += 1 + length
    if words:
        yield _create_chunk(words)


def split_pair(ocr: str, truth: str, max_bytes: int, rng: random.Random) -> Iterator[Segment]:
    """Yield aligned chunks of `ocr` and `truth` of at most `max_bytes`, split between words.

    If the pair must be split, the size limit of the first chunk is sampled using `rng`.
    """
    ocr, truth = " ".join(ocr.split()), " ".join(truth.split())
    if max(count_bytes(ocr), count_bytes(truth)) <= max_bytes:
        if ocr and truth:
            yield Segment(ocr, truth)
        return
    free_bytes = rng.randint(max_bytes // 4, max_bytes)
    pending: list[Segment] = []
    for segment in align_words(ocr, truth):
        size = max(map(count_bytes, segment))
        if pending and size > free_bytes:
            yield join_segments(pending)
            pending, free_bytes = [], max_bytes
        if size <= max_bytes:
            pending.append(segment)
            free_bytes -= size + 1
    if pending:
        yield join_segments(pending)


def _create_chunk(words: Sequence[re.Match[str]]) -> TextChunk:
    return TextChunk(" ".join(word[0] for word in words), [word.span() for word in words])


def _is_sentence_boundary(previous_word: re.Match[str], word: re.Match[str]) -> bool:
    if previous_word[0][-1] in ".?!" and len(previous_word[0]) > 4 and word[0][0].isupper():
        return True
    return bool(_PARAGRAPH_BREAK.search(word.string, previous_word.end(), word.start()))
