"""Loading an extract, OMOP and MEDS of simulated patients, as whole processes."""

from timing import Result, fastest, nosomap, python

from nosomap import Workspace, simulate_mimic
from sources.clinical_forms import FORMS, write_form

PATIENTS = 364_627  # as in MIMIC-IV
BARE_COPY = """
import duckdb, pathlib, sys
given = pathlib.Path(sys.argv[1])
for file in [given] if given.is_file() else given.rglob("*.*"):
    rows = f"read_csv('{file}', all_varchar = true)" if file.suffix == ".csv" else f"'{file}'"
    duckdb.execute(f"COPY (FROM {rows}) TO '{sys.argv[2]}/{file.name}.parquet'")
"""


def load(scratch):
    mimic, workspace = simulate_mimic(scratch / "forms", PATIENTS, seed=11), scratch / "sources"
    for form in FORMS:
        path = write_form(form, mimic, scratch / form)
        (seconds, peak), (bare, _) = fastest(
            lambda form=form, path=path: nosomap(workspace, "load", path, "--name", form),
            lambda path=path: python("-c", BARE_COPY, path, scratch),
        )
        count = Workspace(workspace).sql(f"SELECT count(*) FROM {form}.diagnoses").item()
        what = f"load, simulated {form}" + " extract" * path.is_file()
        yield Result(what, seconds, "bare DuckDB copy", bare, peak, f"{count:,} diagnoses")


BENCHMARKS = [load]
