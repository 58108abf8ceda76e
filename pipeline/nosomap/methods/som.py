"""The feature self-organising map of Li, Liu and Han (2022)."""

import hashlib
from functools import partial
from numbers import Integral
from typing import Any, Protocol, Self

import numpy as np
from array_api_compat import array_namespace
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from nosomap.arrays import Array, DeviceArray, Floats
from nosomap.compute.devices import beside, to_host
from nosomap.compute.feature_blocks import FeatureBlocks
from nosomap.errors import NosomapError
from nosomap.methods import som_kernels as kernels
from nosomap.methods.array_input import validated
from nosomap.methods.som_grid import Grid, Topology
from nosomap.methods.som_sketch import FEATURES_PER_UNIT, FOR_DIRECTIONS, next_codebook, sketch

MAX_UNITS = 10_000
_SKETCH_VALUES = 25_000_000
_SHARE_DECAYING = 0.8


class Checkpoint(Protocol):
    def __contains__(self, key: str, /) -> bool: ...
    def __getitem__(self, key: str, /) -> Array: ...
    def __setitem__(self, key: str, array: Array, /) -> None: ...


class FeatureSOM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A batch self-organising map whose inputs are the features, each a vector over the samples.

    X is samples x features: NumPy, a frame, CuPy, or a Dask array of either, which is never
    gathered. The Gaussian neighbourhood's radius decays exponentially from a quarter of the grid
    to `radius`. The last `full_epochs` are passes over every feature; the ones before use a
    sample of them. Training stops early once, at the last radius, a pass moves the units by less
    than `tol` times the features' spread.

    Fitted: `codebook_`, units x samples on a row-major grid; each feature's `best_units_`;
    `quantisation_error_`, its mean distance to that unit; `topographic_error_`, the share of
    features whose two best units do not touch; `movement_` in each pass; and `converged_`.
    """

    def __init__(
        self,
        grid: tuple[int, int] = (20, 20),
        epochs: int = 30,
        *,
        topology: Topology = "rectangular",
        radius: float = 0.9,
        full_epochs: int = 2,
        tol: float = 0.01,
        random_state: Any = None,
    ) -> None:
        self.grid = grid
        self.epochs = epochs
        self.topology = topology
        self.radius = radius
        self.full_epochs = full_epochs
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: DeviceArray, y: Any = None, *, checkpoint: Checkpoint | None = None) -> Self:
        """`checkpoint` is any mapping that stores arrays. A fit on the same X resumes from it."""
        grid = self.grid_ = self._checked_grid()
        blocks = FeatureBlocks(self._validated(X, reset=True))
        blocks.keep()
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        decaying = max(round(_SHARE_DECAYING * self.epochs), 1)
        first = max(grid.rows / 4, grid.columns / 4, self.radius)
        radii = np.full(self.epochs, float(self.radius))
        radii[:decaying] = np.geomspace(self.radius, first, decaying)[::-1]
        early = max(self.epochs - self.full_epochs, 0)

        size = min(
            FEATURES_PER_UNIT * grid.units, max(_SKETCH_VALUES // blocks.samples, grid.units)
        )
        rows, centre, spread = _sample(blocks, size if early else FOR_DIRECTIONS, rng)
        is_sample = rows.shape[0] < blocks.features
        codebook = sketch(rows, grid, radii[:early].tolist(), rng, is_sample=is_sample)
        del rows

        self.movement_: list[float] = []
        for radius in radii[early:]:
            sums, self.members_ = _epoch(blocks, centre, codebook, checkpoint)
            before, codebook = codebook, next_codebook(grid, sums, radius)
            moved = np.sqrt(((codebook - before) ** 2).sum() / grid.units)
            self.movement_.append(float(moved / spread) if spread else 0.0)
            self.converged_ = bool(radius == radii[-1] and self.movement_[-1] < self.tol)
            if self.converged_:
                break
        self.codebook_, self._n_features_out = codebook + centre, grid.units
        totals, best = blocks.reduce(
            partial(kernels.errors, centre, kernels.ranker(codebook), grid)
        )
        self.quantisation_error_, self.topographic_error_ = (totals / blocks.features).tolist()
        self.best_units_ = np.concatenate(best)
        return self

    def transform(self, X: DeviceArray) -> Floats:
        """pMAPs, samples x units: the smoothed mean over each unit's features in the last epoch."""
        check_is_fitted(self)
        blocks = FeatureBlocks(self._validated(X, reset=False))
        sums = blocks.reduce(partial(kernels.unit_sums, self.members_, self.grid_.units))[0]
        return next_codebook(self.grid_, _finite(sums), self.radius).T

    def fit_transform(self, X: DeviceArray, y: Any = None, **settings: Any) -> Floats:
        return np.array(self.fit(X, **settings).codebook_.T)

    def _validated(self, X: DeviceArray, *, reset: bool) -> DeviceArray:
        # Values are checked through their sums, which spares a pass.
        floats = [np.float64, np.float32, np.int8, np.uint8]
        return validated(self, X, reset=reset, dtype=floats, ensure_all_finite=False)

    def _checked_grid(self) -> Grid:
        sides = tuple(self.grid) if isinstance(self.grid, tuple | list) else ()
        whole = len(sides) == 2 and all(isinstance(s, Integral) and int(s) > 0 for s in sides)
        if not whole or not 2 <= sides[0] * sides[1] <= MAX_UNITS:
            raise NosomapError(
                f"grid is {self.grid!r}. Give (rows, columns), with 2 to {MAX_UNITS:,} units."
            )
        if self.topology not in ("rectangular", "hexagonal"):
            raise NosomapError(f"topology is {self.topology!r}. Give rectangular or hexagonal.")
        for name in ("epochs", "full_epochs"):
            if not isinstance(value := getattr(self, name), Integral) or int(value) < 1:
                raise NosomapError(f"{name} is {value!r}. Give 1 or more.")
        if not self.radius > 0:
            raise NosomapError(f"radius is {self.radius!r}. Give a positive number.")
        return Grid(sides[0], sides[1], self.topology)


