"""Runs stages on Dask. Every task is a checkpoint: a folder that is whole or absent."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, as_completed
from threadpoolctl import threadpool_limits

from nosomap.compute.cluster import connect, on_one_thread
from nosomap.errors import NosomapError
from nosomap.runs.progress import Progress
from nosomap.runs.saved_arrays import SavedArrays
from nosomap.runs.version import versions
from nosomap.storage.files import delete, digest, replacing, unique_name, write_text

_INPUTS = "inputs.json"


@dataclass(frozen=True)
class Execution:
    """Where a run's tasks go: to `scheduler`, or else to `workers` threads of this process."""

    progress: Progress
    scheduler: str | None = None
    workers: int | None = None


@dataclass(frozen=True)
class Stage:
    """A finished stage. Its `key` stands for everything that went into it."""

    folder: Path
    parts: tuple[str, ...]

    @property
    def key(self) -> str:
        return self.folder.name

    def file(self, part: str, table: str) -> Path:
        return self.folder / part / f"{table}.parquet"

    def files(self, table: str, prefix: str = "") -> list[Path]:
        """The table's file in each part whose name has this prefix and that wrote one."""
        files = (self.file(part, table) for part in self.parts if part.startswith(prefix))
        return [file for file in files if file.exists()]


class Runner:
    def __init__(self, folder: Path, progress: Progress, client: Callable[[], Client]) -> None:
        self.folder = folder
        self.progress = progress
        self.stages: dict[str, str] = {}
        self._client = client

    def stage(
        self,
        name: str,
        inputs: Mapping[str, Any],
        work: Callable[..., None],
        parts: Mapping[str, Sequence[Any]],
        *,
        on_arrays: bool = False,
    ) -> Stage:
        """Call `work(out, *arguments)` for each part that has no checkpoint yet.

        `inputs` and a part's name must between them settle what that part writes into `out`.
        Work `on_arrays` runs here and sends its own Dask arrays to the cluster. It is called as
        `work(out, saved, *arguments)`, and what it puts into `saved` outlives a crash.
        """
        inputs = {**inputs, "software": versions()}
        folder = self.folder / f"{name}-{digest(inputs)}"
        self.stages[name] = folder.name
        pending = {part: args for part, args in parts.items() if not (folder / part).exists()}
        kept = len(parts) - len(pending)
        if pending:
            why = f"{kept} of {len(parts)} tasks kept" if kept else self._changes(name, inputs)
            folder.mkdir(exist_ok=True)
            for unfinished in folder.glob(".*"):
                delete(unfinished)
            write_text(folder / _INPUTS, json.dumps(inputs))
            with self.progress.stage(name, kept, len(parts), why) as advance, _deaths(name):
                compute = self._drive if on_arrays else self._compute
                compute(name, folder, work, pending, advance)
        elif parts:
            self.progress.say(f"{name:<12} kept from an earlier run")
        return Stage(folder, tuple(parts))

    def _compute(
        self,
        name: str,
        folder: Path,
        work: Callable[..., None],
        parts: Mapping[str, Sequence[Any]],
        advance: Callable[[], None],
    ) -> None:
        client = self._client()
        futures = [
            client.submit(_checkpointed, work, folder / part, *args, key=unique_name(name))
            for part, args in parts.items()
        ]
        try:
            for future in as_completed(futures, loop=client.loop):
                future.result()
                advance()
        finally:
            client.cancel(futures)

    def _drive(
        self,
        name: str,
        folder: Path,
        work: Callable[..., None],
        parts: Mapping[str, Sequence[Any]],
        advance: Callable[[], None],
    ) -> None:
        with self._client().as_current(), threadpool_limits(1):
            for part, args in parts.items():
                _checkpointed(work, folder / part, SavedArrays(folder / f"{part}-saved"), *args)
                advance()

    def _changes(self, name: str, inputs: Mapping[str, Any]) -> str:
        """Why a stage that ran before is run again."""
        earlier = sorted(self.folder.glob(f"{name}-*/{_INPUTS}"), key=lambda f: f.stat().st_mtime)
        if not earlier:
            return ""
        before, now = _flat(json.loads(earlier[-1].read_bytes())), _flat(inputs)
        changed = [key for key in before | now if before.get(key) != now.get(key)]
        return f"redone: {', '.join(changed)} changed" if changed else ""


@contextmanager
def _deaths(stage: str) -> Iterator[None]:
    try:
        yield
    except KilledWorker as error:
        raise NosomapError(
            f"Workers kept dying in the stage '{stage}', most often for want of memory. "
            "Give each at least 2 GB per thread, and run the same command to resume."
        ) from error


def _flat(inputs: Mapping[str, Any]) -> dict[str, Any]:
    flat = {key: value for key, value in inputs.items() if not isinstance(value, dict)}
    for table in inputs.keys() - flat.keys():
        flat |= {f"{table}.{key}": value for key, value in inputs[table].items()}
    return flat


def _checkpointed(work: Callable[..., None], target: Path, *args: Any) -> None:
    try:
        with replacing(target) as out:
            out.mkdir()
            on_one_thread(work, out, *args)
    except OSError:
        if not target.exists():  # Otherwise Dask ran the task twice, and the other copy won.
            raise


@contextmanager
def running(folder: Path, execution: Execution) -> Iterator[Runner]:
    """A runner that connects when it first has work.

    A crash keeps its checkpoints. A job that turns out to be mistaken leaves none behind.
    """
    before = set(folder.iterdir())
    clients: list[Client] = []
    try:
        with ExitStack() as stack:

            def client() -> Client:
                if not clients:
                    clients.append(
                        stack.enter_context(connect(execution.scheduler, execution.workers))
                    )
                    if execution.scheduler:
                        _check_workers(clients[0], folder)
                return clients[0]

            yield Runner(folder, execution.progress, client)
    except NosomapError as error:
        if not isinstance(error.__cause__, KilledWorker):
            for stage in set(folder.iterdir()) - before:
                delete(stage)
        raise


def _check_workers(client: Client, folder: Path) -> None:
    install = "Install the same nosomap and libraries on the scheduler and every worker."
    try:
        client.run_on_scheduler(versions)
        theirs = client.run(versions)
    except ImportError as error:
        raise NosomapError(f"The cluster cannot import nosomap ({error}). {install}") from error
    for worker, found in theirs.items():
        for name, version in versions().items():
            if found.get(name) != version:
                raise NosomapError(
                    f"Worker {worker} has {name} {found.get(name)}, not {version}. {install}"
                )
    if blind := [worker for worker, seen in client.run(Path.is_dir, folder).items() if not seen]:
        raise NosomapError(
            f"Worker {blind[0]} cannot see {folder}. Put the workspace in a folder that "
            "every worker mounts at the same path, and run them as its owner."
        )
