import random

from hypothesis import given
from hypothesis import strategies as st

from transforms.correct.methods.byt5.pieces import count_bytes, split_pair, split_text


@given(st.text("aBé. \n", max_size=80))
def test_chunks_respect_max_bytes_and_omit_only_oversized_words(text):
    chunks = list(split_text(text, 12))
    assert all(count_bytes(chunk.text) <= 12 for chunk in chunks)
    words = [text[start:end] for chunk in chunks for start, end in chunk.spans]
    assert words == [word for word in text.split() if count_bytes(word) <= 12]


def test_long_pairs_are_split_at_same_words():
    ocr, truth = "tbe sun isbright " * 20, "the sun is bright " * 20
    chunks = list(split_pair(ocr, truth, 30, random.Random(0)))
    assert " ".join(source for source, _ in chunks) == ocr.strip()
    for source, target in chunks:
        assert len(target) <= 30
        assert source.replace("tbe", "the").replace("isb", "is b") == target