def _sample(
    blocks: FeatureBlocks, size: int, rng: np.random.Generator
) -> tuple[DeviceArray, Floats, float]:
    """A bounded sample of the features as rows, their centre, and their RMS distance from it."""
    wanted = np.arange(min(blocks.features, size))
    if size < blocks.features:
        wanted = np.sort(rng.choice(blocks.features, size, replace=False))
    pieces = blocks.reduce(partial(kernels.take_features, wanted, blocks.on_dask))[1]
    xp = array_namespace(pieces[0])
    taken = pieces[0] if len(pieces) == 1 else xp.concat(pieces, axis=1)
    total = xp.sum(taken, axis=1, dtype=xp.float64)
    # Exact in float32, so that both precisions of X subtract the same centre.
    centre = (_finite(to_host(total)) / len(wanted)).astype(np.float32).astype(float)
    rows = kernels.as_rows(taken, beside(taken, centre))
    squares = xp.sum(xp.vecdot(rows[:, :-1], rows[:, :-1]), dtype=xp.float64)
    return rows, centre, float(np.sqrt(_finite(float(squares)) / len(wanted)))


def _epoch(
    blocks: FeatureBlocks, centre: Floats, codebook: Floats, checkpoint: Checkpoint | None
) -> tuple[Floats, kernels.Units]:
    ranks = kernels.ranker(codebook)
    key = ""
    if checkpoint is not None:
        # The codebook stands for the settings, the seed, and a sample of the data.
        key = f"{hashlib.sha256(ranks.tobytes()).hexdigest()[:16]}-{blocks.features}"
        if f"{key}-sums" in checkpoint:
            return checkpoint[f"{key}-sums"], checkpoint[f"{key}-units"]
    sums, pieces = blocks.reduce(partial(kernels.epoch_sums, centre, ranks))
    sums, units = _finite(sums), np.concatenate(pieces)
    if checkpoint is not None:
        checkpoint[f"{key}-units"] = units
        checkpoint[f"{key}-sums"] = sums
    return sums, units


def _finite(values: Any) -> Any:
    if not np.isfinite(values).all():
        raise NosomapError(
            "X holds NaN or infinite values, or values too large to square. Fill the missing "
            "ones first, as nosomap.Preparation does."
        )
    return values
