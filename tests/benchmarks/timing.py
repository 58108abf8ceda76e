"""Times calls and whole processes, side by side. Memory is read from Linux."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

HEADER = ("What", "Seconds", "Peak MB", "Fastest peer", "Its seconds", "Ratio", "Result")
SHARED = Path(os.environ.get("NOSOMAP_TEST_DATA", Path(__file__).parents[3] / "shared/data"))
_ENOUGH_SECONDS = 6


@dataclass(frozen=True)
class Result:
    what: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    megabytes: float | None = None
    note: str = ""

    def noting(self, note):
        return replace(self, note="; ".join(filter(None, (note, self.note))))

    def cells(self):
        ratio = self.peer_seconds / self.seconds if self.peer else None
        return [
            self.what,
            f"{self.seconds:.3g}",
            f"{self.megabytes:.0f}" if self.megabytes else "",
            self.peer,
            f"{self.peer_seconds:.3g}" if self.peer else "",
            f"{ratio:.3g}" + " (behind)" * (ratio < 1) if self.peer else "",
            self.note,
        ]


class Megabytes(float):
    """The peak memory of a whole process."""


def once(call):
    """(seconds, value)"""
    started = time.perf_counter()
    value = call()
    return time.perf_counter() - started, value


def compared(what, ours, peers=None, rounds=5):
    """(a `Result` against the fastest of the named peers, our value, each peer's value).

    Each call gets its least time. They take turns, so that noise hits all alike, and a call is
    not repeated once it has taken six seconds in all. The peak is that of this process during
    our first call, or else of the process that the call ran.
    """
    calls, times, values = {"": ours, **(peers or {})}, {}, {}
    Path("/proc/self/clear_refs").write_text("5")
    peak = None
    for _ in range(rounds):
        for name, call in calls.items():
            if sum(times.setdefault(name, [])) < _ENOUGH_SECONDS:
                seconds, values[name] = once(call)
                times[name].append(seconds)
                peak = peak or peak_megabytes()
    least = {name: min(each) for name, each in times.items()}
    seconds = least.pop("")
    peer, *slower = sorted(least, key=least.get) or [""]
    note = "; ".join(f"{least[name] / seconds:.3g} times {name}" for name in slower)
    peak = values[""] if isinstance(values[""], Megabytes) else peak
    return Result(what, seconds, peer, least.get(peer), peak, note), *values.values()


def peak_megabytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if "VmHWM" in line) / 1024


def python(*arguments):
    """Run a whole process."""
    # Through GNU time, since a child of this process would inherit its peak.
    command = ["time", "--format=%M", sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Megabytes(int(done.stderr.splitlines()[-1]) / 1024)


def nosomap(workspace, *arguments):
    return python("-m", "nosomap", "--workspace", workspace, *arguments)
