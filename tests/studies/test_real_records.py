"""The study on the 2010 National Hospital Discharge Survey, and on MIMIC's demos."""

import shutil

import numpy as np
import polars as pl
import pytest

from nosomap import NosomapError, Workspace
from records import EVERY_MODEL, aucs

NHDS = "clinical/nhds-2010-mimic-layout"
BOOSTED, BASELINE = ("1:1", "boosted", "embedding+kde"), ("1:1", "logistic", "codes")


def job(cases, models=("boosted", "logistic"), repeats=5):
    evaluation = {"models": list(models), "repeats": repeats}
    return {"study": "diagnosis", "data": "d", "cohort": {"cases": cases}, "evaluation": evaluation}


@pytest.fixture(scope="module")
def nhds(tmp_path_factory, shared):
    workspace = Workspace(tmp_path_factory.mktemp("nhds"))
    workspace.load(shared / NHDS, "d")
    return workspace


def test_bipolar_disorder_is_detected_better_than_by_the_baseline(nhds):
    run = nhds.run(job("bipolar", repeats=10), quiet=True)
    adults = run.table("attrition").filter(pl.col("reason").str.starts_with("Younger than 18"))
    assert adults["cases"].item() == 4_008
    auc = aucs(run)
    assert auc[BOOSTED] >= 0.86
    assert auc[BOOSTED] - auc[BASELINE] >= 0.015
    assert auc[BASELINE] >= 0.835
    for table in ("features", "embeddings"):
        assert not run.table(table)["code"].str.contains("^(29[5-8]|3004|3011|311)").any()


@pytest.mark.parametrize("cases", ["schizophrenia", {"icd9": ["300.3"]}], ids=["common", "rare"])
def test_the_default_model_is_not_below_the_baseline_on_other_disorders(nhds, cases):
    auc = aucs(nhds.run(job(cases), quiet=True))
    assert auc[BOOSTED] >= auc[BASELINE]


def test_cases_picked_at_random_give_chance_for_every_model(workspace, shared, tmp_path):
    folder = shutil.copytree(shared / NHDS / "hosp", tmp_path / "hosp")
    folder.chmod(0o700)
    diagnoses = pl.read_csv(folder / "diagnoses_icd.csv.gz", infer_schema=False)
    rng = np.random.default_rng(0)
    rows = (
        diagnoses.with_row_index().group_by("subject_id", maintain_order=True).agg("index")["index"]
    )
    replaced = [rng.choice(rows[int(p)]) for p in rng.choice(len(rows), 4_000, replace=False)]
    (folder / "diagnoses_icd.csv.gz").unlink()
    made_up = diagnoses["icd_code"].scatter(sorted(replaced), "ZZZ99")
    diagnoses.with_columns(made_up).write_csv(folder / "diagnoses_icd.csv")
    workspace.load(folder, "d")
    auc = aucs(workspace.run(job({"icd9": ["ZZZ99"]}, EVERY_MODEL), quiet=True))
    assert len(auc) == 15
    assert {model: value for model, value in auc.items() if not 0.47 <= value <= 0.53} == {}


@pytest.mark.parametrize(("demo", "bipolar"), [("mimic-iv-demo", 4), ("mimic-iii-demo", 1)])
def test_a_demo_gives_its_cohort_tables_and_no_model(workspace, shared, demo, bipolar):
    workspace.load(shared / "clinical" / demo, "d")
    with pytest.raises(NosomapError, match=r"Too few cases to evaluate.*nosomap cohort"):
        workspace.run(job("bipolar"), quiet=True)
    assert workspace.store.names() == ["d"]
    assert workspace.cohort(job("bipolar"), quiet=True).table("attrition")["cases"][0] == bipolar
    loose = {"cohort.match": ["sex", "age"], "cohort.age_caliper": 10}
    run = workspace.cohort(job("bipolar"), overrides=loose, quiet=True)
    assert run.table("cohort").height == 2 * bipolar
