"""Processes beside the embedded worker's threads, for tasks that hold the GIL.

They are loky's, which need no `__main__` guard in the user's script.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager
from typing import Any

from distributed import get_worker
from loky import ProcessPoolExecutor

from nosomap.errors import Interrupted

_EXECUTOR = "nosomap-processes"
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")


@contextmanager
def processes_beside(executors: dict[str, Executor], count: int) -> Iterator[None]:
    """Add a pool to a worker's `executors`. No process starts until a task asks for one."""
    if count < 2 or multiprocessing.current_process().daemon:  # A daemon may have no children.
        yield
        return
    pool = ProcessPoolExecutor(
        count, initializer=_follow_parent, initargs=(os.getpid(),), env=_ONE_THREAD
    )
    executors[_EXECUTOR] = pool
    try:
        yield
    finally:
        executors.pop(_EXECUTOR).shutdown(kill_workers=True)  # type: ignore[call-arg]


def in_own_process(function: Callable[..., Any], *args: Any) -> Any:
    """For a task. A cluster's workers are processes already, and call `function` themselves."""
    if (pool := get_worker().executors.get(_EXECUTOR)) is None:
        return function(*args)
    try:
        return pool.submit(function, *args).result()
    except BrokenExecutor as error:
        raise Interrupted(
            "A worker process died, most often for want of memory. Run the same command with "
            "fewer --workers to resume."
        ) from error


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, however it ends."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
