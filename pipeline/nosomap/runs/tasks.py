"""A stage's parts as Dask tasks."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError
from distributed.comm.core import CommClosedError

from nosomap.compute.devices import GPU, Device
from nosomap.compute.processes import in_own_process
from nosomap.errors import Interrupted, NosomapError
from nosomap.runs.checkpoints import Part, fill
from nosomap.storage.files import storage_faults, unique_name

Parts = Mapping[str, Sequence[Any]]
_RETRIES = 2  # for a worker that was cut off from the storage, and not from the scheduler


class Tasks:
    """They are submitted at once. `ended` is when the last so far finished."""

    def __init__(
        self,
        client: Client,
        folder: Path,
        device: Device,
        work: Callable[..., None],
        parts: Parts,
        *,
        holds_gil: bool,
    ) -> None:
        self._client, self._ready = client, SimpleQueue[Future[Any]]()
        self.ended = time.monotonic()
        options: dict[str, Any] = {
            "retries": _RETRIES,
            "resources": GPU if device == "gpu" else None,
        }
        task = (in_own_process, _task) if holds_gil else (_task,)
        name = folder.name.partition("-")[0]
        self._parts = {
            client.submit(
                *task, folder, part, device, work, *args, key=unique_name(name), **options
            ): part
            for part, args in parts.items()
        }
        for future in self._parts:
            future.add_done_callback(self._note)

    def _note(self, future: "Future[Any]") -> None:
        self.ended = time.monotonic()
        self._ready.put(future)

    def outputs(self, check: Callable[[], None]) -> Iterator[tuple[str, Part]]:
        """Each part as it finishes. `check` is called meanwhile, and may stop the wait."""
        while self._parts:
            check()
            if self._client.status != "running":
                raise CommClosedError
            with suppress(Empty):
                future = self._ready.get(timeout=0.25)
                if isinstance(result := future.result(), NosomapError):
                    raise result
                yield self._parts.pop(future), result

    def cancel(self) -> None:
        """Those that have begun still finish."""
        if self._parts and self._client.status == "running":
            with suppress(OSError):
                self._client.cancel(list(self._parts))


def _task(*args: Any) -> Part | NosomapError:
    """A mistake is returned, so that Dask does not try it again."""
    try:
        with storage_faults():
            return fill(*args)
    except Interrupted:
        raise
    except NosomapError as error:
        return error
    except MemoryError as error:  # CuPy's own kind cannot be read by a client without CuPy.
        raise MemoryError(str(error)) from None


@contextmanager
def cluster_faults(stage: str) -> Iterator[None]:
    again = "and run the same command to resume."
    try:
        yield
    except KilledWorker as error:
        raise Interrupted(
            f"Workers kept dying in the stage '{stage}', most often for want of memory. "
            f"Give each at least 2 GB per thread, {again}"
        ) from error
    except MemoryError as error:
        raise Interrupted(
            f"A worker or its GPU ran out of memory in the stage '{stage}' ({error}). Free some or "
            f"use fewer threads, {again}"
        ) from error
    except (CancelledError, CommClosedError, ClosedClientError) as error:
        raise Interrupted(
            f"The connection to the scheduler was lost in the stage '{stage}'. Check that the "
            f"cluster is up, {again}"
        ) from error
