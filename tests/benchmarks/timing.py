"""Times calls and whole processes, side by side."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

HEADER = ("What", "Seconds", "Peak MB", "Peer", "Peer's seconds", "Speed ratio", "Result")
SHARED = Path(os.environ.get("NOSOMAP_TEST_DATA", Path(__file__).parents[3] / "shared/data"))


@dataclass(frozen=True)
class Result:
    what: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    megabytes: float | None = None
    note: str = ""

    def cells(self):
        return [
            self.what,
            f"{self.seconds:.3g}",
            f"{self.megabytes:.0f}" if self.megabytes else "",
            self.peer,
            f"{self.peer_seconds:.3g}" if self.peer else "",
            f"{self.peer_seconds / self.seconds:.3g}" if self.peer else "",
            self.note,
        ]


def fastest(*calls, rounds=3):
    """(least seconds, last value) of each call. They take turns, so noise hits all alike."""
    found = [(float("inf"), None)] * len(calls)
    for _ in range(rounds):
        for at, call in enumerate(calls):
            started = time.perf_counter()
            value = call()
            found[at] = min(found[at][0], time.perf_counter() - started), value
    return found


def peak_megabytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if "VmHWM" in line) / 1024


def python(*arguments):
    """Run a whole process, and return its peak memory in MB."""
    # Through GNU time, since a child of this process would inherit its peak.
    command = ["time", "--format=%M", sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return int(done.stderr.splitlines()[-1]) / 1024


def nosomap(workspace, *arguments):
    return python("-m", "nosomap", "--workspace", workspace, *arguments)
