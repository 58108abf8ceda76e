import numpy as np
import pytest
from sklearn.decomposition import PCA

from nosomap import PlaidBiclustering
from nosomap.methods.plaid_layers import _Fit
from planted import STRENGTHS, consensus, planted, reference_matrices


def fit(X, **settings):
    return PlaidBiclustering(random_state=0, **settings).fit(X)


def test_the_reference_layers_are_recovered(shared):
    assert np.mean([consensus(fit(X), truth) for X, truth in reference_matrices(shared)]) >= 0.9


@pytest.mark.parametrize("strength", STRENGTHS)
@pytest.mark.parametrize("sign", [1, -1])
def test_new_layers_are_recovered_over_any_background(strength, sign):
    X, truth = planted(500, strength)
    rng = np.random.default_rng(0)
    plaid = fit(sign * X + rng.normal(8, 3, 500) + rng.normal(0, 3, (60, 1)))
    assert consensus(plaid, truth) >= 0.88
    np.testing.assert_allclose(
        np.sort(sign * plaid.effects_), strength * np.array([1, 1.25, 1.5]), rtol=0.1
    )


def test_narrow_layers_are_found_among_many_features():
    X = np.random.default_rng(2).normal(size=(60, 10_000))
    rows, columns = np.zeros((1, 60), bool), np.zeros((1, 10_000), bool)
    rows[0, :15] = columns[0, :80] = True
    assert consensus(fit(X + 2.5 * rows.T * columns), (rows, columns)) > 0.9


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, size: rng.normal(size=size),
        lambda rng, size: rng.standard_t(2, size),
        lambda rng, size: rng.lognormal(size=size) * rng.lognormal(size=size[1]),
        lambda rng, size: rng.poisson(0.2, size),
    ],
    ids=["normal", "heavy tails", "unequal variances", "ties"],
)
def test_noise_has_no_layer(draw):
    rng = np.random.default_rng(3)
    assert sum(len(fit(draw(rng, (60, 500))).rows_) > 0 for _ in range(20)) <= 1


@pytest.mark.parametrize("sample_background", [True, False])
def test_a_layers_effects_are_the_least_squares_ones(sample_background):
    X = np.random.default_rng(0).normal(size=(9, 12))
    samples, features = np.arange(9) < 4, np.arange(12) < 5
    cells = np.outer(samples, features)
    by_sample = [np.outer(row, np.ones(12)) for row in np.eye(9)]
    by_feature = [np.outer(np.ones(9), row) for row in np.eye(12)]
    terms = by_feature + by_sample * sample_background + [t * cells for t in by_sample + by_feature]
    design = np.reshape(terms, (len(terms), -1)).T
    expected = X.ravel() - design @ np.linalg.lstsq(design, X.ravel())[0]
    state = _Fit(X, sample_background)
    left = state.residual - state.cells(state._layer(samples, features))
    np.testing.assert_allclose(left.ravel(), expected, atol=1e-10)


def test_representatives_are_the_components_that_explain_75_percent():
    X, new = planted(0, 2)[0], planted(1, 2)[0]
    plaid = fit(X, drop_noise=False, max_representatives=None)
    for at, columns in enumerate(plaid.columns_):
        theirs = PCA(0.75, svd_solver="full").fit(X[:, columns]).transform(new[:, columns])
        ours = plaid.transform(new)[:, plaid.bicluster_ == at]
        np.testing.assert_allclose(np.abs(ours), np.abs(theirs), atol=1e-8)


def test_every_bicluster_is_represented_before_any_twice():
    X = planted(0, 1.5)[0]
    names = fit(X, drop_noise=False, max_representatives=4).get_feature_names_out()
    assert names.tolist() == ["B1", "B1_2", "B2", "B3"]
    assert len(fit(X).components_) < len(fit(X, drop_noise=False).components_)


def test_with_no_layer_all_features_stand_in():
    X = np.random.default_rng(0).normal(size=(40, 100))
    plaid = fit(X)
    assert plaid.rows_.shape == (0, 40)
    assert plaid.get_feature_names_out().tolist() == ["PC1"]
    np.testing.assert_allclose(np.abs(plaid.transform(X)), np.abs(PCA(1).fit_transform(X)))
    assert not fit(np.ones((10, 10))).transform(X[:, :10]).any()
