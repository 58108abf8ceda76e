"""Names for the kinds of array that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Rows = NDArray[np.intp]  # positions along an axis
Codes = NDArray[np.integer[Any]]  # classes, levels or groups, numbered from 0
Values = NDArray[np.floating[Any]]  # measurements, in either precision
DeviceArray = Any  # NumPy, CuPy, Dask, or anything else that follows the array API
