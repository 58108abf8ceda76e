"""The thread budget of this process."""

import os
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from nosomap.errors import NosomapError

_inside_task = ContextVar("inside_task", default=False)


def as_task(function: Callable[..., Any], *args: Any) -> Any:
    """Call `function` for Dask, which already keeps every thread of the budget busy."""
    token = _inside_task.set(True)
    try:
        return function(*args)
    finally:
        _inside_task.reset(token)


def inside_task() -> bool:
    return _inside_task.get()


def thread_budget() -> int:
    """`NOSOMAP_THREADS`, or else the number of cores that this process may use."""
    if asked := os.environ.get("NOSOMAP_THREADS"):
        if not asked.isdecimal() or int(asked) < 1:
            raise NosomapError(f"NOSOMAP_THREADS is '{asked}'. Set it to 1 or more, or unset it.")
        return int(asked)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
