"""Runs stages on Dask. Every task is a checkpoint."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from dask.base import annotate
from distributed import Client
from threadpoolctl import threadpool_limits

from nosomap.compute.devices import GPU, Device
from nosomap.errors import Interrupted, NosomapError
from nosomap.runs.checkpoints import INPUTS, Part, SavedArrays, fill, finished, tidy
from nosomap.runs.execution import Execution
from nosomap.runs.tasks import Parts, Tasks, cluster_faults
from nosomap.runs.version import versions
from nosomap.storage.files import delete, digest, listing, make_folder, write_text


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


Started = Callable[[], Stage]  # waits for the stage


class Runner:
    def __init__(self, folder: Path, execution: Execution, cleanup: ExitStack) -> None:
        self.folder = folder
        self.execution = execution
        self.stages: dict[str, str] = {}
        self._cleanup = cleanup

    @cached_property
    def _client(self) -> Client:
        return self._cleanup.enter_context(self.execution.connect())

    def stage(
        self,
        name: str,
        inputs: Mapping[str, Any],
        work: Callable[..., None],
        parts: Parts,
        **how: bool,
    ) -> Stage:
        """`start` a stage, and wait for it."""
        return self.start(name, inputs, work, parts, **how)()

    def start(
        self,
        name: str,
        inputs: Mapping[str, Any],
        work: Callable[..., None],
        parts: Parts,
        *,
        on_arrays: bool = False,
        accelerated: bool = False,
        holds_gil: bool = False,
    ) -> Started:
        """Call `work(out, *arguments)` for each part that has no checkpoint, beside other stages.

        `inputs` and a part's name must between them settle what that part writes into `out`, a
        local folder. Work `on_arrays` runs here, during the wait, and sends its own Dask arrays to
        the cluster. It is called as `work(out, saved, *arguments)`, and what it puts into `saved`
        outlives a crash. `accelerated` work goes to workers with the run's device. Work that
        `holds_gil` for long enough to repay their start is given processes.
        """
        check, progress = self.execution.attempt.check, self.execution.progress
        check()
        device = self.execution.device if accelerated else "cpu"
        inputs = {**inputs, "software": versions(), "device": device}
        folder = self.folder / f"{name}-{digest(inputs)}"
        self.stages[name] = folder.name
        done = finished(folder, parts)

        def stage() -> Stage:
            return Stage(folder.name, {part: done[part] for part in parts})

        if not (pending := {part: args for part, args in parts.items() if part not in done}):
            if parts:
                progress.say(f"{name:<12} kept from an earlier run")
            return stage

        why = f"{len(done)} of {len(parts)} tasks kept" if done else self._changes(name, inputs)
        make_folder(folder)
        write_text(folder / INPUTS, json.dumps(inputs))
        started, tasks = time.monotonic(), None
        if not on_arrays:
            with cluster_faults(name):
                tasks = Tasks(self._client, folder, device, work, pending, holds_gil=holds_gil)
            self._cleanup.callback(tasks.cancel)

        def wait() -> Stage:
            outputs = tasks.outputs(check) if tasks else self._drive(folder, device, work, pending)
            with progress.stage(name, len(done), len(parts)) as advance, cluster_faults(name):
                for part, output in outputs:
                    done[part] = output
                    advance()
            seconds = (tasks.ended if tasks else time.monotonic()) - started
            progress.say(f"{name:<12} done in {seconds:.1f} s" + (f" ({why})" if why else ""))
            tidy(folder, done)
            return stage()

        return wait

    def _drive(
        self, folder: Path, device: Device, work: Callable[..., None], parts: Parts
    ) -> Iterator[tuple[str, Part]]:
        needs = {"resources": GPU} if device == "gpu" else {}
        for part, args in parts.items():
            saved = SavedArrays(folder / f"{part}@saved", self.execution.attempt.check)
            with self._client.as_current(), threadpool_limits(1), annotate(**needs):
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
    try:
        with ExitStack() as cleanup:
            yield Runner(folder, execution, cleanup)
    except NosomapError as error:
        if not isinstance(error, Interrupted) and not execution.attempt.is_superseded():
            for stage in set(listing(folder)) - before:
                delete(folder / stage)
        raise
