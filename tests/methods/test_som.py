import array_api_strict
import dask.array as da
import numpy as np
import pytest
from distributed import get_task_stream
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import parametrize_with_checks

from nosomap import FeatureSOM, NosomapError
from nosomap.compute.cluster import connect
from nosomap.methods.som_grid import Grid
from omics import real_matrix

TOPOLOGIES = ["rectangular", "hexagonal"]


def matrix(samples=12, features=900, seed=0):
    rng = np.random.default_rng(seed)
    hidden = rng.normal(size=(samples, 3)) @ rng.normal(size=(3, features))
    return hidden + 0.3 * rng.normal(size=(samples, features))


def small(**settings):
    return FeatureSOM((5, 4), 12, random_state=0, **settings)


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("offset", [0, 1e7])
def test_the_map_is_the_batch_rule_written_out(topology, offset):
    X = matrix() + offset
    som = small(topology=topology).fit(X)
    apart = cdist(som.grid_.places, som.grid_.places)
    weights = np.exp(-0.5 * (apart / som.radius) ** 2)[:, som.members_]
    expected = weights @ X.T / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(som.codebook_, expected, rtol=0, atol=1e-4)

    distances = cdist(X.T, som.codebook_)
    best, second = np.argsort(distances, axis=1)[:, :2].T
    assert (som.best_units_ == best).all()
    assert som.quantisation_error_ == pytest.approx(distances.min(axis=1).mean(), rel=1e-5)
    reach = 1.01 if topology == "hexagonal" else 1.42
    assert som.topographic_error_ == pytest.approx((apart[best, second] > reach).mean())

    np.testing.assert_allclose(som.transform(X), som.codebook_.T, rtol=0, atol=1e-4)
    np.testing.assert_allclose(som.transform(X[3:4]), som.codebook_.T[3:4], rtol=0, atol=1e-4)


@pytest.mark.parametrize(("topology", "neighbours"), [("rectangular", 8), ("hexagonal", 6)])
def test_an_inner_unit_has_its_grids_neighbours(topology, neighbours):
    grid = Grid(5, 5, topology)
    assert grid.adjacent(np.arange(25), np.array(12)).sum() == neighbours + 1
    if topology == "hexagonal":
        np.testing.assert_allclose(grid.u_matrix(grid.places), 1)


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_the_real_matrix_is_mapped_better_than_by_the_references(shared, topology):
    som = FeatureSOM(topology=topology, random_state=1).fit(real_matrix(shared, "gse71443")[0])
    assert som.quantisation_error_ <= 144.5  # kohonen's best
    assert som.topographic_error_ <= 0.05


def test_sampled_early_epochs_lose_nothing():
    X = matrix(features=20_000)
    quick, whole = small().fit(X), small(full_epochs=12, tol=0).fit(X)
    assert len(whole.movement_) == 12
    assert quick.quantisation_error_ <= 1.02 * whole.quantisation_error_


def test_dask_gives_the_same_map_on_any_number_of_workers():
    X = matrix(features=5_000)
    maps = []
    for workers in (1, 2):
        with connect(None, workers) as client, client.as_current():
            chunked = da.from_array(X, chunks=(5, 450))
            maps.append(small().fit(chunked))
            np.testing.assert_allclose(maps[-1].transform(chunked), maps[-1].codebook_.T, atol=1e-4)
    assert (maps[0].codebook_ == maps[1].codebook_).all()
    np.testing.assert_allclose(maps[0].codebook_, small().fit(X).codebook_, atol=0.02)


def test_kept_blocks_give_the_same_map_however_they_are_shared():
    chunked = da.from_array(matrix(features=5_000), chunks=(-1, (0, *[250] * 20)))
    expected = small().fit(chunked)
    for threads in (1, 3, 11):
        with connect(None, threads) as client, client.as_current():
            kept = chunked.persist()
            with get_task_stream(client) as stream:
                som = small().fit(kept)
            np.testing.assert_array_equal(som.transform(kept), expected.transform(chunked))
        np.testing.assert_array_equal(som.codebook_, expected.codebook_)
        np.testing.assert_array_equal(som.best_units_, expected.best_units_)
        assert som.quantisation_error_ == expected.quantisation_error_
        passes = len(som.movement_) + 2
        assert 0 < sum("of_blocks" in task["key"] for task in stream.data) <= threads * passes


@pytest.mark.parametrize("features", [900, 5_000])
def test_another_array_library_runs_the_same_code(features):
    X = matrix(features=features)
    foreign = array_api_strict.asarray(X)
    som = small().fit(foreign)
    np.testing.assert_allclose(som.codebook_, small().fit(X).codebook_, atol=0.02)
    np.testing.assert_allclose(som.transform(foreign), som.codebook_.T, atol=1e-4)


def test_a_fit_resumes_from_its_checkpoint():
    class Crashing(dict):
        allowed = 4

        def __setitem__(self, key, value):
            if not self.allowed:
                raise KeyboardInterrupt
            self.allowed -= 1
            super().__setitem__(key, value)

    X, saved = matrix(), Crashing()
    with pytest.raises(KeyboardInterrupt):
        small(full_epochs=3, tol=0).fit(X, checkpoint=saved)
    saved.allowed = 2  # Only the third pass is left to save.
    resumed = small(full_epochs=3, tol=0).fit(X, checkpoint=saved)
    assert (resumed.codebook_ == small(full_epochs=3, tol=0).fit(X).codebook_).all()


def test_it_stops_once_the_units_stand_still():
    som = FeatureSOM((4, 4), 200, full_epochs=200, random_state=0).fit(matrix())
    assert som.converged_
    assert len(som.movement_) < 200
    assert not small(tol=0).fit(matrix()).converged_


def test_a_constant_matrix_and_a_map_larger_than_its_data_stay_finite():
    assert (small().fit(np.full((3, 40), 2.0)).codebook_ == 2).all()
    assert np.isfinite(FeatureSOM((60, 60), random_state=0).fit(matrix(features=3)).codebook_).all()


def test_a_missing_value_outside_the_sample_is_refused():
    X = matrix(features=20_000)
    X[0, 17] = np.nan
    with pytest.raises(NosomapError, match="NaN"):
        small().fit(X)


@pytest.mark.parametrize(
    "settings", [{"grid": (1, 1)}, {"grid": 20}, {"epochs": 0}, {"topology": "hex"}, {"radius": 0}]
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(NosomapError, match=next(iter(settings))):
        FeatureSOM(**settings).fit(matrix())


@parametrize_with_checks([FeatureSOM((3, 2), 4, random_state=0)])
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)
