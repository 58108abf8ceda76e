"""Lets any scikit-learn classifier stand beside a study's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from nosomap.arrays import Array, Flags, Floats, Ints
from nosomap.errors import NosomapError
from nosomap.methods.code_classifier import INNER_FOLDS, CodeClassifier
from nosomap.methods.code_lists import CodeLists

COMMONEST_CODES = 2_000


class OwnClassifier(ClassifierMixin, BaseEstimator):
    """Fits a fresh copy of a user's `estimator`, and blames its faults on `name`.

    Every seed that the user left open becomes `random_state`. Weights count copies, so an
    estimator that takes none is given each row that often.
    """

    def __init__(self, name: str, estimator: Any, random_state: int | None = None) -> None:
        self.name = name
        self.estimator = estimator
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Floats | None = None) -> Self:
        estimator = clone(self.estimator)
        unseeded = [
            key
            for key, value in estimator.get_params().items()
            if key.rpartition("__")[2] == "random_state" and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, self.random_state))
        self.classes_, y = np.unique(y, return_inverse=True)
        weighted = {}
        if sample_weight is not None and (sample_weight != 1).any():
            if has_fit_parameter(estimator, "sample_weight"):
                weighted = {"sample_weight": sample_weight}
            else:
                rows = np.repeat(np.arange(len(y)), sample_weight.astype(int))
                X, y = X[rows], y[rows]
        with self._blamed():
            estimator.fit(X.copy(), y, **weighted)  # Other models are given the same X.
        self.estimator_ = estimator
        return self

    def predict(self, X: Any) -> Array:
        with self._blamed():
            return np.asarray(self.classes_[np.ravel(self.estimator_.predict(X.copy()))])

    def predict_proba(self, X: Any) -> Floats:
        """For two classes. Failing probabilities, the logistic of the margin, or else the call."""
        with self._blamed():
            if hasattr(self.estimator_, "predict_proba"):
                second = self.estimator_.predict_proba(X.copy())[:, 1]
            elif hasattr(self.estimator_, "decision_function"):
                second = expit(self.estimator_.decision_function(X.copy()))
            else:
                second = self.estimator_.predict(X.copy())
            second = np.ravel(second).astype(np.float64)
            if not ((second >= 0) & (second <= 1)).all():
                raise ValueError("It gave probabilities that are not numbers from 0 to 1")
        return np.column_stack([1 - second, second])

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            with config_context(assume_finite=False, skip_parameter_validation=False):
                yield
        except Exception as error:
            raise NosomapError(
                f"The model '{self.name}' failed ({type(error).__name__}: {str(error)[:400]}). "
                "Correct its settings, or leave it out of models."
            ) from error


class OwnCodeClassifier(CodeClassifier):
    """A user's `estimator` on 0/1 columns of the commonest codes, and then the number of codes.

    X is sparse if the estimator takes that. A margin is calibrated on the inner folds.
    """

    def __init__(self, name: str, estimator: Any, random_state: Any = None) -> None:
        self.name = name
        self.estimator = estimator
        self.random_state = random_state

    def _fit(self, lists: CodeLists, is_case: Flags, folds: Ints, seed: int) -> None:
        commonest = np.argsort(-lists.bag.sum(axis=0), kind="stable")[:COMMONEST_CODES]
        self.codes_ = np.array(lists.codes, dtype=str)[commonest]
        estimator = self.estimator
        if not hasattr(estimator, "predict_proba") and hasattr(estimator, "decision_function"):
            splits = [
                (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
                for fold in range(INNER_FOLDS)
            ]
            estimator = CalibratedClassifierCV(estimator, cv=splits, ensemble=False)
        self.model_ = OwnClassifier(self.name, estimator, seed).fit(self._features(lists), is_case)

    def _probability(self, lists: CodeLists) -> Floats:
        return self.model_.predict_proba(self._features(lists))[:, 1]

    def _features(self, lists: CodeLists) -> Any:
        bag = lists.bag_over(self.codes_, [[code] for code in lists.codes])
        X = sparse.csr_matrix(sparse.hstack([bag, lists.sizes[:, None]]), dtype=np.float32)
        return X if get_tags(self.estimator).input_tags.sparse else X.toarray()
