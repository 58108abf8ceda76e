"""The thread budget of this process."""

import os

from nosomap.errors import NosomapError


def thread_budget() -> int:
    """`NOSOMAP_THREADS`, or else the number of cores that this process may use."""
    if asked := os.environ.get("NOSOMAP_THREADS"):
        if not asked.isdecimal() or int(asked) < 1:
            raise NosomapError(f"NOSOMAP_THREADS is '{asked}'. Set it to 1 or more, or unset it.")
        return int(asked)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
