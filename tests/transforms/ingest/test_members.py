import io
import os
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builds import (
    gzip_bytes,
    make_bulk_tar,
    make_paper_source,
    make_tar_bytes,
    write_file_tree,
)
from transforms.core.errors import PaperError
from transforms.core.settings import Limits
from transforms.ingest.archives import list_inputs
from transforms.ingest.members import index_input, read_submission

BULK_TAR = make_bulk_tar("red", "blue", "faint")


def index_file(directory, name, content):
    (item,) = list_inputs([f"{write_file_tree(directory, {name: content})}/{name}"])
    return index_input(item)


def is_valid_header(block):
    try:
        tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return False
    return True


def test_bulk_tar_is_read_by_range_regardless_of_name(tmp_path):
    submissions = index_file(tmp_path, "download.tar.gz", BULK_TAR)
    assert [entry.paper_id for entry in submissions] == ["0705.0001", "0705.0002", "0705.0003"]
    assert read_submission(submissions[1], Limits()) == gzip_bytes(make_paper_source("blue"))
    assert submissions[1].source == f"{tmp_path}/download.tar.gz#0705/0705.0002.gz"


@pytest.mark.parametrize(
    ("members", "paper_ids"),
    [
        ("main.tex figure.pdf", "x"),
        ("data.tar.gz main.tex", "x"),
        ("figure.ps.gz paper", "x"),
        ("paper.pdf", "x"),
        ("0705.0001.tex figure.pdf", "x"),
        ("./README ./one.tar.gz ./two.zip ./three.pdf", "one two three"),
        (
            "0001/astro-ph0001001.pdf 0001/stray 0001/cs0001001.gz",
            "astro-ph/0001001 stray cs/0001001",
        ),
    ],
)
def test_index_distinguishes_paper_tar_from_bulk_tar(tmp_path, members, paper_ids):
    submissions = index_file(
        tmp_path, "x.tar", make_tar_bytes(dict.fromkeys(members.split(), b"content"))
    )
    assert [entry.paper_id for entry in submissions] == paper_ids.split()


def test_compressed_bulk_tar_is_reported(tmp_path):
    (submission,) = index_file(tmp_path, "x.tar.gz", gzip_bytes(BULK_TAR))
    assert "decompress it first" in submission.make_resolved_outcome().log
    assert not index_file(
        tmp_path, "y.tar.gz", gzip_bytes(make_tar_bytes({"main.tex": make_paper_source()}))
    )[0].is_resolved


@given(st.integers(512, 3 * 1024 + 511))
def test_truncated_bulk_tar_yields_complete_papers_and_failure(tmp_path_factory, length):
    *submissions, failed_submission = index_file(
        tmp_path_factory.mktemp("cut"), "x.tar", BULK_TAR[:length]
    )
    assert (failed_submission.paper_id, failed_submission.failure) == ("x", "truncated_bulk_tar")
    assert len(submissions) == min(3, (length + 512) // 1024)
    for entry, word in zip(submissions, ["red", "blue", "faint"], strict=False):
        if entry.offset + entry.size <= length:
            assert read_submission(entry, Limits()) == gzip_bytes(make_paper_source(word))
        else:
            with pytest.raises(PaperError, match="truncated_bulk_tar"):
                read_submission(entry, Limits())


@given(st.integers(0, 3 * 1024), st.binary(min_size=1, max_size=20))
def test_corrupt_bulk_tar_yields_papers_before_invalid_header(
    tmp_path_factory, offset, corrupt_bytes
):
    content = BULK_TAR[:offset] + corrupt_bytes + BULK_TAR[offset + len(corrupt_bytes) :]
    submissions = index_file(tmp_path_factory.mktemp("bad"), "x.tar", content)
    paper_ids = [entry.paper_id for entry in submissions]
    all_ids = ["0705.0001", "0705.0002", "0705.0003"]
    # Three headers, then the end-of-archive block.
    blocks = [slice(start, start + 512) for start in range(0, 4096, 1024)]
    modified = [number for number, block in enumerate(blocks) if content[block] != BULK_TAR[block]]
    # tarfile ignores some bytes of a checksum field, so a modified header may remain valid.
    invalid = [number for number in modified if not is_valid_header(content[blocks[number]])]
    assert paper_ids == ([*all_ids[: invalid[0]], "x"] if invalid else all_ids)


@pytest.mark.parametrize("size", [-512, 1 << 62, 1 << 80])
@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.GNUTYPE_LONGNAME, tarfile.XHDTYPE])
def test_invalid_header_size_truncates_bulk_tar(tmp_path, size, kind):
    header = tarfile.TarInfo("0705/0705.0002.gz")
    header.size, header.type = size, kind
    content = BULK_TAR[:1024] + header.tobuf(tarfile.GNU_FORMAT) + BULK_TAR[1024:]
    first, *_, failed_submission = index_file(tmp_path, "x.tar", content)
    assert (first.paper_id, failed_submission.failure) == ("0705.0001", "truncated_bulk_tar")


def test_directory_packing_is_independent_of_path(tmp_path):
    files = {"main.tex": make_paper_source(), "figures/a.eps": b"%!"}
    inputs = list_inputs([write_file_tree(tmp_path / name, files) for name in "ab"])
    first, second = (read_submission(index_input(item)[0], Limits()) for item in inputs)
    assert first == second
    with tarfile.open(fileobj=io.BytesIO(first)) as packed:
        assert {entry.name: packed.extractfile(entry).read() for entry in packed} == files


def test_read_submission_rejects_oversized_or_changed_input(tmp_path):
    (submission,) = index_file(tmp_path, "x.tex", make_paper_source())
    with pytest.raises(PaperError, match="archive_too_large"):
        read_submission(submission, Limits(archive_bytes=10))
    os.utime(tmp_path / "x.tex", (0, 0))
    with pytest.raises(PaperError, match="input_changed"):
        read_submission(submission, Limits())
    (tmp_path / "x.tex").unlink()
    with pytest.raises(PaperError, match="input_changed"):
        read_submission(submission, Limits())
