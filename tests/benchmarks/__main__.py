"""Runs the benchmarks whose names contain any argument, or else all, and prints a table.

uv run --group peers python tests/benchmarks [NAME ...]
"""

import subprocess
import sys
import tempfile
from importlib import import_module
from json import dumps, loads
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for the tests' data sets

from timing import HEADER

from nosomap.cli.text_table import text_table

MODULES = (
    *("commands", "loading", "estimators"),
    *("diagnosis_quality", "audit_quality", "response_quality"),
    *("gpu", "scaling"),
)


def run_alone(name, scratch):
    module, _, benchmark = name.partition(".")
    for result in getattr(import_module(module), benchmark)(Path(scratch)):
        print(*result.cells(), sep=" | ", file=sys.stderr)
        print("row", dumps(result.cells()))


def run_all(words):
    """Each in a process of its own, so that none inherits another's memory."""
    every = [f"{m}.{each.__name__}" for m in MODULES for each in import_module(m).BENCHMARKS]
    if not (chosen := [name for name in every if any(word in name for word in words or [""])]):
        sys.exit(f"No such benchmark. Choose from: {', '.join(every)}")
    rows, failed = [], []
    for name in chosen:
        with tempfile.TemporaryDirectory() as scratch:
            command = sys.executable, __file__, "--alone", name, scratch
            done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        rows += [loads(line[4:]) for line in done.stdout.splitlines() if line.startswith("row ")]
        failed += [name] * bool(done.returncode)
    print(text_table(HEADER, rows))
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--alone"]:
        run_alone(*sys.argv[2:])
    else:
        run_all(sys.argv[1:])
