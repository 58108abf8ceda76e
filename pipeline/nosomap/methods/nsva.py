"""Ranks features without labels, by nonnegative singular value approximation."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from nosomap.arrays import Flags, Floats, Values
from nosomap.errors import NosomapError

_MOST_STEPS = 1_000


class NSVASelector(SelectorMixin, BaseEstimator):
    """Keeps the features of highest nSVA score. X is samples x features, and not negative.

    `keep` is a share of the features, or a count. `scores_` is the first singular vector, over
    the features, of the uncentred matrix. It favours features whose values are high.
    """

    def __init__(self, keep: float = 0.7) -> None:
        self.keep = keep

    def fit(self, X: Any, y: Any = None) -> Self:
        X = validate_data(self, X, dtype=[np.float64, np.float32])
        is_count = isinstance(self.keep, Integral) and self.keep >= 1
        if not (is_count or (isinstance(self.keep, Real) and 0 < self.keep <= 1)):
            raise NosomapError(f"keep is {self.keep!r}. Give a share up to 1.0, or a count.")
        if X.min() < 0:
            raise NosomapError(
                f"Negative values in data passed to nSVA, down to {X.min():g}. It is defined for "
                "nonnegative ones: give it the matrix before centring, or its absolute values."
            )
        self.scores_ = nsva_scores(X.T)
        return self

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        size = len(self.scores_)
        count = self.keep if isinstance(self.keep, Integral) else max(round(self.keep * size), 1)
        mask = np.zeros(size, bool)
        mask[np.argsort(-self.scores_, kind="stable")[:count]] = True
        return mask

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


def nsva_scores(values: Values) -> Floats:
    """For nonnegative features x samples. Power iteration keeps the vector nonnegative too."""
    loadings = np.full(values.shape[1], values.shape[1] ** -0.5, values.dtype)
    for _ in range(_MOST_STEPS):
        scores = values @ loadings
        if not (length := np.linalg.norm(scores)):
            return np.zeros(len(values))
        scores /= length
        before, loadings = loadings, scores @ values
        loadings /= np.linalg.norm(loadings)
        if np.linalg.norm(loadings - before) < 100 * np.finfo(values.dtype).eps:
            break
    return np.asarray(scores, dtype=np.float64)
