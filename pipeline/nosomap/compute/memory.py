"""Lets the C allocator reuse the memory of a tile for the next one."""

import ctypes
import platform
from functools import cache

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's names
_LARGEST_REUSED = 32 << 20


@cache
def reuse_freed_memory() -> None:
    """Start glibc at the thresholds up to which it would raise itself.

    Below them it returns each freed array to the system, and the page faults of the next one can
    take longer than its arithmetic. Dask's workers pin the thresholds at their lowest.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, _LARGEST_REUSED)
        libc.mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_REUSED)
