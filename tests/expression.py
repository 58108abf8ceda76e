"""Small expression datasets, and quick runs of the response study on them."""

import numpy as np
import polars as pl

from nosomap.api.jobs import resolved
from nosomap.compute.cluster import connect
from nosomap.runs.execution import Execution
from nosomap.runs.progress import Progress
from nosomap.studies.conduct import conduct

QUICK = {"evaluation.repeats": 4, "evaluation.permutations": 0, "evaluation.trees": 20}
RESPONDS = np.arange(60) < 13


def noise(seed, features=300):
    """60 simulated samples, of which the first 13 respond."""
    return np.random.default_rng(seed).normal(size=(60, features))


def load(workspace, name, X, responds=RESPONDS, **columns):
    folder = workspace.store.root.with_name(f"{name}-files")
    folder.mkdir(exist_ok=True)
    ids = [f"S{at:03}" for at in range(len(X))]
    features = [f"G{at}" for at in range(X.shape[1])]
    pl.DataFrame({"gene": features, **dict(zip(ids, X, strict=True))}).write_csv(folder / "x.csv")
    labels = np.where(responds, "yes", "no")
    pl.DataFrame({"sample": ids, "label": labels, **columns}).write_csv(folder / "samples.csv")
    workspace.load(folder / "x.csv", name, samples=folder / "samples.csv", replace=True)


def load_real(workspace, shared, name):
    folder = shared / "omics" / name
    workspace.load(folder / "matrix.csv.gz", name, samples=folder / "labels.csv", replace=True)


def study(workspace, data, overrides, name="response", workers=1):
    """The run's tables, without the time that its report takes."""
    tables = {"study": "response", "data": data, "label": "label"}
    job, name, _ = resolved(tables, name, overrides)
    with workspace.store.writing(name, "run") as attempt:
        execution = Execution(attempt, Progress(quiet=True), lambda: connect(None, workers))
        conduct(workspace.store, job, execution)
    return workspace.result(name)


def aucs(run, protocol="holdout"):
    rows = run.metrics.filter(metric="auc", protocol=protocol, subgroup="all")
    return dict(rows["model", "value"].iter_rows())
