import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from nosomap import LabelAuditor, NosomapError
from nosomap.methods.label_scores import RIDGE, Evidence, FilterScorer, RidgeScorer
from omics import flipped, real_matrix, two_classes


def audit(X, y, **more):
    return LabelAuditor(random_state=0).fit(X, y, **more)


def planted(samples=80, features=300, shifted=60, shift=1.2, seed=0):
    y = np.arange(samples) % 2
    X = np.random.default_rng(seed).normal(size=(samples, features))
    X[:, :shifted] += shift * y[:, None]
    return X, y


@pytest.mark.parametrize("per_person", [1, 3])
def test_ridge_scores_equal_a_refit_without_each_person(per_person):
    X, y = planted(24, 40, 10)
    labels, people = 2.0 * y - 1, np.arange(24) // per_person
    scores = RidgeScorer.of(Evidence.of(X.T, None, people), np.arange(24))(labels)
    ridge = Ridge(alpha=RIDGE * ((X - X.mean(axis=0)) ** 2).sum() / 24)
    for person in set(people):
        out = people == person
        expected = ridge.fit(X[~out], labels[~out]).predict(X[out]) - labels[~out].mean()
        np.testing.assert_allclose(scores[out], expected, atol=1e-8)


def test_the_filter_does_not_vouch_for_the_labels_that_chose_it():
    correlations = []
    for seed in range(10):
        X, y = planted(40, 20_000, shift=0, seed=seed)
        labels, everyone = 2.0 * y - 1, np.arange(40)
        standardised = ((X - X.mean(axis=0)) / X.std(axis=0)).T
        scorer = FilterScorer.of(Evidence.of(standardised, None, everyone), everyone, labels)
        correlations.append(np.corrcoef(scorer.everyone(labels), labels)[0, 1])
    assert abs(np.mean(correlations)) < 0.2  # A filter fitted once gives over 0.9.


def test_a_signal_in_few_features_is_found():
    X, y = planted(100, 30_000, 25, 2)
    assert (audit(X, flipped(y, 0.1, 0)).suggested_labels_ == y).all()


@pytest.mark.parametrize("name", ["gse71443", "alon_colon", "golub_leukemia"])
def test_most_flipped_labels_are_restored(shared, name):
    X, y, doubted = two_classes(shared, name)
    left = [audit(X, flipped(y, 0.2, seed)).suggested_labels_ != y for seed in range(20)]
    assert np.mean(left, axis=0)[~doubted].mean() <= 0.045


def test_clean_labels_mostly_stay_and_doubted_ones_come_first(shared):
    X, y, _ = two_classes(shared, "gse71443")
    assert (audit(X, y).suggested_labels_ != y).mean() <= 0.03
    X, y, doubted = two_classes(shared, "alon_colon")
    assert doubted[audit(X, y).ranking_[:12]].sum() >= 7


def test_three_classes_find_flips_of_controls_and_leave_the_diseases(shared):
    X, sheet = real_matrix(shared, "gse71443")
    true = sheet["label"].to_numpy().astype(str)
    given, rng = true.copy(), np.random.default_rng(0)
    for at in rng.choice(len(true), 40, replace=False):
        given[at] = rng.choice(["BPD", "SCZ"]) if true[at] == "control" else "control"
    found = audit(X, given)
    assert ((found.suggested_labels_ == "control") != (true == "control")).sum() <= 8
    assert list(found.abstentions_) == [("BPD", "SCZ")]
    cases = (given != "control") & (found.suggested_labels_ != "control")
    assert (found.suggested_labels_ == given)[cases].all()
    alone = true != "control"
    assert (audit(X[alone], true[alone]).suggested_labels_ == true[alone]).all()


@pytest.mark.parametrize("name", ["gse71443", "alon_colon", "golub_leukemia"])
def test_shuffled_labels_get_no_change_and_a_reason(shared, name):
    X, y, _ = two_classes(shared, name)
    reasons = []
    for seed in range(20):
        shuffled = np.random.default_rng(seed).permutation(y)
        found = audit(X, shuffled)
        reasons += found.abstentions_.values()
        assert (found.suggested_labels_ == shuffled).all() == bool(found.abstentions_)
    assert len(reasons) >= (20 if len(y) > 100 else 18)  # The test's level is 3% for few samples.
    assert sum("shuffled" in reason for reason in reasons) >= 15


def test_many_meaningless_classes_get_no_change(shared):
    X = real_matrix(shared, "golub_leukemia")[0]
    found = audit(X, np.arange(72) % 14)
    assert (found.suggested_labels_ == np.arange(72) % 14).all()
    assert not any("fewer than" in reason for reason in found.abstentions_.values())


def test_a_transposed_matrix_or_a_missing_label_is_named():
    X, y = planted()
    with pytest.raises(NosomapError, match=r"Give X\.T"):
        audit(X.T, y)
    with pytest.raises(NosomapError, match="y has no label"):
        audit(X, [None, *y[1:]])


def test_classes_that_only_overlap_keep_their_labels():
    for seed in range(5):
        X, y = planted(200, 5, 1, 1.5, seed)
        assert (audit(X, y).suggested_labels_ == y).all()


def test_a_batch_that_goes_with_the_label_is_not_taken_for_it():
    X, batch = planted(120)
    y = flipped(batch, 0.2, 0)
    assert (audit(X, y).suggested_labels_ != y).any()
    guarded = audit(X, y, covariates={"plate": batch})
    assert (guarded.suggested_labels_ == y).all()
    assert "'plate'" in guarded.abstentions_[0, 1]


def test_copies_of_a_person_do_not_vouch_for_each_other():
    X, y = planted(60, 2_000, 200, 1)
    given, people = flipped(y, 0.1, 0), np.repeat(np.arange(60), 3)
    found = audit(X[people], given[people], groups=people)
    assert (found.suggested_labels_ == y[people]).all()


def test_gaps_constant_features_and_a_tiny_class_are_handled():
    X, y = planted()
    X[:, 100], X[:, 101], X[::7, 3] = 1, np.nan, np.nan
    given = np.array(["a", "b"])[flipped(y, 0.1, 0)]
    given[:2] = "c"
    found = audit(X, given)
    assert (found.suggested_labels_[2:] == np.array(["a", "b"])[y[2:]]).all()
    assert "fewer than 5" in found.abstentions_["a", "c"]
    with pytest.raises(NosomapError, match="only one class"):
        audit(X, np.zeros(80))


@parametrize_with_checks([LabelAuditor(random_state=0)])
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)
