"""The backend of storage.py for Amazon S3 and compatible stores. boto3 retries transient errors."""

import io
import os
import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, BinaryIO

import boto3
from botocore import exceptions
from botocore.config import Config

from transforms.core.errors import MachineError, UserError
from transforms.system.billing import get_billing
from transforms.system.storage import WRITE_ID_KEY, FileInfo

_MAX_ATTEMPTS = 10
_CONFIG = Config(
    retries={"mode": "standard", "max_attempts": _MAX_ATTEMPTS}, max_pool_connections=64
)
_NANOSECONDS_PER_SECOND = 10**9
_TRUNCATION_ERRORS = (
    exceptions.IncompleteReadError,
    exceptions.ReadTimeoutError,
    exceptions.ResponseStreamingError,
)


def stat_object(uri: str) -> FileInfo | None:
    request = _build_request(uri)
    if request["Key"]:
        with suppress(FileNotFoundError), _translate_errors(uri):
            head = _get_client().head_object(**request)
            return _to_file_info(uri, head["ContentLength"], head)
    return None


def list_objects_recursively(prefix: str) -> list[FileInfo]:
    return _list_objects(prefix)[0]


def list_objects_and_prefixes(prefix: str) -> tuple[list[FileInfo], list[str]]:
    return _list_objects(prefix, Delimiter="/")


def is_prefix(prefix: str) -> bool:
    request = _build_request(prefix)
    key_prefix = request.pop("Key")
    with _translate_errors(prefix):
        page = _get_client().list_objects_v2(**request, Prefix=key_prefix, MaxKeys=1)
    return bool(page.get("Contents")) or not key_prefix


def read_object(uri: str, start: int, size: int | None) -> bytes:
    if size == 0:
        return b""
    end = "" if size is None else start + size - 1
    range_arguments = {"Range": f"bytes={start}-{end}"} if start or size else {}
    with _translate_errors(uri):
        try:
            return _download_object(uri, **range_arguments)[0]
        except exceptions.ClientError as error:
            if _get_error_code(error) == "InvalidRange":
                return b""
            raise


def upload_object(uri: str, content: BinaryIO) -> None:
    content.seek(0)
    with _translate_errors(uri):
        _get_client().upload_fileobj(content, **_parse_uri(uri), ExtraArgs=_get_payer_arguments())


def create_object(uri: str, content: BinaryIO) -> bool:
    return _upload_with_precondition(uri, content, IfNoneMatch="*")


def update_object(uri: str, transform: Callable[[bytes], bytes]) -> None:
    while True:
        with _translate_errors(uri):
            old_content, etag = _download_object(uri)
        new_content = transform(old_content)
        if new_content == old_content or _upload_with_precondition(
            uri, io.BytesIO(new_content), IfMatch=etag
        ):
            return


def delete_object(uri: str) -> None:
    with _translate_errors(uri):
        _get_client().delete_object(**_build_request(uri))


def _get_client() -> Any:
    return _create_client(os.getpid(), os.environ.get("AWS_ENDPOINT_URL"))


@cache
def _create_client(_pid: int, _endpoint: str | None) -> Any:
    """Create a client, cached per process because connections cannot be shared across a fork."""
    return boto3.Session().client("s3", config=_CONFIG)


def _parse_uri(uri: str) -> dict[str, str]:
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    if not (bucket[:1].isalnum() and bucket[-1].isalnum()):
        raise UserError(f"{uri} names no bucket; write s3://BUCKET/NAME")
    return {"Bucket": bucket, "Key": key}


def _get_payer_arguments() -> dict[str, str]:
    return {"RequestPayer": "requester"} if get_billing().requester_pays else {}


def _build_request(uri: str) -> dict[str, str]:
    return _parse_uri(uri) | _get_payer_arguments()


def _download_object(uri: str, **options: str) -> tuple[bytes, str]:
    """Return the content and ETag, retrying truncated response bodies, which boto3 does not."""

    def attempt_download() -> tuple[bytes, str]:
        response = _get_client().get_object(**_build_request(uri), **options)
        return response["Body"].read(), response["ETag"]

    for _ in range(_MAX_ATTEMPTS - 1):
        with suppress(*_TRUNCATION_ERRORS):
            return attempt_download()
    return attempt_download()


