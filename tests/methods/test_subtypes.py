import numpy as np
import pytest
from sklearn.metrics import (
    accuracy_score,
    homogeneity_score,
    multilabel_confusion_matrix,
    precision_recall_fscore_support,
)

from nosomap.evaluation.class_metrics import class_metrics
from nosomap.methods.association import explained
from nosomap.methods.spectra import divergence, paths, spectrum
from nosomap.methods.subtypes import Clustering, Subtypes, relabel_by_subtype


@pytest.mark.parametrize("method", ["hdbscan", "dbscan", "optics"])
def test_no_subtype_mixes_planted_groups(method):
    rng = np.random.default_rng(0)
    true = np.repeat(range(3), [50, 40, 30])
    points = rng.normal(size=(120, 3)) + 9 * np.eye(3)[true]
    found = Clustering(method)(points).of
    assert found.max() >= 2
    assert homogeneity_score(true[found >= 0], found[found >= 0]) == pytest.approx(1)
    if method == "hdbscan":
        assert (found == true).mean() > 0.8
        assert Clustering().p_value(points, 0) <= 0.05


def test_one_cloud_is_seldom_called_subtypes():
    clouds = [np.random.default_rng(seed).normal(size=(60, 3)) for seed in range(10)]
    assert sum(Clustering().p_value(cloud, 99) <= 0.05 for cloud in clouds) <= 2


def test_a_subtype_takes_the_majority_of_its_cores():
    of, cores = np.array([0, 0, 0, 0, 0, 1, 1, -1]), np.array([1, 1, 1, 0, 0, 1, 1, 0], bool)
    labels, confidence = relabel_by_subtype(
        Subtypes(of, cores, 0), np.array([1, 1, 0, 0, 0, 0, 1, 0])
    )
    assert labels.tolist() == [1, 1, 1, 1, 1, 0, 1, 0]
    assert confidence[0] == pytest.approx(2 / 3)


def test_a_covariate_explains_nothing_by_having_many_levels():
    target = np.arange(60) % 2
    assert explained(target, target, 0) == (pytest.approx(1), 1 / 2_000)
    assert explained(target, np.arange(60), 0) == (0, 1)
    assert explained(target, np.arange(60) // 2, 0)[0] == 0
    assert explained(target, np.where(np.arange(60) < 20, target, -1), 0)[0] == pytest.approx(1)


def test_spectra_and_their_paths():
    np.testing.assert_allclose(spectrum(np.diag([1.0, 3.0])), [0.75, 0.25])
    found = divergence(np.array([0.5, 0.5]), np.array([0.6, 0.2, 0.2]))
    assert found == pytest.approx(0.5 * np.log2(0.5 / 0.75) + 0.5 * np.log2(0.5 / 0.25))
    assert paths(np.array([[0, 5, 1], [1, 0, 1], [9, 2, 0]]), [0]) == [(0, 2), (2, 1)]


def test_class_metrics_match_scikit_learn():
    true, called = np.random.default_rng(0).integers(0, 3, (2, 50))
    found = {k: v[0] for k, v in class_metrics(true, called, np.ones((1, 50))).items()}
    precision, recall, f1, _ = precision_recall_fscore_support(true, called, average="macro")
    tn, fp, fn, tp = multilabel_confusion_matrix(true, called).reshape(3, 4).T
    d = np.log2(1 + (tp + tn) / 50) + np.log2(1 + (tp / (tp + fn) + tn / (tn + fp)) / 2)
    accuracy = accuracy_score(true, called)
    expected = {"precision": precision, "recall": recall, "f1": f1, "d_index": d.mean()}
    assert found == pytest.approx({**expected, "accuracy": accuracy, "error_rate": 1 - accuracy})
