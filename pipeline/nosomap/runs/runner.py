"""Runs stages on Dask. Every task is a checkpoint."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from dask.base import annotate
from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError
from distributed.comm.core import CommClosedError
from threadpoolctl import threadpool_limits

from nosomap.compute.devices import GPU, Device
from nosomap.errors import Interrupted, NosomapError
from nosomap.runs.checkpoints import INPUTS, Part, SavedArrays, fill, finished, tidy
from nosomap.runs.progress import Progress
from nosomap.runs.version import versions
from nosomap.storage.attempts import Attempt
from nosomap.storage.files import (
    delete,
    digest,
    listing,
    make_folder,
    storage_faults,
    unique_name,
    write_text,
)

Parts = Mapping[str, Sequence[Any]]

_RETRIES = 2  # for a worker that was cut off from the storage, and not from the scheduler


@dataclass(frozen=True)
class Execution:
    """Where a run's tasks go, and who is told.

    `copies` are the files that the job names, where its driver cannot see the user's own.
    """

    attempt: Attempt
    progress: Progress
    connect: Callable[[], AbstractContextManager[Client]]
    device: Device = "cpu"
    copies: Mapping[str, Path] = field(default_factory=dict)

    def locate(self, file: str) -> Path:
        return self.copies.get(file) or Path(file).expanduser()


@dataclass(frozen=True, eq=False)
class Stage:
    """A finished stage. Its `key` stands for everything that went into it."""

    key: str
    parts: Mapping[str, Part]

    def file(self, part: str, table: str) -> Path:
        return self.parts[part].folder / f"{table}.parquet"

    def files(self, table: str, prefix: str = "") -> list[Path]:
        """The table's file in each part whose name has this prefix and that wrote one."""
        return [
            self.file(name, table)
            for name, part in self.parts.items()
            if name.startswith(prefix) and f"{table}.parquet" in part.files
        ]


class Runner:
    def __init__(self, folder: Path, execution: Execution, client: Callable[[], Client]) -> None:
        self.folder = folder
        self.execution = execution
        self.stages: dict[str, str] = {}
        self._client = client

    def stage(
        self,
        name: str,
        inputs: Mapping[str, Any],
        work: Callable[..., None],
        parts: Parts,
        *,
        on_arrays: bool = False,
        accelerated: bool = False,
    ) -> Stage:
        """Call `work(out, *arguments)` for each part that has no checkpoint yet.

        `inputs` and a part's name must between them settle what that part writes into `out`, a
        local folder. Work `on_arrays` runs here and sends its own Dask arrays to the cluster. It
        is called as `work(out, saved, *arguments)`, and what it puts into `saved` outlives a
        crash. `accelerated` work goes to workers with the run's device.
        """
        self.execution.attempt.check()
        progress, device = self.execution.progress, self.execution.device if accelerated else "cpu"
        inputs = {**inputs, "software": versions(), "device": device}
        folder = self.folder / f"{name}-{digest(inputs)}"
        self.stages[name] = folder.name
        done = finished(folder, parts)
        if pending := {part: args for part, args in parts.items() if part not in done}:
            why = f"{len(done)} of {len(parts)} tasks kept" if done else self._changes(name, inputs)
            make_folder(folder)
            write_text(folder / INPUTS, json.dumps(inputs))
            compute = self._drive if on_arrays else self._compute
            with progress.stage(name, len(done), len(parts), why) as advance, cluster_faults(name):
                for part, output in compute(folder, device, work, pending):
                    done[part] = output
                    advance()
            tidy(folder, done)
        elif parts:
            progress.say(f"{name:<12} kept from an earlier run")
        return Stage(folder.name, {part: done[part] for part in parts})

    def _compute(
        self, folder: Path, device: Device, work: Callable[..., None], parts: Parts
    ) -> Iterator[tuple[str, Part]]:
        client, ready = self._client(), SimpleQueue[Future[Any]]()
        options = {"retries": _RETRIES, "resources": GPU if device == "gpu" else None}
        name = folder.name.partition("-")[0]
        futures = {
            client.submit(
                _task, folder, part, device, work, *args, key=unique_name(name), **options
            ): part
            for part, args in parts.items()
        }
        try:
            for future in futures:
                future.add_done_callback(ready.put)
            for _ in futures:
                future = self._next(client, ready)
                if isinstance(result := future.result(), NosomapError):
                    raise result
                yield futures[future], result
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.cancel(list(futures))

    def _next(self, client: Client, ready: "SimpleQueue[Future[Any]]") -> "Future[Any]":
        while True:
            self.execution.attempt.check()
            if client.status != "running":
                raise CommClosedError
            with suppress(Empty):
                return ready.get(timeout=0.25)

    def _drive(
        self, folder: Path, device: Device, work: Callable[..., None], parts: Parts
    ) -> Iterator[tuple[str, Part]]:
        needs = {"resources": GPU} if device == "gpu" else {}
        for part, args in parts.items():
            saved = SavedArrays(folder / f"{part}@saved", self.execution.attempt.check)
            with self._client().as_current(), threadpool_limits(1), annotate(**needs):
                output = fill(folder, part, device, work, saved, *args)
            yield part, output

    def _changes(self, name: str, inputs: Mapping[str, Any]) -> str:
        """Why a stage that ran before is run again: how it differs from the nearest such run."""
        now, differences = _flat(inputs), []
        for entry in listing(self.folder):
            with suppress(FileNotFoundError):
                if entry.startswith(f"{name}-"):
                    before = _flat(json.loads((self.folder / entry / INPUTS).read_bytes()))
                    differences.append([k for k in before | now if before.get(k) != now.get(k)])
        changed = min(differences, key=len, default=[])
        return f"redone: {', '.join(changed)} changed" if changed else ""


def _task(*args: Any) -> Part | NosomapError:
    """A mistake is returned, so that Dask does not try it again."""
    try:
        with storage_faults():
            return fill(*args)
    except Interrupted:
        raise
    except NosomapError as error:
        return error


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
    except (CancelledError, CommClosedError, ClosedClientError) as error:
        raise Interrupted(
            f"The connection to the scheduler was lost in the stage '{stage}'. Check that the "
            f"cluster is up, {again}"
        ) from error


def _flat(inputs: Mapping[str, Any]) -> dict[str, Any]:
    flat = {key: value for key, value in inputs.items() if not isinstance(value, dict)}
    for table in inputs.keys() - flat.keys():
        flat |= {f"{table}.{key}": value for key, value in inputs[table].items()}
    return flat


@contextmanager
def running(folder: Path, execution: Execution) -> Iterator[Runner]:
    """A runner that connects when it first has work.

    A crash keeps its checkpoints. A job that turns out to be mistaken leaves none behind.
    """
    before = set(listing(folder))
    clients: list[Client] = []
    try:
        with ExitStack() as stack:

            def client() -> Client:
                if not clients:
                    clients.append(stack.enter_context(execution.connect()))
                return clients[0]

            yield Runner(folder, execution, client)
    except NosomapError as error:
        if not isinstance(error, Interrupted) and not execution.attempt.is_superseded():
            for stage in set(listing(folder)) - before:
                delete(folder / stage)
        raise
