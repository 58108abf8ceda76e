"""What one block of features adds to a self-organising map, on any array-API library.

A block is samples x features. Inside, features are rows: centred, in float32, and with a last
column of ones. One product then ranks the units, and one segment sum gives sums and counts.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device, is_numpy_array
from numpy.typing import NDArray

from nosomap.arrays import DeviceArray, Floats, Rows
from nosomap.compute.devices import beside, segment_sum, to_host
from nosomap.methods.som_grid import Grid

Units = NDArray[np.int32]

_CPU_SCORES, _GPU_SCORES = 1 << 18, 1 << 25  # per tile: a core's cache, and 128 MB


def as_rows(block: DeviceArray, centre: DeviceArray) -> DeviceArray:
    xp, (samples, features) = array_namespace(block), block.shape
    rows = xp.empty((features, samples + 1), dtype=xp.float32, device=device(block))
    exact = xp.float32 if block.dtype == xp.float32 else xp.float64
    with np.errstate(invalid="ignore"):  # The caller refuses sums that are not finite.
        centred = xp.astype(block, exact, copy=False).T - xp.astype(centre, exact)
    rows[:, :samples] = xp.astype(centred, xp.float32, copy=False)
    rows[:, samples] = 1
    return rows


def ranker(codebook: Floats) -> NDArray[np.float32]:
    """rows @ this is largest at the nearest unit: x·w - |w|² / 2."""
    halves = np.einsum("ud,ud->u", codebook, codebook) / 2
    return np.vstack([codebook.T, -halves], dtype=np.float32, casting="same_kind")


def _edges(like: DeviceArray, count: int, units: int) -> Iterator[slice]:
    step = max((_CPU_SCORES if is_numpy_array(like) else _GPU_SCORES) // units, 64)
    return (slice(at, min(at + step, count)) for at in range(0, count, step))


def nearest(rows: DeviceArray, ranks: DeviceArray) -> DeviceArray:
    xp = array_namespace(rows)
    tiles = _edges(rows, rows.shape[0], ranks.shape[1])
    return xp.concat([xp.argmax(rows[tile, :] @ ranks, axis=1) for tile in tiles])


def _tiles(block: DeviceArray, centre: Floats, units: int) -> Iterator[tuple[slice, DeviceArray]]:
    offset = beside(block, centre)
    for tile in _edges(block, block.shape[1], units // 4 + 1):
        yield tile, as_rows(block[:, tile], offset)


def take_features(
    wanted: Rows, travels: bool, block: DeviceArray, start: int
) -> tuple[int, DeviceArray]:
    """What `travels` to a Dask client goes as NumPy, since the client may have no GPU."""
    first, last = np.searchsorted(wanted, [start, start + block.shape[1]])
    if last - first < block.shape[1]:
        block = array_namespace(block).take(
            block, beside(block, wanted[first:last] - start), axis=1
        )
    return 0, to_host(block) if travels else block


def epoch_sums(
    centre: Floats, ranks: NDArray[np.float32], block: DeviceArray, start: int
) -> tuple[Floats, Units]:
    """Each unit's sum and count of the features nearest to it, and those units."""
    xp, units, here = array_namespace(block), ranks.shape[1], beside(block, ranks)
    sums, found = beside(block, np.zeros(ranks.shape[::-1])), []
    for _, rows in _tiles(block, centre, units):
        found.append(nearest(rows, here))
        sums += xp.astype(segment_sum(rows, found[-1], units), xp.float64)
    return to_host(sums), to_host(xp.concat(found)).astype(np.int32)


def unit_sums(assigned: Units, units: int, block: DeviceArray, start: int) -> tuple[Floats, None]:
    """As `epoch_sums`, for features whose units are settled. The sums are not centred."""
    xp, size = array_namespace(block), block.shape[1]
    centre = np.nan_to_num(to_host(block[:, 0]).astype(float), posinf=0, neginf=0)
    own = beside(block, assigned[start : start + size])
    sums = beside(block, np.zeros((units, len(centre) + 1)))
    for tile, rows in _tiles(block, centre, units):
        sums += xp.astype(segment_sum(rows, own[tile], units), xp.float64)
    total = to_host(sums)
    total[:, :-1] += total[:, -1:] * centre
    return total, None


def errors(
    centre: Floats, ranks: NDArray[np.float32], grid: Grid, block: DeviceArray, start: int
) -> tuple[Floats, Units]:
    """The sum of distances to the best units, the count of those apart from the second best."""
    xp, here = array_namespace(block), beside(block, ranks)
    codebook = beside(block, np.vstack([ranks[:-1], np.ones_like(ranks[0])]).T.copy())
    distance, best, second = 0.0, [], []
    for _, rows in _tiles(block, centre, grid.units):
        for tile in _edges(rows, rows.shape[0], grid.units):
            scores = rows[tile, :] @ here
            best.append(xp.argmax(scores, axis=1))
            second.append(xp.argmax(_without(scores, best[-1]), axis=1))
            # From differences, since the scores have lost the small distances.
            apart = rows[tile, :] - xp.take(codebook, best[-1], axis=0)
            distance += xp.sum(xp.sqrt(xp.vecdot(apart, apart)), dtype=xp.float64)
    first, other = (to_host(xp.concat(units)) for units in (best, second))
    return np.array([float(distance), (~grid.adjacent(first, other)).sum()]), first.astype(np.int32)


def _without(scores: DeviceArray, columns: DeviceArray) -> Any:
    if is_numpy_array(scores):
        scores[np.arange(len(scores)), columns] = -np.inf
        return scores
    xp = array_namespace(scores)
    each = xp.arange(scores.shape[1], dtype=columns.dtype, device=device(scores))
    return xp.where(each == columns[:, None], -xp.inf, scores)
