"""Support for Beam's DaskRunner: default options, a local cluster and result checks."""

import atexit
import logging
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from transforms.core.errors import MachineError, UserError
from transforms.system.pool import count_cores

_MODULE = "apache_beam.runners.dask.dask_runner"
DASK_RUNNER = f"{_MODULE}.DaskRunner"  # Beam has no short name for it.
# Each task uses 25 kB of memory in the launcher, and a build of all arXiv has 84,000 tasks.
MAX_TASKS_PER_PIPELINE = 10_000


def import_dask_runner() -> None:
    """Import the runner's module, which registers Dask's pipeline options with Beam."""
    if not find_spec("distributed"):
        raise UserError("DaskRunner requires Dask: in a clone, run `pip install '.[dask]'`")
    import_module(_MODULE)


def get_dask_defaults(options: Mapping[str, Any]) -> list[str]:
    """Return flags for one element per Dask partition, unless `options` sets `npartitions`."""
    if options["scheduler_file"] and not Path(options["scheduler_file"]).is_file():
        raise UserError(f"--dask_scheduler_file {options['scheduler_file']} does not exist")
    return [] if options["npartitions"] else ["--dask_partition_size=1"]


@cache
def start_local_cluster() -> str:
    """Start a Dask cluster on the loopback interface and return its scheduler address.

    Beam's default cluster would serve a dashboard and start several process pools.
    """
    from distributed import LocalCluster

    cluster = LocalCluster(
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # HTTP cannot be disabled.
        n_workers=1,
        threads_per_worker=2 * count_cores(),
        silence_logs=logging.ERROR,
    )
    atexit.register(cluster.close)
    return cluster.scheduler_address


def check_futures_finished(result: Any) -> None:
    """Raise MachineError unless every future in `result` finished.

    Beam reports cancelled tasks as done, for example after the scheduler exits.
    """
    if any(future.status != "finished" for future in result.futures):
        raise MachineError("the Dask scheduler exited or cancelled the job; run it again to resume")
