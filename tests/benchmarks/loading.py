"""Loading, against what a Python user would otherwise run."""

import gzip
import warnings
from functools import partial

import numpy as np
import polars as pl
from inputs import MIMIC_IV_PATIENTS, PROBES, SEED
from timing import SHARED, compared, nosomap, python

from nosomap import Workspace, simulate_expression, simulate_mimic
from sources.clinical_forms import FORMS, write_form

BARE_COPY = """
import duckdb, pathlib, sys
given = pathlib.Path(sys.argv[1])
for file in [given] if given.is_file() else given.rglob("*.*"):
    if file.suffix in (".csv", ".gz", ".parquet"):
        text = f"read_csv('{file}', all_varchar = true)"
        rows = text if file.suffix == ".csv" else f"'{file}'"
        duckdb.execute(f"COPY (FROM {rows}) TO '{sys.argv[2]}/{file.name}.parquet'")
"""


def clinical(scratch):
    """As whole processes. The floor only copies: it checks, joins and buckets nothing."""
    (copies := scratch / "copies").mkdir()
    for patients in (20_000, MIMIC_IV_PATIENTS):
        mimic = simulate_mimic(scratch / f"mimic{patients}", patients, SEED)
        paths = {form: write_form(form, mimic, scratch / f"{form}{patients}") for form in FORMS}
        for form, path in {"mimic": mimic, **paths}.items():
            yield compared(
                f"load, {form}, {patients:,} simulated patients",
                partial(nosomap, scratch / "workspace", "load", path, "--name", form, "--replace"),
                {"bare DuckDB copy": partial(python, "-c", BARE_COPY, path, copies)},
                rounds=3,
            )[0]


def series_matrix(scratch):
    import pandas as pd

    workspace = Workspace(scratch / "workspace")

    def with_pandas(path):
        table = pd.read_csv(path, sep="\t", comment="!", index_col=0)
        table.to_parquet(scratch / "pandas.parquet")
        return table.shape

    for features in (5_000, PROBES):
        path = simulate_expression(scratch / str(features), seed=SEED, features=features)
        # The peer reads no annotation, so the platform must not be found beside the matrix.
        path = path.rename(scratch / path.name)
        result, dataset, shape = compared(
            f"Workspace.load, simulated series matrix, {features:,} x 120",
            partial(workspace.load, path, "series", replace=True),
            {"pandas, to Parquet": partial(with_pandas, path)},
        )
        assert shape == (dataset.details["rows"]["features"], dataset.details["rows"]["samples"])
        yield result


def _simulated_family(path, features=PROBES, samples=120):
    """Most of GSE781 is annotation. Most of a file like this is values."""
    rng, ids = np.random.default_rng(SEED), [f"ILMN_{1_000_000 + at}" for at in range(features)]
    with gzip.open(path, "wt", compresslevel=1) as file:

        def table(kind, **columns):
            file.write("".join(f"#{name} = \n" for name in columns) + f"!{kind}_table_begin\n")
            file.write(pl.DataFrame(columns).write_csv(separator="\t", float_precision=4))
            file.write(f"!{kind}_table_end\n")

        file.write("^SERIES = GSE1\n!Series_title = simulated\n^PLATFORM = GPL1\n")
        table("platform", ID=ids, Symbol=[f"G{at}" for at in range(features)])
        for at in range(samples):
            file.write(f"^SAMPLE = GSM{at}\n!Sample_platform_id = GPL1\n")
            table("sample", ID_REF=ids, VALUE=rng.normal(8, 2, features), P=rng.random(features))
    return path


def family_soft(scratch):
    import GEOparse

    workspace = Workspace(scratch / "omics")
    files = {
        "GSE781": SHARED / "geo/GSE781_family.soft.gz",
        "simulated 47,323 x 120": _simulated_family(scratch / "GSE1_family.soft.gz"),
    }
    for name, path in files.items():
        with warnings.catch_warnings(action="ignore"):
            yield compared(
                f"Workspace.load, family SOFT, {name}",
                partial(workspace.load, path, "family", replace=True),
                {"GEOparse, in memory": partial(GEOparse.get_GEO, filepath=str(path), silent=True)},
            )[0]


BENCHMARKS = [clinical, series_matrix, family_soft]
