"""Selects features by their variable importance in projection (VIP) in a PLS-DA."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nosomap.arrays import Array, Flags
from nosomap.errors import NosomapError

_EXHAUSTED = 1e-10


class VIPSelector(SelectorMixin, BaseEstimator):
    """Keeps the `top` features by VIP, among those above `threshold`. Either can be None.

    Features are scaled to unit variance. `scores_` has each feature's VIP, which is 0 for a
    constant one; the others' squares average 1. The best feature is always kept.
    """

    def __init__(
        self, n_components: int = 2, *, top: int | None = 1000, threshold: float | None = None
    ) -> None:
        self.n_components = n_components
        self.top = top
        self.threshold = threshold

    def fit(self, X: Any, y: Any) -> Self:
        if self.n_components < 1 or (self.top is not None and self.top < 1):
            raise NosomapError("n_components and top must be 1 or more.")
        X, y = validate_data(self, X, y, dtype=(np.float64, np.float32), ensure_min_samples=2)
        check_classification_targets(y)
        if len(np.unique(y)) < 2:
            raise NosomapError("y has one class. Give samples of two or more.")
        everyone = np.ones((1, len(y)), bool)
        self.scores_ = _vip(X, _indicators(y), everyone, self.n_components)[0].astype(np.float64)
        self.support_ = self._chosen(self.scores_)
        return self

    def supports_within(self, X: Array, y: Array, subsets: Array) -> list[Flags]:
        """What a fit to each of subsets x samples would keep, from shared passes over X."""
        return list(map(self._chosen, _vip(X, _indicators(y), subsets, self.n_components)))

    def _chosen(self, scores: Array) -> Flags:
        kept: Flags = scores > (self.threshold or 0)
        if self.top is not None and kept.sum() > self.top:
            last = np.partition(scores, -self.top)[-self.top]
            kept = scores > last
            kept[np.flatnonzero(scores == last)[: self.top - kept.sum()]] = True
        kept[scores.argmax()] = True
        return kept

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _indicators(y: Array) -> Array:
    classes = np.unique(y)
    return np.asarray((classes[1:] if len(classes) == 2 else classes)[:, None] == y, dtype=float)


def _vip(X: Array, Y: Array, subsets: Array, components: int) -> Array:
    """Subsets x features, for Y of classes x samples.

    This is NIPALS without deflating or scaling X. What is left of Y is centred, zero outside its
    subset and orthogonal to the earlier scores, which does all that to its product with X.
    """
    X, rounding = X - X.mean(axis=0), 8 * len(X) * np.finfo(X.dtype).eps
    inside, sizes = subsets.astype(X.dtype), subsets.sum(axis=1, keepdims=True, dtype=X.dtype)
    raw = inside @ (X * X)
    squares = raw - (inside @ X) ** 2 / sizes
    varies = squares > rounding * raw
    scale = varies / np.sqrt(np.maximum(squares, np.finfo(X.dtype).tiny))

    basis = _unit(subsets.astype(float))[:, None]
    Y = _unit(_apart(Y * subsets[:, None], basis))
    first = None
    importance, explained = np.zeros_like(scale), np.zeros((len(subsets), 1))
    for _ in range(components):
        products = Y.reshape(-1, len(X)).astype(X.dtype) @ X
        covariance = products.reshape(*Y.shape[:2], X.shape[1]) * scale[:, None]
        strengths, directions = np.linalg.eigh(covariance @ covariance.mT)
        first = strengths[:, -1:] if first is None else first
        alive = strengths[:, -1:] > _EXHAUSTED * first
        weights = _unit(np.einsum("kc,kcf->kf", directions[:, :, -1] * alive, covariance))
        score = _unit(_apart(((weights * scale) @ X.T * subsets)[:, None], basis))
        share = ((Y @ score.mT) ** 2).sum(axis=1)
        importance += share.astype(X.dtype) * weights**2
        explained += share
        Y, basis = _apart(Y, score), np.concatenate([basis, score], axis=1)
    factor = varies.sum(axis=1, keepdims=True) / np.where(explained > 0, explained, 1)
    return np.asarray(np.sqrt(importance * factor.astype(X.dtype)))


def _apart(rows: Array, basis: Array) -> Array:
    return np.asarray(rows - rows @ basis.mT @ basis)


def _unit(rows: Array) -> Array:
    lengths = np.sqrt(np.vecdot(rows, rows))[..., None]
    return np.asarray(rows / np.where(lengths > 0, lengths, 1))
