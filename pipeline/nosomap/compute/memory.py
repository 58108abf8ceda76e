"""Lets the C allocator reuse a tile's memory for the next, and return a task's at its end."""

import ctypes
import platform
from functools import cache

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's names
_LARGEST_REUSED = 32 << 20


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


@cache
def reuse_freed_memory() -> None:
    """Start glibc at the thresholds up to which it would raise itself.

    Below them it returns each freed array to the system, and the page faults of the next one can
    take longer than its arithmetic. Dask's workers pin the thresholds at their lowest.
    """
    if libc := _glibc():
        libc.mallopt(_MMAP_THRESHOLD, _LARGEST_REUSED)
        libc.mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_REUSED)


def release_freed_memory() -> None:
    """Dask counts what the allocator keeps, and pauses a worker at 80% of its limit."""
    if libc := _glibc():
        libc.malloc_trim(0)
