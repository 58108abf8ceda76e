"""The classifiers that are compared before and after relabelling, for any number of classes."""

import warnings
from itertools import product
from typing import Literal

import numpy as np
from sklearn import config_context
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from nosomap.methods.association import Codes
from nosomap.methods.label_scores import Floats

Model = Literal["svm", "forest", "extra_trees", "mlp", "majority"]

_COSTS, _WIDTHS = (1, 10, 100), (0.1, 0.5, 2)
_FOLDS, _TREES = 3, 100


def fit_predict(
    model: Model, train: Floats, labels: Codes, groups: Codes, test: Floats, seed: int
) -> Codes:
    """The test pMAPs' classes. Scaling and tuning see the training pMAPs alone."""
    if model == "majority" or len(np.unique(labels)) < 2:
        return np.full(len(test), np.bincount(labels).argmax())
    centre = train.mean(axis=0)
    spread = max(float((train - centre).std()), 1e-30)
    train, test = (train - centre) / spread, (test - centre) / spread
    with config_context(assume_finite=True, skip_parameter_validation=True):
        if model == "svm":
            return _tuned_svm(train, labels, groups, test, seed)
        if model == "mlp":
            network = MLPClassifier((64,), solver="lbfgs", alpha=1, max_iter=60, random_state=seed)
            warnings.filterwarnings("ignore", "lbfgs failed", ConvergenceWarning)  # a set budget
            return np.asarray(network.fit(train, labels).predict(test))
        forest = RandomForestClassifier if model == "forest" else ExtraTreesClassifier
        return np.asarray(forest(_TREES, random_state=seed).fit(train, labels).predict(test))


def _tuned_svm(train: Floats, labels: Codes, groups: Codes, test: Floats, seed: int) -> Codes:
    """One-versus-one with an RBF kernel. The distances serve the whole grid search."""
    every = np.vstack([train, test])
    squares = np.einsum("su,su->s", every, every)
    distances = (squares[:, None] + squares[: len(train)] - 2 * every @ train.T) / train.shape[1]
    kernels = {width: np.exp(-width * distances) for width in _WIDTHS}
    people = np.unique(groups, return_inverse=True)[1]
    fold = np.random.default_rng(seed).permutation(people.max() + 1)[people] % _FOLDS

    def predict(cost: float, width: float, fitted: Codes, asked: Codes) -> Codes:
        if len(np.unique(labels[fitted])) < 2 or not len(asked):
            return np.full(len(asked), labels[0])
        svm = SVC(C=cost, kernel="precomputed")
        svm.fit(kernels[width][np.ix_(fitted, fitted)], labels[fitted])
        return np.asarray(svm.predict(kernels[width][np.ix_(asked, fitted)]))

    def right(setting: tuple[float, float]) -> int:
        splits = ((np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(_FOLDS))
        return sum(int((predict(*setting, a, b) == labels[b]).sum()) for a, b in splits)

    best = max(product(_COSTS, _WIDTHS), key=right)
    return predict(*best, np.arange(len(train)), np.arange(len(train), len(every)))
