"""Cloud Storage and S3 emulators on loopback, with request logging and fault injection.

Each serves one request at a time, so a precondition check and its write are atomic.
"""

import io
import json
import logging
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from http.server import HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from gcp_storage_emulator.exceptions import NotFound
from gcp_storage_emulator.handlers.buckets import create_bucket
from gcp_storage_emulator.server import RequestHandler
from gcp_storage_emulator.storage import Storage


@dataclass
class Emulator:
    requests: list = field(default_factory=list)  # method, path, Range header
    faults: list = field(default_factory=list)  # (path substring, HTTP status), each injected once
    lost_responses: int = 0  # S3 applies this many PUT requests, but answers them with 500.
    requester_pays: set = field(default_factory=set)  # names of buckets
    objects: Storage | None = None


class _Handler(RequestHandler):
    def __init__(self, emulator, *arguments):
        self.emulator = emulator
        super().__init__(*arguments)

    def parse_request(self):
        if not super().parse_request():
            return False
        self.emulator.requests.append((self.command, self.path, self.headers["Range"]))
        for fault in self.emulator.faults:
            if fault[0] in self.path:
                self.emulator.faults.remove(fault)
                return self._send_error_response(fault[1], "injected fault")
        url = urlsplit(self.path)
        query, bucket = parse_qs(url.query), re.search("/b/([^/]+)", url.path)[1]
        if bucket in self.emulator.requester_pays and "userProject" not in query:
            return self._send_error_response(
                400, "Bucket is a requester pays bucket but no user project provided."
            )
        if "ifGenerationMatch" in query and "upload_id" not in query:
            return self._check_generation(bucket, query)
        return True

    def _check_generation(self, bucket, query):
        """Enforce `ifGenerationMatch`, which gcp-storage-emulator ignores."""
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.rfile = io.BytesIO(body)
        # The object name of an upload is in the request body.
        name = json.loads(re.search(rb"\{.*\}", body)[0])["name"]
        try:
            generation = self.storage.get_file_obj(bucket, name)["generation"]
        except NotFound:
            generation = "0"
        return query["ifGenerationMatch"] == [generation] or self._send_error_response(
            412, "conditionNotMet"
        )

    def _send_error_response(self, status, message):
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = json.dumps({"error": {"code": status, "message": message}}).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)
        return False


@contextmanager
def emulate_gcs(*buckets):
    """Serve `buckets` with gcp-storage-emulator and yield the Emulator."""
    objects = Storage(use_memory_fs=True)
    emulator = Emulator(objects=objects)
    for name in buckets:
        create_bucket(name, objects)
    server = HTTPServer(("127.0.0.1", 0), partial(_Handler, emulator, objects))
    # The client would request bucket metadata in the background, even after the test ends.
    variables = {"DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA": "true"}
    with _run_server(server, "STORAGE_EMULATOR_HOST", variables):
        yield emulator


@contextmanager
def emulate_s3(*buckets):
    """Serve `buckets` with moto, which enforces preconditions, and yield the Emulator."""
    from moto.moto_server.werkzeug_app import create_backend_app
    from moto.s3.models import s3_backends
    from werkzeug import Request, Response
    from werkzeug.serving import make_server

    emulator, moto = Emulator(), create_backend_app("s3")

    @Request.application
    def handle_request(request):
        emulator.requests.append((request.method, request.full_path, request.headers.get("Range")))
        is_unpaid = "X-Amz-Request-Payer" not in request.headers
        status = 403 if is_unpaid and request.path.split("/")[1] in emulator.requester_pays else 0
        for fault in emulator.faults:
            if not status and fault[0] in f"{request.method} {request.full_path}":
                emulator.faults.remove(fault)
                status = fault[1]
        if request.method == "PUT" and emulator.lost_responses:
            emulator.lost_responses -= 1
            Response.from_app(moto, request.environ)
            status = 500
        code = {403: "AccessDenied", 409: "ConditionalRequestConflict"}.get(status, "Fault")
        return Response(f"<Error><Code>{code}</Code></Error>", status) if status else moto

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    for name in buckets:
        moto.test_client().put(f"/{name}")
    keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
    try:
        with _run_server(make_server("127.0.0.1", 0, handle_request), "AWS_ENDPOINT_URL", keys):
            yield emulator
    finally:
        s3_backends.reset()


EMULATORS = {"gs": emulate_gcs, "s3": emulate_s3}


@contextmanager
def _run_server(server, address_variable, variables):
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = {address_variable: f"http://127.0.0.1:{server.server_port}"}
    with server, pytest.MonkeyPatch.context() as patch:
        for name, value in (address | variables).items():
            patch.setenv(name, value)
        try:
            yield
        finally:
            server.shutdown()
