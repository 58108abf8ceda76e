import array_api_strict
import dask.array as da
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.spatial.distance import cdist
from scipy.special import gamma, logsumexp
from sklearn import neighbors
from sklearn.utils.estimator_checks import parametrize_with_checks

from nosomap import KernelDensity, NosomapError
from nosomap.methods.kernel_sums import log_kernel_sums

LOG_KERNELS = {
    "gaussian": lambda r: -(r**2) / 2,
    "exponential": lambda r: -r,
    "tophat": lambda r: np.log(1.0 * (r < 1)),
    "epanechnikov": lambda r: np.log(np.maximum(1 - r**2, 0)),
    "linear": lambda r: np.log(np.maximum(1 - r, 0)),
    "cosine": lambda r: np.log(np.cos(np.pi / 2 * r) * (r < 1)),
}


def slow_sums(queries, points, weights, kernel, bandwidth):
    with np.errstate(divide="ignore"):
        logs = LOG_KERNELS[kernel](cdist(queries, points) / bandwidth)
        return np.column_stack([logsumexp(logs + np.log(w), axis=1) for w in weights.T])


@pytest.mark.parametrize("kernel", ["exponential", "gaussian"])
@pytest.mark.parametrize("bandwidth", [0.05, 0.2, 1.0, 5.0])
def test_dense_160d_rows_with_repeats_match_brute_force(kernel, bandwidth):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(2_500, 160))
    points[-300:] = points[:300]
    near = points[100:200] + 1e-4 * rng.normal(size=(100, 160))
    queries = np.vstack([points[:100], near, rng.normal(size=(100, 160))])
    settings = {"kernel": kernel, "bandwidth": bandwidth}
    # With one leaf, scikit-learn sums every pair and is exact.
    exact = neighbors.KernelDensity(**settings, leaf_size=len(points)).fit(points)
    found = KernelDensity(**settings).fit(points).score_samples(queries)
    np.testing.assert_allclose(found, exact.score_samples(queries), rtol=0, atol=1e-4)


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    kernel=st.sampled_from(list(LOG_KERNELS)),
    dimensions=st.sampled_from([1, 3, 8, 32, 160]),
    bandwidth=st.sampled_from([1e-3, 0.05, 0.2, 1, 20]),
    cluster_spread=st.sampled_from([0, 1, 30, 1e4]),
    noise=st.sampled_from([0, 1e-6, 0.01, 1]),
    weight_orders=st.sampled_from([0, 3, 60]),
    columns=st.sampled_from([1, 3]),
)
def test_any_geometry_stays_within_the_tolerance(
    seed, kernel, dimensions, bandwidth, cluster_spread, noise, weight_orders, columns
):
    rng = np.random.default_rng(seed)
    centres = 100 + cluster_spread * rng.normal(size=(rng.integers(1, 200), dimensions))
    rows = centres[rng.integers(0, len(centres), 500)] + noise * rng.normal(size=(500, dimensions))
    points, queries = rows[:400], rows[350:]
    weights = 10 ** (weight_orders * rng.random((400, columns))) * (
        rng.random((400, columns)) < 0.8
    )
    found = log_kernel_sums(queries, points, weights, kernel=kernel, bandwidth=bandwidth)
    exact = slow_sums(queries, points, weights, kernel, bandwidth)
    np.testing.assert_allclose(found, exact, rtol=1e-12, atol=1e-4)


@pytest.mark.parametrize("kernel", LOG_KERNELS)
@pytest.mark.parametrize("dimensions", [1, 2, 5, 12])
def test_a_density_integrates_to_one(kernel, dimensions):
    kde = KernelDensity(kernel=kernel, bandwidth=0.7).fit(np.zeros((1, dimensions)))
    surface = 2 * np.pi ** (dimensions / 2) / gamma(dimensions / 2)

    def shell(radius):
        density = np.exp(kde.score_samples(radius * np.eye(1, dimensions))[0])
        return surface * radius ** (dimensions - 1) * density

    reach = 40 if kernel in ("gaussian", "exponential") else 0.7
    assert quad(shell, 0, reach, epsrel=1e-5)[0] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("bandwidth", ["scott", "silverman"])
def test_weights_frames_and_bandwidth_rules_follow_scikit_learn(bandwidth):
    rng = np.random.default_rng(1)
    X, weights = rng.integers(0, 4, (60, 3)).astype(float), rng.random(60)
    theirs = neighbors.KernelDensity(bandwidth=bandwidth).fit(X, sample_weight=weights)
    ours = KernelDensity(bandwidth=bandwidth).fit(pl.DataFrame(X), sample_weight=weights)
    np.testing.assert_allclose(
        ours.score_samples(pl.DataFrame(X)), theirs.score_samples(X), atol=1e-4
    )


def test_dask_arrays_stay_lazy_and_give_the_same_densities():
    rng = np.random.default_rng(2)
    X, weights = rng.normal(size=(700, 10)), rng.random(700)
    weights[:300] = 0  # a whole chunk
    seen = []
    lazy = da.from_array(X, chunks=(300, 4)).map_blocks(
        lambda b: seen.append(1) or b, meta=X[:0, :0]
    )
    kde = KernelDensity(kernel="exponential", bandwidth=0.2)
    expected = kde.fit(X, sample_weight=weights).score_samples(X)
    results = [kde.score_samples(lazy), kde.fit(lazy, sample_weight=weights).score_samples(lazy)]
    assert not seen
    for found in (*da.compute(*results), kde.score_samples(X)):
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(("kernel", "bandwidth"), [("exponential", 0.2), ("linear", 4.0)])
def test_the_kernel_needs_only_the_array_api(kernel, bandwidth):
    X = np.random.default_rng(3).normal(size=(300, 8))
    kde = KernelDensity(kernel=kernel, bandwidth=bandwidth)
    expected = kde.fit(X).score_samples(X)
    strict = array_api_strict.asarray(X)
    np.testing.assert_allclose(
        np.from_dlpack(kde.fit(strict).score_samples(strict)), expected, atol=1e-4
    )


def test_the_number_of_threads_changes_no_digit(monkeypatch):
    X = np.random.default_rng(4).normal(size=(1_000, 20))
    found = []
    for threads in ("1", "3"):
        monkeypatch.setenv("NOSOMAP_THREADS", threads)
        found.append(KernelDensity().fit(X).score_samples(X))
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize(
    ("kde", "weights", "message"),
    [
        (KernelDensity(kernel="gausian"), None, "Did you mean 'gaussian'"),
        (KernelDensity(bandwidth=0), None, "positive number"),
        (KernelDensity(), [1, -1], "0 or more"),
        (KernelDensity(), [1], "one weight per row"),
    ],
)
def test_bad_settings_are_named(kde, weights, message):
    with pytest.raises(NosomapError, match=message):
        kde.fit(np.eye(2), sample_weight=weights)


@parametrize_with_checks([KernelDensity()])
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)
