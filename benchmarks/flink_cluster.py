"""A Flink cluster and an S3 emulator, in network namespaces that reach only each other.

The job manager has its own namespace, as does each task manager together with its worker pool.
The calling process holds the bridge that connects them, and serves the bucket.
"""

import io
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server
from werkzeug.wsgi import get_input_stream

BUCKET = "s3://benchmark"
ADDRESSES = {"jobmanager": "10.78.0.2", "node0": "10.78.0.3", "node1": "10.78.0.4"}
FLINK_MASTER = f"{ADDRESSES['jobmanager']}:8081"
SLOT_COUNT = 4
RESTART_DELAY_SECONDS = 10
LINK_OUTAGE_SECONDS = 60
_BRIDGE_ADDRESS = "10.78.0.1"
_JAVA_OPTIONS = [
    "-Xmx768m",
    *(f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in ("lang", "nio", "util")),
]
# Flink's start scripts would derive the memory sizes from the total.
_CONFIGURATION = {
    "jobmanager.rpc.address": ADDRESSES["jobmanager"],
    "taskmanager.numberOfTaskSlots": SLOT_COUNT // 2,
    "taskmanager.cpu.cores": 2,
    "taskmanager.memory.task.heap.size": "512m",
    "taskmanager.memory.task.off-heap.size": "0m",
    "taskmanager.memory.framework.heap.size": "128m",
    "taskmanager.memory.framework.off-heap.size": "128m",
    "taskmanager.memory.managed.size": "256m",
    "taskmanager.memory.jvm-metaspace.size": "512m",
    "taskmanager.memory.network.min": "128m",
    "taskmanager.memory.network.max": "128m",
    "taskmanager.memory.jvm-overhead.min": "192m",
    "taskmanager.memory.jvm-overhead.max": "192m",
}
_LOG_CONFIGURATION = """
rootLogger.level = INFO
rootLogger.appenderRef.console.ref = console
appender.console.name = console
appender.console.type = Console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d{HH:mm:ss} %p %c{1} %m%n
"""


def isolate_network() -> None:
    """Move this process to a new network namespace with a bridge, and serve BUCKET on it."""
    os.unshare(os.CLONE_NEWNET)
    os.environ.update(
        PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin:/sbin",
        AWS_ENDPOINT_URL=f"http://{_BRIDGE_ADDRESS}:9000",
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test",
        AWS_EC2_METADATA_DISABLED="true",
    )
    _run_ip(
        "link set lo up",
        "link add hub type bridge",
        f"addr add {_BRIDGE_ADDRESS}/24 dev hub",
        "link set hub address 02:00:00:00:00:01 up",
    )
    moto, lock = create_backend_app("s3"), threading.Lock()

    def handle_request(environ: Any, start_response: Any) -> list[bytes]:
        """Make precondition checks atomic, without holding the lock during a link outage."""
        environ["wsgi.input"] = io.BytesIO(get_input_stream(environ).read())
        with lock:
            return list(moto(environ, start_response))

    moto.test_client().put(BUCKET.removeprefix("s3:/"))
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server(_BRIDGE_ADDRESS, 9000, handle_request, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()


@contextmanager
def start_process(command: list[str], log_path: Path) -> Iterator[psutil.Popen]:
    """Run `command` in the background, and kill its process group on exit."""
    with (
        log_path.open("a") as log,
        psutil.Popen(command, stdout=log, stderr=log, start_new_session=True) as process,
    ):
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


class Cluster(ExitStack):
    """A standalone cluster without high availability. Its logs are in `directory`."""

    def __init__(self, flink_home: Path, directory: Path) -> None:
        super().__init__()
        self._flink_home, self._directory = flink_home, directory
        self._command_prefixes: dict[str, list[str]] = {}
        self._flink_processes: dict[str, psutil.Popen] = {}
        self._worker_pools: dict[str, psutil.Popen] = {}

    def start_nodes(self, settings: Mapping[str, object]) -> None:
        lines = [f"{key}: {value}\n" for key, value in {**_CONFIGURATION, **settings}.items()]
        (self._directory / "config.yaml").write_text("".join(lines))
        (self._directory / "log4j2.properties").write_text(_LOG_CONFIGURATION)
        for node in ADDRESSES:
            self._create_namespace(node)
            self._start_flink(node)
            if node != "jobmanager":
                pool = ["-m", "apache_beam.runners.worker.worker_pool_main", "--service_port=50000"]
                self._worker_pools[node] = self._start_in_node(node, "pool", sys.executable, *pool)

    def is_listening(self) -> bool:
        """Return whether every worker pool has opened its port."""
        probe = ["bash", "-c", ": </dev/tcp/127.0.0.1/50000"]
        commands = ([*self._command_prefixes[node], *probe] for node in self._worker_pools)
        return not any(subprocess.run(item, capture_output=True).returncode for item in commands)

    def kill_python_worker(self) -> None:
        for worker in self._worker_pools["node0"].children():
            worker.kill()

    def kill_task_manager(self) -> None:
        self._restart_flink("node1")

    def kill_job_manager(self) -> None:
        self._restart_flink("jobmanager")

    def cut_link(self) -> None:
        _run_ip("link set node0 down")
        time.sleep(LINK_OUTAGE_SECONDS)
        _run_ip("link set node0 up")

    def _create_namespace(self, node: str) -> None:
        """Create a namespace, which a process holds until its stdin closes."""
        command = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.enter_context(holder)
        assert holder.stdout and holder.stdout.readline(), f"{command} failed"
        prefix = self._command_prefixes[node] = ["nsenter", f"--target={holder.pid}", "--net"]
        _run_ip(
            f"link add {node} type veth peer name eth0 netns {holder.pid}",
            f"link set {node} master hub up",
        )
        self.callback(_run_ip, f"link delete {node}")
        address = f"addr add {ADDRESSES[node]}/24 dev eth0"
        _run_ip("link set lo up", address, "link set eth0 up", command_prefix=prefix)

    def _restart_flink(self, node: str) -> None:
        self._flink_processes[node].kill()
        time.sleep(RESTART_DELAY_SECONDS)
        self._start_flink(node)

    def _start_flink(self, node: str) -> None:
        main_class = (
            "entrypoint.StandaloneSessionClusterEntrypoint"
            if node == "jobmanager"
            else "taskexecutor.TaskManagerRunner"
        )
        self._flink_processes[node] = self._start_in_node(
            node,
            "flink",
            *("java", *_JAVA_OPTIONS, f"-Djava.io.tmpdir={self._directory}"),
            f"-Dlog4j.configurationFile={self._directory}/log4j2.properties",
            *("-cp", f"{self._flink_home}/lib/*", f"org.apache.flink.runtime.{main_class}"),
            *("--configDir", str(self._directory), f"-Dtaskmanager.host={ADDRESSES[node]}"),
        )

    def _start_in_node(self, node: str, name: str, *command: str) -> psutil.Popen:
        log_path = self._directory / f"{node}-{name}.log"
        process = start_process([*self._command_prefixes[node], *command], log_path)
        return self.enter_context(process)


def _run_ip(*commands: str, command_prefix: list[str] | None = None) -> None:
    command = [*(command_prefix or []), "ip", "-batch", "-"]
    subprocess.run(command, input="\n".join(commands), text=True, check=True)
