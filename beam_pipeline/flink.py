"""Default Flink options, and a REST client for operations that Beam's job server lacks.

Cancelling through the job server only interrupts a thread, and the job keeps its task slots. The
server also reports a job as running before it has submitted the job to the cluster.
"""

import json
import sys
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from transforms.core.errors import MachineError

_DEFAULTS = (
    "--flink_version=2.2",
    "--sdk_worker_parallelism=1",  # One SDK process per node; its process pool uses all cores.
    # With nothing to stage, task managers need no directory shared with the job server.
    "--sdk_location=container",
    "--experiments=disable_logging_submission_environment",
    *(
        f"--job_server_jvm_properties=--add-opens=java.base/java.{package}=ALL-UNNAMED"
        for package in ("lang", "nio", "util")
    ),
)
_STREAMING_DEFAULTS = (
    "--checkpointing_interval=60000",
    "--checkpoint_timeout_millis=86400000",  # A checkpoint waits for the shards in flight.
    # Otherwise a checkpoint during a bundle buffers the bundle's output until the next element.
    # An Impulse has no next element, so the job would never poll.
    "--finish_bundle_before_checkpointing",
)
_TERMINAL_STATES = ("FINISHED", "FAILED", "CANCELED")
_REQUEST_TIMEOUT_SECONDS = 30
_POLL_SECONDS = 0.5
REST_ERRORS = (OSError, ValueError, LookupError)


def get_flink_defaults(options: Mapping[str, Any], *, streaming: bool) -> list[str]:
    """Return the default flags for FlinkRunner.

    They omit Beam's retry option, which would replace the cluster's restart strategy with a
    counter that is never reset.
    """
    defaults = [*_DEFAULTS, *(_STREAMING_DEFAULTS if streaming else ())]
    if streaming and options["parallelism"] > 0:
        defaults.append(f"--max_parallelism={options['parallelism']}")  # Avoids shuffle skew.
    return defaults


@dataclass(frozen=True)
class FlinkJob:
    """A job on a remote cluster, identified by a unique name because Beam hides the job ID."""

    address: str
    name: str
    parallelism: int

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> FlinkJob:
        master = options["flink_master"].strip().rstrip("/")
        address = master if master.startswith(("http://", "https://")) else f"http://{master}"
        name = f"{options['job_name'] or 'ocrpairs'}-{uuid.uuid4().hex[:8]}"
        return cls(address, name, max(options["parallelism"], 1))

    def wait_until_submitted(self, has_failed: Callable[[], bool]) -> None:
        try:
            while not self._find_jobs():
                if has_failed():
                    raise MachineError(f"the job did not reach Flink at {self.address}")
                time.sleep(_POLL_SECONDS)
        except REST_ERRORS as error:
            raise MachineError(f"Flink does not respond at {self.address}: {error}") from error

    def cancel_job(self) -> None:
        for job in self._find_jobs():
            if job["state"] not in _TERMINAL_STATES:
                self._send_request("PATCH", f"jobs/{job['jid']}?mode=cancel")

    def cancel_or_warn(self) -> None:
        try:
            self.cancel_job()
        except REST_ERRORS as error:
            print(f"{self.name} may still be running on {self.address}: {error}", file=sys.stderr)

    def get_state(self) -> str | None:
        """Return the state of the latest submission, or None if Flink lists none."""
        jobs = self._find_jobs()
        return jobs[-1]["state"] if jobs else None

    def get_watermarks(self) -> list[Any] | None:
        """Return the input watermarks of all tasks, or None unless every task is running."""
        path = f"jobs/{self._find_jobs()[-1]['jid']}"
        vertices = self._get_json(path)["vertices"]
        if any(vertex["status"] not in ("RUNNING", "FINISHED") for vertex in vertices):
            return None
        return [self._get_json(f"{path}/vertices/{vertex['id']}/watermarks") for vertex in vertices]

    def has_free_slots(self) -> bool:
        return self._get_json("overview")["slots-available"] >= self.parallelism

    def _find_jobs(self) -> list[dict[str, Any]]:
        """Return every submission of this job, oldest first."""
        jobs = [job for job in self._get_json("jobs/overview")["jobs"] if job["name"] == self.name]
        return sorted(jobs, key=lambda job: job["start-time"])

    def _get_json(self, path: str) -> Any:
        return json.loads(self._send_request("GET", path))

    def _send_request(self, method: str, path: str) -> bytes:
        # Imported lazily, because local runs do not need them.
        from http.client import HTTPException
        from urllib.request import Request, urlopen

        request = Request(f"{self.address}/v1/{path}", method=method)
        try:
            with urlopen(request, timeout=_REQUEST_TIMEOUT_SECONDS) as response:
                return response.read()
        except HTTPException as error:
            raise ConnectionError(f"invalid HTTP response: {error!r}") from error
