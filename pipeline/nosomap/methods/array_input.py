"""Checks an estimator's input without computing a Dask array or copying one off a GPU."""

import math
from typing import Any

from array_api_compat import is_array_api_obj, is_numpy_array
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from nosomap.arrays import DeviceArray
from nosomap.errors import NosomapError


def validated(
    estimator: BaseEstimator, X: DeviceArray, *, reset: bool, **checks: Any
) -> DeviceArray:
    """`checks` are scikit-learn's, and apply to NumPy arrays and frames."""
    if is_numpy_array(X) or not is_array_api_obj(X):
        return validate_data(estimator, X, reset=reset, **checks)
    if X.ndim != 2:
        raise NosomapError(f"X has {X.ndim} dimensions. Give samples x features.")
    if any(math.isnan(size) for size in X.shape):
        raise NosomapError("X has chunks of unknown size. Call X.compute_chunk_sizes() first.")
    return validate_data(estimator, X, reset=reset, skip_check_array=True)
