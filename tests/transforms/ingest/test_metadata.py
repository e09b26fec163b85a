import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from transforms.core.errors import UserError
from transforms.ingest import metadata
from transforms.ingest.archives import Input
from transforms.ingest.members import Submission
from transforms.ingest.metadata import Selection, check_metadata, make_selector

CC_BY = "http://creativecommons.org/licenses/by/4.0/"
ROWS = [
    {"id": "0705.0001", "categories": "astro-ph.CO gr-qc", "license": CC_BY},
    {"id": "hep-th/9408074", "categories": "hep-th", "license": None},
    {"ID": "arXiv:0705.0002v2", "Categories": ["math-ph", "astro-ph"]},
]
TEXT = "".join(json.dumps(row) + "\n" for row in ROWS)
PAPER_IDS = ["0705.0001", "hep-th/9408074", "0705.0002", "0705.0003"]


def select_papers(file, **filters):
    submissions = (Submission(name, Input("x", 0, 0), 0) for name in PAPER_IDS)
    return [*map(make_selector(Selection(str(file), **filters)), submissions)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.json", TEXT.encode()),
        ("windows.jsonl", ("\n" + TEXT.replace("\n", "\r\n\r\n")).encode("utf-8-sig")),
        ("packed.JSON.GZ", gzip.compress(TEXT.encode())),
    ],
)
def test_selector_sets_exclusion_reasons_and_licenses(tmp_path, name, content):
    file = tmp_path / name
    file.write_bytes(content)
    assert [(submission.license, submission.exclusion) for submission in select_papers(file)] == [
        (CC_BY, "")
    ] + [(None, "")] * 3

    def list_exclusions(**filters):
        return [submission.exclusion for submission in select_papers(file, **filters)]

    assert list_exclusions(categories=("astro-ph",)) == [
        "",
        "other_category",
        "",
        "not_in_metadata",
    ]
    assert list_exclusions(categories=("math", "astro-ph.co"))[:3] == [""] + ["other_category"] * 2
    assert list_exclusions(licenses=("cc-by",))[:3] == [""] + ["other_license"] * 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id,categories\n", "line 1.*JSON Lines"),
        ('\n{"id": 705.0001, "categories": "cs"}', "line 2: the row has no string `id` field"),
        ('{"id": "0705.0001", "ocr": "text"}', "neither `categories` nor `license`"),
    ],
)
def test_invalid_metadata_file_is_rejected(tmp_path, content, message):
    (tmp_path / "file").write_text(content)
    with pytest.raises(UserError, match=message):
        check_metadata(str(tmp_path / "file"))


def test_snapshot_is_shared_by_threads_and_reloaded_on_change(tmp_path, monkeypatch):
    file, read_uris, read_rows = tmp_path / "snapshot.json", [], metadata._read_rows
    monkeypatch.setattr(
        metadata,
        "_read_rows",
        lambda uri: read_uris.append(uri) or read_rows(uri),
    )
    file.write_text(TEXT * 3000)
    with ThreadPoolExecutor(4) as threads:
        licenses = [*threads.map(lambda _: select_papers(file)[0].license, range(4))]
    assert (licenses, len(read_uris)) == ([CC_BY] * 4, 1)
    file.write_text(TEXT.replace(CC_BY, "other"))
    assert select_papers(file)[0].license == "other"


@given(st.lists(st.text("0123./a", min_size=1, max_size=6), min_size=1, unique=True))
def test_snapshot_returns_only_matching_listing(names):
    absent, *present = names
    rows = [(name, metadata._PaperMetadata((), name)) for name in present]
    snapshot = metadata._MetadataIndex(rows)
    assert [(name, snapshot.get_paper_metadata(name)) for name in names] == [(absent, None), *rows]
