import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from expression import QUICK, RESPONDS, load, noise, study
from nosomap.evaluation.calibration import calibration
from nosomap.evaluation.decision import net_benefit
from nosomap.evaluation.subgroups import memberships


def test_a_matched_sample_gives_the_net_benefit_of_its_population():
    rng = np.random.default_rng(0)
    risk = expit(rng.normal(-4, 1.5, 400_000))
    is_case, thresholds = rng.random(len(risk)) < risk, np.array([0.01, 0.05, 0.15])
    expected = [
        ((risk >= cut) * np.where(is_case, 1, -cut / (1 - cut))).mean() for cut in thresholds
    ]
    prevalence = is_case.mean()
    whole = net_benefit(is_case, risk, thresholds, prevalence, prevalence)
    assert whole == pytest.approx(expected)
    matched = np.append(np.flatnonzero(is_case), np.flatnonzero(~is_case)[: is_case.sum()])
    at_one_to_one = expit(logit(risk[matched]) - logit(prevalence))
    found = net_benefit(is_case[matched], at_one_to_one, thresholds, prevalence, 0.5)
    assert found == pytest.approx(expected, abs=0.001)


def test_groups_have_their_stated_edges():
    people = pl.DataFrame(
        {
            "id": range(7),
            "sex": ["F", "female", "Male", "m", None, "F", "F"],
            "age": [17.9, 18, 39.5, 40, 65, None, -1],
        }
    )
    assert [name.partition(": ")[2] for name in memberships(people)["subgroup"]] == [
        *("F", "F", "M", "M", "unknown", "F", "F"),
        *("0-17", "18-39", "18-39", "40-64", "65+", "unknown", "unknown"),
    ]
    assert memberships(people.with_columns(sex=pl.lit("F"), age=50)).is_empty()


def mean_over_repeats(rows, measure):
    each = [
        measure(split["is_case"].to_numpy(), split["probability"].to_numpy())
        for _, split in rows.group_by("repeat")
        if split["is_case"].n_unique() == 2
    ]
    return pytest.approx(np.mean(each))


def test_a_cohorts_subgroups_and_calibration_follow_from_its_predictions(whole_study):
    own = {"protocol": "holdout", "variant": "1:3", "model": "boosted"}
    rows = whole_study.workspace.sql("""
        FROM whole.predictions JOIN whole.cohort USING (protocol, variant, subject_id, is_case)
        JOIN sim.visits USING (subject_id, visit_id) JOIN sim.patients USING (subject_id)
    """).filter(**own)
    found = whole_study.metrics.filter(**own)
    for subgroup, members in {
        "all": rows,
        "sex: M": rows.filter(sex="M"),
        "age: 40-64": rows.filter(pl.col("age").is_between(40, 64)),
    }.items():
        values = dict(found.filter(subgroup=subgroup)["metric", "value"].iter_rows())
        assert values["auc"] == mean_over_repeats(members, roc_auc_score)
        for name in ("calibration_slope", "calibration_intercept"):
            expected = mean_over_repeats(
                members, lambda *split, n=name: calibration(*split)[n].value
            )
            assert values[name] == expected
    curve = whole_study.table("decision_curves").filter(**own)
    prevalence = whole_study.schema.details["prevalence"]
    assert prevalence == curve["prevalence"][0] < 0.1
    assert curve["net_benefit"][10] == mean_over_repeats(
        rows,
        lambda *split: net_benefit(*split, curve["threshold"].to_numpy(), prevalence, 0.25)[10],
    )


def test_a_model_that_works_for_one_sex_alone_is_shown_up(workspace):
    responds, is_woman = np.arange(60) < 28, np.arange(60) % 2 == 0
    X = noise(1, 100)
    X[responds & is_woman, :30] += 2
    ages = ["70 years"] * 3 + ["30"] * 57
    load(workspace, "x", X, responds, Gender=np.where(is_woman, "Female", "male"), Age=ages)
    settings = {"evaluation.repeats": 10, "evaluation.models": ["logistic", "svm", "majority"]}
    run = study(workspace, "x", QUICK | settings)
    assert run.table("subgroups").drop("variant", "tested", "cases").rows() == [
        *(("sex: F", False), ("sex: M", False), ("age: 18-39", False), ("age: 65+", True))
    ]
    aucs = dict(run.metrics.filter(model="logistic", metric="auc")["subgroup", "value"].rows())
    assert aucs["sex: F"] > 0.95 > 0.75 > aucs["sex: M"]
    slopes = dict(run.metrics.filter(metric="calibration_slope")["model", "value"].rows())
    pooled = run.table("predictions").filter(model="logistic")
    expected = calibration(pooled["is_case"].to_numpy(), pooled["probability"].to_numpy())
    assert slopes == {"logistic": expected["calibration_slope"].value, "majority": None}
    assert set(run.table("decision_curves")["model"]) == {"logistic", "majority"}


def test_samples_with_no_sex_or_age_have_no_subgroups(workspace, tmp_path):
    load(workspace, "x", noise(0, 50), RESPONDS)
    run = study(workspace, "x", QUICK | {"evaluation.models": "svm"})
    assert set(run.metrics["subgroup"]) == {"all"}
    assert "decision_curves" not in run.schema.tables
    run.export(tmp_path / "paper")
    methods = (tmp_path / "paper/methods.txt").read_text("utf-8")
    assert "No subgroup was analysed" in methods
    assert "calibration" not in methods
    assert "simulated" not in methods
