"""Who is writing a schema, and how far they are.

Each attempt to write a name creates the next numbered record, and keeps its heartbeat fresh.
The highest number holds the name. So the record is both the lock and the job's status, on any
storage and from any machine.
"""

import json
import os
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

from nosomap.errors import Cancelled, Interrupted, NosomapError
from nosomap.storage.files import (
    create,
    delete,
    delete_if_empty,
    listing,
    make_folder,
    read_bytes,
    write_text,
)

State = Literal["queued", "running", "finished", "failed", "cancelled", "lost"]

_BEAT_SECONDS = 1
_QUEUED_PATIENCE = 20  # times as long as a running job may be silent
_LOG_LINES = 500
_held: set[str] = set()


def lost_seconds() -> float:
    """How old a heartbeat may be. It must exceed the difference between the machines' clocks."""
    asked = os.environ.get("NOSOMAP_LOST_SECONDS", "60")
    if not asked.isdecimal() or int(asked) < 2:
        raise NosomapError(f"NOSOMAP_LOST_SECONDS is '{asked}'. Set it to 2 or more, or unset it.")
    return int(asked)


def _machine() -> str:
    """Processes with the same value can see whether each other is alive."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {os.readlink('/proc/self/ns/pid')}"
    return socket.gethostname()


@dataclass(frozen=True)
class Status:
    """`job` names one run or submission, through every attempt that Dask makes at it.

    `reads` are the schemas that must stay as they are while it is live.
    """

    name: str
    state: State
    job: str = ""
    number: int = 0
    host: str = ""
    machine: str = field(default="", repr=False)
    pid: int = 0
    started: float = 0
    heartbeat: float = 0
    stage: str = ""
    done: int = 0
    total: int = 0
    error: str = ""
    log: list[str] = field(default_factory=list, repr=False)
    reads: list[str] = field(default_factory=list)
    kind: str = ""  # "dataset", or the study
    submitted: bool = False  # If so, Dask starts it again when its worker dies.

    @property
    def is_live(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def silence(self) -> float:
        return time.time() - self.heartbeat

    def _is_gone(self) -> bool:
        if self.state == "queued":
            return self.silence > _QUEUED_PATIENCE * lost_seconds()
        if self.silence > lost_seconds():
            return True
        if self.machine != _machine():
            return False
        if self.pid == os.getpid():
            return f"{self.job}-{self.number}" not in _held
        import psutil

        try:
            return bool(psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE)
        except psutil.Error:
            return not psutil.pid_exists(self.pid)


def _numbers(names: list[str]) -> list[int]:
    return sorted(int(name[:-5]) for name in names if name[:-5].isdecimal())


def latest(folder: Path) -> Status | None:
    while numbers := _numbers(names := listing(folder)):
        try:
            status = Status(**json.loads(read_bytes(folder / f"{numbers[-1]}.json")))
        except FileNotFoundError:  # It was removed since the listing.
            time.sleep(0.05)
            continue
        except (ValueError, TypeError):  # A power cut can leave an empty file.
            return Status(folder.name, "lost", number=numbers[-1])
        if status.is_live and status._is_gone():
            return replace(status, state="cancelled" if f"cancel-{status.job}" in names else "lost")
        if status.state == "queued" and f"cancel-{status.job}" in names:
            return replace(status, state="cancelled")
        return status
    return None


def ask_to_cancel(folder: Path, status: Status) -> None:
    write_text(folder / f"cancel-{status.job}", "")


class Attempt:
    """The right to write a name, until `end`.

    With `job`, it carries on that submission, and takes over even from a live attempt at it:
    Dask starts a driver again only when it has given the last one up.
    """

    def __init__(
        self,
        folder: Path,
        state: State = "running",
        job: str | None = None,
        reads: Sequence[str] = (),
        kind: str = "",
    ) -> None:
        self.folder = folder
        self._stop: Interrupted | None = None
        self._ended, self._writing = threading.Event(), threading.Lock()
        before = latest(folder)
        if job and (not before or before.job != job or before.state in ("finished", "cancelled")):
            raise Cancelled(
                f"This submission of '{folder.name}' has ended, or another replaced it."
            )
        busy = NosomapError(
            f"Another nosomap is writing '{folder.name}' now. Wait for it, "
            f"{'use another --name, ' * bool(kind)}or stop it with: nosomap cancel {folder.name}"
        )
        if before and before.is_live and not job:
            raise busy
        self.status = Status(
            folder.name,
            state,
            job or os.urandom(6).hex(),
            before.number + 1 if before else 1,
            socket.gethostname(),
            _machine(),
            os.getpid(),
            before.started if job and before else time.time(),
            time.time(),
            log=before.log if job and before else [],
            reads=before.reads if job and before else list(reads),
            kind=before.kind if job and before else kind,
            submitted=bool(job) or state == "queued",
        )
        if job and before and before.state != "queued":
            self.say(f"The worker on {before.host} that drove this job was lost.")
        self._file = folder / f"{self.status.number}.json"
        self._key = f"{self.status.job}-{self.status.number}"
        _held.add(self._key)
        make_folder(folder)
        if not create(self._file, json.dumps(asdict(self.status))) or self.is_superseded():
            _held.discard(self._key)
            raise busy
        if state == "running":
            threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()

    def say(self, line: str) -> None:
        stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime())
        self.status = replace(self.status, log=[*self.status.log[-_LOG_LINES:], f"{stamp}Z {line}"])

    def reached(self, stage: str, done: int, total: int) -> None:
        self.status = replace(self.status, stage=stage, done=done, total=total)

    def is_superseded(self) -> bool:
        """Also notices a request to cancel."""
        names = listing(self.folder)
        if superseded := _numbers(names)[-1:] != [self.status.number]:
            self._stop = Interrupted(f"Another attempt has taken over '{self.status.name}'.")
        elif f"cancel-{self.status.job}" in names:
            self._stop = Cancelled(f"'{self.status.name}' was cancelled. Run it again to resume.")
        return superseded

    def check(self, *, afresh: bool = False) -> None:
        """Raise if the work must stop, as of the last heartbeat or else of now."""
        if afresh:
            self.is_superseded()
        if self._stop:
            raise self._stop

    def end(self, state: State | None, error: str = "") -> None:
        """Record the outcome, or with None, leave no trace. A failure to do so shows as lost."""
        self._ended.set()
        with self._writing, suppress(Exception):
            if self.is_superseded():
                pass
            elif state is None:
                delete(self._file)
                delete_if_empty(self.folder)
            else:
                self._write(state=state, error=error)
                for name in set(listing(self.folder)) - {self._file.name}:
                    older = name[:-5].isdecimal() and int(name[:-5]) < self.status.number
                    if older or name == f"inputs-{self.status.job}":
                        delete(self.folder / name)
        _held.discard(self._key)

    def _write(self, **changes: str) -> None:
        write_text(
            self._file, json.dumps(asdict(self.status) | changes | {"heartbeat": time.time()})
        )

    def _beat(self) -> None:
        while not self._ended.wait(_BEAT_SECONDS):
            # Storage may be out of reach for a while. The work itself will say so if it lasts.
            with self._writing, suppress(Exception):
                if self._ended.is_set() or self.is_superseded():
                    return
                self._write()
