"""A user's classifiers in each study's comparison, on simulated data."""

import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from expression import QUICK, RESPONDS, load, noise
from nosomap import NosomapError
from nosomap.methods.own_classifier import OwnClassifier
from records import SMALL_JOB

HOSTILE = "../<b>it's</b> $\\frac{"
RESPONSE = {"study": "response", "data": "d", "label": "label"}
AUDIT = RESPONSE | {"study": "audit", "map": {"grid": [6, 5]}, "self_test": {"repeats": 0}}


def scores(run, metric="auc", **where):
    rows = run.metrics.filter(metric=metric, subgroup="all", **where)
    return dict(rows["model", "value"].iter_rows())


@pytest.fixture
def omics(workspace):
    X = noise(0)
    X[RESPONDS, :60] += 1.5
    load(workspace, "d", X)
    return workspace


def test_classifiers_join_a_diagnosis_and_only_a_changed_one_is_refitted(simulated, capsys):
    def run(strength):
        models = {HOSTILE: LogisticRegression(C=strength), "margin": RidgeClassifier(alpha=30)}
        settings = {"evaluation.models": ["logistic"]}
        return simulated.run(SMALL_JOB, overrides=settings, models=models | {"dense": GaussianNB()})

    first = run(0.1)
    auc = scores(first)
    assert list(auc) == ["logistic", HOSTILE, "margin", "dense"]
    assert min(auc[HOSTILE], auc["margin"]) > auc["logistic"] - 0.05
    assert HOSTILE in first.table("comparisons")["model"]
    assert "<b>it" not in first.report().read_text()
    run(0.1)
    assert "Nothing to do" in capsys.readouterr().err
    assert scores(run(0.001))[HOSTILE] != auc[HOSTILE]
    assert "6 of 8 tasks kept" in capsys.readouterr().err
    assert simulated.predict("diagnosis", "sim").predictions.height == 6_000


def test_classifiers_join_a_response_study(omics):
    neighbours = make_pipeline(StandardScaler(), KNeighborsClassifier(3))
    run = omics.run(
        RESPONSE, overrides=QUICK, models={HOSTILE: neighbours, "margin": RidgeClassifier()}
    )
    assert min(scores(run)[HOSTILE], scores(run)["margin"]) > 0.9
    assert "margin" not in scores(run, "brier")
    assert "&lt;b&gt;it" in run.report().read_text()
    assert not hasattr(neighbours[-1], "classes_")


def test_a_classifier_joins_an_audit_and_is_never_stored(omics):
    class NearestMean(ClassifierMixin, BaseEstimator):
        def __init__(self, sign=1):
            self.sign = sign

        def fit(self, X, y):
            self.means_ = np.array([X[y == label].mean(axis=0) for label in np.unique(y)])
            return self

        def predict(self, X):
            return (self.sign * ((X[:, None] - self.means_) ** 2).sum(axis=2)).argmin(axis=1)

    quick = {"evaluation.repeats": 1, "evaluation.percentages": [100]}
    for sign, accuracy in ((1, 1), (-1, 0)):
        run = omics.run(AUDIT, overrides=quick, models={HOSTILE: NearestMean(sign)})
        assert scores(run, "accuracy", variant="before")[HOSTILE] == accuracy
    assert "&lt;b&gt;it" in run.report().read_text()
    assert omics.predict("audit", "d").predictions.filter(pl.col("predicted") == "yes").height == 13


def test_open_seeds_are_set_and_copies_are_repeated_for_want_of_weights():
    X, forest = noise(0, 5), make_pipeline(ExtraTreesClassifier(3))
    one, two = (OwnClassifier("", forest, 4).fit(X, RESPONDS) for _ in range(2))
    assert np.array_equal(one.predict_proba(noise(1, 5)), two.predict_proba(noise(1, 5)))
    copies = np.where(RESPONDS, 3.0, 1.0)
    weighted = OwnClassifier("", KNeighborsClassifier()).fit(X, RESPONDS, copies)
    assert weighted.estimator_.n_samples_fit_ == copies.sum()


@pytest.mark.parametrize(
    ("models", "cause"),
    [
        ({"svm": GaussianNB()}, "study's own models"),
        ({"": GaussianNB()}, "Name each model"),
        ([GaussianNB()], "classifiers by name"),
        ({"mine": GaussianNB}, "no scikit-learn classifier"),
        ({"mine": LinearRegression()}, "no scikit-learn classifier"),
        ({"mine": FrozenEstimator(GaussianNB().fit([[0], [1]], [0, 1]))}, "seen the test labels"),
        ({"mine": LogisticRegression(C=-1)}, "'mine' failed.*'C' parameter"),
    ],
)
def test_a_mistake_is_named(omics, models, cause):
    with pytest.raises(NosomapError, match=cause):
        omics.run(RESPONSE, overrides=QUICK, models=models, quiet=True)


def test_a_job_file_cannot_name_a_classifier(omics):
    with pytest.raises(NosomapError, match="passed from Python"):
        omics.run(RESPONSE | {"own_models": {"mine": "GaussianNB()"}})
