"""The PyTorch comparators, on simulated maps."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone

import nosomap
from expression import RESPONDS, load, noise

NAMES = ["CNN", "ResNet", "LSTM", "Transformer", "GAN", "OneShot"]


def maps(seed, count, shift):
    """10 x 12 maps of noise. Each of three classes raises a patch of its own."""
    X, y = np.random.default_rng(seed).normal(size=(count, 10, 12)), np.arange(count) % 3
    for label in range(3):
        X[y == label, 3 * label : 3 * label + 3, 4 * label : 4 * label + 3] += shift
    return X.reshape(count, -1), np.array(["a", "b", "c"])[y]


def network(name, **settings):
    return getattr(nosomap.deep, name)((10, 12), **{"random_state": 0, **settings})


@pytest.mark.deep
@pytest.mark.parametrize("name", NAMES)
def test_a_network_learns_a_planted_signal_and_nothing_from_noise(name):
    assert network(name).fit(*maps(0, 150, 1.5)).score(*maps(1, 300, 1.5)) > 0.9
    assert network(name).fit(*maps(0, 150, 0)).score(*maps(1, 300, 0)) < 0.43


@pytest.mark.deep
@pytest.mark.parametrize("name", NAMES)
def test_a_seed_repeats_a_fit_beside_other_threads(name):
    X, y = maps(0, 45, 1)

    def fitted(seed):
        return clone(network(name, epochs=2, random_state=seed)).fit(X, y).predict_proba(X)

    with ThreadPoolExecutor(3) as pool:
        first, other, again = pool.map(fitted, [0, 1, 0])
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
    assert np.allclose(first.sum(axis=1), 1)


@pytest.mark.deep
def test_the_generator_learns_too():
    X, y = maps(0, 45, 1)
    early, late = (network("GAN", epochs=n, weight_decay=0).fit(X, y) for n in (1, 3))
    assert not early.network_["generator"][1].weight.equal(late.network_["generator"][1].weight)


@pytest.mark.deep
def test_any_number_of_columns_fills_a_square_and_a_wrong_grid_is_refused():
    X, y = maps(0, 30, 1)
    for columns in (1, 7):
        for model in nosomap.deep.comparators().values():
            assert (
                len(model.set_params(epochs=1).fit(X[:, :columns], y).predict(X[:, :columns])) == 30
            )
    with pytest.raises(nosomap.NosomapError, match="map's own grid"):
        network("CNN").fit(X[:, :100], y)


@pytest.mark.deep
def test_all_six_join_an_audit(workspace):
    X = noise(0)
    X[RESPONDS, :100] += 2
    load(workspace, "d", X)
    job = {"study": "audit", "data": "d", "label": "label", "map": {"grid": [6, 5]}}
    quick = {"evaluation.repeats": 1, "evaluation.percentages": [100], "self_test.repeats": 0}
    run = workspace.run(job, overrides=quick, models=nosomap.deep.comparators((6, 5)), quiet=True)
    recall = run.metrics.filter(metric="recall", variant="before", subgroup="all")
    assert set(recall.filter(recall["value"] > 0.9)["model"]) == {"svm", *NAMES}


def test_without_pytorch_the_message_says_how_to_get_it():
    script = "import sys; sys.modules['torch'] = None; import nosomap; nosomap.deep"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "NosomapError: nosomap.deep needs PyTorch" in done.stderr
