"""The few operations that differ between NumPy and a GPU's arrays."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace, device, is_cupy_array, is_numpy_array
from numpy.typing import NDArray
from scipy.sparse import csc_array

from nosomap.compute.blocks import Array


def to_host(array: Array) -> NDArray[Any]:
    return np.asarray(array.get() if is_cupy_array(array) else array)


def beside(like: Array, values: NDArray[Any]) -> Array:
    """`values` in the library, and on the device, of `like`."""
    return array_namespace(like).asarray(values, device=device(like))


def segment_sum(rows: Array, segments: Array, count: int) -> Array:
    """The sum of the rows in each of `count` segments."""
    size = rows.shape[0]
    if is_numpy_array(rows):
        members = np.ones(size, rows.dtype), segments, np.arange(size + 1)
        return csc_array(members, shape=(count, size)) @ rows
    # A product, since a GPU's scattered additions come in no fixed order.
    xp = array_namespace(rows)
    each = xp.arange(count, dtype=segments.dtype, device=device(rows))
    return xp.astype(each[:, None] == segments[None, :], rows.dtype) @ rows
