"""The command line: argument parsing and printing only."""

import gc
import os
import sys

from nosomap.errors import NosomapError


def main() -> None:
    """Set this process up for one command, and run it."""
    # Read at import, so set first. Dask runs one single-threaded task per thread of the budget.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if (threads := os.environ.get("NOSOMAP_THREADS", "")).isdecimal() and int(threads):
        os.environ.setdefault("POLARS_MAX_THREADS", threads)
    # The collector would walk the libraries' objects again and again, and once more at exit.
    gc.set_threshold(100_000)
    try:
        execute(sys.argv[1:])
    finally:
        gc.freeze()


def execute(arguments: list[str]) -> None:
    from nosomap.cli.commands import nosomap
    from nosomap.storage.files import storage_faults

    try:
        with storage_faults():
            nosomap(arguments, prog_name="nosomap")
    except NosomapError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        print(f"Error: {error.strerror or error}{where}.", file=sys.stderr)
        sys.exit(2)
