"""The thread budget of this process."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from itertools import chain, islice
from typing import Any, TypeVar

from nosomap.compute.memory import reuse_freed_memory
from nosomap.errors import NosomapError

T = TypeVar("T")

_inside_task = ContextVar("inside_task", default=False)


def as_task(function: Callable[..., Any], *args: Any) -> Any:
    """Call `function` for Dask, which already keeps every thread of the budget busy."""
    reuse_freed_memory()
    token = _inside_task.set(True)
    try:
        return function(*args)
    finally:
        _inside_task.reset(token)


def inside_task() -> bool:
    return _inside_task.get()


def own_threads() -> int:
    """A task has one thread, and the memory for one."""
    return 1 if inside_task() else thread_budget()


def side_by_side(function: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """`map`, with the next few results made meanwhile if there are threads for that."""
    threads, rest, pending = own_threads(), iter(items), deque[Future[T]]()
    if len(first := list(islice(rest, min(2, threads)))) < 2:
        yield from map(function, chain(first, rest))
        return
    with ThreadPoolExecutor(threads) as pool:
        for item in chain(first, rest):
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def thread_budget() -> int:
    """`NOSOMAP_THREADS`, or else the number of cores that this process may use."""
    if asked := os.environ.get("NOSOMAP_THREADS"):
        if not asked.isdecimal() or int(asked) < 1:
            raise NosomapError(f"NOSOMAP_THREADS is '{asked}'. Set it to 1 or more, or unset it.")
        return int(asked)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
