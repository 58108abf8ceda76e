"""Which device a task computes on, and the few operations that differ between devices."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Literal

import numpy as np
from array_api_compat import array_namespace, device, is_cupy_array, is_numpy_array

from nosomap.arrays import Array, DeviceArray

Device = Literal["cpu", "gpu"]

GPU = {"GPU": 1}  # the Dask resource of a worker that has one
_device: ContextVar[Device] = ContextVar("device", default="cpu")


def gpu_fault() -> str:
    """Why this process cannot compute on a GPU, or nothing if it can."""
    try:
        ones = import_module("cupy").ones((2, 2))
        to_host(ones @ ones)
    except ImportError as error:
        return f'CuPy cannot be imported ({error}). In the clone, run: pip install ".[gpu]"'
    except Exception as error:
        return f"CuPy finds no usable GPU ({error}). Check the driver with nvidia-smi."
    return ""


@contextmanager
def using(chosen: Device) -> Iterator[None]:
    token = _device.set(chosen)
    try:
        yield
    finally:
        _device.reset(token)


def current_device() -> Device:
    return _device.get()


def on_device(values: Array, chosen: Device | None = None) -> DeviceArray:
    """`values` on the chosen device, or else on the running task's."""
    return import_module("cupy").asarray(values) if (chosen or _device.get()) == "gpu" else values


def to_host(array: DeviceArray) -> Array:
    return np.asarray(array.get() if is_cupy_array(array) else array)


def together(*arrays: DeviceArray) -> list[DeviceArray]:
    """All on the GPU, if any is there."""
    chosen: Device = "gpu" if any(map(is_cupy_array, arrays)) else "cpu"
    return [on_device(array, chosen) for array in arrays]


def beside(like: DeviceArray, values: Array) -> DeviceArray:
    """`values` in the library, and on the device, of `like`."""
    return array_namespace(like).asarray(values, device=device(like))


def segment_sum(rows: DeviceArray, segments: DeviceArray, count: int) -> DeviceArray:
    """The sum of the rows in each of `count` segments."""
    size = rows.shape[0]
    if is_numpy_array(rows):
        from scipy.sparse import csc_array

        members = np.ones(size, rows.dtype), segments, np.arange(size + 1)
        return csc_array(members, shape=(count, size)) @ rows
    # A product, since a GPU's scattered additions come in no fixed order.
    xp = array_namespace(rows)
    each = xp.arange(count, dtype=segments.dtype, device=device(rows))
    return xp.astype(each[:, None] == segments[None, :], rows.dtype) @ rows
