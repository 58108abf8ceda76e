"""Turns numbers into quantile bins and text into levels."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.validation import check_is_fitted, validate_data

from nosomap.arrays import Array, Codes
from nosomap.errors import NosomapError

UNSEEN = -1
_BIN_NAMES = {2: ("low", "high"), 3: ("low", "middle", "high")}


class Discretiser(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Codes each column as 0, 1, 2 ...

    Numbers fall into `bins` bins of equal count, or one per value if they have no more values
    than that. Text has a level per value, and a value that training did not have becomes -1.
    Fitted, per column: `states_`, the names of the codes, and `edges_`, which is None for text.
    """

    def __init__(self, bins: int = 3) -> None:
        self.bins = bins

    def fit(self, X: Any, y: Any = None) -> Self:
        self.learn(columns_of(self, X, reset=True))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Codes:
        columns = columns_of(self, X, reset=True)
        return self.learn(columns).codes(columns)

    def transform(self, X: Any) -> Codes:
        check_is_fitted(self)
        return self.codes(columns_of(self, X, reset=False))

    def learn(self, columns: list[Array], weights: Array | None = None) -> Self:
        """`fit`, for the result of `columns_of`. A row counts `weights` times."""
        if self.bins < 2:
            raise NosomapError(f"bins is {self.bins}. Give 2 or more.")
        weights = np.ones(len(columns[0])) if weights is None else weights
        seen = weights > 0
        if not seen.all():
            columns, weights = [column[seen] for column in columns], weights[seen]
        found = [_levels(column, weights, self.bins) for column in columns]
        self.edges_ = [edges for edges, _ in found]
        self.states_ = [states for _, states in found]
        return self

    def codes(self, columns: list[Array]) -> Codes:
        """`transform`, for the result of `columns_of`."""
        coded = np.zeros((len(columns), len(columns[0])), np.intp)
        fitted = zip(columns, self.edges_, self.states_, strict=True)
        for place, (column, edges, states) in enumerate(fitted):
            if (edges is None) != is_text(column):
                raise NosomapError(
                    f"Column {place} of X had {'text' if edges is None else 'numbers'} "
                    "in training. Give it the same type now."
                )
            if edges is None:
                at = np.minimum(np.searchsorted(states, column), len(states) - 1)
                coded[place] = np.where(states[at] == column, at, UNSEEN)
            else:
                for edge in edges:
                    coded[place] += column > edge
        return coded.T

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


def is_text(column: Array) -> bool:
    return column.dtype.kind == "U"


def columns_of(estimator: BaseEstimator, X: Any, *, reset: bool) -> list[Array]:
    """Validate X, and give each column as finite floats or as text."""
    if hasattr(X, "columns") and min(X.shape):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        raw = [np.asarray(X[name]) for name in X.columns]
    else:
        raw = list(validate_data(estimator, X, reset=reset, dtype=None, order="F").T)
    return [_typed(column) for column in raw]


def _typed(column: Array) -> Array:
    if column.dtype.kind in "OU" and any(worded := [isinstance(v, str) for v in column]):
        if not all(worded):
            raise NosomapError("A column of text has gaps or numbers. Fill them in with text.")
        return column.astype(str)
    numbers = column.astype(np.float64, copy=False)
    if not np.isfinite(numbers).all():
        assert_all_finite(numbers, input_name="X")
    return numbers


def _levels(column: Array, weights: Array, bins: int) -> tuple[Array | None, Array]:
    if (weights == 1).all():  # Sorting is several times as fast as finding the order.
        values, counts = np.unique(column, return_counts=True)
    else:
        values, which = np.unique(column, return_inverse=True)
        counts = np.bincount(which, weights)
    if is_text(column):
        return None, values
    between = (values[:-1] + values[1:]) / 2
    if len(values) <= bins:
        return between, np.array([np.format_float_positional(v, trim="-") for v in values])
    # Cuts fall between distinct values, so ties stay together and no bin is empty.
    below, wanted = counts.cumsum(), np.arange(1, bins) * weights.sum() / bins
    edges = between[np.unique(np.abs(below[:-1] - wanted[:, None]).argmin(axis=1))]
    count = len(edges) + 1
    return edges, np.array(_BIN_NAMES.get(count) or [f"q{at + 1}" for at in range(count)])
