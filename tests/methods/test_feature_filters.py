import numpy as np
import polars as pl
import pytest
from scipy.stats import f_oneway
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from nosomap import FeatureSOM, NosomapError, NSVASelector, Preparation
from nosomap.methods.snp_filters import anova, hardy_weinberg, prune
from omics import real_matrix


def test_hardy_weinberg_matches_exact_arithmetic(shared):
    reference = pl.read_csv(shared / "reference/hwe_exact.csv", infer_schema_length=None)
    found = hardy_weinberg(reference.select("AA", "AB", "BB").to_numpy())
    np.testing.assert_allclose(found, reference["p_rational"], rtol=1e-8)


def test_anova_matches_scipy_with_missing_calls():
    rng = np.random.default_rng(0)
    classes = np.arange(60) % 3
    values = rng.binomial(2, 0.2 + 0.1 * classes, (40, 60)).astype(np.float32)
    values[rng.random(values.shape) < 0.1] = np.nan
    expected = f_oneway(*(values[:, classes == c] for c in range(3)), axis=1, nan_policy="omit")
    np.testing.assert_allclose(anova(values, classes), expected.pvalue, rtol=1e-4)


def test_pruning_matches_the_greedy_rule():
    values = np.random.default_rng(0).normal(size=(400, 50)).astype(np.float32)
    for row in range(1, 400):
        values[row] += 0.8 * values[row - 1 - row % 3]
    r2, kept = np.corrcoef(values) ** 2, []
    for row in range(400):
        if all(r2[row, other] <= 0.25 for other in kept if row - other <= 7):
            kept.append(row)
    assert 50 < len(kept) < 350
    assert np.flatnonzero(prune(values, 0.25, 7)).tolist() == kept


def test_nsva_matches_the_published_scores_and_the_svd(shared):
    X = real_matrix(shared, "gse71443")[0]
    published = pl.read_csv(shared / "omics/gse71443/published_nsva.csv")["contribution"]
    selector = NSVASelector(keep=100).fit(X)
    assert np.corrcoef(selector.scores_, published.sort(descending=True)[:3768])[0, 1] > 0.999
    exact = np.abs(np.linalg.svd(X, full_matrices=False)[2][0])
    np.testing.assert_allclose(selector.scores_, exact, atol=1e-12)
    assert set(selector.get_support(indices=True)) == set(np.argsort(-exact)[:100])


def test_nsva_refuses_negative_values():
    with pytest.raises(NosomapError, match=r"Negative values.*absolute values"):
        NSVASelector().fit([[1, -2], [3, 4]])


def test_the_form_of_the_values_decides_the_log():
    rng = np.random.default_rng(0)
    logged = rng.normal(7, 2, 2_000) + rng.normal(0, 0.3, (20, 2_000))
    depth = rng.uniform(0.5, 2, (20, 1))
    forms = {
        "as_given": logged,
        "intensities": depth * 2**logged,
        "counts": rng.poisson(depth * 2 ** (logged - 3)),
    }
    for kind, X in forms.items():
        preparation = Preparation(scale=False).fit(X)
        assert preparation.kind_ == kind
        # A sample's depth or brightness is gone.
        high = preparation.transform(X)[
            :, np.argsort(-logged.mean(axis=0)[preparation.kept_])[:500]
        ]
        assert high.mean(axis=1).std() < 0.05
    assert Preparation().fit(logged - logged.mean(axis=0)).kind_ == "as_given"
    assert Preparation().fit(rng.binomial(2, 0.3, (20, 2_000))).kind_ == "as_given"


def test_preparation_learns_from_the_training_samples_alone():
    nan = np.nan
    train = [[1, 5, nan, 9, 2], [3, 5, nan, 7, 4], [nan, 5, 1, 8, 0]]
    preparation = Preparation(max_missing=0.4, genes=[0, 1, 2, 3, 3]).fit(train)
    assert preparation.kept_.tolist() == [0, 3]
    expected = [[0, 2 / np.std([9, 7, 8])]]
    np.testing.assert_allclose(preparation.transform([[nan, 0, 0, 10, 0]]), expected)
    with pytest.raises(NosomapError, match="No feature is left"):
        Preparation().fit(np.ones((4, 3)))


def test_a_pipeline_can_give_frames():
    X = pl.DataFrame({"a": [1.0, 2, 4], "same": [1.0] * 3, "b": [3.0, 1, 2]})
    steps = make_pipeline(Preparation(), FeatureSOM((2, 1))).set_output(transform="polars")
    assert steps.fit_transform(X).columns == ["featuresom0", "featuresom1"]
    assert steps[0].transform(X).columns == ["a", "b"]


@parametrize_with_checks([NSVASelector(), Preparation()])
def test_they_are_scikit_learn_estimators(estimator, check):
    check(estimator)
