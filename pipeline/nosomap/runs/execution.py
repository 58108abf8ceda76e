"""Where a run's tasks go, and who is told."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from nosomap.runs.progress import Progress
from nosomap.storage.attempts import Attempt

if TYPE_CHECKING:
    from distributed import Client

    from nosomap.compute.devices import Device


@dataclass(frozen=True)
class Execution:
    """`copies` are the files that the job names, where its driver cannot see the user's own."""

    attempt: Attempt
    progress: Progress
    connect: Callable[[], AbstractContextManager["Client"]]
    device: "Device" = "cpu"
    copies: Mapping[str, Path] = field(default_factory=dict)

    def locate(self, file: str) -> Path:
        return self.copies.get(file) or Path(file).expanduser()
