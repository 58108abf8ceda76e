"""Exact weighted kernel sums, tile by tile, on any array-API library.

Squared distances come from one matrix product, |q|² - 2 q·p + |p|², which is fast and loses
small distances to cancellation. So each tile bounds its own rounding error, and recomputes from
differences the few pairs where that error could show. If those are many, the tile moves from
float32 to float64, and from there to differences alone.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from array_api_compat import array_namespace, device, is_numpy_array

from nosomap.arrays import DeviceArray
from nosomap.compute.blocks import map_rows, row_blocks
from nosomap.compute.devices import together
from nosomap.errors import NosomapError

TOLERANCE = 1e-4
_MOST_RECOMPUTED = 1 / 32  # beyond this share of a tile, the next precision is cheaper
_LOG_RANGE = {32: 70, 64: 680}  # how far below its largest term a sum still has every digit

# Minus the log of each kernel, from the squared distance in bandwidths.
FALLS: dict[str, Callable[[Any, DeviceArray], DeviceArray]] = {
    "gaussian": lambda xp, d2: 0.5 * d2,
    "exponential": lambda xp, d2: xp.sqrt(d2),
    "tophat": lambda xp, d2: _inside(xp, d2, xp.ones_like(d2)),
    "epanechnikov": lambda xp, d2: _inside(xp, d2, 1 - d2),
    "linear": lambda xp, d2: _inside(xp, d2, 1 - xp.sqrt(d2)),
    "cosine": lambda xp, d2: _inside(xp, d2, xp.cos(math.pi / 2 * xp.sqrt(d2))),
}


class _Tile(NamedTuple):
    queries: int
    points: int
    pairs: int  # recomputed in one step


# A core's cache, and enough work to hide the launch of each of a GPU's kernels.
_CPU_TILE, _GPU_TILE = _Tile(256, 2048, 512), _Tile(4096, 16_384, 65_536)


def _tile(like: DeviceArray) -> _Tile:
    return _CPU_TILE if is_numpy_array(like) else _GPU_TILE


def _inside(xp: Any, d2: DeviceArray, height: DeviceArray) -> DeviceArray:
    return -xp.log(xp.where(d2 < 1, height, xp.zeros_like(d2)))


def log_kernel_sums(
    queries: DeviceArray,
    points: DeviceArray,
    weights: DeviceArray,
    *,
    kernel: str,
    bandwidth: float,
) -> DeviceArray:
    """log sum_j weights[j, k] * K(|queries[i] - points[j]| / bandwidth), of shape (i, k).

    Several columns of weights share the work on the distances.
    """
    queries, points = together(queries, points)
    xp = array_namespace(queries, points)
    queries, points = (xp.astype(rows, xp.float64, copy=False) for rows in (queries, points))
    weights = xp.asarray(weights, dtype=xp.float64, device=device(points))
    if not xp.all(weighed := xp.any(weights > 0, axis=1)):
        points, weights = points[weighed], weights[weighed]
    if 0 in (queries.shape[0], points.shape[0]):
        shape = queries.shape[0], weights.shape[1]
        return xp.full(shape, -math.inf, dtype=xp.float64, device=device(queries))

    with np.errstate(all="ignore"):
        centre = xp.mean(points, axis=0)
        blocks = (row_blocks(array, _tile(points).points) for array in (points, weights))
        tiles = [_Points(xp, p, centre, bandwidth, w) for p, w in zip(*blocks, strict=True)]
        # How far the term that decides a sum can lie below the nearest point's term.
        lightest = xp.min(xp.where(weights > 0, weights, xp.full_like(weights, math.inf)))
        log_range = float(xp.log(xp.sum(weights)) - xp.log(lightest))
        if not xp.all(weights > 0):  # The nearest point may then count for nothing.
            radii = (xp.max(xp.linalg.vector_norm(x - centre, axis=1)) for x in (queries, points))
            log_range += float(FALLS[kernel](xp, (sum(radii) / bandwidth) ** 2))
    if weights.shape[1] > 1 and log_range > _LOG_RANGE[64]:
        alone = partial(log_kernel_sums, queries, points, kernel=kernel, bandwidth=bandwidth)
        return xp.concat([alone(weights[:, k : k + 1]) for k in range(weights.shape[1])], axis=1)
    return map_rows(partial(_score_block, tiles, kernel, log_range), queries, _tile(points).queries)


class _Rows:
    """One side of the product that gives squared distances."""

    def __init__(self, xp: Any, given: DeviceArray, centre: DeviceArray, bandwidth: float) -> None:
        self.xp, self.given, self.centre, self.bandwidth = xp, given, centre, bandwidth
        self._scaled = (given - centre) / bandwidth
        self.norms = xp.vecdot(self._scaled, self._scaled)
        if not xp.all(xp.isfinite(self.norms)):
            raise NosomapError("X contains NaN or infinity. Drop or impute those rows first.")
        self._factors: dict[int, DeviceArray] = {}

    def factor(self, bits: int) -> DeviceArray:
        if bits not in self._factors:
            kind = getattr(self.xp, f"float{bits}")
            parts = (self.xp.astype(part, kind) for part in (self._scaled, self.norms[:, None]))
            self._factors[bits] = self.xp.concat(self._terms(*parts), axis=1)
        return self._factors[bits]

    def _terms(self, scaled: DeviceArray, norms: DeviceArray) -> list[DeviceArray]:
        return [-2 * scaled, norms, self.xp.ones_like(norms)]


class _Points(_Rows):
    def __init__(
        self,
        xp: Any,
        given: DeviceArray,
        centre: DeviceArray,
        bandwidth: float,
        weights: DeviceArray,
    ) -> None:
        super().__init__(xp, given, centre, bandwidth)
        self._log_heaviest = xp.log(xp.max(weights))
        self._weights = weights / xp.max(weights)

    def _terms(self, scaled: DeviceArray, norms: DeviceArray) -> list[DeviceArray]:
        return [scaled, self.xp.ones_like(norms), norms]

    def log_sums(self, logs: DeviceArray, least_fall: DeviceArray) -> DeviceArray:
        """`logs` are log kernels, each row raised by its `least_fall` so that none underflows."""
        xp = self.xp
        sums = xp.exp(logs) @ xp.astype(self._weights, logs.dtype)
        return xp.log(xp.astype(sums, xp.float64)) + (self._log_heaviest - least_fall)[:, None]


def _score_block(
    tiles: list[_Points], kernel: str, log_range: float, block: DeviceArray
) -> DeviceArray:
    with np.errstate(all="ignore"):  # log(0), and values that are recomputed
        queries = _Queries(block, tiles[0], kernel, log_range)
        total = queries.log_sums(tiles[0])
        for points in tiles[1:]:
            total = queries.xp.logaddexp(total, queries.log_sums(points))
    return total


class _Queries(_Rows):
    """A block of queries on its way through the tiles of points."""

    def __init__(self, given: DeviceArray, like: _Rows, kernel: str, log_range: float) -> None:
        super().__init__(like.xp, given, like.centre, like.bandwidth)
        self._kernel, self._log_range = kernel, log_range
        self._fall = partial(FALLS[kernel], self.xp)
        self._precisions = [bits for bits, most in _LOG_RANGE.items() if log_range < most]
        self._nearest = self.xp.full_like(self.norms, math.inf)

    def log_sums(self, points: _Points) -> DeviceArray:
        while self._precisions:
            if (sums := self._by_product(points, self._precisions[0])) is not None:
                return sums
            del self._precisions[0]  # What failed on this tile is not tried on the next.
        return self._by_differences(points)

    def _by_product(self, points: _Points, bits: int) -> DeviceArray | None:
        """The tile's log sums, or None if this precision cannot give them cheaply."""
        xp, left = self.xp, self.factor(bits)
        # Rounding errors of a dot product add like a random walk; this is over five sigma of it.
        roundings = 4 + 1.25 * math.sqrt(left.shape[1])
        error = (
            roundings * float(xp.finfo(left.dtype).eps) / 2 * (self.norms + xp.max(points.norms))
        )
        if not xp.all(error < 1):
            return None
        d2 = left @ points.factor(bits).T
        nearest = xp.min(d2, axis=1)
        self._nearest = xp.minimum(self._nearest, xp.astype(xp.abs(nearest), xp.float64) + error)
        limit = xp.astype(self._doubtful_below(error), d2.dtype)

        least_fall = self._finite(self._fall(xp.abs(nearest)))
        logs = least_fall[:, None] - self._fall(d2)
        least_fall = xp.astype(least_fall, xp.float64)
        if xp.any(nearest < limit):
            doubtful = d2 < limit[:, None]
            (pairs,) = xp.nonzero(xp.reshape(doubtful, (-1,)))
            if pairs.shape[0] > max(_MOST_RECOMPUTED * d2.shape[1], 2) * d2.shape[0]:
                return None
            steps = [self._exact(points, step) for step in row_blocks(pairs, _tile(d2).pairs)]
            exact = xp.take(least_fall, pairs // d2.shape[1]) - self._fall(xp.concat(steps))
            logs[doubtful] = xp.astype(exact, d2.dtype)
        return points.log_sums(logs, least_fall)

    def _doubtful_below(self, error: DeviceArray) -> DeviceArray:
        """Per query, the squared distance under which `error` in it could change the result."""
        xp, gaussian = self.xp, self._kernel == "gaussian"
        if not gaussian and self._kernel != "exponential":
            return 1 + error  # whatever may lie inside the support
        # The most that a log kernel can be off, and how far below the nearest point's it must
        # lie for all such errors together to stay under a tenth of the tolerance.
        off = error / 2 if gaussian else xp.sqrt(error)
        negligible = xp.abs(self._log_range + xp.log(10 * off / TOLERANCE)) + off
        if gaussian:
            never = xp.full_like(off, -math.inf)
            return xp.where(off > TOLERANCE, self._nearest + 2 * negligible, never)
        accurate_from = error / (2 * TOLERANCE)  # An error e in d² is an error e / 2d in d.
        return xp.minimum(accurate_from, xp.sqrt(self._nearest) + negligible) ** 2 + error

    def _exact(self, points: _Points, pairs: DeviceArray) -> DeviceArray:
        """Squared distances of some pairs, given as flat places in the tile."""
        xp, width = self.xp, points.given.shape[0]
        gaps = xp.take(self.given, pairs // width, axis=0)
        gaps -= xp.take(points.given, pairs % width, axis=0)
        return xp.vecdot(gaps, gaps) / self.bandwidth**2

    def _by_differences(self, points: _Points) -> DeviceArray:
        xp = self.xp
        gaps = (points.given - self.given[row, :] for row in range(self.given.shape[0]))
        falls = self._fall(xp.stack([xp.vecdot(gap, gap) for gap in gaps]) / self.bandwidth**2)
        least_fall = self._finite(xp.min(falls, axis=1))
        return points.log_sums(least_fall[:, None] - falls, least_fall)

    def _finite(self, values: DeviceArray) -> DeviceArray:
        return self.xp.where(self.xp.isfinite(values), values, self.xp.zeros_like(values))
