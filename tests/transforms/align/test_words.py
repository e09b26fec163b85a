from hypothesis import given
from hypothesis import strategies as st

from transforms.align.segments import Segment
from transforms.align.words import align_words
from transforms.ocr.words import OcrWord

WIDTH = 20


def make_box(column, length, line):
    return (column * WIDTH, line * 60, (column + length) * WIDTH, line * 60 + 40)


def make_segments(*lines):
    """Return the segments of `lines`, in which `|` separates two segments with no space between."""
    segments = []
    for line, text in enumerate(lines):
        column = 0
        for chunk in text.split():
            for index, part in enumerate(chunk.split("|")):
                segment_box = make_box(column, len(part), line)
                segments.append(Segment(0, len(segments), line, part, index == 0, segment_box, 0))
                column += len(part)
            column += 1
    return segments


def make_words(*lines):
    """Return an `OcrWord` for each word of `lines`, with a box derived from its character offset.

    A `_` widens the box by one character and is removed from the text.
    """
    words = []
    for line, text in enumerate(lines):
        column = 0
        for word in text.split(" "):
            if word:
                words.append(
                    OcrWord(word.replace("_", ""), make_box(column, len(word), line), 90, line)
                )
            column += len(word) + 1
    return words


def align_texts(segments, words):
    return [" " * r.space_before + r.text for r in align_words(segments, words)]


def test_alignment_preserves_merged_and_split_words():
    actual = align_texts(make_segments("of the nebula seen"), make_words("of_the neb la seen"))
    assert actual == [" of", "the", " neb la", " seen"]


def test_merged_word_is_split_between_long_and_short_segments():
    actual = align_texts(
        make_segments("internationalization of"), make_words("internationalization_of")
    )
    assert actual == [" internationalization", "of"]


def test_ocr_word_is_split_across_elements():
    assert align_texts(make_segments("(|x2|-axis),"), make_words("(z?-axis),")) == [
        " (",
        "z?",
        "-axis),",
    ]


def test_unrecognized_word_has_empty_text():
    assert align_texts(make_segments("one two three"), make_words("one     three")) == [
        " one",
        " ",
        " three",
    ]


def test_speckle_is_retained_only_within_line():
    words = make_words("one two")
    words.insert(1, OcrWord("'", (64, 0, 70, 10), 10, 0))
    words.append(OcrWord(".", (900, 900, 905, 905), 10, 7))
    assert align_texts(make_segments("one two"), words) == [" one '", " two"]


def test_oversized_box_does_not_affect_other_words():
    lines = ("the first line here", "a second one there", "and then a third")
    words = make_words(*lines)
    words[5] = OcrWord("second", (0, 0, 2000, 3000), 50, 1)
    assert "".join(align_texts(make_segments(*lines), words)).split() == " ".join(lines).split()


def test_overlapping_ocr_line_is_discarded():
    words = [*make_words("in which it holds"), OcrWord("ite", make_box(4, 3, 0), 5, 1)]
    assert align_texts(make_segments("in which it holds"), words) == [
        " in",
        " which",
        " it",
        " holds",
    ]


def test_merged_columns_are_separated():
    segments = make_segments("left side" + " x" * 5 + " right part")
    segments = segments[:2] + [segment._replace(line=9) for segment in segments[-2:]]
    actual = align_texts(segments, make_words("left side           right part"))
    assert actual == [" left", " side", " right", " part"]


WORDS = st.lists(st.text("abc|", min_size=1, max_size=6), min_size=1, max_size=8)


@given(WORDS, st.data())
def test_alignment_preserves_character_order(words, data):
    truth = " ".join("|".join(filter(None, word.split("|"))) or "a" for word in words)
    length = len(truth.replace("|", ""))
    line = data.draw(st.text("abcx  ", min_size=length, max_size=length))
    results = align_words(make_segments(truth), make_words(line))
    assert "".join(" " * r.space_before + r.text for r in results if r.text).split() == line.split()


@given(st.lists(WORDS, min_size=1, max_size=4))
def test_exact_ocr_matches_every_segment(lines):
    texts = [" ".join("|".join(filter(None, w.split("|"))) or "a" for w in ws) for ws in lines]
    segments = make_segments(*texts)
    results = align_words(segments, make_words(*(text.replace("|", "") for text in texts)))
    assert [result.text for result in results] == [segment.text for segment in segments]
