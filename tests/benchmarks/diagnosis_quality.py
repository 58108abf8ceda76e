"""The diagnosis study on the National Hospital Discharge Survey."""

from timing import SHARED, Result, once

from halves import JOB, write_halves
from nosomap import Workspace

MENTAL = {"cohort.hide.icd9": ["648.4", "V11.0", "V11.1"]}


def _interval(row):
    return f"{row['value']:.3f} ({row['low']:.3f} to {row['high']:.3f})"


def survey(scratch):
    workspace = Workspace(scratch / "workspace")
    workspace.load(SHARED / "clinical/nhds-2010-mimic-layout", "first")
    for what, overrides in (("default", {}), ("more codes hidden", MENTAL)):
        seconds, run = once(lambda o=overrides: workspace.run(JOB, overrides=o, quiet=True))
        ours, baseline, *_ = run.metrics.filter(metric="auc", subgroup="all").to_dicts()
        gain = run.table("comparisons").filter(model="boosted").row(0, named=True)
        note = f"AUC {_interval(ours)}, baseline {baseline['value']:.3f}, gain {_interval(gain)}"
        yield Result(f"diagnosis of NHDS, {what}", seconds, note=note)


def halves(scratch):
    workspace = Workspace(scratch / "workspace")
    for folder in write_halves(SHARED, scratch):
        workspace.load(folder, folder.name)
    workspace.run(JOB, "bipolar", overrides={"evaluation.models": ["boosted"]}, quiet=True)
    seconds, found = once(lambda: workspace.predict("bipolar", "second", strongest=0))
    auc, slope = (
        found.validation.filter(metric=metric).row(0, named=True)
        for metric in ("auc", "calibration_slope")
    )
    note = f"AUC {_interval(auc)}, holdout {auc['holdout']:.3f}, slope {_interval(slope)}"
    yield Result(f"predict, the other {found.predictions.height:,} of NHDS", seconds, note=note)


BENCHMARKS = [survey, halves]
