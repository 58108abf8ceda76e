from collections import Counter
from itertools import combinations
from math import comb

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from nosomap.evaluation.bootstrap import copies
from nosomap.evaluation.intervals import spread
from nosomap.evaluation.metrics import values_only
from nosomap.evaluation.permutation import StoppingRule, Verdict, donors, exchangeable_share
from nosomap.evaluation.summary import comparisons


def test_a_bootstrap_draws_whole_groups_and_keeps_each_class_its_size():
    groups, is_case = np.arange(40) // 2, np.arange(40) < 10
    drawn = np.array([copies(is_case, groups, np.random.default_rng(seed)) for seed in range(300)])
    assert (drawn[:, ::2] == drawn[:, 1::2]).all()
    assert (drawn[:, is_case].sum(axis=1) == 10).all()
    assert (drawn[:, ~is_case] == 0).mean() == pytest.approx((14 / 15) ** 15, abs=0.02)


def test_permutations_keep_strata_and_groups():
    groups = np.array([0, 0, 1, 2, 2, 2, 3, 4, 5, 5])
    is_case = np.array([1, 1, 0, 0, 0, 0, 1, 0, 1, 0], bool)
    strata = np.array([0, 0, 0, 0, 0, 0, 1, 1, 1, 1])
    seen = set()
    for seed in range(200):
        donor = donors(is_case, groups, strata, np.random.default_rng(seed))
        assert (strata[donor] == strata).all()
        seen.add("".join(map(str, is_case[donor] * 1)))
    either = ("01", "10")
    assert seen == {
        a + b + c for a in ("110000", "001000", "000111") for b in either for c in either
    }
    assert exchangeable_share(is_case, groups, strata) == 1
    assert exchangeable_share(is_case, groups, is_case * 1) == 0


def test_the_test_stops_when_the_answer_is_plain():
    rule = StoppingRule(199)
    assert rule.verdict(0.5, [0.5] * 50) == Verdict(10, 10, 1.0)
    assert rule.verdict(0.9, [0.5] * 98) is None
    assert rule.verdict(0.9, [0.5] * 120) == Verdict(99, 0, 0.01)
    assert rule.verdict(0.9, [0.95] + [0.5] * 198).permutations == 199


def test_the_p_value_is_exact_although_it_stops_early():
    class Small(StoppingRule):
        too_many, half_way = 3, 4

    chance = Counter()
    # With nothing to learn, every count of better permutations is as likely, in any order.
    for count in range(11):
        for places in combinations(range(10), count):
            p = Small(10).verdict(0.5, np.isin(np.arange(10), places)).p
            chance[round(p, 12)] += 1 / 11 / comb(10, count)
    assert len(chance) > 5
    for p in chance:
        assert sum(chance[other] for other in chance if other <= p) == pytest.approx(p)


def test_plain_values_are_scikit_learns():
    rng = np.random.default_rng(0)
    y = rng.random(30) < 0.3
    probability = np.round(rng.random(30) * 0.7 + 0.3 * y, 1)
    ours, called = values_only(y, probability, 0.5), probability > 0.5
    assert ours["auc"] == pytest.approx(metrics.roc_auc_score(y, probability))
    assert ours["f1"] == pytest.approx(metrics.f1_score(y, called))
    assert ours["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(y, called))
    assert np.isnan(values_only(y, probability * 0, 0.5)["ppv"])


def test_a_spread_does_not_narrow_with_more_replicates():
    values = np.append(np.linspace(0, 1, 1_001), np.nan)
    found = spread(values)
    assert (found.value, found.low, found.high) == pytest.approx((0.5, 0.025, 0.975))
    assert spread(values[-1:]).value is None


def test_a_gain_in_accuracy_allows_for_overlapping_splits():
    is_case = np.arange(20) < 5
    rows = {"protocol": "p", "variant": "v", "features": "f", "id": range(20), "is_case": is_case}
    calls = {"model": np.arange(20) < 3, "majority": np.zeros(20, bool)}
    predictions = pl.concat(
        pl.DataFrame(rows | {"repeat": repeat, "model": model, "called": called})
        for repeat in range(200)
        for model, called in calls.items()
    )
    (gain,) = comparisons(predictions, "majority", 0.3, unit="id", metric="accuracy").to_dicts()
    error = np.sqrt(np.var(calls["model"], ddof=1) / 20 * (1 / 200 + 3 / 7))
    assert (gain["value"], gain["high"]) == pytest.approx((0.15, 0.15 + 1.96 * error), abs=1e-4)
