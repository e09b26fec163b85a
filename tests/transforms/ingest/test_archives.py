import os

import pytest

from tests.buckets import emulate_gcs
from tests.builds import make_paper_source, write_file_tree
from transforms.core.errors import UserError
from transforms.ingest import archives
from transforms.ingest.archives import (
    Input,
    batch_inputs,
    is_input_unchanged,
    list_inputs,
    list_paper_files,
)


@pytest.fixture(params=["disk", "bucket"])
def root(request, tmp_path):
    with emulate_gcs("bucket"):
        yield str(tmp_path) if request.param == "disk" else "gs://bucket/top"


def list_relative_inputs(root, *patterns, **options):
    inputs = list_inputs([f"{root}/{pattern}" for pattern in patterns], **options)
    return [item.location.removeprefix(f"{root}/") + "/" * item.is_folder for item in inputs]


@pytest.mark.parametrize(
    ("files", "inputs"),
    [
        ("a.gz b.TAR sub/c.zip 0705.0001v1", "in/0705.0001v1 in/a.gz in/b.TAR in/sub/c.zip"),
        ("a.gz README.md papers.jsonl .DS_Store b.gz.part .git/c.gz", "in/a.gz"),
        ("main.tex", "in/"),
        ("main.tex part.tex figures/one.pdf", "in/"),
        ("main.tex other.tex refs.bib", "in/"),
        ("main.tex figure.eps.gz", "in/"),
        ("main.tex main.bbl data.tar.gz", "in/"),
        ("part.tex a.gz b.zip", "in/a.gz in/b.zip in/part.tex"),
        ("a.gz copying/figure.eps lost+found/x", "in/a.gz"),
        ("main.tex other.TEX", "in/main.tex in/other.TEX"),
        ("main.tex b.tar.gz", "in/b.tar.gz in/main.tex"),
        ("one/main.tex two/main.tex two/part.tex c.gz", "in/c.gz in/one/ in/two/"),
        ("0705.0001/paper.txt 0705.0002/src/main.tex", "in/0705.0001/ in/0705.0002/"),
    ],
)
def test_directory_is_classified_as_paper_or_collection(root, files, inputs):
    write_file_tree(
        f"{root}/in",
        {name: b"text" if "part" in name else make_paper_source() for name in files.split()},
    )
    assert list_relative_inputs(root, "in") == inputs.split()


def test_paper_with_section_subdirectory_is_single_input(root):
    write_file_tree(
        root,
        {
            "in/main.tex": make_paper_source(extra=r"\input{more/a}"),
            "in/more/a.tex": b"",
            "in/data.zip": b"",
        },
    )
    assert list_relative_inputs(root, "in") == ["in/"]


def test_globs_preserve_order_and_remove_duplicates(root):
    write_file_tree(
        root, dict.fromkeys(["a/1.gz", "a/2.gz", "a/deep/3.gz", "b/4.tar", "b[x].gz"], b"")
    )
    assert list_relative_inputs(root, "b/*", "a/?.gz", "a/1.gz") == ["b/4.tar", "a/1.gz", "a/2.gz"]
    assert list_relative_inputs(root, "**/[23].gz") == ["a/2.gz", "a/deep/3.gz"]
    assert list_relative_inputs(root, "b[x].gz") == ["b[x].gz"]


def test_empty_input_is_rejected(root):
    write_file_tree(root, {"notes/README": b""})
    with pytest.raises(UserError, match="notes contains no papers"):
        list_relative_inputs(root, "notes")
    for pattern in ("absent.gz", "*.tar"):
        with pytest.raises(UserError, match="matches no file"):
            list_relative_inputs(root, pattern)


def test_output_directory_is_excluded_from_inputs(root):
    write_file_tree(
        root, {"in/a.gz": b"", "in/out/pairs/0.avro": b"", "paper/main.tex": make_paper_source()}
    )
    assert list_relative_inputs(root, "in", "in/*", output=f"{root}/in/out") == ["in/a.gz"]
    with pytest.raises(UserError, match="must be outside the paper directory"):
        list_relative_inputs(root, "paper", output=f"{root}/paper/out")


def test_watched_directory_defers_recently_modified_files(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MIN_INPUT_AGE_SECONDS", 3600)
    assert list_relative_inputs(tmp_path, "inbox", watching=True) == []
    write_file_tree(tmp_path, {"inbox/main.tex": make_paper_source()})
    assert list_relative_inputs(tmp_path, "inbox", watching=True) == []
    os.utime(tmp_path / "inbox/main.tex", (0, 0))
    assert list_relative_inputs(tmp_path, "inbox", watching=True) == ["inbox/main.tex"]


def test_is_unchanged_detects_modified_input(root):
    write_file_tree(root, {"a.gz": b"1", "paper/main.tex": make_paper_source()})
    inputs = list_inputs([root])
    assert list(map(is_input_unchanged, inputs)) == [True, True]
    write_file_tree(root, {"a.gz": b"12", "paper/more/part.tex": b"text"})
    assert list(map(is_input_unchanged, inputs)) == [False, False]


def test_paper_files_exclude_escaping_symlinks(tmp_path):
    write_file_tree(
        tmp_path,
        {"paper/main.tex": make_paper_source(), "paper/.git/config": b"", "private/key": b""},
    )
    for name, target in {
        "own.tex": "main.tex",
        "key": "../private/key",
        "all": "../private",
    }.items():
        (tmp_path / "paper" / name).symlink_to(target)
    names = [file.location.rpartition("/")[2] for file in list_paper_files(f"{tmp_path}/paper")]
    assert names == ["main.tex", "own.tex"]


def test_batches_are_bounded_by_count_and_size():
    inputs = [Input("bulk", 500 << 20, 0), *(Input(str(n), 1, 0) for n in range(1500))]
    assert list(map(len, batch_inputs(inputs))) == [1, 1000, 500]
