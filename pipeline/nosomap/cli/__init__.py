"""The command line: argument parsing and printing only."""

import os
import sys

from nosomap.errors import NosomapError


def main() -> None:
    from nosomap.cli.commands import app
    from nosomap.storage.files import storage_faults

    # Read at import, so set first. Dask runs one single-threaded task per thread of the budget.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if (threads := os.environ.get("NOSOMAP_THREADS", "")).isdecimal() and int(threads):
        os.environ.setdefault("POLARS_MAX_THREADS", threads)
    try:
        with storage_faults():
            app(prog_name="nosomap")
    except NosomapError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        print(f"Error: {error.strerror or error}{where}.", file=sys.stderr)
        sys.exit(2)
