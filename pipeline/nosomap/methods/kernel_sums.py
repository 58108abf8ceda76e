"""Exact weighted kernel sums, tile by tile, on any array-API library.

Squared distances come from one matrix product, |q|² - 2 q·p + |p|², which is fast and loses
small distances to cancellation. So each tile bounds its own rounding error, and recomputes from
differences the few pairs where that error could show. If those are many, the tile moves from
float32 to float64, and from there to differences alone.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device

from nosomap.compute.blocks import Array, map_rows, row_blocks
from nosomap.errors import NosomapError

TOLERANCE = 1e-4
_QUERIES_PER_TILE = 256
_POINTS_PER_TILE = 2048
_MOST_RECOMPUTED = 1 / 64  # beyond this share of a tile, the next precision is cheaper
_FLOAT32_LOG_WEIGHTS = 40  # a wider range of weights could lift terms that float32 underflows

# The log of each kernel, from the squared distance in bandwidths.
LOG_KERNELS: dict[str, Callable[[Any, Array], Array]] = {
    "gaussian": lambda xp, d2: -0.5 * d2,
    "exponential": lambda xp, d2: -xp.sqrt(d2),
    "tophat": lambda xp, d2: _inside(xp, d2, xp.ones_like(d2)),
    "epanechnikov": lambda xp, d2: _inside(xp, d2, 1 - d2),
    "linear": lambda xp, d2: _inside(xp, d2, 1 - xp.sqrt(d2)),
    "cosine": lambda xp, d2: _inside(xp, d2, xp.cos(math.pi / 2 * xp.sqrt(d2))),
}


def _inside(xp: Any, d2: Array, height: Array) -> Array:
    return xp.log(xp.where(d2 < 1, height, xp.zeros_like(d2)))


def log_kernel_sums(
    queries: Array, points: Array, weights: Array, *, kernel: str, bandwidth: float
) -> Array:
    """log sum_j weights[j] * K(|queries[i] - points[j]| / bandwidth), for each query."""
    xp = array_namespace(queries, points)
    queries, points = (xp.astype(rows, xp.float64, copy=False) for rows in (queries, points))
    if not (xp.all(xp.isfinite(queries)) and xp.all(xp.isfinite(points))):
        raise NosomapError("X contains NaN or infinity. Drop or impute those rows first.")
    weights = xp.asarray(weights, dtype=xp.float64, device=device(points))
    if not xp.all(weights > 0):
        points, weights = points[weights > 0], weights[weights > 0]
    if 0 in (queries.shape[0], points.shape[0]):
        return xp.full(queries.shape[0], -math.inf, dtype=xp.float64, device=device(queries))
    centre = xp.mean(points, axis=0)
    pairs = zip(*(row_blocks(array, _POINTS_PER_TILE) for array in (points, weights)), strict=True)
    tiles = [_Points(xp, block, centre, bandwidth, weight) for block, weight in pairs]
    return map_rows(partial(_score_block, tiles, kernel), queries, _QUERIES_PER_TILE)


@dataclass
class _Rows:
    xp: Any
    given: Array
    centre: Array
    bandwidth: float

    def __post_init__(self) -> None:
        scaled = (self.given - self.centre) / self.bandwidth
        self.norms = self.xp.vecdot(scaled, scaled)
        self._factors = {64: self.xp.concat(self._terms(scaled, self.norms[:, None]), axis=1)}

    def _terms(self, scaled: Array, norms: Array) -> list[Array]:
        return [scaled, norms, self.xp.ones_like(norms)]

    def factor(self, bits: int) -> Array:
        """This side of the product that gives squared distances."""
        if bits not in self._factors:
            self._factors[bits] = self.xp.astype(self._factors[64], self.xp.float32)
        return self._factors[bits]


@dataclass
class _Points(_Rows):
    weights: Array

    def _terms(self, scaled: Array, norms: Array) -> list[Array]:
        return [-2 * scaled, self.xp.ones_like(norms), norms]

    @cached_property
    def log_weight_range(self) -> float:
        return float(self.xp.log(self.xp.sum(self.weights)) - self.xp.log(self.xp.min(self.weights)))

    def log_sum(self, shifted: Array, shift: Array) -> Array:
        xp, heaviest = self.xp, self.xp.max(self.weights)
        sums = xp.exp(shifted) @ xp.astype(self.weights / heaviest, shifted.dtype)
        return shift + xp.log(xp.astype(sums, xp.float64)) + xp.log(heaviest)


def _score_block(tiles: list[_Points], kernel: str, block: Array) -> Array:
    xp = tiles[0].xp
    queries = _Rows(xp, block, tiles[0].centre, tiles[0].bandwidth)
    narrow = all(tile.log_weight_range < _FLOAT32_LOG_WEIGHTS for tile in tiles)
    precisions = [32, 64] if narrow else [64]
    total = xp.full_like(queries.norms, -math.inf)
    with np.errstate(all="ignore"):  # log(0), and values that are recomputed
        for points in tiles:
            # A precision that fails on one tile is not tried on the next.
            while precisions and (sums := _by_product(queries, points, kernel, precisions[0])) is None:
                del precisions[0]
            if not precisions:
                sums = _by_differences(queries, points, kernel)
            total = xp.logaddexp(total, sums)
    return total


def _by_product(queries: _Rows, points: _Points, kernel: str, bits: int) -> Array | None:
    """The tile's log sums, or None if this precision cannot give them cheaply."""
    xp, log_kernel = queries.xp, LOG_KERNELS[kernel]
    left = queries.factor(bits)
    # Rounding errors of a dot product add like a random walk; this is over five sigma of it.
    steps = 4 + 1.25 * math.sqrt(left.shape[1])
    error = steps * float(xp.finfo(left.dtype).eps) / 2 * (queries.norms + xp.max(points.norms))
    if not xp.all(error < 1):
        return None
    d2 = left @ points.factor(bits).T
    nearest = xp.astype(xp.min(d2, axis=1), xp.float64)
    limit = _doubtful_below(xp, kernel, xp.abs(nearest), error, points.log_weight_range)

    shift = _finite(xp, log_kernel(xp, xp.abs(nearest)))
    shift = xp.astype(xp.astype(shift, d2.dtype), xp.float64)
    shifted = log_kernel(xp, d2)
    shifted -= xp.astype(shift, d2.dtype)[:, None]
    if xp.any(nearest < limit):
        doubtful = d2 < xp.astype(limit, d2.dtype)[:, None]
        (pairs,) = xp.nonzero(xp.reshape(doubtful, (-1,)))
        if pairs.shape[0] > max(_MOST_RECOMPUTED * d2.shape[1], 2) * d2.shape[0]:
            return None
        row, column = pairs // d2.shape[1], pairs % d2.shape[1]
        gaps = xp.take(queries.given, row, axis=0)
        gaps -= xp.take(points.given, column, axis=0)
        exact = log_kernel(xp, xp.vecdot(gaps, gaps) / points.bandwidth**2)
        shifted[doubtful] = xp.astype(exact - xp.take(shift, row), d2.dtype)
    return points.log_sum(shifted, shift)


