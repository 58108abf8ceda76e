"""Where a Dask cluster holds an array's blocks, and an even share of them for each thread."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

from nosomap.arrays import DeviceArray

K = TypeVar("K")


def current_client() -> Any:
    """The client that `compute` would use, or None."""
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)
    return client if hasattr(client, "scheduler_info") else None


def cluster_memory() -> int:
    """0 with no Dask client, or with workers that state no limit."""
    workers = _workers(client) if (client := current_client()) else {}
    return sum(worker["memory_limit"] or 0 for worker in workers.values())


def futures_by_key(X: DeviceArray) -> dict[Any, Any]:
    """Every block of a persisted array, and nothing for any other."""
    from distributed import futures_of

    held = {future.key: future for future in futures_of(X) if future.key[0] == X.name}
    return held if len(held) == X.npartitions else {}


def on_each_thread(
    client: Any, function: Callable[[dict[K, Any]], Any], blocks: Mapping[K, Any]
) -> list[Any]:
    """Futures of `function` on shares of `blocks`, which are futures too."""
    from distributed import wait

    with client.as_current():
        wait(list(blocks.values()))
    holders = client.who_has(list(blocks.values()))
    threads = [name for name, each in _workers(client).items() for _ in range(each["nthreads"])]
    # With every worker gone, one task waits for the next.
    threads = threads or ["any"]
    shares = dealt({name: holders[block.key] for name, block in blocks.items()}, threads)
    return [
        client.submit(
            function,
            {name: blocks[name] for name in share},
            pure=False,
            # Allowing other workers would also allow those that lack the resources.
            **({} if _needs() else {"workers": [worker], "allow_other_workers": True}),
        )
        for worker, share in zip(threads, shares, strict=True)
        if share
    ]


def dealt(holders: Mapping[K, Collection[str]], threads: Sequence[str]) -> list[list[K]]:
    """The blocks for each of the workers' `threads`. A block moves only to shorten the longest."""
    most = -(-len(holders) // len(threads))
    shares: list[list[K]] = [[] for _ in threads]
    astray: list[K] = []
    for block in sorted(holders, key=lambda block: len(holders[block])):
        near = (s for s, worker in zip(shares, threads, strict=True) if worker in holders[block])
        share = min(near, key=len, default=None)
        (astray if share is None or len(share) == most else share).append(block)
    for block in astray:
        min(shares, key=len).append(block)
    return shares


def _needs() -> set[str]:
    from dask.base import get_annotations

    return set(get_annotations().get("resources", ()))


def _workers(client: Any) -> dict[str, Any]:
    """Those with the resources that tasks submitted here ask for."""
    workers = client.scheduler_info(n_workers=-1)["workers"]
    return {name: each for name, each in workers.items() if _needs() <= each["resources"].keys()}
