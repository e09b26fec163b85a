import fcntl
import io
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest
from google.cloud.storage import Blob

from tests.buckets import EMULATORS, emulate_gcs, emulate_s3
from tests.builds import write_file_tree
from transforms.core.errors import MachineError, UserError
from transforms.system import storage
from transforms.system.globs import expand_glob

ABANDONED_NAME = f".{'0' * 32}.unpublished"


@pytest.fixture
def emulator():
    with emulate_gcs("bucket") as server:
        yield server


@pytest.fixture
def s3():
    with emulate_s3("bucket") as server:
        yield server


@pytest.fixture(params=["disk", *EMULATORS])
def root(request, tmp_path):
    if request.param == "disk":
        yield str(tmp_path)
    else:
        with EMULATORS[request.param]("bucket"):
            yield f"{request.param}://bucket/top"


def test_listing_returns_files_and_directories(root):
    write_file_tree(root, {"b": b"12", "a/c": b"", "a/d/e": b"345", "ab": b"6"})
    names = [(file.location[len(root) :], file.size) for file in storage.list_files(f"{root}/a")]
    assert names == [("/a/c", 0), ("/a/d/e", 3)]
    files, directories = storage.list_directory(root)
    assert [file.location for file in files] == [f"{root}/ab", f"{root}/b"]
    assert directories == [f"{root}/a"]
    assert storage.is_directory(f"{root}/a") and not storage.is_file(f"{root}/a")
    assert storage.is_file(f"{root}/b") and not storage.is_directory(f"{root}/b")
    assert storage.list_files(f"{root}/none") == []


def test_read_supports_byte_ranges(root):
    file = write_file_tree(root, {"digits.gz": b"0123456789"}) + "/digits.gz"
    assert storage.read_bytes(file) == b"0123456789"
    assert [
        storage.read_bytes(file, *byte_range) for byte_range in [(2, 3), (8, 5), (3, 0), (7,)]
    ] == [*(b"234", b"89", b"", b"789")]
    with storage.open_input_stream(file, 4) as stream:
        stream.seek(-3, io.SEEK_END)
        assert (stream.read(2), stream.tell(), stream.read(), stream.read()) == (
            b"78",
            9,
            b"9",
            b"",
        )


def test_missing_file_raises_file_not_found(root):
    for read in (storage.read_bytes, storage.open_input_stream):
        with pytest.raises(FileNotFoundError):
            read(f"{root}/none")
    storage.delete_file(f"{root}/none")


def test_create_is_exclusive_and_update_replaces_content(root):
    file = f"{root}/new/file"
    assert storage.create_file(file, b"first") and not storage.create_file(
        file, io.BytesIO(b"second")
    )
    storage.update_file(file, bytes.upper)
    assert storage.read_bytes(file) == b"FIRST"
    storage.delete_directory(f"{root}/new")
    assert storage.list_files(root) == []


def test_concurrent_updates_are_atomic(root, monkeypatch):
    monkeypatch.setattr(storage, "is_file", lambda _: False)  # Simulate simultaneous checks.

    def increment_counter(number):
        was_created = storage.create_file(f"{root}/count", b"0")
        storage.update_file(f"{root}/count", lambda old: b"%d" % (int(old) + 1))
        return was_created

    with ThreadPoolExecutor(4) as executor:
        assert sum(executor.map(increment_counter, range(16))) == 1
    assert [storage.read_bytes(file.location) for file in storage.list_files(root)] == [b"16"]


def test_rewrite_changes_file_info_in_stat_and_listing(root):
    first = storage.stat_file(write_file_tree(root, {"file": b"1"}) + "/file")
    assert storage.list_files(root) == [first]
    write_file_tree(root, {"file": b"2"})
    assert storage.list_files(root) == [storage.stat_file(first.location)] != [first]


def test_storage_class_change_preserves_file_info(emulator):
    before = storage.stat_file(write_file_tree("gs://bucket", {"file": b"1"}) + "/file")
    emulator.objects.get_file_obj("bucket", "file")["updated"] = "2099-01-01T00:00:00.000Z"
    assert storage.stat_file(before.location) == before


def test_glob_matches_nested_files(root):
    write_file_tree(root, {"src/a.tar": b"", "src/b.xml": b""})
    assert expand_glob(f"{root}/*/*.tar") == [f"{root}/src/a.tar"]


@pytest.mark.parametrize("scheme", EMULATORS)
def test_wildcard_or_empty_bucket_name_is_rejected(scheme):
    with pytest.raises(UserError, match="cannot contain a wildcard"):
        expand_glob(f"{scheme}://buck*/a")
    with pytest.raises(UserError, match="names no bucket"):
        storage.is_file(f"{scheme}:///file")


def test_s3_retries_transient_errors_and_conflicts(s3):
    s3.faults += [("PUT", 409), ("GET", 503)]
    assert storage.create_file("s3://bucket/file", b"content")
    assert (storage.read_bytes("s3://bucket/file"), s3.faults) == (b"content", [])


def test_s3_write_is_idempotent_after_lost_response(s3):
    s3.lost_responses = 1
    assert storage.create_file("s3://bucket/file", b"a")
    s3.lost_responses = 1
    storage.update_file("s3://bucket/file", lambda old: old + b"b")
    assert (storage.read_bytes("s3://bucket/file"), s3.lost_responses) == (b"ab", 0)


