"""The omics studies' models on other samples, which are simulated."""

import numpy as np
import polars as pl
import pytest
from bed_reader import to_bed
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

from expression import QUICK, RESPONDS, load, noise, study
from nosomap import NosomapError, Workspace

ARMS = np.array(["lithium", "other"] * 30)
AGES = np.arange(60.0)
AUDIT = {
    "study": "audit",
    "data": "home",
    "label": "label",
    "map": {"grid": [6, 5], "epochs": 10},
    "self_test": {"repeats": 0},
    "evaluation": {"repeats": 1, "percentages": [100]},
}
BOTH = pytest.mark.parametrize("run", ["audit", "response"])


def planted(seed):
    X = noise(seed)
    X[RESPONDS, :60] += 1.2
    return X + 8


def loaded(workspace, X, name="new", responds=RESPONDS, **columns):
    load(workspace, name, X, responds, **{"arm": ARMS[: len(X)], "age": AGES[: len(X)], **columns})
    return name


def auc(found):
    return found.validation.filter(metric="auc")["value"][-1]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("predict") / "workspace")
    loaded(workspace, planted(0), "home")
    loaded(workspace, planted(1), "away")
    study(workspace, "home", QUICK | {"covariates": ["arm", "age"], "selection.top": 100})
    workspace.run(AUDIT, quiet=True)
    return workspace


@BOTH
def test_new_samples_are_scored_and_validated(trained, run):
    found = trained.predict(run, "away")
    scores = found.predictions["probability" if run == "response" else "probability_yes"]
    assert auc(found) == pytest.approx(roc_auc_score(RESPONDS, scores))
    assert auc(found) > 0.9
    assert not found.predictions["in_training"].any()  # though their ids are the same
    accuracy = found.validation.filter(metric="accuracy").row(0, named=True)
    assert accuracy["low"] < accuracy["value"] <= accuracy["high"]
    assert accuracy["holdout"] > 0.8
    assert "calibration_intercept" in found.validation["metric"]


@BOTH
def test_a_score_depends_on_no_label_and_no_other_sample(trained, run, monkeypatch):
    whole = trained.predict(run, "away").predictions
    monkeypatch.setattr("nosomap.studies.omics.new_samples._VALUES_AT_ONCE", 3_000)
    part = trained.predict(run, loaded(trained, planted(1)[:20], responds=~RESPONDS[:20]))
    assert_frame_equal(part.predictions, whole[:20], abs_tol=1e-4)
    assert auc(part) < 0.2


@BOTH
def test_training_samples_validate_nothing(trained, run):
    same = trained.predict(run, "home")
    assert same.validation is None
    assert same.predictions["in_training"].all()
    copied = np.arange(60) % 2 == 0
    found = trained.predict(run, loaded(trained, np.where(copied[:, None], planted(0), planted(1))))
    assert found.predictions["in_training"].to_list() == copied.tolist()
    assert found.validated.height == 30


@BOTH
def test_missing_features_are_reported_and_too_many_are_refused(trained, run):
    X = planted(1)[:, :260]
    X[5, 5:] = np.nan
    found = trained.predict(run, loaded(trained, X))
    assert found.predictions.row(5)[1] is None
    assert auc(found) > 0.9
    if run == "audit":
        assert found.unknown["feature_id"].to_list() == [f"G{at}" for at in range(260, 300)]
    with pytest.raises(NosomapError, match=r"lacks \d+ of the model's"):
        trained.predict(run, loaded(trained, X[:, :20]))


@pytest.mark.parametrize(
    ("change", "cause"), [(np.exp2, "holds unlogged"), (lambda X: X - 8, "other units")]
)
def test_other_units_are_refused(trained, change, cause):
    with pytest.raises(NosomapError, match=cause):
        trained.predict("audit", loaded(trained, change(planted(1))))


def test_a_batch_shift_is_pointed_out(trained):
    assert "Another batch" in str(trained.predict("audit", loaded(trained, planted(1) + 2)))
    assert "Another batch" not in str(trained.predict("audit", "away"))


def test_labels_may_be_unknown_or_in_another_column(trained):
    outcome = np.where(RESPONDS, "YES", "No")
    name = loaded(trained, planted(1), label=["left"] * 60, outcome=outcome)
    assert trained.predict("response", name).validation is None
    assert auc(trained.predict("response", name, label="outcome")) > 0.9
    with pytest.raises(NosomapError, match="Did you mean 'outcome'"):
        trained.predict("response", name, label="outcom")


def test_covariates_must_be_there_and_of_their_type(trained):
    found = trained.predict("response", loaded(trained, planted(1), arm=["Lithium", "3"] * 30))
    assert "30 covariate values are levels that training lacked" in str(found)
    with pytest.raises(NosomapError, match="age was a number"):
        trained.predict("response", loaded(trained, planted(1), age=ARMS))
    load(trained, "new", planted(1))
    with pytest.raises(NosomapError, match="needs its covariates"):
        trained.predict("response", "new")


@pytest.mark.parametrize("model", ["svm", "forest", "logistic", "majority"])
def test_every_response_headline_is_stored_and_keeps_its_where(trained, model):
    settings = {
        "evaluation.models": [model],
        "evaluation.repeats": 1,
        "where": "sample_id < 'S050'",
    }
    study(trained, "home", QUICK | settings, "other")
    found = trained.predict("other", "away")
    assert (found.predictions.height, found.validated.height) == (60, 50)
    assert auc(found) == 0.5 if model == "majority" else auc(found) > 0.9


@pytest.mark.parametrize("model", ["forest", "mlp"])
def test_other_audit_headlines_are_stored(trained, model):
    trained.run(AUDIT, "other", overrides={"evaluation.models": [model]}, quiet=True)
    assert auc(trained.predict("other", "away")) > 0.9


def test_snps_are_matched_by_id_and_allele(workspace, tmp_path):
    def load_calls(name, seed, order, swap):
        frequency = np.where(RESPONDS[:, None] & (np.arange(300) < 100), 0.7, 0.3)
        calls = np.random.default_rng(seed).binomial(2, frequency).astype(float)
        ids = [f"S{at}" for at in range(60)]
        properties = {
            "iid": ids,
            "sid": [f"rs{at}" for at in order],
            "allele_1": np.where(swap, "G", "A")[order],
            "allele_2": np.where(swap, "A", "G")[order],
        }
        to_bed(tmp_path / f"{name}.bed", np.where(swap, 2 - calls, calls)[:, order], properties)
        sheet = pl.DataFrame({"sample": ids, "label": np.where(RESPONDS, "yes", "no")})
        sheet.write_csv(tmp_path / "samples.csv")
        workspace.load(tmp_path / f"{name}.bed", name, samples=tmp_path / "samples.csv")

    every = np.arange(300)
    load_calls("home", 0, every, every < 0)
    load_calls("plain", 1, every, every < 0)
    load_calls("turned", 1, every[::-1], every % 2 == 0)
    study(workspace, "home", QUICK | {"evaluation.models": ["logistic"]})
    plain, turned = (workspace.predict("response", name) for name in ("plain", "turned"))
    assert_frame_equal(plain.predictions, turned.predictions)
    assert auc(turned) > 0.9


def test_data_of_another_kind_is_refused(trained, simulated_files):
    trained.load(simulated_files, "records")
    with pytest.raises(NosomapError, match="reads omics data"):
        trained.predict("audit", "records")
