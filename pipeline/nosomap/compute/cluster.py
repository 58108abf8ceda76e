"""Connects to a Dask scheduler, or starts an embedded one."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import dask
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_limits

from nosomap.compute.blocks import as_task
from nosomap.compute.threads import thread_budget
from nosomap.errors import NosomapError

CONNECT_SECONDS = 10

_EMBEDDED_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.limit": "1h",
    # A worker inside this process cannot die alone, however long a library holds the GIL.
    "distributed.scheduler.worker-ttl": None,
}


@contextmanager
def connect(scheduler: str | None, workers: int | None) -> Iterator[Client]:
    """A client of `scheduler`, or of `workers` threads in this process, on loopback only."""
    with _remote(scheduler) if scheduler else _embedded(workers or thread_budget()) as client:
        yield client


@contextmanager
def _embedded(workers: int) -> Iterator[Client]:
    # Threads, because DuckDB, gensim, LightGBM and BLAS release the GIL, and because
    # processes would each import those again and need a __main__ guard in the user's script.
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
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def _remote(scheduler: str) -> Iterator[Client]:
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise NosomapError(
            f"No Dask scheduler answers at {scheduler} ({error}). Check the address, "
            "or leave out --scheduler to run on this machine."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError as error:
            raise NosomapError(
                f"The scheduler at {scheduler} has no workers. "
                f"Start one with: dask worker {scheduler}"
            ) from error
        yield client


def on_one_thread(function: Callable[..., Any], *args: Any) -> Any:
    """Call `function` as a task. One thread each keeps results the same on every cluster."""
    threadpool_limits(1)
    return as_task(function, *args)
