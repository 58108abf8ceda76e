"""Follows a job from any machine that sees its workspace."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nosomap.api.run import Run
from nosomap.errors import NosomapError, suggest
from nosomap.storage.attempts import Status, ask_to_cancel, lost_seconds

if TYPE_CHECKING:
    from nosomap.api.workspace import Workspace

_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Submission:
    """A job by its name, whether it was submitted or is run in the foreground somewhere."""

    workspace: "Workspace"
    name: str

    def status(self) -> Status:
        store = self.workspace.store
        if (status := store.status(self.name)) is None:
            known = [each.name for each in store.statuses()]
            raise NosomapError(f"Nothing is named '{self.name}'. {suggest(self.name, known)}")
        return status

    def logs(self) -> list[str]:
        return self.status().log

    def follow(self, timeout: float | None = None) -> Iterator[Status]:
        """The status, again and again, until the job has ended."""
        started = time.monotonic()
        while True:
            yield (status := self.status())
            # Dask may be about to start a driver whose process has just died.
            expected = status.state == "lost" and status.submitted
            if not status.is_live and (not expected or status.silence > lost_seconds()):
                return
            if timeout is not None and time.monotonic() - started > timeout:
                raise TimeoutError(f"'{self.name}' has not ended after {timeout:g} s")
            time.sleep(_POLL_SECONDS)

    def wait(self, timeout: float | None = None) -> Run:
        """The finished run. A job that ends in any other way raises a `NosomapError`."""
        for status in self.follow(timeout):  # noqa: B007
            pass
        if status.state == "finished":
            return self.workspace.result(self.name)
        raise NosomapError(describe(status))

    def cancel(self) -> Status:
        """Stop the job, and return once it has stopped. Its checkpoints stay."""
        status = self.status()
        if status.is_live or status.state == "lost":
            ask_to_cancel(self.workspace.store.attempts(self.name), status)
            while (now := self.status()).is_live and now.job == status.job:
                time.sleep(_POLL_SECONDS)
        return self.status()


def describe(status: Status) -> str:
    """A sentence or two on how a job stands."""
    at = f" in the stage '{status.stage}' ({status.done} of {status.total} tasks)" * bool(
        status.stage
    )
    resume = "Run or submit it again to resume."
    revive = (
        "The cluster starts it again once it has a worker. If the cluster is gone, or the job "
        "stays lost, submit it again to resume."
    )
    said = {
        "queued": "is queued: no worker has been free to start it.",
        "running": f"is running on {status.host}{at}.",
        "finished": "is finished.",
        "failed": f"failed{at}. {status.error}",
        "cancelled": f"was cancelled{at}. {resume}",
        "lost": f"is lost{at}: its process is gone, or has stopped answering. "
        + (revive if status.submitted else resume),
    }
    return f"'{status.name}' {said[status.state]}"
