import numpy as np
import polars as pl
import pytest
from sklearn.cross_decomposition import PLSRegression

from nosomap import NosomapError, VIPSelector


@pytest.mark.parametrize("components", [2, 3])
def test_vip_is_that_of_ropls(shared, components):
    X = pl.read_csv(shared / "omics/gse71443/matrix.csv.gz")[:, 1:].to_numpy().T
    y = pl.read_csv(shared / "omics/gse71443/labels.csv")["label"] != "control"
    theirs = pl.read_csv(shared / "reference/vip_ropls.csv")[f"vip_{components}comp"].to_numpy()
    selector = VIPSelector(components, top=None, threshold=1).fit(X, y)
    np.testing.assert_allclose(selector.scores_, theirs, rtol=0, atol=1e-8)
    assert selector.transform(X).shape[1] == (theirs > 1).sum()
    single = VIPSelector(components).fit(X.astype(np.float32), y)
    np.testing.assert_allclose(single.scores_, theirs, atol=1e-3)


def test_three_classes_agree_with_scikit_learns_pls():
    X, y = np.random.default_rng(0).normal(size=(30, 50)), np.arange(30) % 3
    pls = PLSRegression(2, tol=1e-20, max_iter=5_000).fit(X, np.eye(3)[y])
    explained = (pls.y_loadings_**2).sum(axis=0) * (pls.x_scores_**2).sum(axis=0)
    theirs = np.sqrt(50 * pls.x_weights_**2 @ explained / explained.sum())
    np.testing.assert_allclose(VIPSelector().fit(X, y).scores_, theirs, atol=1e-6)


def test_constant_features_score_nothing_and_are_never_kept():
    X, y = np.random.default_rng(0).normal(size=(21, 10)), np.arange(21) % 2
    selector = VIPSelector().fit(np.column_stack([X, np.full(21, 0.1), np.zeros(21)]), y)
    np.testing.assert_allclose(selector.scores_, [*VIPSelector().fit(X, y).scores_, 0, 0])
    assert selector.get_support().tolist() == [True] * 10 + [False] * 2


def test_ties_do_not_swell_the_top_and_spent_components_add_nothing():
    X, y = np.tile(np.random.default_rng(0).normal(size=(20, 1)), 8), np.arange(20) % 2
    selector = VIPSelector(5, top=3).fit(X, y)
    assert selector.support_.sum() == 3
    np.testing.assert_allclose(selector.scores_, 1)


def test_shared_passes_select_what_separate_fits_do():
    rng = np.random.default_rng(1)
    X, y = rng.normal(5, size=(30, 200)), np.arange(30) % 2
    X[6:, 0] = 1  # constant within the last subset
    subsets = np.vstack([rng.random((3, 30)) < 0.7, np.arange(30) >= 6])
    selector = VIPSelector(top=20)
    for rows, support in zip(subsets, selector.supports_within(X, y, subsets), strict=True):
        np.testing.assert_array_equal(support, selector.fit(X[rows], y[rows]).support_)


def test_one_class_is_refused():
    with pytest.raises(NosomapError, match="one class"):
        VIPSelector().fit(np.eye(4), np.ones(4))
