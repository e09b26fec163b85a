"""A Dask cluster whose scheduler and workers each run in a separate network namespace.

The namespaces are connected only to each other, because Dask executes any code that it receives.
They use this machine's disk, which simulates a cluster's shared file system.
"""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import psutil

SUBNET = "10.77.0"
ADDRESS = f"tcp://{SUBNET}.1:8786"
RUNNER = ["--runner", "DaskRunner", "--dask_client_address", ADDRESS]
_IS_ROOT = os.geteuid() == 0
_WAIT_FOR_WORKERS = "import distributed; distributed.Client({!r}).wait_for_workers({}, timeout=120)"


@dataclass
class Cluster:
    """`command_prefix` runs a command in the scheduler's namespace."""

    command_prefix: list[str]
    scheduler: psutil.Popen
    workers: list[psutil.Popen]


@contextmanager
def start_dask_cluster(directory, worker_count=2, thread_count=2):
    """Start a cluster. Each process has a subdirectory for its log and temporary files."""
    with ExitStack() as stack:
        user_options = [] if _IS_ROOT else ["--map-root-user"]
        hub = stack.enter_context(_create_namespace(["unshare", "--net", *user_options]))
        _run_ip(hub, "link add hub type bridge", f"addr add {SUBNET}.1/24 dev hub")
        _run_ip(hub, "link set hub up")

        def start_node(namespace_pid, address, name, arguments):
            options = f"--host {address} --no-dashboard --dashboard-address {address}:0"
            command = [sys.executable, "-m", *f"{arguments} {options}".split()]
            prefix = _get_nsenter_command(namespace_pid)
            return stack.enter_context(_start_process([*prefix, *command], directory / name))

        scheduler = start_node(hub, f"{SUBNET}.1", "scheduler", "distributed.cli.dask_scheduler")
        cluster = Cluster(_get_nsenter_command(hub), scheduler, [])
        unshare_command = [*cluster.command_prefix, "unshare", "--net"]
        for index in range(worker_count):
            host = stack.enter_context(_create_namespace(unshare_command))
            link, address = f"to{index}", f"{SUBNET}.{index + 2}"
            _run_ip(hub, f"link add {link} type veth peer name eth0 netns {host}")
            _run_ip(hub, f"link set {link} master hub up")
            _run_ip(host, f"addr add {address}/24 dev eth0", "link set eth0 up")
            # With --no-nanny a killed worker is not restarted, which simulates a node failure.
            worker = f"distributed.cli.dask_worker {ADDRESS} --no-nanny --nthreads {thread_count}"
            cluster.workers.append(start_node(host, address, f"worker-{index}", worker))
        script = _WAIT_FOR_WORKERS.format(ADDRESS, worker_count)
        subprocess.run([*cluster.command_prefix, sys.executable, "-c", script], check=True)
        yield cluster


@contextmanager
def _create_namespace(unshare_command):
    """Yield the PID of a process that holds a new network namespace until its stdin closes."""
    command = [*unshare_command, "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        if not process.stdout.readline():
            raise PermissionError(f"cannot create a network namespace with {unshare_command}")
        _run_ip(process.pid, "link set lo up")
        yield process.pid


def _get_nsenter_command(namespace_pid):
    user_options = [] if _IS_ROOT else ["--user", "--preserve-credentials"]
    return ["nsenter", f"--target={namespace_pid}", "--net", *user_options]


def _run_ip(namespace_pid, *commands):
    environment = os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    command = [*_get_nsenter_command(namespace_pid), "ip", "-batch", "-"]
    subprocess.run(command, input="\n".join(commands).encode(), env=environment, check=True)


@contextmanager
def _start_process(command, directory):
    directory.mkdir(parents=True)
    environment = os.environ | {"TMPDIR": str(directory)}
    with (
        (directory / "log").open("w") as log,
        psutil.Popen(command, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()
