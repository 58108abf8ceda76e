"""A model of one half of NHDS on the other half, as whole processes."""

from timing import SHARED, Result, fastest, nosomap

from halves import JOB, write_halves
from nosomap import Workspace


def halves(scratch):
    workspace = Workspace(scratch / "prediction")
    for folder in write_halves(SHARED, scratch):
        workspace.load(folder, folder.name)
    workspace.run(JOB, "bipolar", overrides={"evaluation.models": ["boosted"]}, quiet=True)
    found = workspace.predict("bipolar", "second", strongest=0)
    auc = found.validation.filter(metric="auc").row(0, named=True)
    note = f"AUC {auc['value']:.3f}, holdout {auc['holdout']:.3f}"
    command = [workspace.store.root, "predict", "bipolar", "second", "-o", scratch / "scores.csv"]
    for strongest in (0, 3):
        ((seconds, peak),) = fastest(lambda n=strongest: nosomap(*command, "--strongest", n))
        what = f"predict, {found.predictions.height:,} patients, {strongest} strongest diagnoses"
        yield Result(what, seconds, megabytes=peak, note=note)


BENCHMARKS = [halves]