def test_gcs_write_is_idempotent_after_lost_response(emulator, monkeypatch):
    upload = Blob.upload_from_file

    def upload_with_retry(*arguments, **options):
        upload(*arguments, **options)
        upload(*arguments, **options)

    monkeypatch.setattr(Blob, "upload_from_file", upload_with_retry)
    assert storage.create_file("gs://bucket/file", b"a")


def test_s3_console_markers_are_directories(s3):
    for key in ("top/", "top/a/", "top/b/", "top/b/file"):
        boto3.Session().client("s3").put_object(Bucket="bucket", Key=key)
    assert storage.is_directory("s3://bucket/top") and storage.is_directory("s3://bucket/top/a")
    assert not storage.is_directory("s3://bucket/top/c")


def test_s3_translates_permanent_errors(s3, monkeypatch):
    with pytest.raises(UserError, match="the bucket of s3://absent/ does not exist"):
        storage.list_files("s3://absent")
    s3.faults.append(("GET", 400))
    with pytest.raises(MachineError, match="S3 failed on s3://bucket/file"):
        storage.read_bytes("s3://bucket/file")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("AWS_ENDPOINT_URL", os.environ["AWS_ENDPOINT_URL"] + "/")  # A new client.
    with pytest.raises(UserError, match="no AWS credentials for s3://bucket/file"):
        storage.is_file("s3://bucket/file")


def test_non_recursive_cleanup_skips_subdirectories(tmp_path):
    name = ABANDONED_NAME
    write_file_tree(tmp_path, {name: b"half", f"inner/{name}": b"half"})
    storage.delete_abandoned_files(tmp_path, recursive=False)
    assert [file.location for file in storage.list_files(tmp_path)] == [f"{tmp_path}/inner/{name}"]


def test_cleanup_preserves_user_files(tmp_path):
    names = ["paper.unpublished", ".notes.unpublished", f"a{ABANDONED_NAME}", "a/b.unpublished"]
    storage.delete_abandoned_files(write_file_tree(tmp_path, dict.fromkeys(names, b"")))
    assert len(storage.list_files(tmp_path)) == len(names)


def test_staged_file_inherits_target_permissions(tmp_path):
    (tmp_path / "file").touch(0o600)
    with storage.open_output_stream(tmp_path / "file"):
        assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600, 0o600]


def test_cleanup_preserves_locked_staged_file(tmp_path):
    (tmp_path / ABANDONED_NAME).write_bytes(b"half")

    class CleanupTriggeringStream(io.BytesIO):
        def read(self, size):
            storage.delete_abandoned_files(tmp_path)
            return super().read(size)

    assert storage.create_file(tmp_path / "live", CleanupTriggeringStream(bytes(1 << 20)))
    assert [path.name for path in tmp_path.iterdir()] == ["live"]


def test_write_succeeds_after_cleanup_before_lock(tmp_path, monkeypatch):
    def run_cleanup_before_lock(file, operation):
        monkeypatch.undo()
        storage.delete_abandoned_files(tmp_path)
        assert not any(tmp_path.iterdir())
        fcntl.flock(file, operation)

    monkeypatch.setattr(fcntl, "flock", run_cleanup_before_lock)
    storage.write_bytes(tmp_path / "file", b"whole")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"file": b"whole"}


def test_symlink_cycle_is_listed_once(tmp_path):
    write_file_tree(tmp_path, {"a/file": b""})
    (tmp_path / "a" / "up").symlink_to(tmp_path)
    (tmp_path / "itself").symlink_to("itself")
    (tmp_path / "nowhere").symlink_to("absent")
    assert [file.location for file in storage.list_files(tmp_path)] == [f"{tmp_path}/a/file"]


def test_gcs_failed_precondition_rejects_create_and_retries_update(emulator):
    emulator.faults.append(("ifGenerationMatch=0", 412))
    assert not storage.create_file("gs://bucket/file", b"late")
    storage.write_bytes("gs://bucket/file", b"a")
    emulator.faults.append(("ifGenerationMatch=", 412))
    storage.update_file("gs://bucket/file", lambda old: old + b"b")
    assert (storage.read_bytes("gs://bucket/file"), emulator.faults) == (b"ab", [])


def test_gcs_retries_transient_errors(emulator):
    emulator.faults += [("/upload/", 503), ("/download/", 500), ("prefix=", 429)]
    storage.write_bytes("gs://bucket/a/file", b"content")
    assert storage.read_bytes("gs://bucket/a/file") == b"content"
    assert (len(storage.list_files("gs://bucket/a")), emulator.faults) == (1, [])


@pytest.mark.parametrize(
    ("status", "error", "message"),
    [(401, UserError, "gcloud auth"), (403, UserError, "denied"), (400, MachineError, "failed")],
)
def test_gcs_translates_permanent_errors(emulator, status, error, message):
    emulator.faults.append(("/o/file", status))
    with pytest.raises(error, match=message):
        storage.is_file("gs://bucket/file")


def test_gcs_missing_bucket_error_includes_uri(emulator):
    with pytest.raises(UserError, match="the bucket of gs://absent/ does not exist"):
        storage.list_files("gs://absent")
    with pytest.raises(UserError, match="names no bucket"):
        storage.list_files("gs:///directory")


def test_gcs_missing_credentials_raise_user_error(monkeypatch, tmp_path):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("used the network"))
    monkeypatch.delenv("STORAGE_EMULATOR_HOST", raising=False)
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", os.fspath(tmp_path / "absent.json"))
    with pytest.raises(UserError, match="no valid Google credentials for gs://bucket/file"):
        storage.is_file("gs://bucket/file")
