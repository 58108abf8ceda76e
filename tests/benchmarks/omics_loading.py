"""Loading omics files, against what a Python user would otherwise run."""

import warnings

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


def family_soft(scratch):
    import GEOparse

    path, workspace = SHARED / "geo/GSE781_family.soft.gz", Workspace(scratch / "omics")
    with warnings.catch_warnings(action="ignore"):
        (seconds, _), (peer, _) = fastest(
            lambda: workspace.load(path, "family"),
            lambda: GEOparse.get_GEO(filepath=str(path), silent=True),
            rounds=5,
        )
    yield Result("load, family SOFT of GSE781", seconds, "GEOparse, in memory", peer)


def genotypes(scratch):
    path = simulate_snp(scratch / "snp", features=GSE71443_SNPS)
    ((seconds, peak),) = fastest(
        lambda: nosomap(scratch / "omics", "load", path, "--name", "calls"), rounds=1
    )
    yield Result(f"load, simulated calls of {GSE71443_SNPS:,} x 203", seconds, megabytes=peak)


BENCHMARKS = [series_matrix, family_soft, genotypes]
