"""Loading omics files, against what a Python user would otherwise run."""

import gzip
import warnings

import numpy as np
import polars as pl
from timing import SHARED, Result, fastest, nosomap

from nosomap import Workspace, simulate_expression, simulate_snp

GSE71443_SNPS = 627_693


def series_matrix(scratch):
    import pandas as pd

    path, workspace = simulate_expression(scratch / "expression"), Workspace(scratch / "omics")
    # The peer reads no annotation, so the platform must not be found beside the matrix.
    path = path.rename(scratch / path.name)

    def with_pandas():
        table = pd.read_csv(path, sep="\t", comment="!", index_col=0)
        table.to_parquet(scratch / "pandas.parquet")
        return table.shape

    (seconds, dataset), (peer, shape) = fastest(
        lambda: workspace.load(path, "series"), with_pandas, rounds=5
    )
    assert shape == (dataset.details["rows"]["features"], dataset.details["rows"]["samples"])
    what = "load, series matrix of {:,} x {}".format(*shape)
    yield Result(what, seconds, "pandas, to Parquet", peer)


def _simulated_family(path, features=47_323, samples=120):
    """Most of GSE781 is annotation. Most of a file like this is values."""
    rng, ids = np.random.default_rng(0), [f"ILMN_{1_000_000 + at}" for at in range(features)]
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
            (seconds, _), (peer, _) = fastest(
                lambda path=path: workspace.load(path, "family", replace=True),
                lambda path=path: GEOparse.get_GEO(filepath=str(path), silent=True),
            )
        yield Result(f"load, family SOFT, {name}", seconds, "GEOparse, in memory", peer)


def genotypes(scratch):
    path = simulate_snp(scratch / "snp", features=GSE71443_SNPS)
    ((seconds, peak),) = fastest(
        lambda: nosomap(scratch / "omics", "load", path, "--name", "calls"), rounds=1
    )
    yield Result(f"load, simulated calls of {GSE71443_SNPS:,} x 203", seconds, megabytes=peak)


BENCHMARKS = [series_matrix, family_soft, genotypes]
