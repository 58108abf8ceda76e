"""Loading and the diagnosis study, as whole processes."""

from functools import cache

from timing import SHARED, Result, fastest, nosomap, python

from nosomap import Workspace, simulate_mimic

MIMIC_IV_PATIENTS = 364_627
BARE_COPY = """
import duckdb, pathlib, sys
for file in pathlib.Path(sys.argv[1]).rglob("*.csv.gz"):
    duckdb.execute(f"COPY (FROM '{file}') TO '{sys.argv[2]}/{file.name}.parquet'")
"""


@cache
def _full_size(scratch):
    return simulate_mimic(scratch / "mimic", MIMIC_IV_PATIENTS, seed=11)


def _study(scratch, name, files):
    workspace, job = scratch / "clinical", scratch / f"{name}_study.toml"
    nosomap(workspace, "load", files, "--name", name)
    job.write_text(f'study = "diagnosis"\ndata = "{name}"\ncohort.cases = "bipolar"')
    for what in (f"run diagnosis, {name}", f"run diagnosis again, {name}"):
        ((seconds, peak),) = fastest(lambda: nosomap(workspace, "run", job), rounds=1)
        aucs = f"SELECT value FROM {job.stem}.metrics WHERE metric = 'auc' AND subgroup = 'all'"
        auc, baseline = Workspace(workspace).sql(aucs)["value"][:2]
        yield Result(what, seconds, megabytes=peak, note=f"AUC {auc:.3f}, baseline {baseline:.3f}")


def start_up(scratch):
    (helping, _), (querying, peak), (bare, _) = fastest(
        lambda: nosomap(scratch / "empty", "--help"),
        lambda: nosomap(scratch / "empty", "sql", "SELECT 1"),
        lambda: python("-c", "import duckdb; print(duckdb.execute('SELECT 1').fetchall())"),
        rounds=5,
    )
    yield Result("--help", helping)
    yield Result("sql, one line", querying, "bare DuckDB", bare, peak)
    ((seconds, peak),) = fastest(lambda: nosomap(scratch / "demo", "demo"), rounds=1)
    yield Result("demo", seconds, megabytes=peak)


def load(scratch):
    files = _full_size(scratch)
    (seconds, peak), (bare, _) = fastest(
        lambda: nosomap(scratch / "load", "load", files, "--name", "full"),
        lambda: python("-c", BARE_COPY, files, scratch),
    )
    yield Result("load, simulated MIMIC-IV", seconds, "bare DuckDB copy", bare, peak)


def study(scratch):
    yield from _study(scratch, "nhds", SHARED / "clinical/nhds-2010-mimic-layout")
    yield from _study(scratch, "simulated_mimic_iv", _full_size(scratch))


BENCHMARKS = [start_up, load, study]
