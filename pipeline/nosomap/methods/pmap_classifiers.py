"""The classifiers that are compared before and after relabelling, for any number of classes."""

import warnings
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from nosomap.arrays import Codes, Floats
from nosomap.methods.own_classifier import OwnClassifier

_COSTS, _WIDTHS = (1, 10, 100), (0.1, 0.5, 2)
_FOLDS, _TREES = 3, 100


class PmapClassifier:
    """svm, forest, extra_trees, mlp or majority, or else a user's `own` estimator of that name.

    Scaling and tuning see the training pMAPs alone. Classes are numbers from 0.
    """

    def __init__(self, model: str, seed: int, own: Any = None) -> None:
        self.model = model
        self.seed = seed
        self.own = own

    def fit(self, pmaps: Floats, labels: Codes, groups: Codes) -> Self:
        self.centre_ = pmaps.mean(axis=0)
        self.spread_ = max(float((pmaps - self.centre_).std()), 1e-30)
        self.classifier_ = DummyClassifier() if len(np.unique(labels)) < 2 else self._classifier()
        grouped = [groups] if isinstance(self.classifier_, TunedSVM) else []
        with config_context(assume_finite=True, skip_parameter_validation=True):
            self.classifier_.fit(self._scaled(pmaps), labels, *grouped)
        return self

    def predict(self, pmaps: Floats) -> Codes:
        return np.asarray(self.classifier_.predict(self._scaled(pmaps)))

    def scores(self, pmaps: Floats, classes: int) -> Floats:
        """Samples x classes, higher where likelier. A class that training lacked scores 0."""
        scores, fitted = np.zeros((len(pmaps), classes)), self.classifier_
        score = fitted.decision_function if isinstance(fitted, TunedSVM) else fitted.predict_proba
        scores[:, fitted.classes_] = score(self._scaled(pmaps))
        return scores

    def _scaled(self, pmaps: Floats) -> Floats:
        return np.asarray((pmaps - self.centre_) / self.spread_)

    def _classifier(self) -> Any:
        if self.own is not None:
            return OwnClassifier(self.model, self.own, self.seed)
        if self.model == "majority":
            return DummyClassifier()
        if self.model == "svm":
            return TunedSVM(self.seed)
        if self.model == "mlp":
            warnings.filterwarnings("ignore", "lbfgs failed", ConvergenceWarning)  # a set budget
            return MLPClassifier(
                (64,), solver="lbfgs", alpha=1, max_iter=60, random_state=self.seed
            )
        forest = RandomForestClassifier if self.model == "forest" else ExtraTreesClassifier
        return forest(_TREES, random_state=self.seed)


class TunedSVM:
    """One-versus-one with an RBF kernel. The distances serve the whole grid search."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, X: Floats, labels: Codes, groups: Codes) -> Self:
        self.train_ = X
        distances = self._distances(X)
        kernels = {width: np.exp(-width * distances) for width in _WIDTHS}
        people = np.unique(groups, return_inverse=True)[1]
        fold = np.random.default_rng(self.seed).permutation(people.max() + 1)[people] % _FOLDS

        def predict(cost: float, width: float, fitted: Codes, asked: Codes) -> Codes:
            if len(np.unique(labels[fitted])) < 2 or not len(asked):
                return np.full(len(asked), labels[0])
            svm = SVC(C=cost, kernel="precomputed")
            svm.fit(kernels[width][np.ix_(fitted, fitted)], labels[fitted])
            return np.asarray(svm.predict(kernels[width][np.ix_(asked, fitted)]))

        def right(setting: tuple[float, float]) -> int:
            splits = ((np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(_FOLDS))
            return sum(int((predict(*setting, a, b) == labels[b]).sum()) for a, b in splits)

        cost, self.width_ = max(product(_COSTS, _WIDTHS), key=right)
        self.svm_ = SVC(C=cost, kernel="precomputed").fit(kernels[self.width_], labels)
        self.classes_ = self.svm_.classes_
        return self

    def predict(self, X: Floats) -> Codes:
        return np.asarray(self.svm_.predict(self._kernel(X)))

    def decision_function(self, X: Floats) -> Floats:
        """Samples x classes."""
        margins = np.asarray(self.svm_.decision_function(self._kernel(X)))
        return margins if margins.ndim == 2 else np.column_stack([-margins, margins])

    def _kernel(self, X: Floats) -> Floats:
        return np.exp(-self.width_ * self._distances(X))

    def _distances(self, X: Floats) -> Floats:
        own, theirs = (np.einsum("su,su->s", each, each) for each in (X, self.train_))
        return np.asarray((own[:, None] + theirs - 2 * X @ self.train_.T) / X.shape[1])
