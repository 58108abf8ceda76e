"""A task's output: whole or absent, and the same for everybody however often the task ran.

Each attempt at a part fills a folder of its own, and then creates the part's marker unless there
is one. The marker names the folder that counts, so a second copy of a task adopts the first's.
"""

import io
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nosomap.arrays import Array
from nosomap.compute.cluster import on_one_thread
from nosomap.compute.devices import Device
from nosomap.errors import Interrupted
from nosomap.storage.files import (
    create,
    delete,
    filling,
    listing,
    make_folder,
    read_bytes,
    unique_name,
    write_bytes,
)

INPUTS = "inputs.json"
_DONE = ".done.json"


@dataclass(frozen=True)
class Part:
    folder: Path
    files: tuple[str, ...]


def _read(stage: Path, name: str) -> Part:
    marker = json.loads(read_bytes(stage / f"{name}{_DONE}"))
    return Part(stage / marker["folder"], tuple(marker["files"]))


def finished(stage: Path, names: Iterable[str]) -> dict[str, Part]:
    present = set(listing(stage))
    return {name: _read(stage, name) for name in names if f"{name}{_DONE}" in present}


def fill(stage: Path, name: str, device: Device, work: Callable[..., None], *args: Any) -> Part:
    """Call `work(out, *args)`, unless the part is finished."""
    if (stage / f"{name}{_DONE}").exists():
        return _read(stage, name)
    folder = stage / unique_name(f"{name}@try")
    with filling(folder) as out:
        on_one_thread(device, work, out, *args)
        files = sorted(file.name for file in out.iterdir())
        if not (stage / INPUTS).exists():
            raise Interrupted("The run was removed or replaced while this task ran.")
    if create(stage / f"{name}{_DONE}", json.dumps({"folder": folder.name, "files": files})):
        return Part(folder, tuple(files))
    delete(folder)
    return _read(stage, name)


def tidy(stage: Path, parts: dict[str, Part]) -> None:
    """Delete what other attempts at these finished parts left."""
    for entry in listing(stage):
        name, marked, _ = entry.rpartition("@")
        if marked and name in parts and entry != parts[name].folder.name:
            delete(stage / entry)


@dataclass(frozen=True)
class SavedArrays:
    """Checkpoints inside a part. `check` is called after each, and may stop the work."""

    folder: Path
    check: Callable[[], None]

    def __contains__(self, key: str) -> bool:
        return (self.folder / f"{key}.npy").exists()

    def __getitem__(self, key: str) -> Array:
        return np.asarray(np.load(io.BytesIO((self.folder / f"{key}.npy").read_bytes())))

    def __setitem__(self, key: str, array: Array) -> None:
        content = io.BytesIO()
        np.save(content, array, allow_pickle=False)
        make_folder(self.folder)
        write_bytes(self.folder / f"{key}.npy", content.getvalue())
        self.check()
