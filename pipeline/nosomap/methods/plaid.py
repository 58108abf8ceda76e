"""Plaid biclustering, with each bicluster's principal components as its representatives."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, BiclusterMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted, validate_data

from nosomap.arrays import Array, Flags, Floats
from nosomap.errors import NosomapError
from nosomap.methods.plaid_layers import find_layers
from nosomap.methods.principal import principal_scores


class PlaidBiclustering(TransformerMixin, BiclusterMixin, BaseEstimator):
    """Finds overlapping sets of samples that are raised or lowered in sets of features.

    The background is a level per feature and, with `sample_background`, one per sample. A layer
    stays only if no submatrix of noise would be as striking, and holds at most half the samples.

    `transform` gives the representatives: principal components of each bicluster's features over
    all training samples, as many as explain `variance` of it (0 keeps only the first).
    `drop_noise` stops sooner, at the first later component that noise could give. Over
    `max_representatives`, every bicluster's first component goes before any second one. With no
    bicluster, all features stand in for one, and noise is always dropped.

    Fitted: `rows_` (biclusters x samples) and `columns_` (biclusters x features); `effects_`,
    each layer's mean; `components_` (representatives x features) and `mean_`; and for each
    representative its `bicluster_` (-1 for the stand-in) and `explained_variance_ratio_`.
    """

    def __init__(
        self,
        *,
        max_layers: int = 10,
        sample_background: bool = True,
        variance: float = 0.75,
        drop_noise: bool = True,
        max_representatives: int | None = 12,
        random_state: Any = None,
    ) -> None:
        self.max_layers = max_layers
        self.sample_background = sample_background
        self.variance = variance
        self.drop_noise = drop_noise
        self.max_representatives = max_representatives
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        if not 0 <= self.variance <= 1:
            raise NosomapError(f"variance is {self.variance}. Give a share from 0 to 1.")
        if self.max_representatives is not None and self.max_representatives < 1:
            raise NosomapError("max_representatives must be 1 or more, or None.")
        X = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        rng = check_random_state(self.random_state)
        layers = find_layers(X, self.max_layers, self.sample_background, rng)
        self.rows_ = np.array([layer.samples for layer in layers], bool).reshape(-1, X.shape[0])
        self.columns_ = np.array([layer.features for layer in layers], bool).reshape(-1, X.shape[1])
        self.effects_ = np.array([layer.mean for layer in layers])
        self.mean_ = X.mean(axis=0)
        self._represent(X - self.mean_)
        return self

    def _represent(self, centred: Floats) -> None:
        groups = dict(enumerate(self.columns_)) or {-1: np.ones(centred.shape[1], bool)}
        found = [
            (rank, bicluster, share, loading)
            for bicluster, columns in groups.items()
            for rank, (share, loading) in enumerate(self._components(centred, columns))
        ]
        kept = sorted(found, key=lambda one: one[:2])[: self.max_representatives]
        kept.sort(key=lambda one: (one[1], one[0]))
        _, self.bicluster_, self.explained_variance_ratio_, self.components_ = map(
            np.array, zip(*kept, strict=True)
        )

    def transform(self, X: Any) -> Floats:
        """Samples x representatives."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return np.asarray((X - self.mean_) @ self.components_.T)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """B1 for the first bicluster, B1_2 for its second component, and PC for the stand-in."""
        check_is_fitted(self)
        _check_feature_names_in(self, input_features, generate_names=False)
        ranks = np.arange(len(self.bicluster_)) - np.searchsorted(self.bicluster_, self.bicluster_)
        names = [
            f"PC{rank + 1}" if of < 0 else f"B{of + 1}" + (f"_{rank + 1}" if rank else "")
            for of, rank in zip(self.bicluster_, ranks, strict=True)
        ]
        return np.array(names, dtype=object)

    def _components(self, centred: Floats, columns: Flags) -> list[tuple[float, Floats]]:
        """(share of variance, unit loadings), signed so that each rises with its features."""
        block = centred[:, columns]
        scores = principal_scores(block)
        squares = (scores**2).sum(axis=0)
        if not len(squares):
            return [(0.0, np.zeros(len(columns)))]
        shares = squares / squares.sum()
        count = min(int(np.searchsorted(shares.cumsum(), self.variance)) + 1, len(shares))
        if self.drop_noise or not len(self.rows_):
            count = max(min(count, _above_noise(squares, min(block.shape) / max(block.shape))), 1)
        loadings = np.zeros((count, len(columns)))
        loadings[:, columns] = (scores[:, :count] / squares[:count]).T @ block
        loadings *= np.where(loadings.sum(axis=1, keepdims=True) < 0, -1, 1)
        return list(zip(shares[:count], loadings, strict=True))


def _above_noise(squares: Floats, aspect: float) -> int:
    """How many singular values pass Gavish and Donoho's (2014) threshold for unknown noise."""
    factor = 0.56 * aspect**3 - 0.95 * aspect**2 + 1.82 * aspect + 1.43
    return int((squares > factor**2 * squares[len(squares) // 2]).sum())
