"""The Google Cloud Storage backend of storage.py. The client library retries transient errors."""

import io
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import BinaryIO

from google.api_core import exceptions
from google.auth.exceptions import GoogleAuthError
from google.cloud.storage import Blob, Client
from google.cloud.storage.retry import DEFAULT_RETRY

from transforms.core.errors import MachineError, UserError
from transforms.system.billing import get_billing
from transforms.system.storage import WRITE_ID_KEY, FileInfo

# All requests here are idempotent, so uploads and deletes are retried too.
RETRY = DEFAULT_RETRY.with_timeout(300).with_delay(initial=0.25, maximum=30)


def stat_object(uri: str) -> FileInfo | None:
    with _translate_errors(uri):
        blob = _get_blob(uri)
        stored_blob = blob.name and blob.bucket.get_blob(blob.name, retry=RETRY)
        return _to_file_info(stored_blob) if stored_blob else None


def list_objects_recursively(prefix: str) -> list[FileInfo]:
    return _list_objects(prefix)[0]


def list_objects_and_prefixes(prefix: str) -> tuple[list[FileInfo], list[str]]:
    return _list_objects(prefix, delimiter="/")


def is_prefix(prefix: str) -> bool:
    with _translate_errors(prefix):
        prefix_blob = _get_blob(prefix)
        listing = prefix_blob.bucket.list_blobs(prefix=prefix_blob.name, max_results=1, retry=RETRY)
        try:
            return next(listing, None) is not None or not prefix_blob.name
        except exceptions.NotFound:
            raise _make_missing_bucket_error(prefix) from None


def read_object(uri: str, start: int, size: int | None) -> bytes:
    if size == 0:
        return b""
    end = None if size is None else start + size - 1
    with _translate_errors(uri):
        try:
            return _get_blob(uri).download_as_bytes(
                start=start if start or size else None, end=end, raw_download=True, retry=RETRY
            )
        except exceptions.RequestRangeNotSatisfiable:
            return b""
        except exceptions.NotFound:
            raise FileNotFoundError(f"{uri} does not exist") from None


def upload_object(uri: str, content: BinaryIO) -> None:
    _upload_with_precondition(uri, content, generation=None)


def create_object(uri: str, content: BinaryIO) -> bool:
    return _upload_with_precondition(uri, content, generation=0)


def update_object(uri: str, transform: Callable[[bytes], bytes]) -> None:
    while True:
        with _translate_errors(uri):
            blob = _get_blob(uri)
            blob.reload(retry=RETRY)
        old_content = read_object(uri, 0, None)
        new_content = transform(old_content)
        if new_content == old_content or _upload_with_precondition(
            uri, io.BytesIO(new_content), generation=blob.generation
        ):
            return


def delete_object(uri: str) -> None:
    with _translate_errors(uri), suppress(exceptions.NotFound):
        _get_blob(uri).delete(retry=RETRY)


@cache
def _get_client(pid: int, emulator: str | None) -> Client:
    """Return a client cached per process, because connections cannot be shared across a fork."""
    return Client.create_anonymous_client() if emulator else Client(project=None)


def _get_blob(uri: str) -> Blob:
    bucket, _, name = uri.removeprefix("gs://").partition("/")
    if not (bucket[:1].isalnum() and bucket[-1].isalnum()):
        raise UserError(f"{uri} names no bucket; write gs://BUCKET/NAME")
    client = _get_client(os.getpid(), os.environ.get("STORAGE_EMULATOR_HOST"))
    return client.bucket(bucket, user_project=get_billing().billing_project or None).blob(name)


def _upload_with_precondition(uri: str, content: BinaryIO, *, generation: int | None) -> bool:
    """Upload `content`; return False if the object's generation differs from `generation`.

    A missing object has generation 0. None makes the upload unconditional.
    """
    size = content.seek(0, os.SEEK_END)
    with _translate_errors(uri):
        blob = _get_blob(uri)
        blob.metadata = metadata = {WRITE_ID_KEY: uuid.uuid4().hex}
        try:
            blob.upload_from_file(
                content, rewind=True, size=size, if_generation_match=generation, retry=RETRY
            )
        except exceptions.PreconditionFailed:
            stored = blob.bucket.get_blob(blob.name, retry=RETRY)
            return stored is not None and stored.metadata == metadata
        except exceptions.NotFound:
            raise _make_missing_bucket_error(uri) from None
    return True


def _list_objects(prefix: str, **options: str) -> tuple[list[FileInfo], list[str]]:
    with _translate_errors(prefix):
        prefix_blob = _get_blob(prefix)
        listing = prefix_blob.bucket.list_blobs(prefix=prefix_blob.name, retry=RETRY, **options)
        try:
            # The Cloud console represents an empty directory as an object with a trailing slash.
            files = [_to_file_info(blob) for blob in listing if not blob.name.endswith("/")]
        except exceptions.NotFound:
            raise _make_missing_bucket_error(prefix) from None
    return files, [
        f"gs://{prefix_blob.bucket.name}/{name.rstrip('/')}" for name in listing.prefixes
    ]


def _to_file_info(blob: Blob) -> FileInfo:
    uri = f"gs://{blob.bucket.name}/{blob.name}"
    # `time_created` is per generation; `updated` also changes with storage class or metadata.
    return FileInfo(uri, blob.size, int(blob.time_created.timestamp() * 1e9))


def _make_missing_bucket_error(uri: str) -> UserError:
    return UserError(f"the bucket of {uri} does not exist")


@contextmanager
def _translate_errors(uri: str) -> Iterator[None]:
    try:
        yield
    except (GoogleAuthError, exceptions.Unauthorized) as error:
        raise UserError(
            f"no valid Google credentials for {uri}: run `gcloud auth application-default "
            "login`, or set GOOGLE_APPLICATION_CREDENTIALS"
        ) from error
    except exceptions.Forbidden as error:
        raise UserError(f"access to {uri} is denied: {error.message}") from error
    except exceptions.GoogleAPIError as error:
        if isinstance(error, exceptions.BadRequest) and "requester pays" in error.message.lower():
            raise UserError(
                f"{uri} is in a requester-pays bucket: pass --billing-project PROJECT"
            ) from error
        raise MachineError(f"Cloud Storage failed on {uri}: {error}") from error