def _doubtful_below(xp: Any, kernel: str, nearest: Array, error: Array, log_weights: float) -> Array:
    """Per query, the squared distance under which an error of `error` could change the result."""
    if kernel not in ("gaussian", "exponential"):
        return 1 + error  # whatever may lie inside the support
    # The most that a log kernel can be off, and how far below the nearest point's it must lie
    # for all such errors together to stay under a tenth of the tolerance.
    off = error / 2 if kernel == "gaussian" else xp.sqrt(error)
    negligible = xp.clip(log_weights + xp.log(10 * off / TOLERANCE), min=0.0) + 3 * off
    if kernel == "gaussian":
        return xp.where(off > TOLERANCE, nearest + 2 * negligible, xp.full_like(off, -math.inf))
    # An error e in d² is an error e / 2d in d.
    accurate_from = error / (2 * TOLERANCE)
    return xp.minimum(accurate_from, xp.sqrt(nearest) + negligible) ** 2 + error


def _by_differences(queries: _Rows, points: _Points, kernel: str) -> Array:
    xp = queries.xp
    gaps = (points.given - queries.given[row, :] for row in range(queries.given.shape[0]))
    d2 = xp.stack([xp.vecdot(gap, gap) for gap in gaps]) / points.bandwidth**2
    logs = LOG_KERNELS[kernel](xp, d2)
    shift = _finite(xp, xp.max(logs, axis=1))
    return points.log_sum(logs - shift[:, None], shift)


def _finite(xp: Any, values: Array) -> Array:
    return xp.where(xp.isfinite(values), values, xp.zeros_like(values))
