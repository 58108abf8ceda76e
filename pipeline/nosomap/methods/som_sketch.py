"""The early epochs of a self-organising map, on a sample of the features.

While the neighbourhood is wide, each unit averages thousands of features, and the map is smooth.
A few features in a few principal directions then place it as well as all of them do.
"""

from collections.abc import Sequence

import numpy as np
from array_api_compat import array_namespace

from nosomap.arrays import DeviceArray, Floats
from nosomap.compute.blocks import row_blocks
from nosomap.compute.devices import beside, segment_sum, to_host
from nosomap.methods.som_grid import Grid
from nosomap.methods.som_kernels import nearest, ranker

DIRECTIONS = 32
FEATURES_PER_UNIT = 100
FOR_DIRECTIONS = 2_000
_SHARDS, _SMALLEST_SHARD = 5, 500
_IN_ALL_DIRECTIONS = 3


def next_codebook(grid: Grid, sums: Floats, radius: float) -> Floats:
    """The batch rule. The last column of `sums` counts each unit's features."""
    smoothed = grid.smoothed(sums, radius)
    return smoothed[:, :-1] / smoothed[:, -1:]


def sketch(
    rows: DeviceArray,
    grid: Grid,
    radii: Sequence[float],
    rng: np.random.Generator,
    *,
    is_sample: bool,
) -> Floats:
    """A centred codebook after one epoch per radius. `rows` are as `as_rows` gives them."""
    xp, count = array_namespace(rows), rows.shape[0]
    order = beside(rows, rng.permutation(count))
    some = xp.take(rows, order[: min(count, FOR_DIRECTIONS)], axis=0)
    directions, spreads = _principal(to_host(some)[:, :-1])
    lift = np.zeros((rows.shape[1], len(spreads) + 1), np.float32)
    lift[:-1, :-1], lift[-1, -1] = directions, 1
    projected = rows @ beside(rows, lift)
    reduced = xp.take(projected, order, axis=0)

    codebook = _plane(grid, spreads)
    if not radii:
        return np.asarray(codebook @ directions.T)
    # Beside passes over all the features, a sample's epochs in every direction cost little.
    last = max(len(radii) - (_IN_ALL_DIRECTIONS if is_sample else 0), 1)
    shards = row_blocks(reduced, max(-(-count // _SHARDS), _SMALLEST_SHARD))
    sums: dict[int, Floats] = {}
    for epoch, radius in enumerate(radii[: last - 1]):
        # Units move little in one epoch, so the other shards keep the units that they had.
        turn = epoch % len(shards)
        sums[turn] = _sums(shards[turn], shards[turn], codebook, grid)
        codebook = next_codebook(grid, np.sum(list(sums.values()), axis=0), radius)
    codebook = next_codebook(grid, _sums(projected, rows, codebook, grid), radii[last - 1])
    for radius in radii[last:]:
        codebook = next_codebook(grid, _sums(rows, rows, codebook, grid), radius)
    return codebook


def _sums(matched: DeviceArray, summed: DeviceArray, codebook: Floats, grid: Grid) -> Floats:
    """Each unit's sum of the rows of `summed` whose rows of `matched` are nearest to it."""
    best = nearest(matched, beside(matched, ranker(codebook)))
    return to_host(segment_sum(summed, best, grid.units)).astype(float)


def _principal(rows: Floats) -> tuple[Floats, Floats]:
    """The leading directions, by subspace iteration, and the standard deviation along each."""
    basis = rows[:DIRECTIONS].T
    for _ in range(2):
        basis = rows.T @ (rows @ basis)
        basis = np.linalg.qr(basis / max(np.abs(basis).max(), 1e-30))[0]
    scores = (rows @ basis).astype(float)
    variances, turn = np.linalg.eigh(scores.T @ scores / len(rows))
    directions = basis @ turn[:, ::-1]
    # One sign for each, so that the map faces the same way whatever the rounding.
    directions *= np.where(directions.sum(axis=0) < 0, -1, 1)
    return directions, np.sqrt(np.maximum(variances[::-1], 0))


def _plane(grid: Grid, spreads: Floats) -> Floats:
    """Units spread over the first two directions, the grid's longer side along the first."""
    places = grid.places[:, ::-1] if grid.rows > grid.columns else grid.places
    standard = (places - places.mean(axis=0)) / np.maximum(places.std(axis=0), 1e-9)
    codebook, used = np.zeros((grid.units, len(spreads))), min(2, len(spreads))
    codebook[:, :used] = standard[:, :used] * spreads[:used]
    return codebook
