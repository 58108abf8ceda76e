"""Checks, before any work, that a cluster can do it."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from distributed import Client

from nosomap.compute.cluster import connect
from nosomap.compute.devices import GPU, Device, gpu_fault
from nosomap.errors import NosomapError
from nosomap.runs.version import versions
from nosomap.storage.files import listing


@contextmanager
def ready_client(
    scheduler: str | None, workers: int | None, device: Device, probe: Path
) -> Iterator[Client]:
    """`probe` is a folder in the workspace, with something in it."""
    with connect(scheduler, workers, gpu=device == "gpu") as client:
        if scheduler:
            _check_software(client)
            _check_workspace(client, probe)
            if device == "gpu":
                _check_gpus(client)
        yield client


def _check_software(client: Client) -> None:
    install = "Install the same nosomap and libraries on the scheduler and every worker."
    try:
        theirs = {"The scheduler": client.run_on_scheduler(versions)}
        theirs |= {f"Worker {worker}": found for worker, found in client.run(versions).items()}
    except Exception as error:  # A worker's ImportError arrives as a plain Exception.
        raise NosomapError(f"The cluster cannot import nosomap ({error}). {install}") from error
    for who, found in theirs.items():
        for name, version in versions().items():
            if found.get(name) != version:
                raise NosomapError(f"{who} has {name} {found.get(name)}, not {version}. {install}")


def _blindness(probe: Path) -> str:
    try:
        return "" if listing(probe) else "it finds nothing there"
    except Exception as error:
        return str(error).rstrip(".")


def _check_workspace(client: Client, probe: Path) -> None:
    for worker, fault in client.run(_in_thread, _blindness, probe).items():
        if fault:
            raise NosomapError(
                f"Worker {worker} cannot see the workspace's {probe} ({fault}). Use a "
                "folder that every worker mounts at the same path and may write, or an s3:// "
                "address for which each has the endpoint and keys."
            )


async def _in_thread(function: Callable[..., str], *args: Path) -> str:
    """A worker's event loop must not wait for storage or a driver."""
    return await asyncio.to_thread(function, *args)


def _check_gpus(client: Client) -> None:
    workers = client.scheduler_info(n_workers=-1)["workers"]
    declared = [
        name for name, worker in workers.items() if GPU.keys() <= worker["resources"].keys()
    ]
    if not declared:
        raise NosomapError(
            "No worker has a GPU. Start one per card with `dask worker ADDRESS --resources GPU=1`, "
            "or leave out --device gpu."
        )
    for worker, fault in client.run(_in_thread, gpu_fault, workers=declared).items():
        if fault:
            raise NosomapError(f"Worker {worker} cannot use its GPU: {fault}")
