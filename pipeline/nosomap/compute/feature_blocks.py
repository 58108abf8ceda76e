"""Map-reduce over blocks of a matrix's features, in memory or on Dask's workers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate
from operator import add
from typing import Any, Self

import numpy as np
from array_api_compat import is_dask_array, is_numpy_array

from nosomap.arrays import DeviceArray
from nosomap.compute.blocks import map_threads
from nosomap.compute.placement import cluster_memory, current_client, futures_by_key, on_each_thread
from nosomap.compute.threads import as_task

# (block of samples x features, its first feature) -> (a term of the sum, the block's own result)
Kernel = Callable[[DeviceArray, int], tuple[Any, Any]]

_CPU_BLOCK = 32_768
_FAN_IN = 8
_SHARE_KEPT = 0.4  # Dask starts to spill at 0.6 of a worker's memory.


class FeatureBlocks:
    """X is samples x features. No result depends on the workers, or on which has what."""

    def __init__(self, X: DeviceArray) -> None:
        self.samples, self.features = X.shape
        self.on_dask = is_dask_array(X)
        self._matrix = X.rechunk({0: -1}) if self.on_dask else X

    def keep(self) -> None:
        """Leave the blocks on the workers if they fit. Otherwise each pass makes them again."""
        if self.on_dask and self._matrix.nbytes <= _SHARE_KEPT * cluster_memory():
            self._matrix = self._matrix.persist()

    def reduce(self, kernel: Kernel) -> tuple[Any, list[Any]]:
        """The sum of the blocks' terms, and their own results in order."""
        done = (_on_dask if self.on_dask else _in_memory)(self._matrix, kernel)
        return done.total + done.lost, [done.own[start] for start in sorted(done.own)]


@dataclass(frozen=True)
class _Reduced:
    """`lost` is what rounding took from `total`. With it, a sum is the same in any order."""

    total: Any
    lost: Any
    own: dict[int, Any]

    def __add__(self, other: Self) -> "_Reduced":
        with np.errstate(invalid="ignore"):  # The caller refuses sums that are not finite.
            total = self.total + other.total
            added = total - self.total  # Knuth's two-sum
            lost = (self.total - (total - added)) + (other.total - added) + self.lost + other.lost
        # Sums of float32 values seldom lose anything, and zeros need not travel.
        return _Reduced(total, lost if np.any(lost) else 0, self.own | other.own)


def _combined(*parts: _Reduced) -> _Reduced:
    return reduce(add, parts)


def _of_block(kernel: Kernel, block: DeviceArray, start: int) -> _Reduced:
    term, own = kernel(block, start)
    return _Reduced(term, 0, {start: own})


def _of_blocks(kernel: Kernel, blocks: Mapping[int, DeviceArray]) -> _Reduced:
    return reduce(add, (_of_block(kernel, block, start) for start, block in blocks.items()))


def _in_memory(X: DeviceArray, kernel: Kernel) -> _Reduced:
    on_cpu, features = is_numpy_array(X), X.shape[1]
    size = _CPU_BLOCK if on_cpu else features

    def of_block(start: int) -> _Reduced:
        return _of_block(kernel, X[:, start : min(start + size, features)], start)

    return _combined(*map_threads(of_block, range(0, features, size), on_cpu=on_cpu))


def _on_dask(X: DeviceArray, kernel: Kernel) -> _Reduced:
    from dask.delayed import delayed

    kernel, sizes = partial(as_task, kernel), X.chunks[1]
    starts = {at: start for at, start in enumerate(accumulate(sizes[:-1], initial=0)) if sizes[at]}
    if (client := current_client()) and (held := futures_by_key(X)):
        # One task per thread spares the scheduler, and each worker sends one sum.
        blocks = {start: held[X.name, 0, at] for at, start in starts.items()}
        parts = on_each_thread(client, partial(_of_blocks, kernel), blocks)
        parts = _fanned_in(parts, partial(client.submit, _combined, pure=False))
        return _combined(*client.gather(parts))

    # One key for the kernel, so that its arrays travel once to each worker.
    shared, lazy = delayed(kernel, traverse=False, pure=False), X.to_delayed(optimize_graph=False)
    call, combine = (delayed(function, pure=False) for function in (_of_block, _combined))
    parts = [call(shared, lazy[0, at], start) for at, start in starts.items()]
    reduced: _Reduced = combine(*_fanned_in(parts, combine)).compute()
    return reduced


def _fanned_in(parts: list[Any], combine: Callable[..., Any]) -> list[Any]:
    while len(parts) > _FAN_IN:
        parts = [combine(*parts[at : at + _FAN_IN]) for at in range(0, len(parts), _FAN_IN)]
    return parts
