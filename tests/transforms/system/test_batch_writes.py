import pytest

from transforms.system.batch_writes import write_files


def test_batch_overwrites_files_across_directories(tmp_path):
    files = {f"{tmp_path}/{number % 2}/{number}": b"%d" % number for number in range(250)}
    write_files([(f"{tmp_path}/0/0", b"older")])
    write_files([*files.items()])
    assert {str(path): path.read_bytes() for path in tmp_path.glob("*/*")} == files


def test_failed_batch_leaves_no_partial_file(tmp_path):
    (tmp_path / "directory").mkdir()
    with pytest.raises(IsADirectoryError):
        write_files([(f"{tmp_path}/{name}", b"text") for name in ("a", "directory", "b")])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "directory"]
