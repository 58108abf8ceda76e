"""Maps a kernel over blocks of rows: on threads in memory, or lazily over Dask chunks."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from threading import RLock
from typing import Any
from uuid import uuid4

from array_api_compat import array_namespace, is_dask_array, is_numpy_array
from threadpoolctl import ThreadpoolController

from nosomap.arrays import DeviceArray
from nosomap.compute.memory import reuse_freed_memory
from nosomap.compute.threads import as_task, inside_task, thread_budget

_CHUNK_VALUES = 1 << 21  # of an array in memory: small enough for workers to share evenly
_card = RLock()  # Threads would gain nothing on one GPU, and each would hold its own tiles.


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


def row_blocks(rows: DeviceArray, size: int) -> list[DeviceArray]:
    count = rows.shape[0]
    return [rows[at : min(at + size, count), ...] for at in range(0, count, size)]


def map_rows(
    kernel: Callable[[DeviceArray], DeviceArray], rows: DeviceArray, block_size: int
) -> DeviceArray:
    """Concatenate `kernel(block)` over blocks whose edges do not depend on the threads."""
    results = map_threads(kernel, row_blocks(rows, block_size), on_cpu=is_numpy_array(rows))
    return array_namespace(rows).concat(results)


def map_threads(kernel: Callable[[Any], Any], blocks: Sequence[Any], *, on_cpu: bool) -> list[Any]:
    reuse_freed_memory()
    if not on_cpu:
        with _card:
            return [kernel(block) for block in blocks]
    if inside_task() or len(blocks) == 1:
        return [kernel(block) for block in blocks]
    # Whole blocks per thread also spread the element-wise work, which BLAS's own threads do not.
    with _pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(thread_budget()) as pool:
        return list(pool.map(kernel, blocks))


def map_chunk_pairs(
    kernel: Callable[[DeviceArray, DeviceArray, DeviceArray], DeviceArray],
    rows: DeviceArray,
    others: DeviceArray,
    weights: DeviceArray,
) -> DeviceArray:
    """A lazy array of shape (rows, chunks of `others`): one column per pair of row chunks."""
    import dask.array as da

    def chunked(array: DeviceArray) -> DeviceArray:
        if is_dask_array(array):
            return array.rechunk({1: -1})
        # `from_array` would first copy the whole.
        blocks = row_blocks(array, array.shape[0] // (array.size // _CHUNK_VALUES + 1) + 1)
        name, sizes = f"rows-{uuid4().hex}", tuple(block.shape[0] for block in blocks)
        graph = {(name, at, 0): block for at, block in enumerate(blocks)}
        return da.Array(graph, name, (sizes, array.shape[1:]), meta=array[:0, :0])

    rows, others = chunked(rows), chunked(others)
    return da.blockwise(
        partial(as_task, kernel),
        "ij",
        *(rows, "id", others, "jd", da.from_array(weights, chunks=(others.chunks[0], -1)), "jk"),
        concatenate=True,
        adjust_chunks={"j": 1},
        meta=rows._meta.astype("float64"),
    )
