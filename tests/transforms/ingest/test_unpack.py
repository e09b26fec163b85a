import bz2
import gzip
import io
import lzma
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from transforms.core.errors import PaperError
from transforms.core.records import Status
from transforms.core.settings import Limits
from transforms.ingest.unpack import unpack_submission

TEX = b"\\documentclass{article}\r\n\\begin{document}Caf\xe9\\end{document}\r\n"
PAPER = {"ms.tex": TEX, "figures/a.eps": b"%!PS-Adobe-3.0 EPSF-3.0\n"}
LIMITS = Limits()


def make_tar(files, links=(), kind=tarfile.SYMTYPE):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, target
            archive.addfile(member)
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(data), 0o4777
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def make_zip(files, links=()):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
        for name, target in links:
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o120777 << 16
            archive.writestr(member, target)
    return buffer.getvalue()


def make_gzip(data, name=""):
    buffer = io.BytesIO()
    with gzip.GzipFile(name, "wb", fileobj=buffer, mtime=0) as file:
        file.write(data)
    return buffer.getvalue()


def prefix_names(prefix, files):
    return {prefix + name: data for name, data in files.items()}


def unpack_files(packed_bytes, directory, limits=LIMITS):
    unpack_submission(packed_bytes, directory, limits)
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def capture_unpack_error(packed_bytes, directory, limits=LIMITS):
    with pytest.raises(PaperError) as caught:
        unpack_files(packed_bytes, directory, limits)
    return caught.value


ARCHIVE_FORMATS = {
    "tar": make_tar(PAPER),
    "gzip": make_gzip(make_tar(PAPER)),
    "gzip twice": make_gzip(make_gzip(make_tar(PAPER))),
    "gzip with stray bytes": make_gzip(make_tar(PAPER)) + b"\r\n--",
    "gzip of a tar with no end marker": make_gzip(make_tar(PAPER)[:2048]),
    "bzip2": bz2.compress(make_tar(PAPER)),
    "xz": lzma.compress(make_tar(PAPER)),
    "zip": make_zip(PAPER),
    "zip from Windows": make_zip({name.replace("/", "\\"): data for name, data in PAPER.items()}),
    "zip from macOS": make_zip(
        {**prefix_names("p/", PAPER), "__MACOSX/p/._ms.tex": b"", ".DS_Store": b""}
    ),
    "dot": make_tar(prefix_names("./", PAPER)),
    "absolute": make_tar(prefix_names("/home/me/", PAPER)),
    "top directory with an inner name": make_tar(prefix_names("figures/", PAPER)),
    "archive in an archive": make_zip({"v2/source.tar.gz": make_gzip(make_tar(PAPER))}),
}


@pytest.mark.parametrize("archive_format", ARCHIVE_FORMATS)
def test_archive_formats_yield_identical_files(tmp_path, archive_format):
    assert unpack_files(ARCHIVE_FORMATS[archive_format], tmp_path) == PAPER


@pytest.mark.parametrize("packed_bytes", [TEX, make_gzip(TEX), make_gzip(TEX, "REPRES.TEX")])
def test_single_tex_file_is_named_main(tmp_path, packed_bytes):
    assert unpack_files(packed_bytes, tmp_path) == {"main.tex": TEX}


@pytest.mark.parametrize(
    "files",
    [
        {"a.tex": b"%!TEX program = pdflatex\n" + TEX},
        {"a.tex": b"\xef\xbb\xbf" + TEX},
        {"a.tex": TEX, "a.pdf": b"%PDF-1.4", "notes.tex": b"%auto-ignore\n"},
        {"a.tex": TEX, "figures.zip": make_zip({"a.eps": b""})},
        {"a.tex": TEX + b"An earlier paper has been withdrawn. " * 100},
    ],
)
def test_tex_is_not_misclassified(tmp_path, files):
    assert unpack_files(make_tar(files), tmp_path) == files


@pytest.mark.parametrize(
    ("packed_bytes", "status"),
    [
        (b"%PDF-1.5\n", Status.PDF_ONLY),
        (make_gzip(make_tar({"a.pdf": b"%PDF-1.5\n", "anc/code.tex": TEX})), Status.PDF_ONLY),
        (make_gzip(b"%auto-ignore\nSorry."), Status.WITHDRAWN),
        (make_gzip(b"This paper has been withdrawn by the author."), Status.WITHDRAWN),
        (make_gzip(TEX.replace(b"Caf", b"This paper has been withdrawn.")), Status.WITHDRAWN),
        (make_gzip(b"\x93\x01noise", "paper.tex.cry"), Status.ENCRYPTED),
        (make_gzip(make_tar({"paper.tex.cry": b"\x93", "a.eps": b"%!PS"})), Status.ENCRYPTED),
        (make_gzip(b"<!DOCTYPE html><p>\\begin{x}"), Status.HTML),
        (make_gzip(make_tar({"index.htm": b"Hello", "a.ps": b"%!PS"})), Status.HTML),
        (make_gzip(b"%!PS-Adobe-2.0\n%\\begin{document}"), Status.POSTSCRIPT),
        (
            make_tar({"a.ps.gz": make_gzip(b"%!PS"), "b.ps.gz": make_gzip(b"%!PS")}),
            Status.POSTSCRIPT,
        ),
        (make_gzip(b"\xf7\x02\x01\x83"), Status.DVI),
    ],
)
def test_non_tex_format_determines_status(tmp_path, packed_bytes, status):
    assert capture_unpack_error(packed_bytes, tmp_path).status == status


