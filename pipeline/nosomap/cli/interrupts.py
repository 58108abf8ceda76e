"""Makes Ctrl-C end a run at once. Its checkpoints are safe however the process ends."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

INTERRUPTED = 130
_GRACE_SECONDS = 3


def _leave() -> NoReturn:
    print("\nStopped. Run the same command to resume.", file=sys.stderr, flush=True)
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(INTERRUPTED)  # Python's own exit would wait for the tasks that have begun.


@contextmanager
def resumable() -> Iterator[None]:
    """The run has a moment to record that it was cancelled. Dask can take longer to close."""
    deadline = threading.Timer(_GRACE_SECONDS, _leave)

    def interrupt(*_: Any) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        deadline.start()
        raise KeyboardInterrupt

    before = signal.getsignal(signal.SIGINT)
    if before is not signal.SIG_IGN:  # as in a shell's background job
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except KeyboardInterrupt:
        deadline.cancel()
        _leave()
    finally:
        signal.signal(signal.SIGINT, before)
