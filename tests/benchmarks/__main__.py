"""Runs the benchmarks whose names contain any argument, or else all, and prints a table.

uv run --group peers python tests/benchmarks [NAME ...]
"""

import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for the tests' data sets

import audit
import clinical
import clinical_sources
import density
import gpu
import omics_loading
import prediction
import response
import scaling
from timing import HEADER

from nosomap.cli.text_table import text_table

BENCHMARKS = {
    f"{module.__name__}.{benchmark.__name__}": benchmark
    for module in (
        density,
        clinical,
        clinical_sources,
        omics_loading,
        audit,
        response,
        prediction,
        gpu,
        scaling,
    )
    for benchmark in module.BENCHMARKS
}

if __name__ == "__main__":
    chosen = [name for name in BENCHMARKS if any(word in name for word in sys.argv[1:] or [""])]
    if not chosen:
        sys.exit(f"No such benchmark. Choose from: {', '.join(BENCHMARKS)}")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in chosen:
            for result in BENCHMARKS[name](Path(scratch)):
                rows.append(result.cells())
                print(*rows[-1], sep=" | ", file=sys.stderr)
    print(text_table(HEADER, rows))
