import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from nosomap import BayesNetClassifier, Discretiser, PlaidBiclustering, ResponseModel, VIPSelector
from nosomap.methods.comparators import RadialSVM, RandomForest
from nosomap.methods.cross_fitting import cross_fitted, inner_folds
from nosomap.methods.ridge_logistic import RidgeLogistic


def responders(seed, samples, features, shift):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(samples, features)), np.arange(samples) % 4 == 0
    X[y, :60] += shift
    return X, y, rng.integers(1, 4, samples).astype(float)


@pytest.mark.parametrize(
    "estimator",
    [
        VIPSelector(),
        PlaidBiclustering(),
        Discretiser(),
        *(BayesNetClassifier(structure=s) for s in ("connected", "free", "naive", "tree")),
    ],
    ids=repr,
)
def test_scikit_learns_checks_pass(estimator):
    check_estimator(estimator, on_skip=None)


def test_the_estimators_work_in_a_pipeline():
    X, y, _ = responders(0, 60, 300, 1.5)
    steps = VIPSelector(top=200), PlaidBiclustering(random_state=0), BayesNetClassifier()
    pipeline = make_pipeline(*steps).set_output(transform="polars")
    assert cross_val_score(pipeline, X, y, cv=3, scoring="roc_auc").mean() > 0.8
    assert ("class", "B1") in pipeline.fit(X, y)[-1].edges_


@pytest.mark.parametrize("features", [5, 200])
def test_the_ridge_is_scikit_learns(features):
    X, y, weights = responders(0, 40, features, 0.5)
    theirs = LogisticRegression(C=1 / 7, tol=1e-12, max_iter=5_000).fit(X + 3, y, weights)
    ours = RidgeLogistic(7).fit(X + 3, y, weights)
    np.testing.assert_allclose(
        ours.predict_proba(X + 2.9), theirs.predict_proba(X + 2.9), atol=1e-5
    )


def test_the_ridge_is_stronger_on_noise():
    signal, noise = (RidgeLogistic().fit(*responders(1, 60, 100, s)).penalty_ for s in (1, 0))
    assert noise > 10 * signal


def test_the_svm_predicts_from_its_arrays_what_libsvm_does():
    X, y, weights = responders(0, 40, 6, 1)
    shares = {c: weights.sum() / (2 * weights[y == c].sum()) for c in (False, True)}
    theirs = SVC(gamma="auto", class_weight=shares).fit(X, y, weights).decision_function(X + 0.3)
    ours = RadialSVM().fit(X, y, weights).predict_proba(X + 0.3)
    np.testing.assert_allclose(np.log(ours[:, 1] / ours[:, 0]), theirs, atol=5e-3)


@pytest.mark.parametrize("features", [6, 40])
def test_the_forest_is_as_good_as_scikit_learns_on_few_samples(features):
    gaps = []
    for seed in range(6):
        X, y, weights = responders(seed, 428, features, 0)
        X[y, 0] += 2.5
        ours, theirs = (
            forest.fit(X[:28], y[:28], weights[:28]).predict_proba(X[28:])[:, 1]
            for forest in (RandomForest(150), RandomForestClassifier(150, random_state=0))
        )
        gaps.append(roc_auc_score(y[28:], ours) - roc_auc_score(y[28:], theirs))
    assert abs(np.mean(gaps)) < 0.03


def test_inner_folds_keep_groups_whole_and_both_classes_in_training():
    groups, y = np.arange(24) // 2, np.arange(24) < 2
    folds = inner_folds(y, groups, 5)
    assert len(folds) == 4
    assert (folds[:, ::2] == folds[:, 1::2]).all()
    assert not folds[:, y].any()


def test_cross_fitting_takes_away_what_selection_found_in_noise():
    fitted, crossed = [], []
    for seed in range(8):
        X, y, _ = responders(seed, 40, 5_000, 0)
        model = ResponseModel(selector=VIPSelector(top=300)).fit(X, y)
        seen = model.features(X)
        values = np.column_stack([*seen.representatives.values()])
        folds = inner_folds(y, np.arange(40), 5)
        again = cross_fitted(values, seen.genes, y, folds, model.selector_, model.plaid_)
        sign = np.sign(values[y, 0].mean())
        fitted.append(roc_auc_score(y, sign * values[:, 0]))
        crossed.append(roc_auc_score(y, sign * again[:, 0]))
    assert np.mean(fitted) > 0.98
    assert 0.35 < np.mean(crossed) < 0.65


def test_cross_fitting_lets_the_network_find_new_responders():
    (X, y, _), (new, truth, _) = responders(0, 40, 10_000, 1.5), responders(1, 200, 10_000, 1.5)
    crossed, plain = (ResponseModel(folds=folds).fit(X, y).predict_proba(new) for folds in (5, 0))
    assert roc_auc_score(truth, crossed[:, 1]) > max(0.85, roc_auc_score(truth, plain[:, 1]))


def test_a_samples_prediction_does_not_depend_on_the_others_predicted():
    X, y, weights = responders(0, 60, 300, 1)
    site = {"site": np.array(["a", "b", "c"] * 19 + ["a", "b", "new"]), "age": X[:, -1].copy()}
    site["age"][[3, 58]] = np.nan
    classifiers = {
        "net": ("table", BayesNetClassifier(structure="naive")),
        "own": ("representatives", LogisticRegression()),
    }
    train = {name: values[:50] for name, values in site.items()}
    model = ResponseModel(classifiers).fit(X[:50], y[:50], weights[:50], train)
    together = model.panel_.probabilities(model.features(X, site))
    alone = model.panel_.probabilities(model.features(X[58:], {k: v[58:] for k, v in site.items()}))
    for name in classifiers:
        np.testing.assert_allclose(alone[name], together[name][58:], equal_nan=False)
