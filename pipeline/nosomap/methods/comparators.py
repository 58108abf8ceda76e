"""The support vector machine and the random forest that the network is compared with."""

import math
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.svm import SVC
from sklearn.utils.validation import validate_data

from nosomap.arrays import Floats
from nosomap.methods.weighted_classifier import BinaryClassifier

_MOST_LEAVES = 255


class RadialSVM(BinaryClassifier):
    """libsvm with an RBF kernel of width 1 / features, and both classes weighted alike.

    X should be standardised. The probability is the logistic of the margin: it ranks samples and
    crosses 0.5 where the SVM changes its call, and is not calibrated.
    """

    def __init__(self, cost: float = 1.0) -> None:
        self.cost = cost

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = validate_data(self, X, dtype=np.float64)
        classes, weights = self._labels(X, y, sample_weight)
        balanced = weights * weights.sum() / (2 * np.bincount(classes, weights)[classes])
        svm = SVC(C=self.cost, gamma="auto").fit(X, classes, balanced)
        self.support_vectors_ = svm.support_vectors_
        self.dual_coef_, self.intercept_ = svm.dual_coef_[0], svm.intercept_[0]
        return self

    def _probability(self, X: Floats) -> Floats:
        kernel = np.exp(-cdist(X, self.support_vectors_, "sqeuclidean") / X.shape[1])
        return np.asarray(expit(kernel @ self.dual_coef_ + self.intercept_))


class RandomForest(BinaryClassifier):
    """LightGBM's forest: deep trees on 63% of the rows, with about sqrt(features) tried per split.

    Squared error on a 0/1 label picks the splits that Gini impurity does, and a leaf holds its
    share of positives. `booster_.model_to_string()` is the whole model.
    """

    def __init__(self, trees: int = 500, random_state: int = 0) -> None:
        self.trees = trees
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        import lightgbm

        X = validate_data(self, X, dtype=np.float64)
        classes, weights = self._labels(X, y, sample_weight)
        settings = {
            "boosting": "rf",
            "objective": "regression",
            "metric": "none",
            "bagging_fraction": 1 - 1 / math.e,
            "bagging_freq": 1,
            # An odd count: with an even one, LightGBM's generator favours every other feature.
            "feature_fraction_bynode": (math.isqrt(X.shape[1]) | 1) / X.shape[1],
            "num_leaves": min(max(len(X) // 2, 2), _MOST_LEAVES),
            "min_data_in_leaf": 1,
            "min_data_in_bin": 1,
            "min_gain_to_split": 1e-6,  # Rounding would otherwise split pure leaves.
            "feature_pre_filter": False,
            "force_col_wise": True,
            "deterministic": True,
            "num_threads": 1,
            "seed": self.random_state,
            "verbosity": -1,
        }
        rows = lightgbm.Dataset(X, classes, weight=weights, params=settings)
        self.booster_ = lightgbm.Booster(settings, rows)
        for _ in range(self.trees):
            self.booster_.update()
        self.booster_.free_dataset()
        return self

    def _probability(self, X: Floats) -> Floats:
        return np.asarray(self.booster_.predict(X, num_threads=1)).clip(0, 1).astype(np.float64)
