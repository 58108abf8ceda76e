"""Map-reduce over blocks of a matrix's features, in memory or on Dask's workers."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

from array_api_compat import is_dask_array, is_numpy_array

from nosomap.arrays import DeviceArray
from nosomap.compute.blocks import map_threads
from nosomap.compute.threads import as_task

# (block of samples x features, its first feature) -> (a term of the sum, the block's own result)
Kernel = Callable[[DeviceArray, int], tuple[Any, Any]]

_IN_MEMORY_BLOCK = 32_768
_FAN_IN = 8
_SHARE_KEPT = 0.4  # Dask starts to spill at 0.6 of a worker's memory.


class FeatureBlocks:
    """X is samples x features. Neither the blocks nor the order of sums depend on the workers."""

    def __init__(self, X: DeviceArray) -> None:
        self.samples, self.features = X.shape
        self.on_dask = is_dask_array(X)
        self._matrix = X.rechunk({0: -1}) if self.on_dask else X

    def keep(self) -> None:
        """Leave the blocks on the workers if they fit. Otherwise each pass makes them again."""
        if self.on_dask and self._matrix.nbytes <= _SHARE_KEPT * _cluster_memory():
            self._matrix = self._matrix.persist()

    def reduce(self, kernel: Kernel) -> tuple[Any, list[Any]]:
        """The sum of the blocks' terms, and their own results in order."""
        X = self._matrix
        if self.on_dask:
            return _on_dask(X, kernel)

        def of_block(start: int) -> tuple[Any, Any]:
            return kernel(X[:, start : min(start + _IN_MEMORY_BLOCK, self.features)], start)

        starts = range(0, self.features, _IN_MEMORY_BLOCK)
        results = map_threads(of_block, starts, on_cpu=is_numpy_array(X))
        terms, own = zip(*results, strict=True)
        return _total(terms), list(own)


def _total(terms: Sequence[Any]) -> Any:
    return sum(terms[1:], terms[0])


def _on_dask(X: DeviceArray, kernel: Kernel) -> tuple[Any, list[Any]]:
    from dask.base import compute
    from dask.delayed import delayed

    # One key for the kernel, so that its arrays travel once to each worker.
    shared = delayed(partial(as_task, kernel), traverse=False, pure=False)
    blocks = zip(X.to_delayed()[0], accumulate(X.chunks[1], initial=0), X.chunks[1], strict=False)
    call = delayed(_call, nout=2, pure=False)
    results = [tuple(call(shared, block, start)) for block, start, size in blocks if size]
    terms, own = zip(*results, strict=True)
    while len(terms) > 1:
        groups = (terms[at : at + _FAN_IN] for at in range(0, len(terms), _FAN_IN))
        terms = tuple(delayed(_total, pure=False)(group) for group in groups)
    total, *pieces = compute(terms[0], *own)
    return total, pieces


def _call(kernel: Kernel, block: DeviceArray, start: int) -> tuple[Any, Any]:
    return kernel(block, start)


def _cluster_memory() -> int:
    """0 with no Dask client, or with workers that state no limit."""
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)
    if not hasattr(client, "scheduler_info"):
        return 0
    workers = client.scheduler_info(n_workers=-1)["workers"]  # type: ignore[union-attr]
    return sum(worker["memory_limit"] or 0 for worker in workers.values())
