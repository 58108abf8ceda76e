"""What the classifiers that count a bootstrap's copies as weights have in common."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_sample_weight,
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from nosomap.arrays import Array, Codes, Floats
from nosomap.errors import NosomapError

FLOATS = (np.float64, np.float32)


class WeightedClassifier(ClassifierMixin, BaseEstimator):
    def _labels(self, X: Any, y: Any, sample_weight: Any) -> tuple[Codes, Floats]:
        """Set `classes_`, and give each row's place in it and its weight."""
        y = column_or_1d(y, warn=True)
        if y.dtype.kind != "b":
            check_classification_targets(
                check_array(y, ensure_2d=False, dtype=None, input_name="y")
            )
        check_consistent_length(X, y)
        self.classes_, classes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise NosomapError("y has one class. Give samples of two.")
        if len(self.classes_) > 2 and not self.__sklearn_tags__().classifier_tags.multi_class:
            raise NosomapError("Only binary classification is supported. Give two classes.")
        weights = _check_sample_weight(sample_weight, y, dtype=np.float64, ensure_non_negative=True)
        return classes, weights

    def predict(self, X: Any) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class BinaryClassifier(WeightedClassifier):
    """Two classes and numeric X. A subclass gives the second class's `_probability`."""

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        second = self._probability(validate_data(self, X, reset=False, dtype=FLOATS))
        return np.column_stack([1 - second, second])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
