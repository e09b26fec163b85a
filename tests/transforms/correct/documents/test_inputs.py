import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.lexicons import write_rows
from tests.synthetic_pairs import make_all_kinds_pair, write_dataset
from transforms.core.errors import UserError
from transforms.correct.documents import reader
from transforms.correct.documents.inputs import (
    TextPair,
    exclude_test_split,
    read_text_pairs,
    read_texts,
)
from transforms.correct.documents.selection import Condition
from transforms.dataset.splits import split_of
from transforms.system.csv_escaping import escape_cell

PAIRS = [("tbe cät", "the cät", "a"), ("x, y", "x; y", "b")]
CSV = 'ocr,truth,document\ntbe cät,the cät,a\n"x, y",x; y,b\n'
JSON = (
    '{"ocr": "tbe cät", "truth": "the cät", "document": "a"}\n'
    '{"OCR": "x, y", "truth": "x; y", "paper_id": "b"}\n'
)


def write_and_read_pairs(directory, name, content, view="plain"):
    data = content if isinstance(content, bytes) else content.encode()
    (directory / name).write_bytes(data)
    return [(p.ocr, p.truth, p.document) for p in read_text_pairs(directory / name, view)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV),
        ("a.CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("a.csv", CSV.replace("\n", "\r").replace("ä", "a\u0308")),
        ("a.csv", "Pairs of 1929\n\n" + CSV + ",,\n \n"),
        ("a.csv", 'sep=;\nDocument ;Truth;OCR;\na;the cät;tbe cät;\nb;"x; y";x, y;'),
        ("a.tsv", "ocr\ttruth\tdocument\ntbe cät\tthe cät\ta\nx, y\tx; y\tb\n"),
        ("a.csv.gz", gzip.compress(CSV.encode())),
        ("a.jsonl", JSON),
        ("a.jsonl", "\ufeff" + JSON.replace("\n", "\r\n \r\n")),
        ("no-suffix", JSON),
    ],
)
def test_file_format_variants_yield_same_pairs(name, content, tmp_path):
    assert write_and_read_pairs(tmp_path, name, content) == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "ocr,text\na,b\n", "no header that names `ocr` and `truth`"),
        ("a.csv", "ocr,truth,OCR\na,b,c\n", "duplicate column `ocr`"),
        ("a.csv", "ocr,truth\na,b\nx, y,x y\n", "line 3: the header has 2 columns"),
        ("a.csv", 'ocr,truth\n"a,b\nc,d\n', "badly quoted"),
        ("a.csv", "ocr,truth\n", "contains no pairs"),
        ("a.csv", CSV.encode("latin-1"), "not UTF-8"),
        ("a.csv", "ocr,truth\na,b\n".encode("utf-16-le"), "not UTF-8"),
        ("a.csv.gz", gzip.compress(CSV.encode())[:-12], "truncated or corrupt gzip file"),
        ("a.jsonl", '{"ocr": "a"}', "line 1: no `truth` among the fields"),
        ("a.jsonl", '\n{"ocr": null, "truth": "a"}', "line 2: `ocr` must be a string, got null"),
        ("a.json", '[{"ocr": "a", "truth": "a"}]', "one object per line"),
        ("a.txt", "Some prose.", "is not a dataset directory"),
    ],
)
def test_invalid_file_error_includes_cause(name, content, message, tmp_path):
    with pytest.raises(UserError, match=message):
        write_and_read_pairs(tmp_path, name, content)


@pytest.mark.parametrize(
    "rows",
    [
        [('"He said', "He said"), ('no."', "no."), ('"Yes', "Yes"), ('sir"', "sir")],
        [('"Yes," he said', '"Yes," he said'), ('a 6" lens', 'a 6" lens')],
        [('"Yes."', '"Yes."'), ("' -Blake", "b")],
    ],
)
def test_quote_in_unquoted_tsv_is_literal(rows, tmp_path):
    content = "ocr\ttruth\n" + "".join("\t".join(row) + "\n" for row in rows)
    assert [pair[:2] for pair in write_and_read_pairs(tmp_path, "a.tsv", content)] == rows