def _upload_with_precondition(uri: str, content: BinaryIO, **condition: str) -> bool:
    """Upload `content`; return False if another writer's object violates `condition`."""
    write_id = uuid.uuid4().hex
    request = {**_build_request(uri), **condition, "Metadata": {WRITE_ID_KEY: write_id}}
    with _translate_errors(uri):
        while True:
            content.seek(0)
            try:
                _get_client().put_object(**request, Body=content)
            except exceptions.ClientError as error:
                if _get_error_code(error) == "PreconditionFailed":
                    return _read_write_id(uri) == write_id
                # Retry on a conflict, because the concurrent request may still fail.
                if _get_error_code(error) != "ConditionalRequestConflict":
                    raise
            else:
                return True


def _read_write_id(uri: str) -> str | None:
    with suppress(FileNotFoundError), _translate_errors(uri):
        return _get_client().head_object(**_build_request(uri))["Metadata"].get(WRITE_ID_KEY)
    return None


def _list_objects(prefix: str, **options: object) -> tuple[list[FileInfo], list[str]]:
    request = _build_request(prefix)
    key_prefix, root = request.pop("Key"), f"s3://{request['Bucket']}"
    files, directories = [], []
    with _translate_errors(prefix):
        pages = _get_client().get_paginator("list_objects_v2")
        for page in pages.paginate(**request, Prefix=key_prefix, **options):
            for row in page.get("Contents") or []:
                if not row["Key"].endswith("/"):  # Skip the console's directory markers.
                    files.append(_to_file_info(f"{root}/{row['Key']}", row["Size"], row))
            for row in page.get("CommonPrefixes") or []:
                directories.append(f"{root}/{row['Prefix'].rstrip('/')}")
    return files, directories


def _to_file_info(uri: str, size: int, fields: Mapping[str, Any]) -> FileInfo:
    """Build a `FileInfo` whose sub-second modification time is a hash of the ETag.

    S3 timestamps have one-second resolution, which would hide a rewrite within the same second.
    """
    seconds = int(fields["LastModified"].timestamp())
    fraction = zlib.crc32(fields["ETag"].strip('"').encode()) % _NANOSECONDS_PER_SECOND
    return FileInfo(uri, size, seconds * _NANOSECONDS_PER_SECOND + fraction)


def _get_error_code(error: exceptions.ClientError) -> str:
    """Return the S3 error code. For HEAD responses, which have no body, it is the HTTP status."""
    return error.response.get("Error", {}).get("Code", "")


@contextmanager
def _translate_errors(uri: str) -> Iterator[None]:
    try:
        yield
    except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError) as error:
        raise UserError(
            f"no AWS credentials for {uri}: run `aws configure`, or set AWS_ACCESS_KEY_ID "
            "and AWS_SECRET_ACCESS_KEY"
        ) from error
    except (exceptions.ProfileNotFound, exceptions.ParamValidationError) as error:
        raise UserError(f"cannot reach {uri}: {error}") from error
    except exceptions.ClientError as error:
        if _get_error_code(error) == "NoSuchBucket":
            raise UserError(f"the bucket of {uri} does not exist") from error
        if _get_error_code(error) in ("NoSuchKey", "404"):
            raise FileNotFoundError(f"{uri} does not exist") from None
        if error.response["ResponseMetadata"]["HTTPStatusCode"] != 403:
            raise MachineError(f"S3 failed on {uri}: {error}") from error
        # S3 does not distinguish a missing requester-pays header from other 403 errors.
        hint = (
            "" if _get_payer_arguments() else " For a requester-pays bucket, pass --requester-pays."
        )
        raise UserError(f"access to {uri} is denied ({_get_error_code(error)}).{hint}") from error
    except exceptions.BotoCoreError as error:
        raise MachineError(f"S3 failed on {uri}: {error}") from error
