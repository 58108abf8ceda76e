"""Connects to a Dask scheduler, or starts an embedded one."""

import logging
import os
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
from distributed import Client, LocalCluster
from distributed.utils import silence_logging_cmgr
from distributed.versions import VersionMismatchWarning
from threadpoolctl import threadpool_limits

from nosomap.compute.devices import GPU, Device, using
from nosomap.compute.memory import release_freed_memory
from nosomap.compute.processes import processes_beside
from nosomap.compute.threads import as_task, thread_budget
from nosomap.errors import NosomapError

CONNECT_SECONDS = 5
_LONG_TASK_SECONDS = 1  # A shorter one has used little memory, which the next can reuse.
_OWN_CERTIFICATE = "distributed.comm.tls.client.cert"

_EMBEDDED_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.limit": "1h",
    # A worker inside this process cannot die alone, however long a library holds the GIL.
    "distributed.scheduler.worker-ttl": None,
}


@contextmanager
def connect(scheduler: str | None, workers: int | None, *, gpu: bool = False) -> Iterator[Client]:
    """A client of `scheduler`, or of `workers` threads in this process, on loopback only."""
    if scheduler:
        # Dask logs a traceback for each fault that nosomap then names in one message.
        with silence_logging_cmgr(logging.CRITICAL), _remote(scheduler) as client:
            yield client
    else:
        with _embedded(workers or thread_budget(), gpu) as client:
            yield client


@contextmanager
def _embedded(workers: int, gpu: bool) -> Iterator[Client]:
    # Threads, because DuckDB, gensim, LightGBM and BLAS release the GIL, and because
    # processes would each import those again.
    with (
        dask.config.set(_EMBEDDED_SETTINGS),
        threadpool_limits(1),
        LocalCluster(
            n_workers=1,
            threads_per_worker=workers,
            processes=False,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            resources=dict.fromkeys(GPU, workers) if gpu else None,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
        processes_beside(cluster.workers[0].executors, workers),
    ):
        yield client


@contextmanager
def _remote(scheduler: str) -> Iterator[Client]:
    security = None
    if folder := os.environ.get("NOSOMAP_TLS"):
        from nosomap.compute.certificates import security_of

        security = security_of(Path(folder).expanduser())
        scheduler = scheduler if "://" in scheduler else f"tls://{scheduler}"
    elif scheduler.startswith("tls://") and not dask.config.get(_OWN_CERTIFICATE, None):
        raise NosomapError(
            f"{scheduler} needs a certificate. Set NOSOMAP_TLS to the folder with ca.pem, "
            "client.pem and client.key."
        )
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            client = Client(
                scheduler, timeout=CONNECT_SECONDS, security=security, set_as_default=False
            )
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = str(error.__cause__ or error).rpartition(">: ")[2]
        raise NosomapError(
            f"No Dask scheduler answers at {scheduler} ({cause}). Check the "
            "address and NOSOMAP_TLS, or leave out --scheduler to run on this machine."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError as error:
            raise NosomapError(
                f"The scheduler at {scheduler} has no workers. "
                "Start one with `dask worker`, as docs/clusters.md shows."
            ) from error
        yield client


def on_one_thread(device: Device, function: Callable[..., Any], *args: Any) -> Any:
    """Call `function` as a task. One thread each keeps results the same on every cluster."""
    threadpool_limits(1)
    started = time.monotonic()
    try:
        with using(device):
            return as_task(function, *args)
    finally:
        if time.monotonic() - started > _LONG_TASK_SECONDS:
            release_freed_memory()