@given(
    st.lists(st.tuples(*[st.text('a",\n', max_size=5).map("x{}x".format)] * 2), min_size=1),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_quoted_tsv_round_trips(tmp_path_factory, rows, quoting):
    content = io.StringIO()
    csv.writer(content, "excel-tab", quoting=quoting).writerows([("ocr", "truth"), *rows])
    pairs = write_and_read_pairs(tmp_path_factory.getbasetemp(), "a.tsv", content.getvalue())
    assert [pair[:2] for pair in pairs] == rows


def test_doubled_quotes_enable_tsv_quoting(tmp_path):
    content = 'ocr\ttruth\n"a\tb\nc"\td\n"6"" x"\ty\n'
    assert [p[:2] for p in write_and_read_pairs(tmp_path, "a.tsv", content)] == [
        ("a\tb\nc", "d"),
        ('6" x', "y"),
    ]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_bom_is_rejected(encoding, tmp_path):
    (tmp_path / "a.txt").write_bytes("tbe sun".encode(encoding))
    with pytest.raises(UserError, match="contains a NUL byte"):
        list(read_texts(tmp_path / "a.txt"))


def test_split_without_document_id_ignores_path_and_row_order(tmp_path):
    rows = [{"ocr": f"tbe {n}", "truth": f"the {n}"} for n in range(200)]
    original_path, moved_path = (
        write_rows(tmp_path / "a.jsonl", rows),
        write_rows(tmp_path / "b", rows[::-1]),
    )
    splits = [
        {p.truth: split_of(p.document) for p in read_text_pairs(f)}
        for f in (original_path, moved_path)
    ]
    assert splits[0] == splits[1]
    assert "test" in splits[0].values()


def test_escaped_cells_are_unescaped(tmp_path):
    content = f"ocr,truth,document\n{escape_cell('=1')},{escape_cell('-x')},a\n"
    assert write_and_read_pairs(tmp_path, "a.csv", content) == [("=1", "-x", "a")]


@pytest.mark.parametrize(
    ("view", "ocr", "truth"),
    [
        ("latex", "Tbe a + 6 of Lee", r"The $a + b$ of \cite{l}"),
        ("masked", "Tbe a + 6 of Lee", "The Ⓜ of Ⓒ"),
        ("words", "Tbe of", "The of"),
    ],
)
def test_tpdl_type_columns_determine_views(view, ocr, truth, tmp_path):
    content = (
        ",sentences source,sentences target,sentences source types,sentences target types\n"
        r"0,Tbe a + 6 of Lee,The $a + b$ of \cite{l},WWW I I I ww CCC,WWW IIIIIII ww CCCCCCCC"
    )
    assert write_and_read_pairs(tmp_path, "a.csv", content, view)[0][:2] == (ocr, truth)


def test_tpdl_alignment_gaps_are_removed(tmp_path):
    content = "aligned sentences source,aligned sentences target\nsu^ rnap,sun m@ap\n"
    assert write_and_read_pairs(tmp_path, "a.csv", content)[0][:2] == ("su rnap", "sun map")


def test_dataset_yields_requested_view(tmp_path):
    [pair] = read_text_pairs(write_dataset(tmp_path, [make_all_kinds_pair()]), "masked")
    assert (pair.truth, pair.document) == ("The Ⓜ-rich atmosphere Ⓒ in Table Ⓡ.", "0705.0001")


@pytest.mark.parametrize("input_name", ["page.PNG", ""])
def test_image_input_error_suggests_tesseract(input_name, tmp_path):
    (tmp_path / "page.PNG").write_bytes(b"\x89PNG")
    with pytest.raises(UserError, match=r"image.*`tesseract "):
        list(read_texts(str(tmp_path / input_name)))


def test_directory_input_reads_text_and_reports_skipped_files(tmp_path, capsys):
    (tmp_path / "a.TXT").write_text("\ufeffone")
    (tmp_path / "b.txt.gz").write_bytes(gzip.compress(b"two"))
    write_rows(tmp_path / "c.jsonl", [{"ocr": "three"}])
    (tmp_path / "._a.txt").write_bytes(b"\xff")
    (tmp_path / "scan.png").write_bytes(b"\xff")
    assert list(read_texts(tmp_path)) == ["one", "two", "three"]
    assert "such as scan.png" in capsys.readouterr().err


@given(st.text("ab -\r\n", max_size=200))
def test_blocks_are_bounded_and_concatenate_to_file(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "blocks.txt"
    path.write_bytes(text.encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "BLOCK_CHARACTERS", 16)
        blocks = list(reader.read_document(str(path)))
    assert "".join(blocks) == text
    assert all(len(block) <= 32 for block in blocks)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("year=1945..1995", "bcd"),
        ("Year = 1995", "cd"),
        ("year=..1944", "a"),
        ("year=1996..", "e"),
    ],
)
def test_condition_filters_rows_by_number_or_date(condition, expected, tmp_path):
    years = {"a": 800, "b": "1945", "c": 1995.0, "d": "1995-03-01", "e": 2001, "f": None}
    path = write_rows(tmp_path / "a.jsonl", [{"ocr": k, "year": v} for k, v in years.items()])
    assert (
        "".join(read_texts(path, row_filter=Condition.from_string(condition).matches_row))
        == expected
    )


def test_hold_out_drops_test_split_and_warns_if_empty(capsys):
    training_pairs = list(
        exclude_test_split(TextPair("a", "a", str(number)) for number in range(200))
    )
    assert {split_of(pair.document) for pair in training_pairs} == {"train", "validation"}
    assert not capsys.readouterr().err
    assert list(exclude_test_split(training_pairs)) == training_pairs
    assert "none is held out" in capsys.readouterr().err
