"""Stubs for Flink's REST API and, when run as a script, for Beam's Java job server.

Like the real server, the stub reports a job as running before Flink lists it, and its Cancel does
not cancel the job on Flink.
"""

import json
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import urlopen

import grpc
from apache_beam.portability.api import beam_job_api_pb2 as api
from apache_beam.portability.api import beam_job_api_pb2_grpc as services

OTHER_JOB = {"jid": "b" * 32, "name": "ocrpairs", "state": "RUNNING"}


class _RestHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        flink, index = self.server, len(self.server.jobs)
        submitted = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        job = submitted | {"jid": f"job{index}", "start-time": index, "state": "RUNNING"}
        flink.jobs.append(job | {"state": next(flink.initial_states, "RUNNING")})
        self._send_json(202, job)

    def do_GET(self):
        flink = self.server
        match self.path.split("/")[2:]:
            case ["overview"]:
                body = {"slots-available": flink.free_slot_count}
                flink.slot_request_count += 1
            case ["jobs", "overview"]:
                jobs = [] if flink.polls_until_listed else flink.jobs
                flink.polls_until_listed = max(flink.polls_until_listed - 1, 0)
                flink.was_listed |= bool(jobs)
                body = {"jobs": [flink.other_job, *(job for job in jobs if job["state"] != "LOST")]}
            case ["jobs", job_id]:
                (job,) = (job for job in flink.jobs if job["jid"] == job_id)
                body = job | {"vertices": [{"id": "vertex", "status": job["state"]}]}
            case ["jobs", _, "vertices", "vertex", "watermarks"]:
                flink.watermark += flink.is_polling
                body = [{"id": "0.currentInputWatermark", "value": str(flink.watermark)}]
        self._send_json(200, body)

    def do_PATCH(self):
        for job in (*self.server.jobs, self.server.other_job):
            if self.path == f"/v1/jobs/{job['jid']}?mode=cancel":
                job["state"] = "CANCELED"
        self._send_json(202, {})

    def _send_json(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serve_flink_stub(polls_until_listed=0, initial_states=()):
    """Yield a stub server. `jobs` are the submitted jobs, and `other_job` is another user's.

    Successive jobs start in `initial_states`. A job in the state LOST is no longer listed.
    """
    with HTTPServer(("127.0.0.1", 0), _RestHandler) as flink:
        flink.jobs, flink.other_job, flink.was_listed = [], {**OTHER_JOB}, False
        flink.polls_until_listed, flink.initial_states = polls_until_listed, iter(initial_states)
        flink.free_slot_count, flink.slot_request_count = 1, 0
        flink.watermark, flink.is_polling = 0, True
        threading.Thread(target=flink.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield flink
        finally:
            flink.shutdown()


class _JobService(services.JobServiceServicer):
    job_url = None

    def DescribePipelineOptions(self, request, context):
        return api.DescribePipelineOptionsResponse()

    def Prepare(self, request, context):
        environments = request.pipeline.components.environments.values()
        self.job_url = None
        self.job = {
            "server_pid": os.getpid(),
            "name": request.pipeline_options["beam:option:job_name:v1"],
            "java": sys.argv[1:],
            "staged_files": sum(len(environment.dependencies) for environment in environments),
        }
        return api.PrepareJobResponse(preparation_id="job")

    def Run(self, request, context):
        address = _get_argument("--flink-master")
        with urlopen(address, json.dumps(self.job).encode()) as response:
            self.job_url = f"{address}/v1/jobs/{json.load(response)['jid']}"
        return api.RunJobResponse(job_id="job")

    def GetState(self, request, context):
        return api.JobStateEvent(state=api.JobState.RUNNING)

    def GetStateStream(self, request, context):
        yield self.GetState(request, context)
        yield api.JobStateEvent(state=self._wait_for_final_state())

    def GetMessageStream(self, request, context):
        self._wait_for_final_state()
        yield from ()

    def _wait_for_final_state(self):
        while True:
            time.sleep(0.05)
            if self.job_url:
                with urlopen(self.job_url) as response:
                    if (state := json.load(response)["state"]) != "RUNNING":
                        return api.JobState.DONE if state == "FINISHED" else api.JobState.FAILED

    def Cancel(self, request, context):
        return api.CancelJobResponse(state=api.JobState.CANCELLED)


def _get_argument(name):
    return sys.argv[sys.argv.index(name) + 1]


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    server = grpc.server(ThreadPoolExecutor(16))
    services.add_JobServiceServicer_to_server(_JobService(), server)
    server.add_insecure_port(f"localhost:{_get_argument('--job-port')}")
    server.start()
    server.wait_for_termination()