CORRUPT_REASON = "damaged_archive"
REJECTION_CASES = {
    "no bytes": (b"", "empty_submission"),
    "empty zip": (make_zip({}), "empty_submission"),
    "prose": (b"Just some words.", "no_tex_file"),
    "two papers": (make_zip({"a.gz": make_gzip(TEX), "b.gz": make_gzip(TEX)}), "several_archives"),
    "truncated gzip": (make_gzip(make_tar(PAPER))[:-10], CORRUPT_REASON),
    "truncated bare gzip": (make_gzip(TEX)[:-4], CORRUPT_REASON),
    "wrong checksum": (make_gzip(TEX)[:-8] + bytes(8), CORRUPT_REASON),
    "tar truncated in a file": (make_tar(PAPER)[:530], CORRUPT_REASON),
    "tar truncated between files": (make_tar(PAPER)[:1024], CORRUPT_REASON),
    "tar truncated in a header": (make_gzip(make_tar(PAPER)[:1100]), CORRUPT_REASON),
    "truncated zip": (make_zip(PAPER)[:-30], CORRUPT_REASON),
    "file and directory": (make_tar({"a": TEX, "a/b": TEX}), "unusable_file_name"),
    "long name": (make_tar({"a" * 300: TEX}), "unusable_file_name"),
    "deep": (make_tar({"a/" * 50 + "b": TEX}), "folders_too_deep"),
    "nested gzip": (
        make_gzip(make_gzip(make_gzip(make_gzip(make_gzip(make_gzip(make_gzip(TEX))))))),
        "archives_too_deep",
    ),
}


@pytest.mark.parametrize("case", REJECTION_CASES)
def test_invalid_input_fails_with_reason(tmp_path, case):
    packed_bytes, reason = REJECTION_CASES[case]
    error = capture_unpack_error(packed_bytes, tmp_path)
    assert (error.status, error.reason) == (Status.FAILED, reason)


@pytest.mark.parametrize("pack", [make_tar, make_zip])
@pytest.mark.parametrize("name", ["../out.tex", "a/../../out.tex", "..\\out.tex", "/../out.tex"])
def test_path_traversal_is_rejected(tmp_path, pack, name):
    error = capture_unpack_error(pack({**PAPER, name: TEX}), tmp_path / "paper")
    assert error.reason == "path_leaves_archive"
    assert [path.name for path in tmp_path.iterdir()] == ["paper"]


@pytest.mark.parametrize(
    "pack", [make_tar, make_zip, lambda files, links: make_tar(files, links, tarfile.LNKTYPE)]
)
def test_links_cannot_access_outside_files(tmp_path, pack):
    secret = tmp_path / "secret"
    secret.write_text("secret")
    links = [("a", str(secret)), ("b", "../secret"), ("up", ".."), ("loop", "loop")]
    files = {**PAPER, "up/secret": b"changed"}
    assert unpack_files(pack(files, links), tmp_path / "paper") == files
    assert secret.read_text() == "secret"


@pytest.mark.parametrize("pack", [make_tar, make_zip])
def test_internal_links_become_copies(tmp_path, pack):
    links = [("sub/b.tex", "../a.tex"), ("a.tex", "ms.tex"), ("plots", "figures")]
    copies = {"a.tex": TEX, "sub/b.tex": TEX, "plots/a.eps": PAPER["figures/a.eps"]}
    assert unpack_files(pack(PAPER, links), tmp_path) == PAPER | copies


def test_unpack_creates_only_nonexecutable_regular_files(tmp_path):
    unpack_files(make_tar(PAPER, [("pipe", "")], tarfile.FIFOTYPE), tmp_path)
    assert not (tmp_path / "pipe").exists()
    assert (tmp_path / "ms.tex").stat().st_mode & 0o7111 == 0


@pytest.mark.parametrize(
    "packed_bytes",
    [
        make_gzip(bytes(5 << 20)),
        make_zip({"a": bytes(5 << 20)}),
        make_tar({"a": bytes(600_000), "b": bytes(600_000)}),
        make_tar({"a": bytes(600_000)}, [("b", "a")]),
    ],
    ids=["gzip", "zip", "tar", "links"],
)
def test_decompression_bomb_stops_at_size_limit(tmp_path, packed_bytes):
    error = capture_unpack_error(packed_bytes, tmp_path, Limits(unpacked_bytes=1 << 20))
    assert error.reason == "unpacked_too_large"
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 1 << 20


def test_member_and_archive_size_limits_are_enforced(tmp_path):
    assert (
        capture_unpack_error(make_tar(PAPER), tmp_path / "a", Limits(members=1)).reason
        == "too_many_files"
    )
    assert (
        capture_unpack_error(TEX, tmp_path / "b", Limits(archive_bytes=9)).reason
        == "archive_too_large"
    )
    assert unpack_files(make_tar(PAPER), tmp_path / "c", Limits(members=2)) == PAPER


@settings(max_examples=300)
@given(
    st.sampled_from(list(ARCHIVE_FORMATS)),
    st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_corrupt_bytes_raise_only_paper_error(archive_format, changes):
    packed_bytes = bytearray(ARCHIVE_FORMATS[archive_format])
    for offset, byte in changes:
        packed_bytes[offset % len(packed_bytes)] = byte
    with tempfile.TemporaryDirectory() as temporary_directory:
        try:
            assert unpack_files(bytes(packed_bytes), Path(temporary_directory, "paper"))
        except PaperError as error:
            assert error.stage == "unpack"
        assert [path.name for path in Path(temporary_directory).iterdir()] == ["paper"]
