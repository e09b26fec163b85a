import json
import re
from xml.etree.ElementTree import canonicalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import layout_files as files
from tests.layout_files import (
    StubCorrector,
    correct_layout_file,
    extract_layout_text,
    extract_word_lines,
)
from transforms.correct.changes.corrector import correct_texts
from transforms.correct.documents import layout_reader
from transforms.correct.documents.inputs import read_texts
from transforms.correct.documents.layout import sections
from transforms.correct.text.spans import Change, WordConfidence

pytestmark = pytest.mark.parametrize("make_markup", files.WRITERS)

TEXT = "tbe sun ofthe neigh-\nbour is br ight |\n\nx_wconf <html> & café"


def test_empty_change_list_preserves_xml(make_markup, tmp_path):
    markup = make_markup(TEXT).replace("\n<", "\n<!-- a note --><", 1) + "<!-- the end -->"
    output = correct_layout_file(tmp_path, markup, StubCorrector())
    assert canonicalize(output, with_comments=True) == canonicalize(markup, with_comments=True)
    assert list(read_texts(tmp_path / "out")) == [TEXT]


def test_replace_split_join_and_delete_update_word_boxes(make_markup, tmp_path):
    changes = ("tbe", "the"), ("ofthe", "of the"), ("br ight", "bright"), (" |", "")
    first, second, third = extract_word_lines(
        correct_layout_file(tmp_path, make_markup(TEXT), StubCorrector(*changes))
    )
    assert first[0] == ("the", (0, 50, 60, 80))
    assert first[2:4] == [("of", (160, 50, 200, 80)), ("the", (200, 50, 260, 80))]
    assert second[2:] == [("bright", (160, 100, 300, 130))]
    assert third == extract_word_lines(make_markup(TEXT))[2]


def test_hyphenated_word_halves_stay_on_their_lines(make_markup, tmp_path):
    markup = make_markup("a nelgh-\nbonr, too")
    output = correct_layout_file(tmp_path, markup, StubCorrector(("nelgh-\nbonr", "neighbour")))
    assert (
        extract_layout_text(output)
        == f"a neigh{chr(0xAD) if make_markup is files.make_hocr else '-'}\nbour, too"
    )
    [entry] = map(json.loads, (tmp_path / "log").read_text().splitlines())
    assert (entry["page"], entry["line"], entry["box"]) == (1, 1, [40, 50, 160, 80])
    assert entry["continuation_boxes"] == [[0, 100, 100, 130]]


def test_replacement_markup_is_escaped(make_markup, tmp_path):
    markup_text = "</span>\"'&amp;<!--]]><script>"
    output = correct_layout_file(
        tmp_path, make_markup("a b"), StubCorrector(("b", markup_text + "\x01c"))
    )
    assert extract_layout_text(output) == f"a {markup_text} c"


def test_output_is_independent_of_section_size(make_markup, tmp_path, monkeypatch):
    markup, corrector = make_markup("\f".join([TEXT] * 40)), StubCorrector(("ofthe", "of the"))
    expected = correct_layout_file(tmp_path, markup, corrector), (tmp_path / "log").read_text()
    monkeypatch.setattr(sections, "SECTION_BYTES", 2000)
    monkeypatch.setattr(layout_reader, "CHUNK_BYTES", 333)
    assert (
        correct_layout_file(tmp_path, markup, corrector),
        (tmp_path / "log").read_text(),
    ) == expected
    assert extract_layout_text(expected[0]).count("of the") == 40


def test_ocr_confidences_are_passed_to_corrector(make_markup, tmp_path):
    class RecordingCorrector:
        def find_changes_given(self, texts, confidences):
            self.confidences = confidences
            return [[]]

    markup = make_markup("ab c").replace("<WORD ", '<WORD x-confidence="90" ')
    correct_layout_file(
        tmp_path,
        markup.replace("<TextEquiv>", '<TextEquiv conf="0.9">'),
        (recorder := RecordingCorrector()),
    )
    assert recorder.confidences == [[WordConfidence(0, 2, 0.9), WordConfidence(3, 4, 0.9)]]


WORDS = st.lists(st.text("abc<&,", min_size=1, max_size=5), min_size=1, max_size=4).map(" ".join)
LINES = st.lists(st.tuples(WORDS, st.sampled_from(["\n", "-\nx", "\n\n"])), min_size=1, max_size=4)


@given(lines=LINES, data=st.data())
def test_random_changes_preserve_letters_and_line_bounds(
    make_markup, tmp_path_factory, lines, data
):
    text = "".join(words + end for words, end in lines) + "end"
    offsets = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=8)))
    changes = [
        Change(start, end, data.draw(st.text("ab<, ", max_size=4)), 1)
        for start, end in zip(offsets[::2], offsets[1::2], strict=False)
    ]

    class FixedCorrector:
        def find_changes(self, texts):
            assert texts == [text]
            return [changes]

    markup = make_markup(text)
    output = correct_layout_file(tmp_path_factory.getbasetemp(), markup, FixedCorrector())

    def extract_letters(text):
        return re.sub(r"[-\xad\s]", "", text)

    assert extract_letters(extract_layout_text(output)) == extract_letters(
        correct_texts(FixedCorrector(), [text])[0]
    )
    for old, new in zip(extract_word_lines(markup), extract_word_lines(output), strict=True):
        (left, top, _, bottom), right = old[0][1], old[-1][1][2]
        assert all(left <= b[0] <= b[2] <= right and b[1::2] == (top, bottom) for _, b in new)
    ids = re.findall(r' (?:id|ID)="([^"]*)', output)
    assert len(ids) == len(set(ids))
    for region in files.parse_markup(output).iter("TextRegion"):
        texts = [line.findtext("TextEquiv/Unicode") for line in region.iter("TextLine")]
        assert region.findtext("TextEquiv/Unicode") == "\n".join(texts)
    if make_markup is files.make_page_xml:
        texts = [
            line.findtext("TextEquiv/Unicode")
            for line in files.parse_markup(output).iter("TextLine")
        ]
        assert "\n".join(texts) == extract_layout_text(output)
