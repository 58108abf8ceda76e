import shutil

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from nosomap import NosomapError, simulate_mimic
from nosomap.studies.diagnosis.sample import Sample
from records import SMALL_JOB, aucs

KEY = ["protocol", "variant", "subgroup", "features", "model", "metric"]


def test_the_whole_grid_has_every_metric_with_an_interval(whole_study):
    metrics = whole_study.metrics
    assert metrics.columns == [*KEY, "value", "sd", "low", "high"]
    assert metrics.select(KEY).is_unique().all()
    assert metrics.filter(subgroup="all").height == 2 * 2 * (3 + 3 * 4) * 12
    assert (
        metrics.filter(model="boosted", protocol="holdout").null_count().sum_horizontal().item()
        == 0
    )
    assert metrics.select(pl.col("value").is_between(pl.col("low"), pl.col("high")).all()).item()
    auc = aucs(whole_study)
    assert auc["1:3", "boosted", "embedding+kde"] > 0.75
    assert auc["1:1", "count", "count"] == auc["1:3", "count", "count"] == 0.5


def test_metrics_can_be_recomputed_from_the_predictions(whole_study):
    predictions = whole_study.table("predictions").filter(protocol="holdout")
    for key, rows in predictions.group_by("variant", "model", "features"):
        each = [roc_auc_score(r["is_case"], r["probability"]) for _, r in rows.group_by("repeat")]
        assert aucs(whole_study)[key] == pytest.approx(sum(each) / 2)


def test_holdout_tests_whole_matched_sets(whole_study):
    tested = whole_study.table("predictions").filter(protocol="holdout", variant="1:3")
    sets = tested.group_by("model", "features", "repeat", "matched_set").agg(
        pl.len(), pl.sum("is_case")
    )
    assert set(sets.select("len", "is_case").rows()) == {(4, 1)}


def test_as_published_redraws_the_cohort_for_each_repeat(whole_study):
    tested = whole_study.table("predictions").filter(protocol="as_published", variant="1:1")
    first = set(
        whole_study.table("cohort").filter(protocol="as_published", variant="1:1")["subject_id"]
    )
    assert set(tested.filter(repeat=0)["subject_id"]) <= first
    assert set(tested.filter(repeat=1)["subject_id"]) - first


def test_ppv_is_also_given_at_the_source_prevalence(whole_study):
    adults = whole_study.table("attrition").filter(protocol="holdout", variant="1:1", step=3)
    prevalence = adults["cases"].item() / (adults["cases"] + adults["controls"]).item()
    rows = whole_study.table("repeats").filter(
        protocol="holdout", variant="1:1", model="boosted", repeat=0
    )
    value = dict(rows.select("metric", "value").rows())
    found, false = value["tpr"] * prevalence, (1 - value["tnr"]) * (1 - prevalence)
    assert value["ppv_population"] == pytest.approx(found / (found + false))


def test_stays_after_the_index_reach_nothing(simulated, simulated_files, tmp_path):
    first = simulated.run(SMALL_JOB, "first", quiet=True)
    later = simulated.sql("""
        SELECT v.visit_id::VARCHAR FROM first.cohort c JOIN visits i USING (visit_id)
        JOIN visits v ON v.subject_id = c.subject_id AND v.discharged > i.discharged
        WHERE c.is_case""").to_series()
    assert len(later) > 50
    file = shutil.copytree(simulated_files, tmp_path / "changed") / "hosp/diagnoses_icd.csv.gz"
    giveaway = (
        pl.when(pl.col("hadm_id").is_in(later.to_list())).then(pl.lit("V999")).otherwise("icd_code")
    )
    changed = pl.read_csv(file, infer_schema=False).with_columns(icd_code=giveaway)
    file.unlink()
    changed.write_csv(file.with_suffix(""))
    simulated.load(file.parent, "changed")
    second = simulated.run(SMALL_JOB, "second", overrides={"data": "changed"}, quiet=True)
    assert second.table("predictions").equals(first.table("predictions"))


@pytest.mark.parametrize("controls", [1, 12], ids=["embedding of outsiders", "embedding per split"])
def test_one_test_patient_cannot_change_anothers_prediction(simulated, monkeypatch, controls):
    overrides = {"cohort.match": [], "cohort.age_caliper": 0, "cohort.controls_per_case": controls}
    overrides |= {"evaluation.repeats": 1, "evaluation.models": ["boosted", "logistic", "tree"]}
    run = simulated.run(SMALL_JOB, "first", overrides=overrides, quiet=True)
    assert ("repeat0" in run.schema.tables["embeddings"][0]) == (controls == 12)
    first = run.table("predictions")
    tampered = pl.col("subject_id").is_in(first["subject_id"].unique().sort()[::2].to_list())
    untouched = Sample.patients

    def patients(sample):
        return untouched(sample).with_columns(
            is_case=pl.col("is_case") ^ tampered,
            codes=pl.when(tampered).then(pl.lit(["9:4019", "9:new"])).otherwise("codes"),
        )

    monkeypatch.setattr(Sample, "patients", patients)
    second = simulated.run(SMALL_JOB, "second", overrides=overrides, quiet=True).table(
        "predictions"
    )
    assert not second.filter(tampered)["probability"].equals(first.filter(tampered)["probability"])
    assert second.filter(~tampered).equals(first.filter(~tampered))


def test_a_code_that_restates_the_cases_is_called_out(workspace, tmp_path):
    """A SELECT that reads another run hides no code by itself."""
    workspace.load(simulate_mimic(tmp_path / "files", 6_000), "sim")
    workspace.cohort(SMALL_JOB, "first", quiet=True)
    cases = {"cohort.cases": {"sql": "FROM first.cohort WHERE is_case"}}
    page = workspace.run(SMALL_JOB, overrides=cases, quiet=True).report().read_text()
    assert "almost no controls have ICD-" in page


def test_too_few_matches_say_how_to_get_more(simulated):
    with pytest.raises(
        NosomapError, match=r"holdout matched 20 to 39 of \d+ to \d+ at 1:1.*age_caliper"
    ):
        simulated.run(SMALL_JOB, overrides={"cohort": {"cases": "bipolar"}}, quiet=True)
    with pytest.raises(NosomapError, match="few share the paper's month"):
        simulated.run(SMALL_JOB, overrides={"evaluation.protocols": "as_published"}, quiet=True)


def test_the_methods_claim_no_matching_that_the_data_did_not_allow(simulated, tmp_path):
    stays = simulated.sql("""
        SELECT sex, age, icd_version, string_agg(code, ';' ORDER BY position) AS dx1,
            '' AS dx2 FROM diagnoses JOIN visits USING (subject_id, visit_id)
        JOIN patients USING (subject_id) GROUP BY visit_id, sex, age, icd_version ORDER BY ALL""")
    stays.write_csv(tmp_path / "stays.csv")
    (tmp_path / "columns.toml").write_text('patient = ""')
    simulated.load(tmp_path / "stays.csv", "stays", columns=tmp_path / "columns.toml")
    settings = {"data": "stays", "cohort.match": ["sex", "period"], "evaluation.models": "count"}
    run = simulated.run(SMALL_JOB, overrides=settings | {"cohort.age_caliper": 0}, quiet=True)
    run.export(tmp_path / "paper")
    methods, page = (
        " ".join((tmp_path / "paper" / file).read_text().split())
        for file in ("methods.txt", "report.html")
    )
    assert "without replacement, on sex, and cases" in methods
    assert "Controls were matched on sex." in page
    assert "The data give no period" in page
    for text in (methods, page):
        assert "each stay counts as a patient" in text
