"""Kernel density estimation that stays exact in high dimensions."""

import math
from functools import partial, reduce
from numbers import Real
from typing import Any, Self

import numpy as np
from array_api_compat import is_dask_array, is_numpy_array
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from nosomap.arrays import DeviceArray
from nosomap.compute.blocks import map_chunk_pairs
from nosomap.compute.devices import to_host
from nosomap.errors import NosomapError, suggest
from nosomap.methods.array_input import validated
from nosomap.methods.kernel_sums import FALLS, log_kernel_sums


class KernelDensity(DensityMixin, BaseEstimator):
    """Euclidean kernel density over all pairs, within 1e-4 of the exact log density.

    `kernel` and `bandwidth` (a number, "scott" or "silverman") are as in scikit-learn.
    X is samples x features: NumPy, a frame, CuPy or Dask. A Dask array is never
    gathered; scoring one gives a lazy Dask array.
    """

    def __init__(self, *, kernel: str = "gaussian", bandwidth: float | str = 1.0) -> None:
        self.kernel = kernel
        self.bandwidth = bandwidth

    def fit(self, X: DeviceArray, y: Any = None, sample_weight: DeviceArray | None = None) -> Self:
        if self.kernel not in FALLS:
            raise NosomapError(f"'{self.kernel}' is no kernel. {suggest(self.kernel, FALLS)}")
        X = validated(self, X, reset=True, dtype=np.float64, order="C")
        self.bandwidth_ = _bandwidth(self.bandwidth, *X.shape)
        weights = _weights(sample_weight, X.shape[0])
        if is_numpy_array(X):
            X, weights = _merge_repeats(X, weights)
        self.points_, self.weights_ = X, weights / weights.sum()
        return self

    def score_samples(self, X: DeviceArray) -> DeviceArray:
        """The log density at each row of X."""
        check_is_fitted(self)
        X = validated(self, X, reset=False, dtype=np.float64, order="C")
        sums = partial(_log_sums, kernel=self.kernel, bandwidth=self.bandwidth_)
        log_volume = _log_volume(self.kernel, X.shape[1], self.bandwidth_)
        if not (is_dask_array(X) or is_dask_array(self.points_)):
            return sums(X, self.points_, self.weights_[:, None])[:, 0] - log_volume
        by_chunk = map_chunk_pairs(sums, X, self.points_, self.weights_[:, None])
        total = by_chunk.map_blocks(_log_total, drop_axis=1, meta=by_chunk._meta) - log_volume
        return total if is_dask_array(X) else total.compute()

    def score(self, X: DeviceArray, y: Any = None) -> float:
        """The total log likelihood of X."""
        return float(self.score_samples(X).sum())


def _log_sums(queries: DeviceArray, *fitted: DeviceArray, **settings: Any) -> DeviceArray:
    """Queries from the host get their answer there, wherever the points are."""
    sums = log_kernel_sums(queries, *fitted, **settings)
    return to_host(sums) if is_numpy_array(queries) else sums


def _log_total(logs: DeviceArray) -> DeviceArray:
    return reduce(np.logaddexp, logs.T)


def _bandwidth(asked: float | str, samples: int, features: int) -> float:
    rules = {"scott": samples, "silverman": samples * (features + 2) / 4}
    if isinstance(asked, str) and asked in rules:
        return float(rules[asked] ** (-1 / (features + 4)))
    if isinstance(asked, Real) and 0 < float(asked) < math.inf:
        return float(asked)
    raise NosomapError(f"bandwidth is {asked!r}. Give a positive number, 'scott' or 'silverman'.")


def _weights(given: DeviceArray | None, samples: int) -> DeviceArray:
    if given is None:
        return np.ones(samples)
    weights = np.asarray(to_host(given), float)
    if weights.shape != (samples,):
        raise NosomapError(f"sample_weight has shape {weights.shape}. Give one weight per row.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise NosomapError("Each sample_weight must be finite and 0 or more, and not all zero.")
    return weights


def _merge_repeats(X: DeviceArray, weights: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
    """Equal rows as one heavier point. They are found by a projection, then compared in full."""
    projection = np.einsum("ij,j->i", X, np.random.default_rng(0).random(X.shape[1]))
    _, first, which = np.unique(projection, return_index=True, return_inverse=True)
    own, earliest = np.arange(len(X)), first[which]
    later = own[earliest != own]
    repeats = later[(X[later] == X[earliest[later]]).all(axis=1)]
    kept = np.delete(own, repeats)
    return X[kept], (weights + np.bincount(earliest[repeats], weights[repeats], len(X)))[kept]


def _log_volume(kernel: str, d: int, bandwidth: float) -> float:
    """The log integral of the kernel: a unit sphere's surface times that of r^(d-1) K(r)."""
    log_surface = math.log(2) + d / 2 * math.log(math.pi) - math.lgamma(d / 2)
    # cos(pi r / 2) = sin(pi (1 - r) / 2); each term of that series gives a beta integral.
    cosine = sum(
        (-1) ** (n // 2) * (math.pi / 2) ** n / math.prod(range(d, d + n + 1))
        for n in range(1, 30, 2)
    )
    log_radial = {
        "gaussian": (d / 2 - 1) * math.log(2) + math.lgamma(d / 2),
        "exponential": math.lgamma(d),
        "tophat": -math.log(d),
        "epanechnikov": math.log(2 / (d * (d + 2))),
        "linear": -math.log(d * (d + 1)),
        "cosine": math.log(cosine),
    }[kernel]
    return log_surface + log_radial + d * math.log(bandwidth)
