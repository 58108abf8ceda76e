import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn import metrics as reference

from nosomap.evaluation.delong import delong
from nosomap.evaluation.intervals import difference, proportion
from nosomap.evaluation.metrics import Measured, curves, measure, resample_groups
from nosomap.evaluation.splits import holdout


@pytest.fixture
def asah(shared):
    frame = pl.read_csv(shared / "reference/roc_asah.csv")
    expected = json.loads((shared / "reference/roc_proc.json").read_text())
    return frame, (frame["outcome"] == expected["positive"]).to_numpy(), expected


def test_auc_and_its_variance_match_proc(asah):
    frame, is_case, expected = asah
    for marker, values in expected["markers"].items():
        auc, covariance = delong(is_case, frame[marker].to_numpy())
        assert auc[0] == pytest.approx(values["auc"], abs=1e-12)
        assert covariance[0, 0] == pytest.approx(values["delong_variance"], abs=1e-12)
        # With nothing held out for training, the interval of one split is DeLong's own.
        interval, _ = difference([Measured(auc[0], covariance[0, 0], 113)], test_fraction=0)
        assert [interval.low, interval.high] == pytest.approx(values["delong_ci95"], abs=1e-12)


def test_paired_comparisons_match_proc(asah):
    frame, is_case, expected = asah
    for pair in expected["paired_delong"]:
        auc, cov = delong(is_case, *(frame[pair[side]].to_numpy() for side in "ab"))
        gain = Measured(auc[0] - auc[1], cov.trace() - 2 * cov[0, 1], 113)
        assert cov[0, 1] == pytest.approx(pair["covariance"], abs=1e-12)
        assert gain.value / gain.variance**0.5 == pytest.approx(pair["z"], abs=1e-10)
        assert difference([gain], test_fraction=0)[1] == pytest.approx(pair["p"], abs=1e-10)


@pytest.fixture(params=[1, 8], ids=["ties", "no ties"])
def scored(request):
    rng = np.random.default_rng(0)
    y = rng.random(400) < 0.3
    return y, expit(y + rng.normal(size=400) - 1).round(request.param)


def test_metrics_match_scikit_learn(scored):
    y, p = scored
    called = p > 0.3
    tpr, tnr = reference.recall_score(y, called), reference.recall_score(~y, ~called)
    expected = {
        "auc": reference.roc_auc_score(y, p),
        "average_precision": reference.average_precision_score(y, p),
        "brier": reference.brier_score_loss(y, p),
        "accuracy": reference.accuracy_score(y, called),
        "tpr": tpr,
        "tnr": tnr,
        "ppv": reference.precision_score(y, called),
        "npv": reference.precision_score(~y, ~called),
        "ppv_population": 0.02 * tpr / (0.02 * tpr + 0.98 * (1 - tnr)),
        "npv_population": 0.98 * tnr / (0.98 * tnr + 0.02 * (1 - tpr)),
    }
    found = measure(y, p, resample_groups(np.arange(400), 0), 0.3, 0.02)
    assert {name: m.value for name, m in found.items()} == pytest.approx(expected)
    assert found["tpr"].variance == pytest.approx(tpr * (1 - tpr) / y.sum(), rel=0.3)


def test_the_roc_curve_encloses_the_auc(scored):
    y, p = scored
    grid = np.linspace(0, 1, 2_001)
    found = curves(y, p, grid)
    assert np.trapezoid(found["roc"], grid) == pytest.approx(
        reference.roc_auc_score(y, p), abs=1e-3
    )
    precision = reference.average_precision_score(y, p)
    assert found["precision_recall"].mean() == pytest.approx(precision, abs=2e-3)


def test_copies_in_one_group_do_not_narrow_the_variance(scored):
    y, p = scored
    once, fourfold = (
        measure(y.repeat(n), p.repeat(n), resample_groups(np.arange(400).repeat(n), 0), 0.3, 0.1)
        for n in (1, 4)
    )
    assert fourfold["accuracy"].variance == pytest.approx(once["accuracy"].variance)


def test_an_undefined_metric_is_empty_and_a_perfect_one_is_not_certain():
    y = np.arange(40) % 2 == 0
    found = measure(y, np.full(40, 0.5), resample_groups(np.arange(40) // 2, 0), 0.5, 0.1)
    assert proportion([found["ppv"]], 0.2).value is None
    tnr = proportion([found["tnr"]], 0.2)
    assert (tnr.value, tnr.high) == (1, 1)
    assert 0.7 < tnr.low < 0.9


@pytest.mark.parametrize("fraction", [0.2, 0.3])
def test_splits_keep_groups_whole_and_test_them_evenly(fraction):
    groups = np.random.default_rng(0).permutation(np.arange(300) // 3) * 7
    turns = int(1 / fraction)
    tests = np.array([holdout(groups, fraction, 1, repeat) for repeat in range(2 * turns)])
    for test in tests:
        assert test.mean() == pytest.approx(fraction)
        assert not set(groups[test]) & set(groups[~test])
    assert tests[:turns].sum(axis=0).max() == 1
    assert len({test.tobytes() for test in tests}) == len(tests)


@pytest.mark.parametrize("shift", [0.0, 0.25])
def test_the_interval_over_repeats_covers_the_true_auc(shift):
    """On simulated normal classes, where a linear score's true AUC is known in closed form."""
    covered = []
    for seed in range(100):
        y = np.arange(200) % 2 == 0
        X = np.random.default_rng(seed).normal(size=(200, 10)) + shift * y[:, None]
        repeats, truths = [], []
        for repeat in range(10):
            test = holdout(np.arange(200) // 2, 0.2, seed, repeat)
            w = X[y & ~test].mean(axis=0) - X[~y & ~test].mean(axis=0)
            auc, covariance = delong(y[test], X[test] @ w)
            repeats.append(Measured(auc[0], covariance[0, 0], 20))
            truths.append(norm.cdf(shift * w.sum() / np.linalg.norm(w) / np.sqrt(2)))
        interval = proportion(repeats, 0.2)
        covered.append(interval.low <= np.mean(truths) <= interval.high)
        assert interval.high - interval.low < 0.35
    assert np.mean(covered) >= 0.92


def test_a_difference_of_shares_stays_within_its_range():
    estimate, _ = difference([Measured(0.55, 0.2, 6), Measured(0.9, 0.2, 6)], 0.3)
    assert estimate.low < estimate.value < estimate.high == 1
