"""Map-reduce over blocks of a matrix's features, in memory or on Dask's workers."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any

from array_api_compat import is_dask_array, is_numpy_array

from nosomap.arrays import DeviceArray
from nosomap.compute.blocks import map_threads
from nosomap.compute.threads import as_task

# (block of samples x features, its first feature) -> (a term of the sum, the block's own result)
Kernel = Callable[[DeviceArray, int], tuple[Any, Any]]
Reduced = tuple[Any, list[Any]]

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

    def reduce(self, kernel: Kernel) -> Reduced:
        """The sum of the blocks' terms, and their own results in order."""
        X = self._matrix
        if self.on_dask:
            return _on_dask(X, kernel)

        def of_block(start: int) -> Reduced:
            return _call(kernel, X[:, start : min(start + _IN_MEMORY_BLOCK, self.features)], start)

        starts = range(0, self.features, _IN_MEMORY_BLOCK)
        return _combined(*map_threads(of_block, starts, on_cpu=is_numpy_array(X)))


def _call(kernel: Kernel, block: DeviceArray, start: int) -> Reduced:
    term, own = kernel(block, start)
    return term, [own]


def _combined(*parts: Reduced) -> Reduced:
    first, *terms = (term for term, _ in parts)
    return sum(terms, first), [each for _, own in parts for each in own]


def _on_dask(X: DeviceArray, kernel: Kernel) -> Reduced:
    from dask.delayed import delayed

    # One key for the kernel, so that its arrays travel once to each worker.
    shared = delayed(partial(as_task, kernel), traverse=False, pure=False)
    starts = accumulate(X.chunks[1], initial=0)
    blocks = zip(X.to_delayed(optimize_graph=False)[0], starts, X.chunks[1], strict=False)
    call, combine = (delayed(function, pure=False) for function in (_call, _combined))
    parts = [call(shared, block, start) for block, start, size in blocks if size]
    while len(parts) > 1:
        parts = [combine(*parts[at : at + _FAN_IN]) for at in range(0, len(parts), _FAN_IN)]
    reduced: Reduced = parts[0].compute()
    return reduced


def _cluster_memory() -> int:
    """0 with no Dask client, or with workers that state no limit."""
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)
    if not hasattr(client, "scheduler_info"):
        return 0
    workers = client.scheduler_info(n_workers=-1)["workers"]  # type: ignore[union-attr]
    return sum(worker["memory_limit"] or 0 for worker in workers.values())
